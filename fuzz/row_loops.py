"""Kernels whose units loop along rows, with the dependences that the plans for loops must keep.

A unit writes only its own row of an output, but may read and write anywhere in that row.
"""

from __future__ import annotations

import math
from random import Random
from typing import Any

from fuzz.case import Case
from fuzz.scope import indent

_TYPES = ("float32", "float32", "float64", "int32", "int64", "uint8", "int16", "float16")
_SHAPES = (
    (),
    (1,),
    (3,),
    (17,),
    (32,),
    (45,),
    (70,),
    (5, 33),
    (2, 7),
    (9, 40),
    (4, 16),
    (35, 3),
    (2, 3, 5),
)
_CUBES = (((2, 1, 1), (16, 1, 1)), ((1, 1, 1), (40, 1, 1)), ((2, 1, 1), (8, 3, 1)))
_LENGTHS = (1, 3, 8, 15, 16, 17, 31, 32, 33, 50, 64, 70, 101)
# A row has this many elements more at each end than the loops cover.
_MARGIN = 40


def generate(random: Random) -> Case:
    return _Writer(random).case()


class _Writer:
    def __init__(self, random: Random) -> None:
        self.random, self.pick = random, random.choice
        self.dtype = self.pick(_TYPES)
        self.is_float = "float" in self.dtype
        self.length = self.pick(_LENGTHS)
        self.grid: tuple[Any, ...] = (
            self.pick(_CUBES) if self.chance(0.15) else (self.pick(_SHAPES),)
        )
        self.units = math.prod(map(math.prod, self.grid))
        self.is_faulty = self.chance(0.1)
        self.buffers: dict[str, str] = {}
        self.arguments = {
            "n": str(self.length),
            "d": str(self.pick((0, 1, -1, 5, -7, 16, 33, -40))),
        }
        self.counters: list[str] = []

    def chance(self, probability: float) -> bool:
        return self.random.random() < probability

    def array(self, name: str, dtype: str, rows: int, columns: int) -> None:
        step, padding = self.pick((1,) * 9 + (2, -1)), self.pick((0, 0, 3))
        width, seed = columns * abs(step) + padding, self.random.randrange(1000)
        self.buffers[f"{name}_"] = f"fill({dtype!r}, {rows * width + 8}, {seed})"
        flip = self.pick((1, 1, 1, -1))
        view = f"{name}_[:{rows * width}].reshape({rows}, {width})"
        self.arguments[name] = f"{view}[::{flip}, ::{step}][:, :{columns}]"

    def case(self) -> Case:
        columns = self.length + 2 * _MARGIN
        for name in "xyab":
            is_short = self.is_faulty and self.chance(0.4)
            self.array(name, self.dtype, self.units + 1, columns - is_short * (_MARGIN + 1))
        if self.chance(0.1):
            self.arguments["b"] = self.arguments["a"]
        self.array("out", self.dtype, self.units, 3)
        self.array("sums", "int32", self.units, columns)
        self.array("counts", "int32", self.units, 3)
        self.buffers["picks_"] = (
            f"fill('uint8', {self.units + columns}, {self.random.randrange(99)})"
        )
        self.arguments["picks"] = "picks_"
        lines = [*self.positions(), "s = x[u, 0]", "t = y[u, 1]", "c = 0", "last = 0", "p = 2"]
        for _ in range(self.pick((1, 1, 2))):
            nest = self.loop(self.pick((0, 0, 0, 1)))
            guard = self.pick((None,) * 4 + ("picks[u] % 3 != 0", "picks[u] % 8 == 1", "u == 0"))
            lines += [f"if {guard}:", *indent(nest)] if guard else nest
            if len(self.grid) == 2 and self.chance(0.5):
                lines.append("cb.sync_cube()")
        results = ["out[u, 0] = s", "out[u, 1] = t", "counts[u, 0] = c", "counts[u, 1] = last"]
        lines += [line for line in (*results, "counts[u, 2] = p") if self.chance(0.7)]
        options: dict[str, Any] = {"int_bits": 64} if self.chance(0.1) else {}
        if not self.is_faulty and self.chance(0.2):
            options["checked"] = False
        fault = "bounds" if self.is_faulty else None
        target = self.pick((None,) * 8 + ("cpu",))
        body = "\n".join(lines)
        return Case(body, self.arguments, self.buffers, self.grid, options, fault, target=target)

    def positions(self) -> list[str]:
        """`u` numbers the unit, and `i` and `j` are rows that it shares with other units."""
        if len(self.grid) == 2:
            return ["u = cb.ABSOLUTE_POS", "i = cb.CUBE_POS", "j = cb.UNIT_POS"]
        if len(shape := self.grid[0]) == 3:
            return ["i = cb.index(1)", "j = cb.index(2)", "u = (cb.index(0) * 3 + i) * 5 + j"]
        if len(shape) == 2:
            return ["i = cb.index(0)", "j = cb.index(1)", f"u = i * {shape[1]} + j"]
        first = "0" if self.units == 1 and (not shape or self.chance(0.6)) else "cb.index()"
        return [f"u = {first}", "i = u // 2", "j = u + 1"]

    def range(self) -> str:
        uneven = self.pick(("int(picks[u]) % (n + 1)", "min(j, n)", "min(i, n)", "u * u % (n + 1)"))
        low, high = self.pick((("0", "n"),) * 4 + (("1", "n"), ("0", uneven), (uneven, "n")))
        if self.chance(0.1):
            high = str(self.length)
        if self.chance(0.05):
            high = f"cb.i64({high})"
        return self.pick((f"range({low}, {high})",) * 4 + (f"range({high} - 1, {low} - 1, -1)",))

    def loop(self, depth: int) -> list[str]:
        name = f"k{len(self.counters)}"
        header = self.range()
        if depth or (self.counters and self.chance(0.3)):
            header = self.pick(("range(min(n, 3))", "range(min(int(picks[u]) % 4, n))", header))
            header = header if self.length < 40 else "range(min(n, 3))"
        self.counters.append(name)
        body = [self.statement() for _ in range(self.pick((1, 1, 2, 3)) - depth)]
        if depth:
            body.insert(self.random.randint(0, len(body)), self.loop(depth - 1))
        self.counters.pop()
        lines = [line for lines in body for line in lines]
        if self.chance(0.12) and not any("continue" in line for line in lines):
            stop = self.pick(("n", "int(picks[u]) % (n + 1)"))
            return [f"{name} = 0", f"while {name} < {stop}:", *indent([*lines, f"{name} += 1"])]
        return [f"for {name} in {header}:", *indent(lines)]

    def column(self) -> str:
        k = self.pick((self.counters[-1],) * 5 + (self.counters[0],))
        forms = (k,) * 12 + (f"{k} + 1", f"{k} - 1", f"{k} + d", f"{k} - 17", f"{k} + 33")
        forms += (f"n - {k}", "n // 2", "0", f"int(picks[{k}]) % n", f"{k} // 2")
        return f"{self.pick(forms)} + {_MARGIN}"

    def element(self) -> str:
        if self.chance(0.3):
            return f"{self.pick('aab')}[u, {self.column()}]"
        return f"{self.pick('xy')}[{self.pick(('u', 'u', 'i', 'j', '0'))}, {self.column()}]"

    def value(self) -> str:
        first, second = self.element(), self.element()
        forms = (
            first,
            first,
            f"{first} * {second}",
            f"{first} - {second}",
            f"max({first}, {second})",
        )
        return self.pick(forms + (f"{first} + s",) * self.chance(0.4))

    def statement(self) -> list[str]:
        k, target = self.counters[-1], f"{self.pick('aab')}[u, {self.column()}]"
        exact = "cb.maximum(t, {})" if self.is_float else "t ^ ({})"
        line = self.pick(
            (
                *[f"{target} {self.pick(('=', '=', '+='))} {self.value()}"] * 6,
                *[f"s {self.pick(('+=', '+=', '-=', '*='))} {self.value()}"] * 3,
                f"t = {self.pick(('max(t, {})', 'min({}, t)', exact, '{}')).format(self.value())}",
                f"out[u, 2] += {self.value()}",
                f"c += {self.pick(('1', k, f'int(picks[{k}])'))}",
                f"last = {k}",
                f"last = {k} + {_MARGIN} if x[u, {k} + {_MARGIN}] > x[u, last] else last",
                f"cb.atomic.add(sums, ({self.pick(('u', 'i', '0'))}, {self.column()}), {k})",
                f"p += {self.pick(('1', 'd', '-3'))}",
            )
        )
        if self.chance(0.2):
            other = self.pick(([], [], ["else:", f"    {target} = {self.value()}"]))
            line = self.pick((line,) * 6 + ("break", "continue"))
            return [f"if {self.element()} > {self.element()}:", f"    {line}", *other]
        return [line]
