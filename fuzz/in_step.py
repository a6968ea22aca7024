"""Kernels whose gangs run in step: loops with long strides, barriers, votes and many atomics.

A unit writes only the elements that its own strided loop reaches. Atomics are on integers or add
small whole numbers, so their order does not matter.
"""

from __future__ import annotations

import math
from random import Random
from typing import Any

from fuzz.case import Case
from fuzz.scope import indent

_CUBES = (1, 2, 5, 7, 19)
_CUBE_DIMS = (1, 8, 32, 40, 64, 96, 128, 256)
_UNITS = (1, 31, 64, 100, 257, 700)
_BINS = 300


def generate(random: Random) -> Case:
    return _Writer(random).case()


class _Writer:
    def __init__(self, random: Random) -> None:
        self.random, self.pick = random, random.choice
        self.dim = self.pick(_CUBE_DIMS) if self.chance(0.7) else 0
        self.grid: tuple[Any, ...] = ((self.pick(_UNITS),),)
        if self.dim:
            self.grid = (self.pick(_CUBES), 1, 1), (self.dim, 1, 1)
        self.units = math.prod(map(math.prod, self.grid))
        self.update = self.pick(("add", "sub", "min", "max", "and_", "or_", "xor"))
        self.extreme = self.pick(("min", "max"))
        self.names = 0

    def chance(self, probability: float) -> bool:
        return self.random.random() < probability

    def case(self) -> Case:
        dtype = self.pick(("float32", "float64", "int32", "uint8", "int64"))
        length = max(self.units * self.pick((1, 3, 11, 20)) + self.pick((0, 0, -5, 9)), 1)
        is_faulty = self.chance(0.08)
        sizes = {
            "x": (dtype, length),
            "y": (dtype, max(length - 3 * is_faulty, 1)),
            "z": (dtype, length),
            "out": (dtype, self.units),
            "counts": ("int32", self.units),
            "picks": ("uint8", length + self.units),
            "peaks": ("float32", _BINS),
            "bins": (self.pick(("int32", "uint16", "int64")), 2 * _BINS + self.units),
        }
        buffers = {
            f"{name}_": f"fill({type!r}, {size + 8}, {self.random.randrange(999)})"
            for name, (type, size) in sizes.items()
        }
        buffers["sums_"] = f"fill('float32', {2 * _BINS + 8}, None)"
        arguments = {name: f"{name}_[:{size}]" for name, (_, size) in sizes.items()}
        arguments["sums"] = f"sums_[1:{2 * _BINS + 1}][::{self.pick((1, 2, -1))}]"
        arguments |= {"total": str(self.units), "n": str(self.pick((0, 1, 3, 6)))}
        lines = [f"u = {'cb.ABSOLUTE_POS' if self.dim else 'cb.index()'}", "s = x[0]", "c = 0"]
        lines += ["t = x[0]", "own = cb.local(5, cb.i32)"]
        if self.dim:
            lines += ["me = cb.UNIT_POS", f"tile = cb.shared({self.dim}, cb.i32)", "tile[me] = me"]
            lines += ["cb.sync_cube()"]
        lines += self.block(2, is_together=bool(self.dim))
        lines += ["out[u] = s + t", "counts[u] = c + own[c % 5]"]
        options: dict[str, Any] = {"int_bits": 64} if self.chance(0.1) else {}
        fault = "bounds" if is_faulty else None
        return Case("\n".join(lines), arguments, buffers, self.grid, options, fault)

    def name(self) -> str:
        self.names += 1
        return f"k{self.names}"

    def block(self, depth: int, is_together: bool) -> list[str]:
        makers = [self.strided_loop] * 2 + [self.exchange, self.tree, self.vote] * is_together
        if depth:
            makers += [lambda: self.nested(depth - 1, is_together)] * 2
        return [line for _ in range(self.pick((1, 2, 2))) for line in self.pick(makers)()]

    def nested(self, depth: int, is_together: bool) -> list[str]:
        if is_together and self.chance(0.7):
            count = self.pick(("n", "cb.CUBE_POS % 3", "int(picks[cb.CUBE_POS]) % 3"))
        else:
            is_together, count = False, self.pick(("n", "u // 32 % 3", "int(picks[u]) % 3"))
        inner = indent(self.block(depth, is_together))
        if self.chance(0.4):
            return [f"for {self.name()} in range(min({count}, 3)):", *inner, "    s, t = t, s"]
        other = ["else:", *indent(self.block(0, is_together))] * self.chance(0.5)
        return [f"if {count} > 0:", *inner, *other]

    def strided_loop(self) -> list[str]:
        i = self.name()
        body = [line for _ in range(self.pick((1, 2, 3))) for line in self.statement(i)]
        whole = "cb.CUBE_COUNT * cb.CUBE_DIM" if self.dim else "total"
        step = self.pick(("total", whole, whole, str(self.units)))
        stop = self.pick(("len(x)",) * 4 + ("len(x) - 70", "n - 3"))
        if self.chance(0.25):
            return [f"{i} = u", f"while {i} < len(x):", *indent([*body, f"{i} += {step}"])]
        last = [f"    c = {i} % 1001"] * self.chance(0.2)
        if self.chance(0.25):
            row = self.name()
            body = [f"{i} = {row} * total + u", *body]
            return [f"for {row} in range(len(x) // total):", *indent(body)]
        return [f"for {i} in range(u, {stop}, {step}):", *indent(body), *last]

    def statement(self, i: str) -> list[str]:
        place = self.pick(
            (f"int(picks[{i}])", "u + 1", "7", f"{i} % {_BINS}", "u // 8", f"{i} // 128 % 9")
        )
        line = self.pick(
            (
                *[f"s += x[{i}] * y[{i}]", f"s, t = t, s + x[{i}]", f"z[{i}] += y[{i}] + s"] * 2,
                f"c = c * 3 % 1001 + int(picks[{i}])",
                f"own[int(picks[{i}]) % 5] += 1",
                f"cb.atomic.{self.update}(bins, {place}, bins.dtype(picks[{i}]))",
                f"cb.atomic.add(sums, ({place}) % {_BINS}, picks[{i}] % 4)",
                f"cb.atomic.{self.extreme}(peaks, ({place}) % {_BINS}, x[{i}])",
            )
        )
        if "bins" in line and self.chance(0.6):
            return [line.replace(f", {place},", f", {place} + {k},") for k in (2, 0, 1)]
        if self.chance(0.25):
            return [f"if picks[{i}] % 7 == 0:", f"    {self.pick((line, line, 'break'))}"]
        return [line]

    def exchange(self) -> list[str]:
        other = self.pick((f"{self.dim - 1} - me", f"(me + 33) % {self.dim}", "0"))
        return ["tile[me] = c + u", "cb.sync_cube()", f"c = tile[{other}] % 1001", "cb.sync_cube()"]

    def tree(self) -> list[str]:
        step, first = self.name(), 1 << max(self.dim // 2, 1).bit_length() - 1
        kept = self.pick(([], [], ["c += me"], ["d = tile[me]"]))
        body = [*kept, f"if me < {step} and me + {step} < {self.dim}:"]
        body += [f"    tile[me] += tile[me + {step}] % 99", "cb.sync_cube()", f"{step} //= 2"]
        body += ["c += d % 5"] * (kept == ["d = tile[me]"])
        loop = [f"{step} = {first}", f"while {step} > 0:", *indent(body)]
        return [*loop, "c += tile[0] % 99", "cb.sync_cube()"]

    def vote(self) -> list[str]:
        if self.chance(0.4):
            left = self.name()
            body = [f"{left} -= 1", "c += 1"]
            return [f"{left} = int(picks[u]) % 4", f"while cb.sync_any({left} > 0):", *indent(body)]
        leaves = self.pick(("me >= 64", "me < 32", "picks[u] % 5 == 0", "cb.CUBE_POS == 1"))
        leaving = [f"if {leaves}:", "    counts[u] = c", "    return"] * self.chance(0.5)
        return [*leaving, "c += cb.sync_count(picks[u] % 3 == 0)"]
