"""Finds the text of a function, and makes sure that it is the text Python compiled."""

from __future__ import annotations
import __future__

import ast
import dis
import functools
import hashlib
import linecache
import re
import sys
import traceback
import unicodedata
import warnings
import weakref
from collections.abc import Iterator
from types import CodeType, FunctionType, ModuleType

from cubelet._errors import CompileError, Location

FunctionNode = ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda

# Each file as it was when a kernel in it was last decorated, for the helpers beside that kernel.
_SNAPSHOTS: dict[str, str] = {}
_LOADED: dict[str, str] = {}
# Text that came in pickles: for each function, and the latest for each file's other functions.
_RECEIVED: weakref.WeakKeyDictionary[FunctionType, str] = weakref.WeakKeyDictionary()
_RECEIVED_FILES: dict[str, str] = {}
NAMELESS = "<dynamic-code>"
"""The file of any function that cloudpickle itself has sent, such as an argument's method."""
MODULE_PREFIX = "cubelet_source_"
_TIMED = ("<timed exec>", "<timed eval>", "<magic-timeit>")


class Source:
    """One version of a file, parsed."""

    def __init__(self, file: str, text: str, future: int) -> None:
        self.file, self.text = file, text
        self.lines = re.split(r"\r\n|\r|\n", text)
        with warnings.catch_warnings(action="ignore"):  # Python has already given them once
            tree = ast.parse(text, file)
            flags = ast.PyCF_ALLOW_TOP_LEVEL_AWAIT | future
            module = compile(text, file, "exec", flags, dont_inherit=True)
        self._nodes: dict[tuple[int, str], list[FunctionNode]] = {}
        self._assert_lines: set[int] = set()
        for node in ast.walk(tree):
            if isinstance(node, ast.Lambda):
                self._nodes.setdefault((node.lineno, "<lambda>"), []).append(node)
            elif isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
                first = min([node.lineno, *(each.lineno for each in node.decorator_list)])
                self._nodes.setdefault((first, node.name), []).append(node)
            elif isinstance(node, ast.Assert):
                self._assert_lines.update(range(node.lineno, (node.end_lineno or 0) + 1))
        self._codes: dict[tuple[int, str], list[CodeType]] = {}
        for code in nested_codes(module):
            self._codes.setdefault((code.co_firstlineno, code.co_name), []).append(code)

    def find(self, code: CodeType) -> FunctionNode | None:
        """The definition that compiles to `code`, if this text has one."""
        key = code.co_firstlineno, code.co_name
        twins = self._codes.get(key, [])
        if code not in twins and self._outline(code) not in map(self._outline, twins):
            return None
        nodes = self._nodes.get(key, [])
        if len(nodes) > 1:  # lambdas on one line: the innermost that holds all the instructions
            if all(end is None for *_, end in code.co_positions()):
                raise CompileError(
                    f"Line {key[0]} of {self.file} has several lambdas, and this Python keeps no "
                    "columns (no_debug_ranges) to tell them apart. Give each its own line."
                )
            nodes = [node for node in nodes if _holds(node, code)]
        return nodes[-1] if nodes else None

    def _outline(self, code: CodeType) -> set[tuple[object, ...]]:
        """Each name, constant and operator, with its place.

        The bytecode itself may differ for the same text: notebooks compile a statement at a
        time, and pytest rewrites `assert`.
        """
        outline: set[tuple[object, ...]] = {code.co_varnames[: code.co_argcount]}
        for inner in nested_codes(code):
            for step in dis.get_instructions(inner):
                place = step.positions
                if not place or place.lineno in self._assert_lines or step.argval is None:
                    continue
                if step.opcode in _SPELLED and not isinstance(step.argval, CodeType):
                    outline.add((place.lineno, place.col_offset, repr(step.argval)))
        return outline

    def locate(self, node: ast.AST, function: str, caller: Location | None) -> Location:
        line: int = getattr(node, "lineno", 1)
        text = self.lines[line - 1]
        start: int = getattr(node, "col_offset", 0)
        ends_here = getattr(node, "end_lineno", None) == line
        end: int = getattr(node, "end_col_offset", 0) if ends_here else len(text.encode())
        if not text.isascii():  # the parser counts UTF-8 bytes
            start, end = (len(text.encode()[:n].decode(errors="ignore")) for n in (start, end))
        return Location(self.file, line, function, text, start, end, caller)


_SPELLED = {*dis.hasconst, *dis.hasname, *dis.haslocal, *dis.hasfree, *dis.hascompare}
_SPELLED.add(dis.opmap["BINARY_OP"])


def nested_codes(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from nested_codes(constant)


def _spelling(code: CodeType) -> object:
    return code.co_code, code.co_varnames, repr(code.co_consts)


def _holds(node: FunctionNode, code: CodeType) -> bool:
    if isinstance(node, ast.Lambda) and not any(end for *_, end in code.co_positions()):
        # Python 3.12 gives no columns to a lambda that returns a constant.
        outer = compile(ast.Expression(node), "", "eval")
        own = [each for each in outer.co_consts if isinstance(each, CodeType)][-1]
        return _spelling(own) == _spelling(code)
    body = node.body if isinstance(node, ast.Lambda) else node
    first, last = (body.lineno, body.col_offset), (body.end_lineno or 0, body.end_col_offset or 0)
    return all(
        first <= (line, start or 0) and (end_line or 0, end) <= last
        for line, end_line, start, end in code.co_positions()
        if line and end
    )


@functools.lru_cache(maxsize=64)
def _parse(file: str, text: str, future: int) -> Source | None:
    try:
        return Source(file, text, future)
    except (SyntaxError, ValueError):
        return None


def _current_text(function: FunctionType) -> str:
    file = function.__code__.co_filename
    if file in _LOADED:
        return _LOADED[file]
    linecache.checkcache(file)
    return "".join(linecache.getlines(file, function.__globals__))


def _command_texts(file: str) -> list[str]:
    """What may be the program of `python -c`."""
    if file != "<string>":
        return []
    return [each.removeprefix("-c") for each in sys.orig_argv if "def" in each or "lambda" in each]


def _timed_texts(function: FunctionType) -> Iterator[str]:
    """What IPython's %time or %timeit may be running. The cell holds it as a string."""
    if function.__code__.co_filename in _TIMED:
        for frame, _ in traceback.walk_stack(sys._getframe()):
            if "get_ipython" in frame.f_code.co_names and frame.f_globals is function.__globals__:
                yield from (each for each in frame.f_code.co_consts if isinstance(each, str))


def snapshot(function: FunctionType) -> str:
    """Keep the text of a function's file as it is now, without parsing it yet."""
    file = function.__code__.co_filename
    text = _current_text(function) or max(_timed_texts(function), key=len, default="")
    text = text or _RECEIVED_FILES.get(file, "")
    _SNAPSHOTS[file] = text
    if not text and not _command_texts(file):
        raise CompileError(_no_source(function))
    return text


def receive(function: FunctionType, text: str) -> None:
    """Keep the source of a function from another process, whose file may not be here."""
    _RECEIVED[function] = _RECEIVED_FILES[function.__code__.co_filename] = text


def _texts(function: FunctionType, text: str) -> Iterator[str]:
    file = function.__code__.co_filename
    yield text
    yield _RECEIVED.get(function, "")
    yield _SNAPSHOTS.get(file, "")
    yield "".join(linecache.getlines(file, function.__globals__))
    yield _current_text(function)
    yield _RECEIVED_FILES.get(file, "")
    yield from _command_texts(file)
    yield from _timed_texts(function)
    if file == NAMELESS:
        yield from (*_RECEIVED_FILES.values(), *_SNAPSHOTS.values())


def find_source(
    function: FunctionType, text: str = "", location: Location | None = None
) -> tuple[Source, FunctionNode]:
    """The definition of a function, in `text` or else wherever Python keeps it."""
    code = function.__code__
    future = code.co_flags & __future__.annotations.compiler_flag  # an earlier cell may set it
    has_text = False
    for candidate in filter(None, _texts(function, text)):
        has_text = True
        source = _parse(code.co_filename, candidate, future)
        if source and (node := source.find(code)):
            return source, node
    if not has_text or code.co_filename in ("<string>", NAMELESS, *_TIMED):
        raise CompileError(_no_source(function), location)
    raise CompileError(
        f"{code.co_filename} has changed since `{code.co_name}` was imported from it, so its "
        "source is gone. Reload that module, or restart Python.",
        location,
    )


def _no_source(function: FunctionType) -> str:
    if function.__code__.co_filename == NAMELESS:
        return (
            f"`{function.__name__}` came from another process without its source. Send a kernel "
            "that uses it, or keep it in a module that this process can import."
        )
    return (
        f"Python kept no source for `{function.__name__}`, as happens with exec, on standard "
        "input, at the plain prompt and in an earlier %%time cell. Put it in a file or an "
        "ordinary notebook cell, or pass its text to cb.from_source(text, name)."
    )


def load_source(text: str, name: str) -> object:
    """Run module source so that its functions have source, and give the object called `name`."""
    if not isinstance(text, str):
        raise CompileError(f"cb.from_source takes the text as a str, not {type(text).__name__}.")
    text, name = text.removeprefix("\ufeff"), unicodedata.normalize("NFKC", name)
    digest = hashlib.sha256(text.encode()).hexdigest()[:12]
    file = f"<cubelet source {digest}>"
    try:
        code = compile(text, file, "exec", dont_inherit=True)
    except SyntaxError as error:
        start = (error.offset or 1) - 1
        place = Location(file, error.lineno or 1, "<module>", error.text or "", start, start + 1)
        raise CompileError(f"The source is not valid Python: {error.msg}.", place) from None
    except (RecursionError, MemoryError):  # the second is how Python's parser says the same
        raise CompileError(
            "The source is nested too deeply for Python to compile. Flatten it, with a loop or a "
            "cb.table."
        ) from None
    _LOADED[file] = text
    linecache.cache[file] = len(text), None, text.splitlines(keepends=True), file
    module = ModuleType(MODULE_PREFIX + digest)
    sys.modules[module.__name__] = module  # dataclasses look their module up
    exec(code, vars(module))
    if name not in vars(module):
        defined = [key for key, value in vars(module).items() if callable(value)]
        raise CompileError(f"The source defines no `{name}`. It has: {', '.join(defined)}.")
    return vars(module)[name]
