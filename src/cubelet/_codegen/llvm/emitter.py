"""Walks lowered IR and writes LLVM's text. Each LLVM target has a subclass for what differs."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence

from cubelet._codegen.llvm import gathers, memory, records, vectors
from cubelet._codegen.llvm.arithmetic import RULES
from cubelet._codegen.llvm.conversion import cast
from cubelet._codegen.llvm.memory import Place
from cubelet._codegen.llvm.outlining import Outliner
from cubelet._codegen.llvm.writer import LIKELY, METADATA, Term, Writer
from cubelet._codegen.program import Site
from cubelet._errors import Location
from cubelet._ir import machine, ops, types
from cubelet._ir.calls import Function, call
from cubelet._ir.nodes import Buffer, Constant, Flag, Kernel, Op, Region, Undefined, Value
from cubelet._ir.opcode import Opcode
from cubelet._ir.types import Type
from cubelet._passes.analysis.multiples import Multiples
from cubelet._target import OFFSET_MARGIN

Handler = Callable[..., Term | Sequence[Term] | None]
"""`handler(op, *operands)`."""


class Emitter(ABC):
    tag = "i64 0"
    recorder_convention = ""
    recorder_inlining = "noinline"
    # Never `nnan` or `ninf`: tests for NaN and infinity stay true under `fast_math`.
    fast_math = "reassoc nsz arcp contract afn "
    attributes: str
    """The LLVM attributes of the functions that hold the kernel's code."""

    def __init__(self, kernel: Kernel, writer: Writer, outliner: Outliner) -> None:
        self.outliner = outliner
        self.mark_line: Callable[[Location], str] | None = None
        """Gives the text that attributes the following instructions to a source line."""
        self.slots: dict[Value, str] = {}
        """The stack slots that hold the results of outlined parts."""
        self.passed_bases: dict[Buffer, tuple[str, str]] = {}
        """Inside an outlined part, the pointers that it is given."""
        self.functions: dict[Function, str] = {}
        """The symbol of each called function that has been written."""
        self.kernel = kernel
        self.writer = w = writer
        self.terms: dict[Value, Term] = {}
        self.sites: list[Site] = []
        self.definitions: dict[str, str] = {}
        self.multiples = Multiples(kernel)
        self.handlers: dict[Opcode, Handler] = {
            ops.cast: lambda op, value: self.cast(value, op.result.type),
            ops.reinterpret: lambda op, value: w.convert("bitcast", value, op.result.type),
            ops.vector: lambda op, *lanes: vectors.construct(w, op.result.type, lanes),
            ops.splat: lambda op, value: vectors.splat(w, op.result.type, value),
            ops.extract: lambda _, *operands: vectors.extract(w, *operands),
            ops.insert: lambda _, *operands: vectors.insert(w, *operands),
            ops.shuffle: lambda op, *parts: vectors.shuffle(w, parts, op.detail),
            ops.reduce: self.reduce,
            machine.permute: lambda _, *operands: gathers.permute(w, *operands),
            machine.mask_bits: lambda _, mask: vectors.mask_bits(w, mask),
            ops.load: lambda op, *rest: memory.load(w, self.place(op), op.result.type, *rest),
            ops.store: lambda op, *rest: memory.store(w, self.place(op), *rest),
            machine.gather: lambda op, *rest: gathers.gather(
                w, self.place(op), op.result.type, *rest
            ),
            machine.scatter: lambda op, *rest: gathers.scatter(w, self.place(op), *rest),
            **dict.fromkeys(ops.ATOMICS, self.any_atomic),
            ops.require: lambda op, holds, *shown: w.branch(
                str(holds), tuple, lambda: self.report(op, shown), LIKELY
            ),
            ops.print_: lambda op, *shown: self.report(op, shown),
            ops.if_: self.branch,
            ops.loop: self.loop,
            call: self.call,
        }

    @abstractmethod
    def base(self, buffer: Buffer) -> tuple[str, str]:
        """The type and name of the pointer to a buffer's offset 0."""

    @abstractmethod
    def has_masked_access(self, element: Type) -> bool: ...

    @abstractmethod
    def atomic(self, op: Op, address: str, values: Sequence[Term]) -> Term: ...

    def cast(self, value: Term, type: Type) -> Term:
        return cast(self.writer, value, type)

    def compute(self, code: Opcode, *operands: Term) -> Term:
        return RULES[code](self.writer, *operands)

    def use(self, value: Value, user: Op) -> Term:
        if isinstance(value, Constant):
            return self.writer.constant(value.type, value.value)
        if value in self.slots:
            w, type = self.writer, value.type
            return w.value(
                type, f"load {w.spell(type)}, ptr {self.slots[value]}, align {type.size}"
            )
        return self.writer.zero(value.type) if isinstance(value, Undefined) else self.terms[value]

    def define(self, values: Sequence[Value], terms: Sequence[Term]) -> None:
        self.terms.update(zip(values, terms, strict=True))

    def region(self, region: Region) -> list[Term]:
        """Write a region, and give its terminator's operands."""
        for group, is_part in self.outliner.divide(region):
            self.outline(group) if is_part else self.write(group)
        return [self.use(operand, region.terminator) for operand in region.terminator.operands]

    def mark(self, op: Op) -> None:
        if self.mark_line and (location := op.location or self.kernel.location):
            self.writer.do(self.mark_line(location))

    def write(self, sequence: Sequence[Op]) -> None:
        for op in sequence:
            self.mark(op)
            operands = [self.use(operand, op) for operand in op.operands]
            self.writer.fast = self.fast_math if op.flags & Flag.FAST else ""
            handler = self.handlers.get(op.code)
            answer = handler(op, *operands) if handler else self.compute(op.code, *operands)
            if op.results:
                self.define(op.results, [answer] if isinstance(answer, Term) else answer or ())

    def outline(self, part: Sequence[Op]) -> None:
        """Write the operations as a function, and call it.

        Its results go through stack slots, so that no register is live across the other parts.
        """
        w, interface = self.writer, self.outliner.interface(part)
        self.mark(part[0])
        slots = {value: w.allocate(w.spell(value.type)) for value in interface.outputs}
        bases = {buffer: self.pointer_to(buffer) for buffer in interface.buffers}
        needed = [
            *(self.holder(value, user) for value, user in interface.inputs),
            *(" ".join(base) for base in bases.values()),
            *(f"ptr {slot}" for slot in slots.values()),
            *self.ambient(),
        ]
        # Constants and global symbols are visible in every function.
        passed = [each for each in dict.fromkeys(needed) if each.split()[-1].startswith("%")]

        def write() -> None:
            outer, self.passed_bases = self.passed_bases, bases
            self.write(part)
            self.passed_bases = outer
            for value, slot in slots.items():
                w.do(f"store {self.terms[value]}, ptr {slot}, align {value.type.size}")
            w.do("ret void")

        name = w.fresh("@part")
        self.define_function(name, "void", passed, write)
        w.do(f"call void {name}({', '.join(passed)})")
        self.slots |= slots

    def holder(self, value: Value, user: Op) -> str:
        """The type and name of what `use` reads to get this value."""
        return f"ptr {self.slots[value]}" if value in self.slots else str(self.terms[value])

    def ambient(self) -> list[str]:
        """The types and names of the LLVM values that code may use without an IR operand."""
        return ["ptr %reports", self.tag]

    def call(self, op: Op, *arguments: Term) -> list[Term]:
        w, function = self.writer, op.detail_as(Function)
        if function not in self.functions:
            self.functions[function] = w.fresh(f"@{symbol(function.name)}_")
            self.write_function(function)
        passed = ", ".join(str(self.cast(each, self.as_passed(each.type))) for each in arguments)
        record = self.result_record(function)
        whole = w.raw(f"call {record} {self.functions[function]}({passed})")
        results = []
        for at, result in enumerate(op.results):
            field = w.value(self.as_passed(result.type), f"extractvalue {record} {whole}, {at}")
            results.append(self.cast(field, result.type))
        return results

    def write_function(self, function: Function) -> None:
        w, record = self.writer, self.result_record(function)
        parameters = [w.term(self.as_passed(each.type), w.fresh()) for each in function.inputs]

        def write() -> None:
            for value, parameter in zip(function.inputs, parameters, strict=True):
                self.terms[value] = self.cast(parameter, value.type)
            outer, self.multiples = self.multiples, Multiples(function)
            results, whole = self.region(function.body), "poison"
            self.multiples = outer
            for at, result in enumerate(results):
                field = self.cast(result, self.as_passed(result.type))
                whole = w.raw(f"insertvalue {record} {whole}, {field}, {at}")
            w.do(f"ret {record} {whole}")

        self.define_function(self.functions[function], record, list(map(str, parameters)), write)

    def result_record(self, function: Function) -> str:
        """The LLVM struct in which a function returns its results."""
        fields = (self.writer.spell(self.as_passed(each.type)) for each in function.outputs)
        return f"{{{', '.join(fields)}}}"

    def as_passed(self, type: Type) -> Type:
        """Vectors of i1 have no settled calling convention, so they are passed as bytes."""
        is_packed = type.is_bool and type.is_vector and self.writer.mask_bits == 1
        return type.stored if is_packed else type

    def define_function(
        self, name: str, result: str, parameters: Sequence[str], write: Callable[[], None]
    ) -> None:
        header = f"define internal {result} {name}({', '.join(parameters)}) noinline"
        self.definitions[name] = self.writer.separate_function(f"{header} {self.attributes}", write)

    def branch(self, op: Op, condition: Term) -> list[Term]:
        then, otherwise = op.regions
        weights = LIKELY if op.flags & Flag.LIKELY else ""
        return self.writer.branch(
            str(condition), lambda: self.region(then), lambda: self.region(otherwise), weights
        )

    def loop(self, op: Op, *initial: Term) -> list[Term]:
        (body,), results = op.regions, []

        def iteration(*parameters: Term) -> tuple[str, Sequence[Term]]:
            self.define(body.parameters, parameters)
            again, *values = self.region(body)
            results.extend(values[len(parameters) :])
            return str(again), values[: len(parameters)]

        self.writer.loop(initial, iteration)
        return results

    def reduce(self, op: Op, vector: Term) -> Term:
        """Whether all or any of a mask's lanes are set. Other reductions were lowered in the IR."""
        w = self.writer
        assert vector.type.is_bool and op.detail in (ops.and_, ops.or_)
        # Combine halves until one register is left, which one instruction can test.
        while vector.type.lanes % 2 == 0 and vector.type.lanes * w.mask_bits > 256:
            half = vector.type.lanes // 2
            halves = (vectors.pick(w, vector, None, range(k, k + half)) for k in (0, half))
            vector = self.compute(op.detail_as(Opcode), *halves)
        predicate, bits = ("eq", -1) if op.detail is ops.and_ else ("ne", 0)
        return w.value(op.result.type, f"icmp {predicate} {vectors.packed(w, vector)}, {bits}")

    def pointer_to(self, buffer: Buffer) -> tuple[str, str]:
        return self.passed_bases.get(buffer) or self.base(buffer)

    def place(self, op: Op) -> Place:
        buffer = op.buffer
        alignment = math.gcd(buffer.alignment, self.multiples[op.operands[0]] * buffer.step)
        displacement = displacement_of(op.operands[0])
        is_masked = self.has_masked_access(buffer.element)
        return Place(buffer, *self.pointer_to(buffer), alignment, is_masked, displacement)

    def any_atomic(self, op: Op, offset: Term, *values: Term) -> Term:
        return self.atomic(op, self.place(op).address(self.writer, offset), values)

    def report(self, op: Op, shown: Sequence[Term]) -> None:
        # Values go in their own widths, since a call's arguments take registers from the fast path.
        w = self.writer
        words = [
            w.term(types.u64, self.tag.removeprefix("i64 ")),
            w.constant(types.u32, len(self.sites)),
            *(records.as_bits(w, value) for value in shown),
        ]
        self.sites.append(Site(op.report, tuple(value.type for value in shown), op.location))
        is_fault, convention = op.code is ops.require, self.recorder_convention
        sizes = "".join(str(each.type.size) for each in words)
        name = f"record_{'fault' if is_fault else 'line'}_{sizes}"
        if name not in self.definitions:
            self.definitions[name] = records.recorder(
                name, [each.type for each in words], is_fault, convention, self.recorder_inlining
            )
        self.writer.do(
            f"call {convention} void @{name}(ptr %reports, {', '.join(map(str, words))})"
        )

    def table(self, buffer: Buffer, name: str, space: str = "") -> None:
        text = "".join(f"\\{byte:02X}" for byte in buffer.data.ljust(buffer.element.size, b"\0"))
        kind = f"[{len(text) // 3} x i8]"
        self.definitions[name] = f'{name} = internal {space} constant {kind} c"{text}", align 16'

    def module(self, *functions: str) -> str:
        parts = *self.definitions.values(), *functions, *self.writer.declarations.values(), METADATA
        return "\n".join(parts) + "\n"


def displacement_of(offset: Value) -> int:
    match offset.source:
        case Op(ops.add, [_, Constant(int(amount))]) if abs(amount) < OFFSET_MARGIN // 2:
            return amount if offset.type.is_signed else 0
    return 0


def symbol(name: str) -> str:
    """Mangle a name into characters that every assembler accepts, avoiding reserved words."""
    letters = (
        c if c.isascii() and c.isalnum() else "_" if c == "_" else f"_u{ord(c):x}" for c in name
    )
    return "cubelet_" + "".join(letters)


def aligned(size: int, alignment: int) -> int:
    return -(-size // alignment) * alignment
