"""Writes the text of one LLVM function. Text is several times faster to make than `llvmlite.ir`."""

from __future__ import annotations

import struct
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from cubelet._ir import types
from cubelet._ir.types import Type
from cubelet._records import dataclass

METADATA = '!0 = !{!"branch_weights", i32 2000, i32 1}'
LIKELY = ", !prof !0"


@dataclass(slots=True)  # not frozen, which would make it three times as slow to create
class Term:
    """An LLVM value. It formats as its type and name, the way most instructions want it."""

    type: Type
    spelling: str
    name: str

    def __str__(self) -> str:
        return f"{self.spelling} {self.name}"


class Writer:
    """Appends instructions to a function, and spells the IR's types and constants in LLVM.

    Floats narrower than f32 are held as integers, so that LLVM adds no conversions of its own.
    Each lane of a bool vector has `mask_bits` bits. That is more than 1 on a processor without
    mask registers, where LLVM would pack i1 lanes into bytes at every block boundary.
    """

    def __init__(self, mask_bits: int = 1, has_vector_unit: bool = False) -> None:
        self.mask_bits = mask_bits
        self.has_vector_unit = has_vector_unit
        self.lines: list[str] = []
        self.allocations: list[str] = []
        self.declarations: dict[str, str] = {}
        self.block = "entry"
        self.fast = ""
        self._count = 0
        self._spellings: dict[Type, str] = {}

    def spell(self, type: Type) -> str:
        spelling = self._spellings.get(type)
        if spelling is None:
            if type.is_bool:
                lane = f"i{self.mask_bits}" if type.is_vector else "i1"
            else:
                lane = {types.f32: "float", types.f64: "double"}.get(
                    type.scalar, f"i{type.size * 8}"
                )
            spelling = self._spellings[type] = shaped(type, lane)
        return spelling

    def term(self, type: Type, name: str) -> Term:
        return Term(type, self.spell(type), name)

    def constant(self, type: Type, number: Any) -> Term:
        if not type.is_vector:
            return self.term(type, _number(type, number))
        lane = self.spell(type).split()[-1][:-1]
        if isinstance(number, tuple):
            return self.term(type, f"<{', '.join(f'{lane} {_number(type, k)}' for k in number)}>")
        return self.term(type, f"splat ({lane} {_number(type, number)})")

    def zero(self, type: Type) -> Term:
        return self.term(type, "zeroinitializer")

    def fresh(self, stem: str = "%v") -> str:
        self._count += 1
        return f"{stem}{self._count}"

    def do(self, instruction: str) -> None:
        self.lines.append(instruction)

    def raw(self, instruction: str) -> str:
        """Write an instruction whose result, such as a pointer, has no IR type. Gives its name."""
        name = self.fresh()
        self.lines.append(f"{name} = {instruction}")
        return name

    def value(self, type: Type, instruction: str) -> Term:
        return self.term(type, self.raw(instruction))

    def allocate(self, spelling: str) -> str:
        name = self.fresh()
        self.allocations.append(f"{name} = alloca {spelling}, align 64")
        return name

    def call(self, result: str, function: str, *arguments: object, flags: str = "") -> str:
        """The text of a call, declaring the function. Each argument starts with its type."""
        texts = [str(argument) for argument in arguments]
        if function not in self.declarations:
            parameters = ", ".join(map(_type_of, texts))
            self.declarations[function] = f"declare {result} @{function}({parameters})"
        return f"call {flags}{result} @{function}({', '.join(texts)})"

    def intrinsic(self, name: str, first: Term, *rest: object) -> Term:
        """An overloaded intrinsic whose result is typed like its first argument."""
        function = f"llvm.{name}.{mangle(first.spelling)}"
        flags = self.fast if first.type.is_float else ""
        return self.value(
            first.type, self.call(first.spelling, function, first, *rest, flags=flags)
        )

    def binary(self, instruction: str, left: Term, right: Term | int | float) -> Term:
        if not isinstance(right, Term):
            right = self.constant(left.type, right)
        flags = self.fast if instruction[0] == "f" else ""
        return self.value(left.type, f"{instruction} {flags}{left}, {right.name}")

    def compare(self, predicate: str, left: Term, right: Term | int | float) -> str:
        """The i1 lanes of a comparison such as `"icmp slt"`, with their type."""
        if not isinstance(right, Term):
            right = self.constant(left.type, right)
        return f"{shaped(left.type, 'i1')} {self.raw(f'{predicate} {left}, {right.name}')}"

    def test(self, flag: Term) -> str:
        """The i1 lanes of a bool, with their type."""
        if flag.type.is_vector and self.mask_bits > 1:
            return self.compare("icmp slt", flag, self.zero(flag.type))
        return str(flag)

    def flag(self, like: Type, test: str) -> Term:
        """The inverse of `test`: i1 lanes as a bool with as many lanes as `like`."""
        type = like.of(types.boolean)
        if type.is_vector and self.mask_bits > 1:
            return self.value(type, f"sext {test} to {self.spell(type)}")
        return self.term(type, test[len(self.spell(type)) + 1 :])

    def select(self, test: str, first: Term, second: Term) -> Term:
        return self.value(first.type, f"select {test}, {first}, {second}")

    def convert(self, instruction: str, value: Term, type: Type) -> Term:
        type = value.type.of(type) if instruction != "bitcast" else type
        if self.spell(type) == value.spelling:
            return self.term(type, value.name)
        return self.value(type, f"{instruction} {value} to {self.spell(type)}")

    def resize(self, value: Term, type: Type) -> Term:
        """Extend or truncate an integer to another integer type."""
        extension = "sext" if value.type.is_signed else "zext"
        return self.convert("trunc" if type.bits < value.type.bits else extension, value, type)

    def start(self, label: str) -> None:
        self.lines.append(f"{label}:")
        self.block = label

    def jump(self, label: str) -> None:
        self.lines.append(f"br label %{label}")

    def branch(
        self,
        test: str,
        then: Callable[[], Sequence[Term] | None],
        otherwise: Callable[[], Sequence[Term] | None] = tuple,
        weights: str = "",
    ) -> list[Term]:
        first, second, end = self.fresh("then"), self.fresh("else"), self.fresh("end")
        self.do(f"br {test}, label %{first}, label %{second}{weights}")
        arms = []
        for label, write in ((first, then), (second, otherwise)):
            self.start(label)
            values = write() or ()
            arms.append([(value, self.block) for value in values])
            self.jump(end)
        self.start(end)
        return [
            self.value(a.type, f"phi {a.spelling} [{a.name}, %{from_a}], [{b.name}, %{from_b}]")
            for (a, from_a), (b, from_b) in zip(*arms, strict=True)
        ]

    def loop(
        self, initial: Sequence[Term], body: Callable[..., tuple[str, Sequence[Term]]]
    ) -> None:
        """Repeat `body(*parameters)`, which gives an i1 and the next parameters, until false."""
        before, head, end = self.block, self.fresh("loop"), self.fresh("end")
        self.jump(head)
        self.start(head)
        place = len(self.lines)
        parameters = [self.value(value.type, "") for value in initial]
        again, following = body(*parameters)
        for number, (first, later) in enumerate(zip(initial, following, strict=True)):
            arms = f"[{first.name}, %{before}], [{later.name}, %{self.block}]"
            self.lines[place + number] += f"phi {first.spelling} {arms}"
        self.do(f"br {again}, label %{head}, label %{end}")
        self.start(end)

    def function(self, header: str) -> str:
        return "\n".join([f"{header} {{", "entry:", *self.allocations, *self.lines, "}"])

    def separate_function(self, header: str, write: Callable[[], None]) -> str:
        """The definition of another function, whose body `write` writes. This one then resumes."""
        outer = self.lines, self.allocations, self.block
        self.lines, self.allocations, self.block = [], [], "entry"
        write()
        definition = self.function(header)
        self.lines, self.allocations, self.block = outer
        return definition


def shaped(type: Type, lane: str) -> str:
    return f"<{type.lanes} x {lane}>" if type.is_vector else lane


def mangle(spelling: str) -> str:
    """A type as it appears in the name of an intrinsic."""
    for long, short in (("bfloat", "bf16"), ("float", "f32"), ("double", "f64"), ("half", "f16")):
        spelling = spelling.replace(long, short)
    return spelling.replace("<", "v").replace(" x ", "").replace(">", "")


def _type_of(argument: str) -> str:
    if argument.startswith("<"):
        return argument[: argument.index(">") + 1]
    words = argument.split()
    return " ".join(words[:2]) if words[1].startswith("addrspace") else words[0]


def _number(type: Type, number: Any) -> str:
    if type.is_bool:
        return "-1" if number else "0"
    if type.is_integer:
        return str(type.scalar.signed.wrap(number))
    if type.bits < 32:
        return str(int(np.array(number, type.dtype).view(type.signed.dtype)))
    return "0x" + struct.pack(">d", number).hex()
