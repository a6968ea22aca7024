"""Loop-free kernels with guards, and with shifted, clamped and periodic indices.

These are the forms at which the CPU cuts a row into segments. A unit writes only its own element
of each output.
"""

from __future__ import annotations

import math
from random import Random
from typing import Any

from fuzz.case import Case
from fuzz.scope import indent

_TYPES = ("float32", "float32", "float64", "int32", "int64", "uint8", "int16")
_SHAPES = (
    *((1,), (5,), (33,), (100,), (257,), (1500,), (2100,)),
    *((1, 70), (7, 2), (6, 31), (5, 40), (9, 64), (4, 131), (3, 450), (70, 35), (40, 5)),
    *((3, 4, 37), (2, 5, 66), (4, 3, 17)),
)
_NUMBERS = (0, 1, 2, 3, 7, 16, 25, 32, 33, 60, 64, 300, -1, -5, -40)


def generate(random: Random) -> Case:
    return _Writer(random).case()


class _Writer:
    def __init__(self, random: Random) -> None:
        self.random, self.pick = random, random.choice
        self.dtype, self.shape = self.pick(_TYPES), self.pick(_SHAPES)
        self.indices = "hij"[-len(self.shape) :]
        self.own = ", ".join(self.indices)
        self.bits = self.pick((32, 32, 32, 64))
        self.is_faulty = self.chance(0.12)
        self.buffers: dict[str, str] = {}
        self.arguments = {name: str(self.pick(_NUMBERS)) for name in "de"}
        self.arguments["p"] = str(self.pick((1, 2, 5, 23, 24, 37, 64, 100, -30)))
        self.arguments["big"] = str(
            self.pick((1, -1)) * (2 ** (self.bits - 1) - self.pick((9, 50)))
        )

    def chance(self, probability: float) -> bool:
        return self.random.random() < probability

    def array(self, name: str, is_input: bool) -> None:
        shape = [n - (self.is_faulty and n > 1 and self.chance(0.1)) for n in self.shape]
        step = self.pick((1,) * 12 + (2, -1))
        padded = [*shape[:-1], shape[-1] * abs(step) + self.pick((0, 0, 3))]
        size, start = math.prod(padded), self.random.randrange(17)
        seed = self.random.randrange(1000)
        self.buffers[f"{name}_"] = f"fill({self.dtype!r}, {size + 40}, {seed})"
        view = (
            f"{name}_[{start}:{start + size}].reshape({padded})[..., ::{step}][..., :{shape[-1]}]"
        )
        self.arguments[name] = f"{view}[::-1]" if is_input and self.chance(0.1) else view

    def case(self) -> Case:
        for name in "xyab":
            self.array(name, is_input=name in "xy")
        if self.chance(0.08):
            self.arguments["b"] = self.arguments["a"]
        lines = [f"{index} = cb.index({axis})" for axis, index in enumerate(self.indices)]
        if self.chance(0.2):
            lines += [f"if {self.test()}:", "    return"]
        lines += self.block(2)
        options: dict[str, Any] = {"int_bits": self.bits}
        if not self.is_faulty and self.chance(0.15):
            options["checked"] = False
        fault = "bounds" if self.is_faulty else None
        return Case("\n".join(lines), self.arguments, self.buffers, (self.shape,), options, fault)

    def linear(self, index: str) -> str:
        other, number = self.pick(self.indices), self.pick(_NUMBERS)
        forms = (
            *(index, index, f"{index} + 1", f"{index} - 1", f"{index} + {number}", f"{index} - d"),
            *(f"e - {index}", f"2 * {index} + d", f"e - 3 * {index}", f"{index} + {other}"),
        )
        return self.pick(forms)

    def number(self, index: str) -> str:
        """An integer that is piecewise linear in the index."""
        linear, period = self.linear(index), self.pick(("p", "p", 3, 25, 32, 50, 256))
        forms = (
            *(linear,) * 6,
            f"({linear}) % {period}",
            f"({linear}) // {period}",
            f"({linear}) & {self.pick((1, 31, 255, 6))}",
            f"({linear}) >> {self.pick((1, 5, 8))}",
            f"min({linear}, e)",
            f"abs({linear})",
            f"int(cb.u{self.bits}({linear}) % {self.pick((7, 50, 256))})",
        )
        return self.pick(forms)

    def test(self, depth: int = 2) -> str:
        if depth and self.chance(0.35):
            first, second = self.test(depth - 1), self.test(depth - 1)
            return self.pick((f"({first} and {second})", f"({first} or {second})", f"not {first}"))
        axis = self.pick((-1, self.random.randrange(len(self.shape))))
        index, length = self.indices[axis], f"x.shape[{axis}]"
        if self.chance(0.1):
            return f"y[{self.own}] > 0"
        if self.chance(0.3):
            return self.pick((f"0 < {index} < {length} - 1", f"{index} > 0", f"{index} != 0"))
        sides = [
            self.number(index),
            self.pick(("0", "d", "e", "20", f"{length} - 2", self.indices[0])),
        ]
        if self.chance(0.15):
            # This may wrap, which `check` would report of `int`s.
            wide = f"cb.i{self.bits}"
            sides = [f"{wide}(big) {self.pick('+-')} {wide}({index})", self.pick(("0", "d", "big"))]
        elif self.chance(0.1):
            sides = [f"cb.u{self.bits}({each})" for each in (self.linear(index), self.pick("de"))]
        self.random.shuffle(sides)
        return f"({sides[0]}) {self.pick(('<', '<=', '>', '>=', '==', '!='))} ({sides[1]})"

    def load(self) -> str:
        name, places, guards = self.pick("xy"), [], []
        for axis, index in enumerate(self.indices):
            length = f"{name}.shape[{axis}]"
            number = self.number(index)
            kind = self.random.randrange(7 if axis == len(self.shape) - 1 else 11)
            if kind == 0:
                places.append(f"min(max({number}, 0), {length} - 1)")
            elif kind == 1:
                places.append(f"({number}) % {length}")
            elif kind == 2:
                places.append(f"{index} - 1 if {index} > 0 else {length} - 1")
            elif kind == 3:
                places.append(f"0 if {index} == {length} - 1 else {index} + 1")
            elif kind in (4, 5):
                places.append(number)
                if not (self.is_faulty and self.chance(0.2)):
                    guards.append(f"0 <= ({number}) < {length}")
            else:
                places.append(index)
        load = f"{name}[{', '.join(f'({place})' for place in places)}]"
        return f"({load} if {' and '.join(guards)} else x.dtype(1))" if guards else load

    def value(self) -> str:
        terms = [self.load() for _ in range(self.pick((1, 1, 2, 3)))]
        if self.chance(0.25):
            terms.append(f"x.dtype({self.number('j')})")
        if self.chance(0.15):
            terms.append(f"x.dtype({self.test(0)})")
        return " + ".join(terms)

    def block(self, depth: int) -> list[str]:
        lines = []
        for _ in range(self.pick((1, 1, 2))):
            if depth and self.chance(0.5):
                lines += [f"if {self.test()}:", *indent(self.block(depth - 1))]
                if self.chance(0.3):
                    lines += ["else:", *indent(self.block(depth - 1))]
            else:
                operator = self.pick(("=", "=", "=", "+="))
                lines.append(f"{self.pick('aab')}[{self.own}] {operator} {self.value()}")
        return lines
