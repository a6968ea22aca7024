"""Fully unrolls the nests of loops that keep a small local array out of registers.

`short_loops` unrolls from the inside out, so it cannot finish a triangular nest, as in a Cholesky
factorisation or a binomial tree. This pass goes from the outside in, folding constants as it
copies. It allows much more code too, since a GPU's local memory is many times slower than its
registers.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence

from cubelet._ir import flow, ops
from cubelet._ir.builder import Builder
from cubelet._ir.nodes import Buffer, Constant, Kernel, Op, Region, Space, Value
from cubelet._ir.opcode import Effect
from cubelet._ir.rewriting import clone_op
from cubelet._passes.optimise.dead_code import remove_dead_code
from cubelet._passes.optimise.folding import fold, identity
from cubelet._passes.optimise.promote_locals import MOST_CELLS, promote_locals
from cubelet._passes.optimise.simplify import simplify

# The most bytes of arrays to hold in registers, and the most operations to unroll to.
_MOST_BYTES = 600
_LARGEST = 12_000


class _TooLargeError(Exception):
    pass


def unroll_local_nests(kernel: Kernel) -> None:
    if loops := _loops_to_unroll(kernel):
        builder = Builder(Region(), kernel.int_type)
        try:
            builder.do(ops.yield_, *_Copier(builder, loops).region(kernel.body))
        except _TooLargeError:
            return
        kernel.body = builder.region
        promote_locals(kernel)
        simplify(kernel)
        remove_dead_code(kernel)


def _loops_to_unroll(kernel: Kernel) -> set[Op]:
    """The loops of constant length whose counters make up every index into the local arrays."""
    offsets: defaultdict[Buffer, list[Value]] = defaultdict(list)
    owners: dict[Value, Op] = {}
    for op in kernel.walk():
        if op.code is ops.loop:
            owners.update(dict.fromkeys(op.regions[0].parameters, op))
        elif isinstance(op.detail, Buffer) and op.buffer.space is Space.LOCAL:
            offsets[op.buffer].append(op.operands[0])
    loops: set[Op] = set()
    room = _MOST_BYTES
    for buffer, used in offsets.items():
        size = buffer.length * buffer.element.size
        if size <= room and buffer.length <= MOST_CELLS and (found := _counting(used, owners)):
            loops, room = loops | found, room - size
    return loops


def _counting(values: list[Value], owners: dict[Value, Op]) -> set[Op]:
    """The loops whose unrolling makes these values constants, or none if that is not enough."""
    loops: set[Op] = set()
    seen: set[Value] = set()
    for value in values:  # The list grows as it is read.
        if value in seen or isinstance(value, Constant):
            continue
        seen.add(value)
        if loop := owners.get(value):
            (body,), (again, following, _) = loop.regions, flow.loop_parts(loop)
            if any(op.code.effect in (Effect.CONVERGENT, Effect.ORDER) for op in body.walk()):
                return set()
            place = body.parameters.index(value)
            loops.add(loop)
            values += [again, loop.operands[place], following[place]]
        elif value.source and value.source.code.evaluate:
            values += value.source.operands
        else:
            return set()
    return loops


class _Copier:
    def __init__(self, builder: Builder, loops: set[Op]) -> None:
        self.builder, self.loops = builder, loops
        self.copies: dict[Value, Value] = {}
        self.folded: dict[object, Value] = {}
        self.room: float = _LARGEST

    def region(self, region: Region) -> list[Value]:
        """Copy its operations to the builder, and give its terminator's operands."""
        builder, copies = self.builder, self.copies
        for op in region.ops[:-1]:
            operands = [copies.get(each, each) for each in op.operands]
            builder.location = op.location
            if op.regions:
                copies.update(zip(op.results, self.construct(op, operands), strict=True))
            elif op.code.evaluate and all(isinstance(each, Constant) for each in operands):
                copies[op.result] = self.fold(op, operands)
            else:
                self.spend(1)
                builder.append(clone_op(op, copies))
        return [copies.get(each, each) for each in region.terminator.operands]

    def spend(self, operations: float) -> None:
        self.room -= operations
        if self.room < 0:
            raise _TooLargeError

    def fold(self, op: Op, operands: Sequence[Value]) -> Value:
        """Nests repeat the same small sums, and looking one up is much quicker than NumPy."""
        key = op, *map(identity, operands)
        if key not in self.folded:
            result = fold(self.builder, clone_op(op, self.copies))
            assert isinstance(result, Constant)
            self.folded[key] = result
        return self.folded[key]

    def construct(self, op: Op, operands: Sequence[Value]) -> Sequence[Value]:
        first = op.regions[0]
        if op.code is ops.if_:
            (condition,), second = operands, op.regions[1]
            if isinstance(condition, Constant):
                return self.region(first if condition.value else second)
            sides = lambda: self.region(first), lambda: self.region(second)
            return self.builder.branch(condition, *sides, op.flags)

        def iteration(*given: Value) -> tuple[Value, Sequence[Value], Sequence[Value]]:
            self.copies.update(zip(first.parameters, given, strict=True))
            again, *rest = self.region(first)
            return again, rest[: len(given)], rest[len(given) :]

        if op not in self.loops:
            return self.builder.loop(operands, iteration)
        while True:
            self.spend(0.25)  # so that even an empty loop comes to an end
            again, operands, results = iteration(*operands)
            assert isinstance(again, Constant)
            if not again.value:
                return results
