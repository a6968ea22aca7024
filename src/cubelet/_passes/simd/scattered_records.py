"""Accesses records that lie anywhere, as `points[at[i]]` do, with a short vector in each lane."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence

from cubelet._ir import machine, ops, types
from cubelet._ir.builder import TRUE, zero
from cubelet._ir.nodes import Buffer, Constant, Flag, Op, Value
from cubelet._ir.types import Type
from cubelet._passes.simd.arithmetic import pick
from cubelet._passes.simd.interleaving import Network
from cubelet._passes.simd.lanes import EVERYONE, Gang, Lanes, Linear, Varying, is_certain

_MOST_BYTES = 32
_MOST_LANES = 8


class ScatteredRecords:
    """In each method, `op` is any access to the record, and `own` is the number of its field."""

    def __init__(self, gang: Gang, network: Callable[[Type], Network], has_masks: bool) -> None:
        self._gang, self._network, self._has_masks = gang, network, has_masks

    def load(self, op: Op, own: int, fields: list[int]) -> Sequence[Value]:
        gang, guard = self._gang, self._gang[op.operands[1]]
        offsets, wanted = gang.vector(gang[op.operands[0]]), gang.both(gang.mask, guard)
        zeros = [zero(gang.widened(op.result.type))] * len(fields)

        def borrow() -> list[Value]:
            """Let the other lanes read a wanted unit's record, which saves a branch for each."""
            bits = gang.bits(wanted)
            safe = gang.vector(Linear(gang.at(Varying(offsets), gang.first_lane(bits))))
            chosen = gang.emit(ops.select, gang.vector(wanted), offsets, safe)
            return [gang.emit(ops.ne, bits, 0), chosen]

        branch, is_whole = gang.builder.branch, gang.everywhere(wanted)
        is_any, safe = branch(is_whole, lambda: [TRUE, offsets], borrow, Flag.LIKELY)
        columns = branch(
            is_any, lambda: self._gather(op.buffer, safe, own, fields), lambda: zeros, Flag.LIKELY
        )
        if is_certain(guard):
            return columns
        return [gang.emit(ops.select, gang.vector(guard), each, zeros[0]) for each in columns]

    def _gather(self, buffer: Buffer, offsets: Value, own: int, fields: list[int]) -> list[Value]:
        gang, width, columns = self._gang, self._gang.width, []
        for run in _runs(fields, buffer.element, self._has_masks):
            lanes = 1 << (len(run) - 1).bit_length()
            type, guards = buffer.element.vector(lanes * width), gang.vector(EVERYONE)
            if len(run) < lanes:
                is_field = tuple(lane < len(run) for lane in range(lanes))
                guards = Constant(is_field * width, type.of(types.boolean))
            start = gang.emit(ops.add, offsets, run[0] - own)
            whole = gang.emit(machine.gather, start, guards, type=type, detail=buffer)
            slabs = [
                pick(gang.emit, [whole], range(k * width, (k + 1) * width)) for k in range(lanes)
            ]
            columns += self._network(buffer.element).columns(slabs)[: len(run)]
        return columns

    def store(self, op: Op, own: int, columns: Mapping[int, Value]) -> Sequence[Value]:
        gang, buffer = self._gang, op.buffer
        offsets, wanted = (
            gang.vector(gang[op.operands[0]]),
            gang.both(gang.mask, gang[op.operands[1]]),
        )
        pieces = []
        for run in _runs(sorted(columns), buffer.element, False):
            slabs = self._network(buffer.element).slabs([columns[field] for field in run])
            whole = pick(gang.emit, slabs, range(len(run) * gang.width))
            pieces.append((gang.emit(ops.add, offsets, run[0] - own), whole))

        def scatter(guards: Lanes) -> None:
            for start, whole in pieces:
                gang.builder.do(machine.scatter, start, gang.vector(guards), whole, detail=buffer)

        return gang.builder.branch(
            gang.everywhere(wanted), lambda: scatter(EVERYONE), lambda: scatter(wanted), Flag.LIKELY
        )


def _runs(fields: list[int], type: Type, may_pad: bool) -> Iterator[list[int]]:
    """Divide fields into runs of adjacent ones. Unless `may_pad`, each is a power of two long."""
    while fields:
        length = min(_MOST_LANES, _MOST_BYTES // type.size, len(fields))
        while fields[length - 1] != fields[0] + length - 1 or not (
            may_pad or length.bit_count() == 1
        ):
            length -= 1
        yield fields[:length]
        fields = fields[length:]
