"""The CPU's part of the emitter: the entry point, scratch memory and polls."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Sequence

from cubelet._codegen.llvm import atomics, gathers
from cubelet._codegen.llvm.emitter import Emitter, aligned, displacement_of, symbol
from cubelet._codegen.llvm.memory import Place
from cubelet._codegen.llvm.outlining import Outliner
from cubelet._codegen.llvm.toolchain import Processor
from cubelet._codegen.llvm.writer import Term, Writer
from cubelet._codegen.program import Locking
from cubelet._ir import machine, ops, types
from cubelet._ir.nodes import Buffer, Flag, Kernel, Op, Space, Value
from cubelet._ir.types import Type
from cubelet._locks import unforked
from cubelet._targets.cpu import operations, polling, software_fma
from cubelet._targets.cpu.passes.atomic_arrays import AtomicArrays
from cubelet._targets.cpu.private_atomics import PrivateAtomics, locked

# A larger local array could overflow a worker thread's stack.
_LARGEST_ON_STACK = 4096
_OPERATIONS_IN_A_PART = 400


class CpuEmitter(Emitter):
    recorder_convention = "preserve_allcc"  # so that a rare call spills no vector in a hot loop
    # With `arcp`, LLVM would use estimates that turn 1 / sqrt(0) into NaN.
    fast_math = "reassoc nsz contract "

    def __init__(self, kernel: Kernel, processor: Processor, arrays: AtomicArrays) -> None:
        outliner = Outliner(kernel, _OPERATIONS_IN_A_PART)
        writer = Writer(processor.mask_bits, has_vector_unit=True)
        super().__init__(kernel, writer, outliner)
        self.processor = processor
        estimates = f'"reciprocal-estimates"="vec-sqrtf:{processor.newton_steps}"'
        self.attributes = f"nounwind {processor.vector_attribute} {estimates}"
        self.entry = symbol(kernel.name)
        self.scratch_bytes = 0
        self.pointers: dict[Buffer, str] = {}
        self.polling: polling.Polling | None = None
        if any(op.code is machine.poll for op in kernel.walk()):
            self.polling = polls = polling.Polling(self.writer)
            self.definitions["@poll"] = polling.DEFINITION
            self.handlers[machine.poll] = lambda op: polls.count(op.detail)
        self.private_atomics: PrivateAtomics | None = None
        if arrays.merges and arrays.locking is not Locking.ALWAYS:
            self.private_atomics = private = PrivateAtomics(self.writer, kernel, arrays.merges)
            self.handlers[machine.is_private] = lambda op: private.flags[op.detail]
            self.handlers[machine.count_updates] = lambda op, more: private.count(op.detail, more)
        else:
            self.handlers[machine.is_private] = lambda _: writer.constant(types.boolean, False)
            self.handlers[machine.count_updates] = lambda *_: None
        self.handlers |= {
            machine.task_bound: lambda op: self.writer.term(
                types.i64, ("%first", "%end")[op.detail]
            ),
            machine.approximate: self.reciprocal_square_root,
            operations.prefetch: lambda op, offset: self.prefetch(op, offset, locality=2),
            operations.prefetch_near: lambda op, offset: self.prefetch(op, offset, locality=3),
            operations.streaming_store: self.streaming_store,
            **dict.fromkeys((ops.address, ops.expose), self.address),
            **dict.fromkeys(
                (machine.load_rows, machine.store_rows, machine.load_square), self.transpose
            ),
            # Only a cube of one gang still has barriers, and it has nobody to wait for.
            machine.pause: lambda _, votes: votes,
            ops.sync_count: lambda _, flag: self.cast(flag, types.i32),
            ops.sync_cube: lambda _: None,
            ops.fence: lambda _: self.writer.do("fence seq_cst"),
        }
        if processor.has_fast_gathers:
            self.handlers[machine.gather] = lambda op, *rest: gathers.gather_in_hardware(
                self.writer, self.place(op), op.result.type, *rest
            )
        if not processor.has_fma:
            self.handlers[ops.fma] = self.fma_in_software
        if not processor.has_rounding:
            # Only glibc has `roundeven`, which LLVM would call.
            self.handlers[ops.rint] = lambda _, x: self.writer.intrinsic("rint", x)

    def emit(self) -> str:
        """Write the module. Its entry point only loads the buffers' pointers and calls `@body`.

        The two are separate because LLVM accepts `noalias` only on a function's parameters.
        """
        w, entry = self.writer, Writer()
        passed: dict[str, tuple[str, bool]] = {}  # name: the entry's value, and whether unique

        def in_scratch(name: str, size: int) -> None:
            passed[name] = (
                entry.raw(f"getelementptr i8, ptr %scratch, i64 {self.scratch_bytes}"),
                True,
            )
            self.scratch_bytes += aligned(max(size, 1), 64)

        used = self.kernel.buffers()
        sharers = Counter(buffer.alias_key for buffer in used)
        # After a fence, other threads' writes must be visible, which `noalias` rules out.
        is_private = not any(op.code is ops.fence for op in self.kernel.walk())
        for number, buffer in enumerate(used):
            name = self.pointers[buffer] = f"%buffer{number}"
            if buffer.space is Space.GLOBAL:
                slot = self.kernel.parameters.index(buffer)
                pointer = entry.raw(f"getelementptr i64, ptr %slots, i64 {slot}")
                is_unique = is_private and sharers[buffer.alias_key] == 1
                passed[name] = entry.raw(f"load ptr, ptr {pointer}"), is_unique
            elif buffer.space is Space.TABLE:
                self.pointers[buffer] = f"@table{number}"
                self.table(buffer, self.pointers[buffer])
            elif buffer.space is Space.SHARED:
                # A gang's unmasked access may reach this far outside.
                padding = aligned(self.kernel.gang * buffer.element.size, 64)
                self.scratch_bytes += padding
                in_scratch(name, _size(buffer) + padding)
            elif _size(buffer) > _LARGEST_ON_STACK:
                in_scratch(name, _size(buffer))
            else:
                self.pointers[buffer] = w.allocate(f"[{_size(buffer)} x i8]")

        for slot, parameter in enumerate(self.kernel.parameters):
            if isinstance(parameter, Value):
                stored = parameter.type.stored
                pointer = w.raw(f"getelementptr i64, ptr %slots, i64 {slot}")
                value = w.value(stored, f"load {w.spell(stored)}, ptr {pointer}")
                self.terms[parameter] = self.cast(value, parameter.type)
        self.region(self.kernel.body)
        if "!nontemporal" in self.definitions:  # Other fences do not order those stores.
            w.do(w.call("void", "llvm.x86.sse.sfence"))
        copying = []
        if self.private_atomics:
            self.private_atomics.finish()
            copying = self.private_atomics.functions(self.processor, self.attributes)
        w.do("ret void")

        common = "ptr %slots, i64 %first, i64 %end, ptr %scratch, ptr %reports, ptr %watch"
        arguments = "".join(f", ptr {value}" for value, _ in passed.values())
        parameters = "".join(f", ptr {'noalias ' * p[1]}{name}" for name, p in passed.items())
        entry.do(f"call void @body({common}{arguments})")
        entry.do("ret void")
        return self.module(
            *copying,
            w.function(
                f"define internal void @body({common}{parameters}) noinline {self.attributes}"
            ),
            entry.function(f"define void @{self.entry}({common}) {self.attributes}"),
        )

    def outline(self, part: Sequence[Op]) -> None:
        super().outline(part)
        if self.polling and any(op.regions or op.code is machine.poll for op in part):
            self.polling.return_if_stopped()

    def ambient(self) -> list[str]:
        names = [*super().ambient(), "i64 %first", "i64 %end"]
        if self.polling:
            names += ["ptr %watch", self.polling.countdown]
        if self.private_atomics:
            names += self.private_atomics.ambient()
        return names

    def base(self, buffer: Buffer) -> tuple[str, str]:
        return "ptr", self.pointers[buffer]

    def place(self, op: Op) -> Place:
        place, total = super().place(op), op.operands[0].source
        is_whole = not self.outliner.weights  # In a part, the start may be out of reach.
        if total and total.flags & Flag.REBASED and is_whole and not total.result.type.is_vector:
            start = self.use(total.operands[1], total)
            base = place._replace(displacement=0).address(self.writer, start).removeprefix("ptr ")
            amount = displacement_of(total.operands[0])
            return place._replace(base=base, included=start, displacement=amount)
        return place

    def has_masked_access(self, element: Type) -> bool:
        return self.processor.has_masked_access(element.size)

    def atomic(self, op: Op, address: str, values: Sequence[Term]) -> Term:
        w, type = self.writer, op.buffer.element
        if op.buffer.space is not Space.GLOBAL:
            return atomics.unshared(w, op.code, type, address, values, self.compute)
        if self.private_atomics:
            return self.private_atomics.atomic(op, address, values)
        return locked(w, op.code, type, address, values)

    def fma_in_software(self, op: Op, *operands: Term) -> Term:
        if self.writer.fast:  # LLVM then multiplies and adds
            return self.compute(op.code, *operands)
        if op.result.type.scalar is types.f32:
            return software_fma.for_f32(self.writer, *operands)
        self.definitions["software.fma"] = software_fma.FOR_F64
        return software_fma.for_f64(self.writer, *operands)

    def reciprocal_square_root(self, op: Op, x: Term) -> Term:
        """Refine the processor's estimate by Newton's method, which fails at 0 and infinity."""
        w = self.writer
        w.fast = "arcp afn contract "
        refined = w.binary("fdiv", w.constant(x.type, 1.0), w.intrinsic("sqrt", x))
        w.fast = ""
        is_tiny = w.compare("fcmp olt", w.intrinsic("fabs", x), 2.0**-126)
        refined = w.select(is_tiny, w.constant(x.type, math.inf), refined)
        return w.select(w.compare("fcmp oeq", x, math.inf), w.zero(x.type), refined)

    def prefetch(self, op: Op, offset: Term, locality: int) -> None:
        w, address = self.writer, self.place(op).address(self.writer, offset)
        w.do(w.call("void", "llvm.prefetch.p0", address, "i32 0", f"i32 {locality}", "i32 1"))

    def address(self, op: Op, offset: Term) -> Term:
        pointer = self.place(op).address(self.writer, offset)
        return self.writer.value(types.u64, f"ptrtoint {pointer} to i64")

    def transpose(self, op: Op, *operands: Term) -> list[Term] | None:
        with unforked():
            from cubelet._targets.cpu import squares, transposing

        if op.code is machine.load_square:
            return squares.load_square(self, op, *operands)
        transposing.copy_rows(self, self.processor.register_bits, op, *operands)
        return None

    def streaming_store(self, op: Op, offset: Term, value: Term) -> None:
        w, self.definitions["!nontemporal"] = self.writer, "!1 = !{i32 1}"
        value, address = self.cast(value, value.type.stored), self.place(op).address(w, offset)
        w.do(f"store {value}, {address}, align {operations.LINE_BYTES}, !nontemporal !1")


def _size(buffer: Buffer) -> int:
    return aligned(max(buffer.length, 1) * buffer.element.size, 64)
