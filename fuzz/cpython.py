"""Runs a scalar kernel as the Python function that it is, one unit after another."""

from __future__ import annotations

import contextlib
import functools
import math
from collections.abc import Iterator
from types import SimpleNamespace
from typing import Any

import numpy as np

from fuzz.case import Case
from fuzz.scope import INTEGERS, Type


class _Terminated(Exception):
    pass


def _terminate() -> None:
    raise _Terminated


class _Conversion:
    """Written from the manual, so that it shares nothing with the compiler."""

    def __init__(self, type: Type) -> None:
        self.type, self.dtype = type, np.dtype(type.numpy_name)

    def __call__(self, number: Any) -> Any:
        if self.type.is_float:
            return np.asarray(number).astype(self.dtype)[()]
        low, high = self.type.limits
        if isinstance(number, float | np.floating):
            number = 0 if math.isnan(number) else min(max(float(number), low), high)
        return self.dtype.type((int(number) - low) % (high - low + 1) + low)


def _positions(grid: tuple[Any, ...]) -> Iterator[dict[str, Any]]:
    if len(grid) == 1:
        for index in np.ndindex(grid[0]):
            yield {"index": index.__getitem__}
        return
    count, dim = grid
    for cube_number, cube in enumerate(np.ndindex(count[::-1])):
        for number, unit in enumerate(np.ndindex(dim[::-1])):
            names = {"CUBE_POS": cube_number, "UNIT_POS": number}
            names["ABSOLUTE_POS"] = cube_number * math.prod(dim) + number
            names["PLANE_POS"], names["UNIT_POS_IN_PLANE"] = divmod(number, 32)
            for axis, outer, inner, size in zip("ZYX", cube, unit, dim[::-1], strict=True):
                names[f"UNIT_POS_{axis}"] = inner
                names[f"ABSOLUTE_POS_{axis}"] = outer * size + inner
            yield names


def run(case: Case, arguments: list[Any]) -> None:
    language = SimpleNamespace(
        **{name: _Conversion(Type(name)) for name in (*INTEGERS, "f16", "f32", "f64")},
        local=lambda shape, type: np.zeros(shape, type.dtype),
        unroll=iter,
        terminate=_terminate,
    )
    module: dict[str, Any] = {}
    exec(case.source, module)
    module["cb"] = language
    unit = functools.partial(module["kernel"], *arguments)
    with np.errstate(all="ignore"):
        for position in _positions(case.grid):
            vars(language).update(position)
            with contextlib.suppress(_Terminated):
                unit()
