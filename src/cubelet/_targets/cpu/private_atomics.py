"""Writes the CPU's atomics on global arrays, and the functions that fill and merge their copies.

The launch tells each thread which arrays it has to itself, in the way that `_codegen/program.py`
describes. An atomic on one of those is a plain load and store.
"""

from __future__ import annotations

from collections.abc import Sequence

from cubelet._codegen.llvm import atomics, memory, vectors
from cubelet._codegen.llvm.arithmetic import RULES
from cubelet._codegen.llvm.toolchain import Processor
from cubelet._codegen.llvm.writer import LIKELY, Term, Writer
from cubelet._codegen.program import COPY_ALIGNMENT, copy_functions
from cubelet._ir import ops, types
from cubelet._ir.nodes import Buffer, Kernel, Op
from cubelet._ir.opcode import Opcode
from cubelet._ir.types import Type


class PrivateAtomics:
    def __init__(self, writer: Writer, kernel: Kernel, merges: dict[Buffer, Opcode | None]) -> None:
        self.writer = w = writer
        self.merges = merges
        self.slot_of = kernel.parameters.index
        # Each of these is by the array's slot.
        self.flags: dict[int, Term] = {}
        self.counters: dict[int, str] = {}
        self.totals: dict[int, str] = {}
        for number, array in enumerate(map(self.slot_of, merges)):
            slot = len(kernel.parameters) + 2 * number
            flag, total = (w.raw(f"getelementptr i64, ptr %slots, i64 {slot + k}") for k in (0, 1))
            is_set = w.compare("icmp ne", w.value(types.i64, f"load i64, ptr {flag}"), 0)
            self.flags[array] = w.flag(types.i64, is_set)
            self.totals[array], self.counters[array] = f"ptr {total}", f"ptr {w.allocate('i64')}"
            w.do(f"store {w.value(types.i64, f'load i64, ptr {total}')}, {self.counters[array]}")

    def ambient(self) -> list[str]:
        return [*map(str, self.flags.values()), *self.counters.values()]

    def finish(self) -> None:
        w = self.writer
        for array, counter in self.counters.items():
            w.do(f"store {w.value(types.i64, f'load i64, {counter}')}, {self.totals[array]}")

    def count(self, array: int, updates: Term | int) -> None:
        w, counter = self.writer, self.counters[array]
        more = w.binary("add", w.value(types.i64, f"load i64, {counter}"), updates)
        w.do(f"store {more}, {counter}")

    def atomic(self, op: Op, address: str, values: Sequence[Term]) -> Term:
        w, type = self.writer, op.buffer.element
        array = self.slot_of(op.buffer)
        self.count(array, 1)
        return w.branch(
            str(self.flags[array]),
            lambda: [atomics.unshared(w, op.code, type, address, values, _combiner(w))],
            lambda: [locked(w, op.code, type, address, values)],
            LIKELY,
        )[0]

    def functions(self, processor: Processor, attributes: str) -> list[str]:
        """The definitions of `fill` and `merge` for each array that can have copies."""
        w, written = self.writer, []
        w.fast = ""
        for number, (buffer, code) in enumerate(self.merges.items()):
            if code:
                copy = _Copy(w, buffer, code, processor)
                fill, merge = copy_functions(number)
                parameters = "ptr %target, ptr %copy, i64 %bytes, i64 %locks"
                written += [
                    w.separate_function(f"define void @{name}({taken}) {attributes}", write)
                    for name, taken, write in (
                        (fill, "ptr %copy, i64 %bytes", copy.fill),
                        (merge, parameters, copy.merge),
                    )
                ]
        return written


def locked(w: Writer, code: Opcode, type: Type, address: str, values: Sequence[Term]) -> Term:
    """Write a real atomic. A `min` or `max` that would change nothing only reads."""

    def update() -> list[Term]:
        return [atomics.atomic(w, code, type, address, values, "", _combiner(w))]

    if code not in (ops.atomic_min, ops.atomic_max):
        return update()[0]
    old = atomics.atomic(w, ops.atomic_load, type, address, [], "", _combiner(w))
    stays = RULES[ops.lt if code is ops.atomic_min else ops.gt](w, old, values[0])
    if type.is_integer:
        stays = w.binary("or", stays, RULES[ops.eq](w, old, values[0]))
    return w.branch(str(stays), lambda: [old], update)[0]


def _combiner(w: Writer) -> atomics.Combine:
    return lambda code, old, value: RULES[code](w, old, value)


class _Copy:
    """Writes the two functions. An element that still holds the identity is left out of a merge,
    which therefore never touches the gaps of a strided array."""

    def __init__(self, writer: Writer, buffer: Buffer, code: Opcode, processor: Processor) -> None:
        self.writer, self.buffer, self.code = writer, buffer, code
        self.has_masks = processor.has_masked_access(buffer.element.size)
        self.line = buffer.element.vector(COPY_ALIGNMENT // buffer.element.size)

    def fill(self) -> None:
        w = self.writer

        def iteration(at: Term) -> tuple[str, list[Term]]:
            w.do(f"store {self._identity(self.line)}, {self._address('%copy', at)}, align 16")
            return self._advance(at, COPY_ALIGNMENT)

        w.loop([w.constant(types.i64, 0)], iteration)
        w.do("ret void")

    def merge(self) -> None:
        w, start = self.writer, [self.writer.constant(types.i64, 0)]
        w.branch(
            w.compare("icmp eq", w.term(types.i64, "%locks"), 0),
            lambda: w.loop(start, self._merge_line),
            lambda: w.loop(start, self._merge_element),
        )
        w.do("ret void")

    def _merge_line(self, at: Term) -> tuple[str, list[Term]]:
        w, type = self.writer, self.line
        values, is_changed = self._read(type, at)
        target = self._address("%target", at).removeprefix("ptr ")
        place, zero = (
            memory.Place(self.buffer, "ptr", target, 16, self.has_masks),
            w.zero(types.i64),
        )

        def update(guard: Term) -> None:
            old = memory.load(w, place, type, zero, guard)
            memory.store(w, place, zero, guard, RULES[self.code](w, old, values))

        bits = vectors.mask_bits(w, is_changed)

        def some() -> None:
            if self.has_masks:
                return update(is_changed)
            is_whole = w.compare("icmp eq", bits, (1 << type.lanes) - 1)
            everyone = w.constant(types.boolean, True)
            w.branch(is_whole, lambda: update(everyone), lambda: update(is_changed))

        w.branch(w.compare("icmp ne", bits, 0), some)
        return self._advance(at, COPY_ALIGNMENT)

    def _merge_element(self, at: Term) -> tuple[str, list[Term]]:
        w, type = self.writer, self.buffer.element
        value, is_changed = self._read(type, at)
        code = next(each for each in ops.ATOMICS if ops.atomic_update(each, type) is self.code)

        def update() -> None:
            locked(w, code, type, self._address("%target", at), [value])

        w.branch(str(is_changed), update)
        return self._advance(at, type.size)

    def _read(self, type: Type, at: Term) -> tuple[Term, Term]:
        """Elements of the copy, and whether their bits differ from the identity's."""
        w = self.writer
        address = self._address("%copy", at)
        value = w.value(type, f"load {w.spell(type)}, {address}, align {type.size}")
        bits = (w.convert("bitcast", each, type.unsigned) for each in (value, self._identity(type)))
        return value, RULES[ops.ne](w, *bits)

    def _identity(self, type: Type) -> Term:
        return self.writer.constant(type, ops.identity(self.code, type))

    def _address(self, base: str, at: Term) -> str:
        return f"ptr {self.writer.raw(f'getelementptr i8, ptr {base}, {at}')}"

    def _advance(self, at: Term, step: int) -> tuple[str, list[Term]]:
        w = self.writer
        following = w.binary("add", at, step)
        return w.compare("icmp ult", following, w.term(types.i64, "%bytes")), [following]
