"""Random edits of valid kernels. Whatever they mean, each must end in a result or a `cb.Error`."""

from __future__ import annotations

import ast
import contextlib
import copy
import io
import re
import warnings
from dataclasses import replace
from random import Random

import cubelet as cb
from fuzz import snippets
from fuzz.case import Case, Failure
from fuzz.compare import describe
from fuzz.generator import generate

_TOKEN = re.compile(r"[\w.]+|[-+*/%<>=!&|^~]+|\S")
_NAMES = (
    *(f"cb.{name}" for name in cb.__all__ if name not in snippets.HOST_FUNCTIONS),
    *(f"cb.plane.{name}" for name in snippets.PLANE_FUNCTIONS),
    *(f"cb.atomic.{name}" for name in snippets.ATOMIC_FUNCTIONS),
    *snippets.OTHER_FUNCTIONS,
)

# Quick to compile, and with one of each kind of value in scope.
SMALL = Case(
    """\
unit = cb.ABSOLUTE_POS
number = x[unit]
lanes = cb.vector(number, 1, 2)
flag = number > 0
byte = table[0, 1]
out[unit] = number""",
    {"x": "floats", "table": "bytes.reshape(3, 4)", "out": "out", "n": "2"},
    {
        "floats": "fill('float32', 4, 0)",
        "bytes": "fill('uint8', 12, 1)",
        "out": "fill('float16', 4, 2)",
    },
    ((1, 1, 1), (4, 1, 1)),
    {},
)


def edited(seed: int) -> Case:
    random = Random(seed)
    original = generate(random.randrange(1 << 32)) if random.random() < 0.5 else SMALL
    target = random.choice(("cpu", "sm_90"))
    while True:
        case = original
        with contextlib.suppress(SyntaxError), warnings.catch_warnings(action="ignore"):
            for _ in range(random.choice((1, 1, 1, 2))):
                edits = _edit_token, _edit_expression, _edit_statement, _insert, _edit_launch
                case = random.choices(edits, (2, 4, 1, 6, 1))[0](random, case)
                compile(case.source, "<edited>", "exec")
            return replace(case, target=target, is_plain=False)


def judge(case: Case, devices: tuple[str, ...]) -> Failure | str:
    # A loop may now be endless, a barrier divergent, and an unchecked index anything.
    is_safe = case.options.get("checked", True) and not re.search("while|range|sync_", case.body)
    try:
        with warnings.catch_warnings(action="ignore"), contextlib.redirect_stdout(io.StringIO()):
            launch, (_, arguments) = case.launch(), case.allocate()
            if not is_safe:
                launch.compile(*arguments, target=case.target)
                return "compiled"
            for device in ("check", *devices):
                with cb.use(device):
                    launch(*arguments)
    except cb.Error as error:
        return type(error).__name__
    except SyntaxError:
        return "SyntaxError"  # shrinking can leave a `break` outside its loop
    except Exception as error:
        return describe("edited", error)
    return "ran"


def _edit_token(random: Random, case: Case) -> Case:
    tokens = list(_TOKEN.finditer(case.body))
    old = random.choice(tokens)
    is_word = old[0][0].isalnum()
    alike = [each[0] for each in tokens if each[0][0].isalnum() == is_word]
    new = random.choice(random.choice((alike, _NAMES if is_word else snippets.OPERATORS, [""])))
    return replace(case, body=case.body[: old.start()] + new + case.body[old.end() :])


def _names(case: Case, before: int) -> list[str]:
    """The parameters, and what is assigned above a line."""
    above = "\n".join(case.body.splitlines()[:before])
    return [*case.arguments] + 2 * re.findall(r"^(\w+) = ", above, re.MULTILINE)


def _filled(random: Random, form: str, names: list[str], depth: int = 1) -> str:
    """`$` becomes an expression, `?` a variable and `§` a function of the language."""

    def hole(match: re.Match[str]) -> str:
        if match[0] == "§":
            return random.choice(_NAMES)
        if match[0] == "?" or random.random() < 0.55:
            return random.choice(names)
        if depth and random.random() < 0.3:
            return f"({_filled(random, random.choice(snippets.EXPRESSIONS), names, depth - 1)})"
        return f"({random.choice(snippets.ATOMS)})"

    return re.sub(r"[$?§]", hole, form)


def _edit_expression(random: Random, case: Case) -> Case:
    nodes = [node for node in ast.walk(ast.parse(case.body)) if isinstance(node, ast.expr)]
    old, lines = random.choice(nodes), case.body.encode().splitlines()
    form = random.choice(snippets.EXPRESSIONS) if random.random() < 0.7 else "$"
    if random.random() < 0.5:
        form = form.replace("$", f"({ast.unparse(old)})", 1)
    new = f"({_filled(random, form, _names(case, old.lineno - 1))})".encode()
    first, last = old.lineno - 1, (old.end_lineno or old.lineno) - 1
    lines[first : last + 1] = [
        lines[first][: old.col_offset] + new + lines[last][old.end_col_offset :]
    ]
    return replace(case, body=b"\n".join(lines).decode())


def _edit_statement(random: Random, case: Case) -> Case:
    """Delete a statement, or put a copy of another in its place or before it."""
    tree = ast.parse(case.body)
    blocks = [node.body for node in ast.walk(tree) if isinstance(getattr(node, "body", 0), list)]
    block, other = random.choice(blocks), copy.deepcopy(random.choice(random.choice(blocks)))
    place = random.randrange(len(block))
    block[place : place + 1] = random.choice(([ast.Pass()], [other], [other, block[place]]))
    return replace(case, body=ast.unparse(tree))


def _insert(random: Random, case: Case) -> Case:
    lines = case.body.splitlines()
    place = max(random.randrange(len(lines)) for _ in range(3))  # later, more names are bound
    margin = lines[place].removesuffix(lines[place].lstrip())
    form = random.choice(snippets.STATEMENTS)
    if random.random() < 0.6:
        form = random.choice(("odd = {}", "? = {}", "print({})")).format(
            random.choice(snippets.EXPRESSIONS)
        )
    new = _filled(random, form, _names(case, place))
    lines[place:place] = [margin + line for line in new.splitlines()]
    return replace(case, body="\n".join(lines))


def _edit_launch(random: Random, case: Case) -> Case:
    if random.random() < 0.2:
        return replace(case, grid=random.choice(snippets.GRIDS))
    name = random.choice(list(case.arguments))
    new = random.choice((*snippets.ARGUMENTS, *case.arguments.values()))
    return replace(case, arguments=case.arguments | {name: new})
