"""Computes the records that a gang stores in memory's order, with as few shuffles as it can.

Where all fields come from the same arithmetic, as in `x[i, k] += dt * v[i, k]`, that arithmetic is
repeated on the slabs that were loaded, and the shuffles on both sides become dead code. This is
superword-level parallelism, found from the stores upwards.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple

from cubelet._ir import ops
from cubelet._ir.nodes import Constant, Op, Value
from cubelet._ir.types import Type
from cubelet._passes.optimise.folding import identity
from cubelet._passes.simd.arithmetic import pick
from cubelet._passes.simd.interleaving import Network

Loaded = dict[Value, tuple[Sequence[Value], int]]
"""For each column that was loaded: its slabs, and the number of its field."""

# Longer arithmetic hides the cost of the shuffles, and would be repeated if it had other uses.
_DEEPEST = 12

_Columns = tuple[Value, ...]


class _Recipe(NamedTuple):
    shuffles: int
    """Roughly how many each slab takes."""
    build: Callable[[], Sequence[Value]]


class Slabs:
    """Makes the slabs of records with `count` fields, of which only `fields` matter."""

    def __init__(
        self, network: Callable[[Type], Network], loaded: Loaded, count: int, fields: Sequence[int]
    ) -> None:
        self._network, self._loaded, self._count, self._fields = network, loaded, count, fields
        self._recipes: dict[_Columns, _Recipe] = {}
        self._built: dict[_Columns, Sequence[Value]] = {}

    def of(self, columns: _Columns) -> Sequence[Value]:
        if columns not in self._built:
            self._built[columns] = self._recipe(columns, _DEEPEST).build()
        return self._built[columns]

    def _recipe(self, columns: _Columns, depth: int) -> _Recipe:
        if columns not in self._recipes:
            recipe = self._as_loaded(columns) or self._shuffled(columns)
            repeated = self._repeated(columns, depth) if recipe.shuffles and depth else None
            is_better = repeated and repeated.shuffles < recipe.shuffles
            self._recipes[columns] = repeated if repeated and is_better else recipe
        return self._recipes[columns]

    def _as_loaded(self, columns: _Columns) -> _Recipe | None:
        slabs, _ = self._loaded.get(columns[0], ((), 0))
        pairs = zip(columns, self._fields, strict=True)
        if len(slabs) == self._count and all(self._loaded.get(c) == (slabs, k) for c, k in pairs):
            return _Recipe(0, lambda: slabs)
        return None

    def _shuffled(self, columns: _Columns) -> _Recipe:
        count, first = self._count, columns[0]
        network, width = self._network(first.type), first.type.lanes
        given = dict(zip(self._fields, columns, strict=True))
        every = [given.get(field, first) for field in range(count)]
        scalars = [found for column in every if (found := _uniform(column))]
        elements = [range(start, start + width) for start in range(0, count * width, width)]

        def tiled() -> list[Value]:
            padded = scalars + scalars[:1] * ((1 << (count - 1).bit_length()) - count)
            record = network.emit(ops.vector, *padded, type=first.type.vector(len(padded)))
            return [pick(network.emit, [record], (k % count for k in each)) for each in elements]

        def spread() -> list[Value]:
            return [pick(network.emit, [first], (k // count for k in each)) for each in elements]

        if len(scalars) == count:
            if len(set(map(identity, scalars))) == 1:
                return _Recipe(0, lambda: [first] * count)
            return _Recipe(not all(isinstance(each, Constant) for each in scalars), tiled)
        if len(set(columns)) == 1:
            return _Recipe(1, spread)
        return _Recipe(count.bit_length() + 1, lambda: network.slabs(every))

    def _repeated(self, columns: _Columns, depth: int) -> _Recipe | None:
        sources = [each.source for each in columns if each.source and each.source.code.per_lane]
        if len(sources) < len(columns) or len(set(map(_form, sources))) > 1:
            return None
        model, operands = sources[0], list(zip(*(op.operands for op in sources), strict=True))
        emit, count = self._network(model.result.type).emit, self._count

        def build() -> list[Value]:
            given = [
                self.of(each) if each[0].type.is_vector else each[:1] * count for each in operands
            ]
            type, detail, flags = model.result.type, model.detail, model.flags
            return [
                emit(model.code, *each, type=type, detail=detail, flags=flags)
                for each in zip(*given, strict=True)
            ]

        vectors = {each for each in operands if each[0].type.is_vector}
        return _Recipe(sum(self._recipe(each, depth - 1).shuffles for each in vectors), build)


def _form(op: Op) -> object:
    """What operations must have in common for one of them to stand for all."""
    operands = tuple(each.type if each.type.is_vector else identity(each) for each in op.operands)
    return op.code, op.detail, op.flags, operands


def _uniform(column: Value) -> Value | None:
    if isinstance(column, Constant) and not isinstance(column.value, tuple):
        return Constant(column.value, column.type.scalar)
    return column.source.operands[0] if column.source and column.source.code is ops.splat else None
