"""A kernel's function, with what must be kept at the moment it is decorated."""

from __future__ import annotations

import inspect
import re
import sys
import unicodedata
from collections.abc import Callable
from types import FrameType, FunctionType
from typing import Any

from cubelet._errors import CompileError
from cubelet._frontend.source import FunctionNode, Source, find_source, snapshot


class Definition:
    def __init__(self, function: Callable[..., Any]) -> None:
        if not isinstance(function, FunctionType):
            raise CompileError(
                f"cb.kernel needs a function written with `def` or `lambda`, not {function!r}."
            )
        self.function: FunctionType = function
        self._text = snapshot(function)
        # functools.wraps copies annotations, which name things where the inner function is.
        inner = inspect.unwrap(function)
        self._annotated = inner if isinstance(inner, FunctionType) else function
        self._locals = _mentioned_locals(self._annotated)

    def parse(self) -> tuple[Source, FunctionNode]:
        return find_source(self.function, self._text)

    def annotations(self) -> dict[str, object]:
        """The annotation of each parameter that has one, with postponed ones evaluated."""
        evaluated = {}
        for name, annotation in self.function.__annotations__.items():
            if name == "return":
                continue
            try:
                for _ in range(2):  # a quoted annotation may be postponed as well
                    if isinstance(annotation, str):
                        annotation = eval(annotation, self._annotated.__globals__, self._locals)
            except Exception as error:
                source, node = self.parse()
                raise CompileError(
                    f"The annotation of `{name}` cannot be evaluated: {error}. Annotations of "
                    "kernels are checked at launch, so what they name must exist then.",
                    source.locate(node, self.function.__name__, None),
                ) from None
            evaluated[name] = annotation
        return evaluated


def _mentioned_locals(function: FunctionType) -> dict[str, object]:
    """The variables of enclosing calls that postponed annotations name. They get no cell."""
    texts = [each for each in function.__annotations__.values() if isinstance(each, str)]
    names = set(re.findall(r"\w+", unicodedata.normalize("NFKC", " ".join(texts))))
    found: dict[str, object] = {
        each.__name__: each for each in getattr(function, "__type_params__", ())
    }
    frame: FrameType | None = sys._getframe()
    while frame is not None and names:
        encloses = function.__code__.co_qualname.startswith(frame.f_code.co_qualname + ".")
        if encloses and frame.f_globals is function.__globals__:
            variables = frame.f_locals
            found = {name: variables[name] for name in names if name in variables} | found
        frame = frame.f_back
    return found
