"""Splits vectors that are wider than the target's into narrower pieces, without changing results.

Offsets count scalars, and bounds checks are separate operations, so each piece of a wide access
only needs a larger offset. A piece with one lane is a scalar.
"""

from __future__ import annotations

from collections.abc import Sequence

from cubelet._ir import ops
from cubelet._ir.bits import recut
from cubelet._ir.nodes import Constant, Kernel, Op, Value
from cubelet._ir.opcode import Opcode
from cubelet._ir.types import Type
from cubelet._ir.vectors import halve
from cubelet._passes.legalise.splitting import Splitter

Lane = tuple[Value, int]
"""A piece, and a position in it."""


def unroll_vectors(kernel: Kernel, widest: int) -> None:
    unroller = _Unroller(kernel, widest)
    if any(
        unroller.is_wide(each.type) for op in kernel.walk() for each in (*op.operands, *op.results)
    ):
        unroller.run()


class _Unroller(Splitter):
    def __init__(self, kernel: Kernel, widest: int) -> None:
        super().__init__(kernel)
        self.widest = widest

    def is_wide(self, type: Type) -> bool:
        return type.is_vector and (type.lanes > self.widest or self.widest == 1)

    def spans(self, type: Type) -> list[tuple[int, Type]]:
        """The first lane and the type of each piece."""
        if not self.is_wide(type):
            return [(0, type)]
        starts = range(0, type.lanes, self.widest)
        return [(start, _of_lanes(type, min(self.widest, type.lanes - start))) for start in starts]

    def part_types(self, type: Type) -> list[Type]:
        return [part for _, part in self.spans(type)]

    def constant_parts(self, value: Constant) -> list[Value]:
        numbers = (
            value.value if isinstance(value.value, tuple) else (value.value,) * value.type.lanes
        )
        return [
            Constant(
                numbers[start : start + type.lanes] if type.is_vector else numbers[start], type
            )
            for start, type in self.spans(value.type)
        ]

    def lanes(self, pieces: Sequence[Value]) -> list[Lane]:
        return [(piece, position) for piece in pieces for position in range(piece.type.lanes)]

    def scalar(self, lane: Lane) -> Value:
        piece, position = lane
        return self.builder.emit(ops.extract, piece, position) if piece.type.is_vector else piece

    def join(self, lanes: Sequence[Lane], type: Type) -> Value:
        """Build one piece out of these lanes."""
        if not type.is_vector:
            return self.scalar(lanes[0])
        sources = list(dict.fromkeys(piece for piece, _ in lanes))
        if len(sources) > 2 or not all(piece.type.is_vector for piece in sources):
            return self.builder.emit(ops.vector, *map(self.scalar, lanes), type=type)
        order = tuple(k + (piece is not sources[0]) * sources[0].type.lanes for piece, k in lanes)
        return self.builder.emit(ops.shuffle, *sources, type=type, detail=order)

    def regroup(self, lanes: Sequence[Lane], type: Type) -> list[Value]:
        return [self.join(lanes[at : at + part.lanes], part) for at, part in self.spans(type)]

    def compute(self, op: Op) -> list[Value]:
        pieces = self.access(op) if op.code in (ops.load, ops.store) else self.operate(op)
        if op.results and self.is_wide(op.result.type):
            for piece in pieces:
                piece.name = piece.name or op.result.name
        return pieces

    def access(self, op: Op) -> list[Value]:
        builder, (offset, guard, *stored), buffer = self.builder, op.operands, op.buffer
        pieces, loaded = self.parts(stored[0]) if stored else [], []
        for number, (start, type) in enumerate(self.spans((stored or op.results)[0].type)):
            place = builder.emit(ops.add, offset, start * type.size // buffer.step)
            if stored:
                builder.do(ops.store, place, guard, pieces[number], detail=buffer)
            else:
                loaded.append(builder.emit(ops.load, place, guard, type=type, detail=buffer))
        return loaded

    def operate(self, op: Op) -> list[Value]:
        emit, type = self.builder.emit, op.result.type
        given = [self.parts(operand) for operand in op.operands]
        if op.code.per_lane:
            return [
                emit(
                    op.code,
                    *(each[k % len(each)] for each in given),
                    type=part,
                    detail=op.detail,
                    flags=op.flags,
                )
                for k, (_, part) in enumerate(self.spans(type))
            ]
        lanes = self.lanes([piece for pieces in given for piece in pieces])
        match op.code:
            case ops.vector:
                return self.regroup(lanes, type)
            case ops.splat:
                return [
                    emit(ops.splat, op.operands[0], type=part) if part.is_vector else op.operands[0]
                    for _, part in self.spans(type)
                ]
            case ops.shuffle:
                return self.regroup([lanes[number] for number in op.detail_as(tuple)], type)
            case ops.extract:
                return [self.extract(given[0], op.operands[1])]
            case ops.insert:
                return self.insert(given[0], *op.operands[1:])
            case ops.reduce:
                return [self.reduce(op, lanes)]
        assert op.code is ops.reinterpret, f"{op.code} cannot be split"
        return self.reinterpret(given[0], op.operands[0].type, type)

    def extract(self, pieces: list[Value], lane: Value) -> Value:
        emit, lanes = self.builder.emit, self.lanes(pieces)
        if isinstance(lane, Constant):
            return self.scalar(lanes[lane.value % len(lanes)])
        found = None
        for number, piece in enumerate(pieces):
            start = number * self.widest
            if piece.type.is_vector:
                piece = emit(ops.extract, piece, emit(ops.sub, lane, start))
            found = emit(ops.select, emit(ops.ge, lane, start), piece, found) if found else piece
        assert found is not None
        return found

    def insert(self, pieces: list[Value], lane: Value, value: Value) -> list[Value]:
        emit, changed = self.builder.emit, list(pieces)
        for number, piece in enumerate(pieces):
            start = number * self.widest
            if isinstance(lane, Constant) and lane.value // self.widest != number:
                continue
            if piece.type.is_vector:
                changed[number] = emit(ops.insert, piece, emit(ops.sub, lane, start), value)
            else:
                changed[number] = emit(ops.select, emit(ops.eq, lane, start), value, piece)
        return changed

    def reduce(self, op: Op, lanes: list[Lane]) -> Value:
        """Halves the lanes as the operation itself would, until they fit in one piece."""
        emit, type = self.builder.emit, op.result.type
        while len(lanes) > self.widest:
            left, right, unpaired = halve(lanes)
            sides = (self.regroup(side, _of_lanes(type, len(side))) for side in (left, right))
            combined = [
                emit(op.detail_as(Opcode), *pair, flags=op.flags)
                for pair in zip(*sides, strict=True)
            ]
            lanes = self.lanes(combined) + unpaired
        rest = self.join(lanes, _of_lanes(type, len(lanes)))
        return emit(ops.reduce, rest, detail=op.detail, flags=op.flags) if len(lanes) > 1 else rest

    def reinterpret(self, pieces: list[Value], source: Type, type: Type) -> list[Value]:
        builder, parts = self.builder, [part for _, part in self.spans(type)]
        if [piece.type.lanes * source.size for piece in pieces] == [
            p.lanes * type.size for p in parts
        ]:
            return [builder.reinterpret(*pair) for pair in zip(pieces, parts, strict=True)]
        sizes = [divmod(piece.type.lanes * source.size, type.size) for piece in pieces]
        if all(0 < count <= self.widest and not rest for count, rest in sizes):
            kinds = [_of_lanes(type, count) for count, _ in sizes]
            whole = [builder.reinterpret(*pair) for pair in zip(pieces, kinds, strict=True)]
            return self.regroup(self.lanes(whole), type)
        scalars = [self.scalar(lane) for lane in self.lanes(pieces)]
        return self.regroup(self.lanes(recut(builder, scalars, type.scalar)), type)


def _of_lanes(type: Type, count: int) -> Type:
    return type.vector(count) if count > 1 else type.scalar
