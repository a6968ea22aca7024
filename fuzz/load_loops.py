"""Kernels whose loops walk and gather from arrays, and stencils: what GPUs unroll and coarsen.

Each unit writes only its own row of `own` and its own element of `out`. With a fault, some indices
are out of bounds, in some iterations.
"""

from __future__ import annotations

import math
from random import Random
from typing import Any

from fuzz.case import Case

_SHAPES = ((37,), (70,), (9, 33), (13, 17), (16, 40), (3, 5), (2, 11, 18), (8, 3, 16))
_CUBES = (((2, 1, 1), (32, 1, 1)), ((3, 1, 1), (8, 1, 1)), ((1, 1, 1), (64, 1, 1)))
_TYPES = ("float32", "float32", "float64", "float16", "int32", "uint8")
_TABLE = 50


def generate(random: Random) -> Case:
    return _Generator(random).case()


class _Generator:
    def __init__(self, random: Random) -> None:
        self.random, self.pick = random, random.choice
        self.has_fault = random.random() < 0.35
        self.length = self.pick((3, 4, 16, 21, 36, 40, 67))
        self.grid: tuple[Any, ...] = (
            self.pick(_CUBES) if self.chance(0.2) else (self.pick(_SHAPES),)
        )

    def chance(self, probability: float) -> bool:
        return self.random.random() < probability

    def slip(self) -> str:
        """Sometimes, an addend that takes an index out of bounds."""
        return self.pick((" + 1", " - 1", " + 5")) if self.has_fault and self.chance(0.2) else ""

    def case(self) -> Case:
        random, length = self.random, self.length
        if len(self.grid) == 1:
            shape = self.grid[0]
            indices = [f"cb.index({axis})" for axis in range(len(shape))]
        else:
            shape, indices = (self.grid[0][0], self.grid[1][0]), ["cb.CUBE_POS", "cb.UNIT_POS"]
        unit, units = "0", math.prod(shape)
        for index, extent in zip(indices, shape, strict=True):
            unit = f"({unit}) * {extent} + {index}"
        rows, columns = shape[-2:] if len(shape) > 1 else shape * 2
        lines = [f"unit, i, j = {unit}, {indices[-2:][0]}, {indices[-1]}", "s, t = 0.5, 0"]
        body = [line for _ in range(random.randint(1, 3)) for line in self.statement()]
        body.append(f"out[unit{self.slip() and f' + 9999 * (unit == {units // 2})'}] = s + t")
        if self.chance(0.3):
            edge = self.pick((f"0 < i < {rows - 1}", "j <= i", f"i > 0 and j < {columns - 1}"))
            body = [
                f"if {edge}:",
                *_indent(body),
                *["else:", "    out[unit] = 7"] * self.chance(0.5),
            ]
        buffers, arguments = {}, {}

        def array(name: str, type: str, *extents: int) -> None:
            padded = (*extents[:-1], extents[-1] + self.pick((0, 0, 1, -extents[-1] % 8)))
            buffers[name] = f"fill({type!r}, {math.prod(padded)}, {random.randrange(999)})"
            arguments[name] = f"{name}.reshape({padded})[..., :{extents[-1]}]"

        array("left", self.pick(_TYPES), rows + 2, length)
        array("right", self.pick(_TYPES), length, columns + 2)
        array("table", self.pick(_TYPES), _TABLE)
        array("own", self.pick(_TYPES[:4]), units, length)
        array("out", "float32", units)
        limit = _TABLE + self.has_fault * self.pick((0, 1))
        seed = random.randrange(999)
        buffers["at"] = f"np.random.default_rng({seed}).integers(0, {limit}, {length}, 'int32')"
        buffers["ends"] = f"np.random.default_rng({seed}).integers(0, {length + 1}, 97, 'int32')"
        arguments |= {"at": "at", "ends": "ends", "n": str(length), "stride": self.pick("1237")}
        options: dict[str, Any] = {"int_bits": 64} if self.chance(0.1) else {}
        if not self.has_fault and self.chance(0.2):
            options["checked"] = False
        fault = "bounds" if self.has_fault else None
        return Case("\n".join(lines + body), arguments, buffers, self.grid, options, fault)

    def statement(self) -> list[str]:
        if self.chance(0.2):
            column = self.pick(("0", "1", f"j % {self.length}"))
            terms = [f"left[i + {k}{self.slip()}, {column}]" for k in range(3)]
            return [f"s += {' - '.join(f'float({term})' for term in terms)} + right[1, j + 1]"]
        if self.length > 6 and self.chance(0.08):
            inner = self.pick(("level", "level, 0, -1", "1, 6 - level", "level + 1"))
            other = self.pick(("level", "k + 1", "0")) + self.slip()
            update = f"kept[k] += kept[{other}] + {self.value()}"
            nest = ["for level in range(5):", f"    for k in range({inner}):"]
            return ["kept = cb.local(7, cb.f32)", *nest, f"        {update}", "s += kept[2]"]
        body = [line for _ in range(self.random.randint(1, 3)) for line in self.work()]
        if self.chance(0.15):
            test = self.pick(("k < n", "k < n and t < 9", "k < ends[unit % 97]"))
            return ["k = 0", f"while {test}:", *_indent([*body, "k += 1"])]
        bounds = self.pick((
            "n", "n", "n", f"{self.length}", "1, n", "n - 1, -1, -1", "n - 1, 0, -3", "0, n, 2",
            "j % 5, n, stride", "j, n, 8", "min(i, n)", "ends[i], n",
            "j % 2, j % 2 + 2",
            "ends[unit % 97] // 4, ends[(unit + 1) % 97]",
        ))  # fmt: skip
        if self.chance(0.1):
            body.insert(self.random.randrange(2) * len(body), "if t > 12: break")
        loop = [f"for k in range({bounds}):", *_indent(body)]
        return ["for _ in range(stride // 3 + 1):", *_indent(loop)] if self.chance(0.15) else loop

    def value(self) -> str:
        k = f"k{self.slip()}"
        return "float(" + self.pick((
            f"left[i, {k}]", f"right[{k}, j]", f"left[i, k] * right[{k}, j]", f"table[at[{k}]]",
            f"own[unit, {k}]", "own[unit, 0]", "own[unit, max(k - 1, 0)]",
            f"table[min(max(j + k - 3, 0), len(table) - 1){self.slip()}]",
            f"table[min(k + i, {_TABLE - 1}{self.slip()})]",
            f"table[(i - k) % len(table){self.slip()}]",
            "table[max(min(at[k] * 3 - 9, len(table) - 1), 0)]", "left[i, k] / right[0, j]",
            "math.exp(right[k, j] * 1.0) / (stride + 0.1)", "table[at[at[k] % n]]",
            "left[i + 1, at[k] % n]",
            f"math.exp(left[i, k] * {self.pick((0.1, 30.0))})",
        )) + ")"  # fmt: skip

    def work(self) -> list[str]:
        value = self.value()
        line = self.pick((
            f"s += {value}", f"s = s * 0.5 + {value}", f"s = max(s, {value})", f"t += {value} > 1",
            f"own[unit, k] = {value}", f"own[unit, k] += {value}", f"own[unit, 1] += {value}",
            f"out[unit] += {value}", f"own[unit, (k + 1) % n] = s + {value}",
        ))  # fmt: skip
        if self.chance(0.15):
            edge = self.pick(("0 <= j - k < 60", "2 * k + i < 70", "not (j + k < 3 or i > 11)"))
            return [f"if {edge}:", f"    {line}"]
        if self.chance(0.25):
            test = self.pick((f"{self.value()} > 0", "k % 3 == 1", "i + k > 4", "s < 2", "t % 2"))
            return [f"if {test}:", f"    {line}", *["else:", "    t += at[k]"] * self.chance(0.3)]
        return [line]


def _indent(lines: list[str]) -> list[str]:
    return [f"    {line}" for line in lines]
