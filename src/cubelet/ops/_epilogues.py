"""Epilogues: a user's function, which a matrix product applies to each total before storing it.

A product may be transposed or have its batch flattened, so an epilogue also records how the
kernel's indices map to the user's.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import cubelet as cb
from cubelet.ops._arrays import Array, is_array, view


class Epilogue(NamedTuple):
    """The function and its arguments, in a form that a kernel can take."""

    function: Callable[..., Any] | None
    arguments: tuple[Any, ...] = ()
    period: int | None = None
    """The rows of each matrix, if a batch has been flattened into one tall matrix."""
    order: str = "rows"
    """It is "columns" if the product is transposed. As a string it is a compile-time constant."""

    @classmethod
    def checked(cls, function: Any, arguments: Any) -> Epilogue:
        if function is None and type(arguments) is tuple and not arguments:
            return _NONE
        if function is not None and not callable(function):
            raise cb.LaunchError(f"epilogue must be a function, not {type(function).__name__}.")
        if not isinstance(arguments, tuple | list):
            raise cb.LaunchError("arguments must be a tuple, as in arguments=(bias,).")
        if arguments and function is None:
            raise cb.LaunchError("arguments are for an epilogue, and none was given.")
        viewed = (view(x, "An argument") if is_array(x) else x for x in arguments)
        return cls(function, tuple(viewed))

    def arrays(self) -> list[Array]:
        return list(_arrays(self.arguments)) if self.arguments else []

    def repeating(self, period: int) -> Epilogue:
        return self if self.function is None else self._replace(period=period)

    def transposed(self) -> Epilogue:
        return self if self.function is None else self._replace(order="columns")

    def apply(self, total: Any, row: Any, column: Any, dtype: Any) -> Any:
        """In a kernel, the value to store."""
        if self.function is None:
            return dtype(total)
        if self.order == "columns":
            row, column = column, row
        if self.period is not None:
            row %= self.period
        return dtype(self.function(total, row, column, *self.arguments))


_NONE = Epilogue(None)


def _arrays(value: Any) -> Iterator[Array]:
    if is_array(value):
        yield view(value, "An argument")
    elif isinstance(value, tuple):
        for each in value:
            yield from _arrays(each)
    else:
        for name in getattr(value, "__dataclass_fields__", ()):
            yield from _arrays(getattr(value, name))


def batch_of(x: Any, batch: tuple[Any, ...]) -> tuple[Any, ...]:
    """In a kernel, an operand's batch indices for those of the result, with broadcasting."""
    return tuple(min(batch[axis], x.shape[axis] - 1) for axis in range(x.ndim - 2))
