"""What operations cost as scalar code and as vector code, in issue slots of a quarter cycle."""

from __future__ import annotations

from collections.abc import Callable, Mapping

from cubelet._ir import ops
from cubelet._ir.nodes import Constant, Flag, Op, Region, Space, Undefined, Value
from cubelet._passes.analysis.cost import cost
from cubelet._passes.analysis.induction import Induction
from cubelet._passes.analysis.uniformity import Uniformity
from cubelet._passes.analysis.usual_strides import UsualStrides
from cubelet._passes.simd.loops.transposed import Transposed

_VECTOR = 1.5
"""An instruction on one register."""
_GATHERED, _SCATTERED, _UPDATED = 4, 6, 12
"""One lane of a load, a store or an atomic whose elements are not adjacent."""
_TRANSPOSED = 10
"""One register's way between rows and a panel."""
_MISPREDICTED = 16
"""The mean cost of a scalar branch on data."""
_DIVISIONS = ops.QUOTIENTS | ops.REMAINDERS


def scalar_cost(op: Op) -> float:
    if op.code is ops.if_:
        return 1 if op.flags & Flag.LIKELY or _is_exit(op) else _MISPREDICTED
    if op.code in _DIVISIONS and isinstance(op.operands[1], Constant):
        return 3
    if op.code in ops.ATOMICS:
        return 4
    return 0 if op.code is ops.cast and op.result.type.is_integer else cost(op)


def _is_exit(branch: Op) -> bool:
    """Whether one side leaves a loop, which a processor predicts in all iterations but the last."""
    ends = (region.terminator.operands for region in branch.regions)
    return any(end and all(isinstance(each, Undefined) for each in end) for end in ends)


def region_cost(
    region: Region,
    of_operation: Callable[[Op], float],
    of_loop: Callable[[Op], float],
    takes_both: Callable[[Op], bool] = lambda _: False,
) -> float:
    total = 0.0
    for op in region.ops:
        total += of_loop(op) if op.code is ops.loop else of_operation(op)
        if op.code is ops.if_:
            taken = op.regions[:1] if op.flags & Flag.LIKELY else op.regions
            sides = [region_cost(side, of_operation, of_loop, takes_both) for side in taken]
            total += sum(sides) if takes_both(op) else max(sides)
    return total


def recurrence(loop: Induction) -> float:
    """The longest latency from one iteration's parameters to the next one's.

    It counts at half its length, since a processor overlaps the chains of neighbouring loops.
    """
    chains = (
        _chain(loop, parameter) for parameter in loop.body.parameters if parameter not in loop.steps
    )
    return 2 * max(chains, default=1)


def _chain(loop: Induction, parameter: Value) -> int:
    cycles = {parameter: 0}

    def visit(region: Region) -> None:
        for op in region.ops:
            for inner in op.regions:
                visit(inner)
            # A branch is predicted, so its results wait only for what its sides yield.
            ends = [inner.terminator.operands for inner in op.regions]
            for place, result in enumerate(op.results):
                sources = [end[place] for end in ends] if op.code is ops.if_ else op.operands
                if waits := [cycles[value] for value in sources if value in cycles]:
                    cycles[result] = max(waits) + _latency(op)

    visit(loop.body)
    return cycles.get(loop.following[parameter], 0)


def _latency(op: Op) -> int:
    if op.code is ops.load:
        return 30  # a load whose address depends on the last one's usually misses the first cache
    return cost(op) * (3 if op.results and op.result.type.is_float else 1)


class VectorCosts:
    """Costs for all the lanes of a gang."""

    def __init__(
        self, width: int, uniformity: Uniformity, guesses: UsualStrides | None, register_bits: int
    ) -> None:
        self.width, self.uniformity, self.guesses = width, uniformity, guesses
        self.register_bits = register_bits

    def of_region(
        self, region: Region, of_loop: Callable[[Op], float], known: Mapping[Op, float] = {}
    ) -> float:
        return region_cost(
            region,
            lambda op: known[op] if op in known else self._of_operation(op),
            of_loop,
            lambda op: not self.uniformity.is_uniform(op.operands[0]),
        )

    def of_panels(self, plan: Transposed) -> dict[Op, float]:
        """The costs of the accesses that go through panels, with the copies shared among them."""
        found = {}
        for panel in plan.panels:
            registers = self._registers(panel.buffer.element.bits)
            copies = len({op.code for op in panel.columns}) / (8 if panel.is_kept else 1)
            for op in panel.columns:
                found[op] = registers * (_VECTOR + copies * _TRANSPOSED / len(panel.columns))
                # The offset is no longer computed.
                found.setdefault(op.operands[0].source or op, 0)
        return found

    def is_scattered(self, op: Op) -> bool:
        if op.code is not ops.load and op.code is not ops.store:
            return op.code in ops.ATOMICS and self.uniformity.stride(op.operands[0]) not in (0, 1)
        offset = op.operands[0]
        stride = self.guesses[offset] if self.guesses else self.uniformity.stride(offset)
        if op.buffer.space is Space.LOCAL:
            return stride != 0
        return stride is None or abs(stride) > 4 * op.accessed_type.lanes

    def _registers(self, bits: int) -> float:
        return max(1, self.width * bits / self.register_bits)

    def _of_operation(self, op: Op) -> float:
        values = (*op.operands, *op.results)
        if op.code is ops.if_ or op.code is ops.require:
            return 1 if self.uniformity.is_uniform(op.operands[0]) else 4
        if self.is_scattered(op):
            return self.width * {ops.load: _GATHERED, ops.store: _SCATTERED}.get(op.code, _UPDATED)
        if op.code in ops.TERMINATORS or all(self.uniformity.stride(v) is not None for v in values):
            return scalar_cost(op)
        if op.code in _DIVISIONS and not isinstance(op.operands[1], Constant):
            return self.width * scalar_cost(op)
        bits = max(value.type.bits * value.type.lanes for value in values)
        return _VECTOR * self._registers(bits) * max(1, scalar_cost(op))
