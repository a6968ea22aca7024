"""NVIDIA's part of the emitter: parameters, address spaces, barriers and warp instructions."""

from __future__ import annotations

import sys
from collections import Counter
from collections.abc import Sequence

from cubelet._codegen.llvm import atomics, narrow, vectors
from cubelet._codegen.llvm.emitter import Emitter, aligned, symbol
from cubelet._codegen.llvm.outlining import Outliner
from cubelet._codegen.llvm.writer import Term, Writer
from cubelet._codegen.program import TENSOR_MAP_BYTES
from cubelet._ir import machine, ops, types
from cubelet._ir.assembly import TensorMap
from cubelet._ir.nodes import Buffer, Kernel, Op, Region, Space, Value
from cubelet._ir.opcode import Opcode
from cubelet._ir.types import Type
from cubelet._passes.analysis.effects import BARRIER_CODES, effects
from cubelet._passes.analysis.fixed_point import deciding_condition
from cubelet._passes.analysis.uniformity import Uniformity
from cubelet._targets.cuda.inline_ptx import constraint, inline_assembly
from cubelet._targets.cuda.statements import (
    WARP,
    WITH_COPIER,
    GroupWait,
    active_mask,
    block_register,
    prefetch,
    warp_number,
)

_GLOBAL, _SHARED = "ptr addrspace(1)", "ptr addrspace(3)"
_ASSEMBLY = (ops.assembly, ops.pure_assembly)
# A long kernel is outlined into functions of this size. That is more than on a CPU, since calls
# cost more here and unrolled tiles of a few thousand operations are usual.
_OPERATIONS_IN_A_PART = 1200


class NvptxEmitter(Emitter):
    tag = "i64 %tag"
    attributes = "convergent nounwind"

    def __init__(self, kernel: Kernel, threads: int, extra_threads: int, size: int) -> None:
        """Of a block's `threads`, the last `extra_threads` only copy and are not units.

        `size` counts the kernel's operations before any were copied for the sake of speed.
        """
        # Matrices and unrolled loops must stay in registers, which a call would spill.
        self.has_assembly = any(op.code in _ASSEMBLY for op in kernel.walk())
        is_whole = self.has_assembly or size <= _OPERATIONS_IN_A_PART
        part = sys.maxsize if is_whole else _OPERATIONS_IN_A_PART
        super().__init__(kernel, Writer(), Outliner(kernel, part))
        if any(isinstance(op.detail, GroupWait) for op in kernel.walk()):
            # NVIDIA's assembler would serialise the products of a loop that has a call.
            self.recorder_inlining = "alwaysinline"
        self.tensor_maps = list(
            dict.fromkeys(
                op.detail_as(TensorMap) for op in kernel.walk() if op.code is ops.tensor_map
            )
        )
        self.threads, self.extra_threads = threads, extra_threads
        self.wants_registers = extra_threads > WARP  # since `setmaxnreg` divides all there are
        """Whether the assembler may take any number, where it would otherwise delay loads so that
        more threads fit on a multiprocessor."""
        self.entry = symbol(kernel.name)
        self.shared_bytes = 0
        self.pointers: dict[Buffer, tuple[str, str]] = {}
        self.effects = effects(kernel)[kernel]
        self.used = kernel.used_values()
        has_barriers = self.effects.codes & BARRIER_CODES
        self.in_step = _barriers_in_step(kernel) if has_barriers else set()
        w = self.writer
        self.handlers |= {
            ops.unit_position: lambda op: self.register(op, "tid.x", threads),
            ops.cube_position: lambda op: self.register(op, f"ctaid.{'xyz'[op.detail]}", 2**31 - 1),
            ops.sync_cube: self.sync_cube,
            ops.sync_count: self.sync_count,
            ops.fence: lambda _: self.ptx("fence.acq_rel.gpu;"),
            ops.retire: lambda _: self.ptx("exit;"),
            machine.warp_sync: lambda _, mask: self.ptx("bar.warp.sync $0;", mask),
            machine.warp_ballot: lambda _, *given: w.value(
                types.u32, w.call("i32", "llvm.nvvm.vote.ballot.sync", *given)
            ),
            machine.warp_shuffle: lambda op, *given: w.value(
                types.u32, w.call("i32", f"llvm.nvvm.shfl.sync.{op.detail}.i32", *given, "i32 31")
            ),
            warp_number: self.warp_number,
            block_register: lambda op: self.register(op, op.detail, threads + 1),
            active_mask: lambda _: w.value(types.u32, w.call("i32", "llvm.nvvm.activemask")),
            prefetch: self.prefetch,
            machine.warp_reduce: self.warp_reduce,
            machine.approximate: self.approximate,
            machine.pin: self.pin,
            **dict.fromkeys(_ASSEMBLY, lambda op, *given: inline_assembly(w, op, given)),
            **dict.fromkeys((ops.address, ops.expose), self.address),
            ops.tensor_map: lambda op: w.value(
                types.u64,
                f"ptrtoint ptr %map{self.tensor_maps.index(op.detail_as(TensorMap))} to i64",
            ),
        }

    def emit(self) -> str:
        w, parameters = self.writer, []
        sharers = Counter(buffer.alias_key for buffer in self.kernel.buffers())
        # `noalias` would let LLVM move accesses across barriers and fences.
        is_private = not (self.effects.orders_memory or self.has_assembly)
        for slot, parameter in enumerate(self.kernel.parameters):
            name = f"%slot{slot}"
            if isinstance(parameter, Value):
                stored = w.term(parameter.type.stored, name)
                self.terms[parameter] = self.cast(stored, parameter.type)
                parameters.append(str(stored))
            else:
                # Memory that nothing writes may go through the read-only cache.
                is_constant = parameter.alias_key not in self.effects.written
                is_unique = is_constant or (is_private and sharers[parameter.alias_key] == 1)
                promises = "noalias " * is_unique + "readonly " * is_constant
                parameters.append(f"{_GLOBAL} {promises}{name}")
                self.pointers[parameter] = _GLOBAL, name
        # The most aligned first, so that there are no gaps between shared arrays.
        buffers = sorted(self.kernel.buffers(), key=lambda buffer: -buffer.alignment)
        for number, buffer in enumerate(buffers):
            if buffer.space is not Space.GLOBAL:
                self.pointers[buffer] = self.allocate(buffer, number)
        self.region(self.kernel.body)
        w.do("ret void")
        parameters += ["ptr %reports", self.tag]
        parameters += [
            f'ptr byval([{TENSOR_MAP_BYTES} x i8]) align 64 "nvvm.grid_constant" %map{number}'
            for number in range(len(self.tensor_maps))
        ]
        header = f"@{self.entry}({', '.join(parameters)})"
        attributes = f'{self.attributes} "nvvm.maxntid"="{self.threads}"'
        if self.wants_registers:
            attributes += ' "nvvm.minctasm"="1"'
        return self.module(w.function(f"define ptx_kernel void {header} {attributes}"))

    def allocate(self, buffer: Buffer, number: int) -> tuple[str, str]:
        size = aligned(buffer.length * buffer.element.size, buffer.alignment)
        if buffer.space is Space.LOCAL:
            return "ptr", self.writer.allocate(f"[{size} x i8]")
        if buffer.space is Space.TABLE:
            self.table(buffer, f"@table{number}", "addrspace(1)")
            return _GLOBAL, f"@table{number}"
        declaration = f"external addrspace(3) global [0 x i8], align {buffer.alignment}"
        self.definitions.setdefault("@shared", f"@shared = {declaration}")
        start, self.shared_bytes = self.shared_bytes, self.shared_bytes + size
        return _SHARED, self.writer.raw(f"getelementptr i8, {_SHARED} @shared, i64 {start}")

    def base(self, buffer: Buffer) -> tuple[str, str]:
        return self.pointers[buffer]

    def address(self, op: Op, offset: Term) -> Term:
        w, type = self.writer, op.result.type
        return w.value(type, f"ptrtoint {self.place(op).address(w, offset)} to {w.spell(type)}")

    def has_masked_access(self, element: Type) -> bool:
        return False

    def ptx(self, text: str, *operands: Term | str, result: Type | None = None) -> Term | None:
        """An instruction that orders memory and that LLVM must neither move nor duplicate."""
        w = self.writer
        constraints = [f"={constraint(w.spell(result))}"] if result else []
        constraints += [constraint(str(operand).rsplit(" ", 1)[0]) for operand in operands]
        call = (
            f'call {w.spell(result) if result else "void"} asm sideeffect "{text}", '
            f'"{",".join([*constraints, "~{memory}"])}"({", ".join(map(str, operands))}) convergent'
        )
        if result:
            return w.value(result, call)
        w.do(call)
        return None

    def compute(self, code: Opcode, *operands: Term) -> Term:
        if operands[-1].type.scalar in types.HALF_FLOATS and code is not ops.select:
            return narrow.arithmetic(self.writer, code.name, *operands)
        return super().compute(code, *operands)

    def pin(self, op: Op, value: Term) -> Term:
        """An optimisation barrier for a u32, since LLVM cannot see through inline assembly."""
        w, text = self.writer, 'asm "mov.b32 $0, $1;", "=r,r"'
        return vectors.lane_by_lane(w, value, lambda x: w.value(x.type, f"call i32 {text}({x})"))

    def approximate(self, op: Op, value: Term) -> Term:
        w, name = (
            self.writer,
            {"exp2": "ex2", "log2": "lg2"}.get(op.detail_as(str), op.detail_as(str)),
        )
        text = f'asm "{name}.approx{".ftz" * (name != "tanh")}.f32 $0, $1;", "=f,f"'
        return vectors.lane_by_lane(w, value, lambda x: w.value(x.type, f"call float {text}({x})"))

    def register(self, op: Op, name: str, end: int) -> Term:
        w = self.writer
        call = w.call("i32", f"llvm.nvvm.read.ptx.sreg.{name}", flags=f"range(i32 0, {end}) ")
        return w.resize(w.value(types.u32, call), op.result.type)

    def sync_cube(self, op: Op) -> None:
        self.ptx(f"barrier.sync{self.converge(op)} {self.barrier(op)};")

    def converge(self, barrier: Op) -> str:
        """Prepare a warp for a barrier, and give the instruction's suffix."""
        if barrier in self.in_step:
            return ".aligned"
        # NVIDIA's driver 580 can let a diverged warp's accesses slip past an unaligned barrier.
        self.ptx("bar.warp.sync -1;")
        return ""

    def barrier(self, op: Op) -> str:
        """A barrier's number, and its count of threads if the block has extra ones."""
        units = self.threads - self.extra_threads
        if units == self.threads:
            return "0"
        return f"1, {units + WARP}" if op.detail == WITH_COPIER else f"0, {units}"

    def warp_number(self, op: Op) -> Term:
        w = self.writer
        own = w.binary("lshr", self.register(op, "tid.x", self.threads), 5)
        first = w.call("i32", "llvm.nvvm.shfl.sync.idx.i32", "i32 -1", own, "i32 0", "i32 31")
        return w.value(types.i32, first)

    def prefetch(self, op: Op, offset: Term) -> None:
        address = self.place(op).address(self.writer, offset)
        self.writer.do(f'call void asm sideeffect "prefetch.global.L2 [$0];", "l"({address})')

    def sync_count(self, op: Op, flag: Term) -> Term | None:
        return self.ptx(
            f"barrier.red.popc{self.converge(op)}.u32 $0, {self.barrier(op)}, $1;",
            flag,
            result=types.i32,
        )

    def warp_reduce(self, op: Op, mask: Term, value: Term) -> Term:
        name = (
            op.detail_as(Opcode).name
            if value.type.is_signed or op.detail_as(Opcode) is ops.add
            else f"u{op.detail_as(Opcode)}"
        )
        call = self.writer.call("i32", f"llvm.nvvm.redux.sync.{name}", value, mask)
        return self.writer.value(value.type, call)

    def atomic(self, op: Op, address: str, values: Sequence[Term]) -> Term:
        w, type, is_shared = self.writer, op.buffer.element, op.buffer.space is Space.SHARED
        scope = 'syncscope("block")' if is_shared else 'syncscope("device")'
        if op.code in (ops.atomic_add, ops.atomic_sub) and op.result not in self.used:
            if type.bits >= 32 and not is_shared:
                # A reduction does not wait for memory to answer, and LLVM never chooses one.
                name = type.name if type.is_float else type.unsigned.name
                added = values[0] if op.code is ops.atomic_add else self.compute(ops.neg, values[0])
                self.ptx(f"red.relaxed.gpu.global.add.{name} [$0], $1;", address, added)
                return w.zero(type)
        if op.code in (ops.atomic_add, ops.atomic_sub) and type.is_float:
            amount = narrow.as_float(w, values[0]) if type.bits == 16 else values[0]
            name = w.raw(f"fneg {amount}") if op.code is ops.atomic_sub else amount.name
            add = f"atomicrmw fadd {address}, {amount.spelling} {name} {scope} monotonic"
            return narrow.from_float(w, type, add) if type.bits == 16 else w.value(type, add)
        return atomics.atomic(w, op.code, type, address, values, scope, self.compute)


def _barriers_in_step(kernel: Kernel) -> set[Op]:
    """The barriers that whole warps surely reach together, where the cheaper form is allowed."""
    uniformity, found = Uniformity(kernel, across_planes=True), set()

    def visit(region: Region) -> None:
        for op in region.ops:
            if op.code in BARRIER_CODES:
                found.add(op)
            elif op.regions and uniformity.is_uniform(deciding_condition(op)):
                for inner in op.regions:
                    visit(inner)

    visit(kernel.body)
    return found
