"""The table of intrinsics: Python functions that the front end lowers instead of inlining.

Decorate a function with `@lowers(signature)` to add one.
"""

from __future__ import annotations

import functools
import importlib
import inspect
from collections.abc import Callable, Mapping, Sequence
from types import FunctionType
from typing import TypeVar

from cubelet._frontend.building.values import Object
from cubelet._frontend.python.context import Context
from cubelet._lang.host import public_name
from cubelet._locks import unforked
from cubelet._records import dataclass

Lowering = TypeVar("Lowering", bound=Callable[..., Object])


@dataclass(frozen=True, eq=False, slots=True)
class Intrinsic:
    name: str
    lower: Callable[..., Object]
    """Takes the context, then the call's arguments."""

    def __call__(
        self, context: Context, arguments: Sequence[Object], keywords: Mapping[str, Object]
    ) -> Object:
        try:
            return self.lower(context, *arguments, **keywords)
        except TypeError:
            signature = inspect.signature(self.lower)
            try:
                signature.bind(context, *arguments, **keywords)
            except TypeError as mismatch:
                _, *taken = signature.parameters.values()
                names = ", ".join("*" * (p.kind is p.VAR_POSITIONAL) + p.name for p in taken)
                usage = "" if self.name.startswith(".") else f" It takes ({names})."
                raise context.error(
                    f"Cannot call {self.name} like this in a kernel: {mismatch}.{usage}"
                ) from None
            raise


# By identity, since not every object that a kernel calls can be hashed.
_INTRINSICS: dict[int, tuple[object, Intrinsic]] = {}
VECTOR_METHODS: dict[str, Intrinsic] = {}
# Each takes the context and a number, and gives the number's attribute of that name.
NUMBER_MEMBERS: dict[str, Callable[..., Object]] = {}
INTEGER_MEMBERS: dict[str, Callable[..., Object]] = {}


def lowers(*functions: Callable[..., object]) -> Callable[[Lowering], Lowering]:
    def register(lower: Lowering) -> Lowering:
        for function in functions:
            is_ours = (getattr(function, "__module__", None) or "").startswith("cubelet")
            name = public_name(function) if is_ours else function.__name__
            _INTRINSICS[id(function)] = function, Intrinsic(name, lower)
        return lower

    return register


def find(function: object) -> Intrinsic | None:
    if isinstance(function, Intrinsic):
        return function
    if type(function) is FunctionType and str(function.__module__).startswith("cubelet._matrix"):
        _register_matrices()
    return _INTRINSICS.get(id(function), (None, None))[1]


@functools.cache
def _register_matrices() -> None:
    """Most kernels have no matrices, and need not wait for these imports."""
    with unforked():
        importlib.import_module("cubelet._frontend.intrinsics.matrices")
