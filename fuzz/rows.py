"""Kernels on arrays with short rows, whose units read and write neighbouring elements.

They exercise the passes that compile for short axes, fold them into the unit, forward stores,
merge accesses and tile transposes. Most launches are tall enough to need no `--plan short_rows`.
"""

from __future__ import annotations

import math
from random import Random

from fuzz.case import Case
from fuzz.scope import indent

_DTYPES = {"f32": "float32", "f64": "float64", "i32": "int32", "u8": "uint8", "i16": "int16"}
_DTYPES |= {"f16": "float16", "i64": "int64"}
_ROWS = (1, 2, 2, 3, 3, 3, 3, 4, 4, 5, 6, 7, 8, 9, 12, 15, 16, 19, 24, 27, 32)


def generate(random: Random) -> Case:
    return _Writer(random).case()


class _Writer:
    def __init__(self, random: Random) -> None:
        self.random, self.pick = random, random.choice
        self.type = self.pick(("f32", "f32", "f64", *_DTYPES))
        self.fields = self.pick(_ROWS)
        self.outer = self.pick(((70,), (129,), (1024,), (1061,), (3, 50), (23, 47), (17, 64)))
        self.is_transposing = len(self.outer) > 1 and self.chance(0.4)
        if self.is_transposing:
            self.fields = self.pick((1, 1, 2))
        self.has_axis = self.chance(0.35)  # whether each field has a unit of its own
        self.is_faulty = self.chance(0.12)
        self.indices = ["i", "j"][: len(self.outer)]
        self.buffers: dict[str, str] = {}
        self.arguments: dict[str, str] = {}
        self.flat: dict[str, int] = {}
        """The arrays that are passed without a last axis, each with the length of its rows."""
        self.variables: list[str] = []
        self.inputs = [self.array(f"x{number}") for number in range(2)]
        self.outputs = [self.array(f"out{number}") for number in range(self.pick((1, 1, 2)))]
        if self.chance(0.15):
            self.arguments["same"], self.outputs = self.arguments["out0"], ["out0", "same"]
            if "out0" in self.flat:
                self.flat["same"] = self.flat["out0"]
        self.rows = {name: self.row(name in self.inputs) for name in self.inputs + self.outputs}
        self.rows["same"] = self.rows["out0"]

    def chance(self, probability: float) -> bool:
        return self.random.random() < probability

    def fill(self, name: str, size: int) -> None:
        seed = self.random.randrange(1000)
        self.buffers[f"{name}_"] = f"fill({_DTYPES[self.type]!r}, {size}, {seed})"

    def array(self, name: str) -> str:
        stride = self.fields + self.pick((0, 0, 0, 0, 0, 1, 2, 5, 40))
        size, start = math.prod(self.outer) * stride, self.pick((0, 0, 1, 3))
        self.fill(name, start + size + 8)
        text = f"{name}_[{start}:{start + size}]"
        if self.chance(0.12):
            self.flat[name] = stride
            self.arguments[name] = f"{text}.reshape{(*self.outer[:-1], -1)}"
            return name
        text = f"{text}.reshape{(*self.outer, stride)}[..., :{self.fields}]"
        if self.chance(0.06):
            text = f"np.moveaxis({name}_[:{size}].reshape{(stride, *self.outer)}, 0, -1)"
            text += f"[..., :{self.fields}]"
        if self.is_transposing and self.chance(0.5):
            text = f"{name}_[:{size}].reshape{(stride, *self.outer[::-1])}.T[..., :{self.fields}]"
            text += self.pick(("", "", "[::-1]"))
        text += self.pick(("",) * 12 + ("[..., ::-1]", "[..., ::-1, :]"))
        if self.is_faulty and self.chance(0.4):
            text += self.pick(("[..., :-1]", "[..., :-1, :]", "[..., :-40, :]"))
        self.arguments[name] = text
        return name

    def row(self, is_input: bool) -> str:
        """An index along the last long axis. That of an output differs for every unit."""
        last, length = self.indices[-1], self.outer[-1]
        own = [last] * 7 + [f"({last} + 5) % {length}", f"{length - 1} - {last}", "shuffled"]
        shared = [f"min({last} + 1, {length - 1})", f"{last} // 2", f"{last} // 256", "3"]
        shared += [f"({last} + 1) // 2", f"({last} + 2) // 4"]
        return self.pick(own + shared * is_input)

    def element(self, name: str, field: str) -> str:
        row = self.row(True) if name in self.inputs and self.chance(0.15) else self.rows[name]
        last = f"({row}) * {self.flat[name]} + {field}" if name in self.flat else f"{row}, {field}"
        return f"{name}[{', '.join([*self.indices[:-1], last])}]"

    def any_field(self, field: str) -> str:
        others = str(self.random.randrange(self.fields)), f"({field} + 1) % {self.fields}"
        return field if self.chance(0.75) else self.pick((*others, f"{self.fields - 1} - {field}"))

    def value(self, field: str, depth: int = 2) -> str:
        if depth and self.chance(0.75):
            left, right = self.value(field, depth - 1), self.value(field, depth - 1)
            forms = [f"({left} {symbol} {right})" for symbol in "++-*"]
            forms += [f"min({left}, {right})", f"({left} if {self.test(field)} else {right})"]
            return f"cb.{self.type}({self.pick(forms)})"
        own = field if self.has_axis else self.any_field(field)
        leaves = [self.element(name, self.any_field(field)) for name in self.inputs] * 2
        leaves += [self.element(self.pick(self.outputs), own)] * 2
        leaves += [f"table[codes[{self.indices[-1]}]]"] * self.chance(0.5)
        leaves += [f"weights[{field}]", f"cb.{self.type}({field})", f"cb.{self.type}(i % 7)"]
        return self.pick(leaves + self.variables)

    def test(self, field: str) -> str:
        last = self.indices[-1]
        tests = (
            f"{last} % 5 != 1",
            f"{last} > 40",
            f"{field} != 1",
            "count > 1",
            f"{field} >> 1 < 1",
        )
        return self.pick((*tests, f"{self.value(field, 0)} > 1"))

    def statement(self, field: str, depth: int) -> list[str]:
        kind = self.random.random()
        if depth and kind < 0.2:
            lines = [f"if {self.test(field)}:", *indent(self.block(field, depth - 1))]
            return lines + ["else:", *indent(self.block(field, 0))] * self.chance(0.3)
        if depth and kind < 0.32:
            bound = self.pick(("count", "count", "2", "i % 3", f"{field} % 3"))
            return [f"for _ in range({bound}):", *indent(self.block(field, depth - 1))]
        if kind < 0.45:
            return [f"total = {self.value(field)}"]
        if kind < 0.48:
            return [f"if {self.test(field)}:", "    return"]
        element = self.element(self.pick(self.outputs), field)
        return [f"{element} {self.pick(('=', '=', '+='))} {self.value(field)}"]

    def block(self, field: str, depth: int) -> list[str]:
        count = self.pick((1, 1, 2) if self.fields > 9 or depth < 2 else (1, 2, 3))
        return [line for _ in range(count) for line in self.statement(field, depth)]

    def over_fields(self) -> list[str]:
        if self.chance(0.3):
            fields = self.random.choices(range(self.fields), k=self.random.randint(2, 7))
            return [line for field in fields for line in self.statement(str(field), 1)]
        length = "x0.shape[-1]" if "x0" not in self.flat and self.chance(0.5) else self.fields
        bounds = self.pick((length,) * 5 + (f"1, {length}", f"0, {length}, 2"))
        lines = [f"for k in range({bounds}):", *indent(self.block("k", self.pick((0, 0, 1))))]
        if self.chance(0.25):
            return [self.pick((f"if {self.test('0')}:", "for _ in range(count):")), *indent(lines)]
        return lines

    def case(self) -> Case:
        self.fill("weights", self.fields)
        self.arguments |= {"weights": "weights_", "count": str(self.pick((0, 1, 2, 3)))}
        self.fill("table", 256 - 6 * self.is_faulty)
        self.buffers["codes_"] = f"fill('uint8', {self.outer[-1]}, 1)"
        codes = f"codes_.astype({self.pick(('uint8', 'int32', 'int64'))!r})"
        self.arguments |= {"table": "table_", "codes": codes}
        names = self.indices + ["k"] * self.has_axis
        lines = [f"{name} = cb.index({axis})" for axis, name in enumerate(names)]
        lines += [f"shuffled = {self.indices[-1]} * 11 % {self.outer[-1]}", "total = weights[0]"]
        self.variables.append("total")
        for _ in range(self.pick((1, 1, 2))):
            lines += self.block("k", 2) if self.has_axis else self.over_fields()
        lines.append(f"{self.element('out0', 'k' if self.has_axis else '0')} += total")
        shape = (*self.outer, self.fields) if self.has_axis else self.outer
        options = self.pick(({}, {}, {}, {"int_bits": 64}, {"checked": self.is_faulty}))
        fault, target = "bounds" if self.is_faulty else None, self.pick((None, None, "cpu"))
        body = "\n".join(lines)
        return Case(body, self.arguments, self.buffers, (shape,), options, fault, target=target)
