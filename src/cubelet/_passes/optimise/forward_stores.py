"""Store-to-load forwarding and dead-store elimination, within each region.

They leave one load and one store of an element that a unit updates several times, so that those
can be merged with the accesses to its neighbours.
"""

from __future__ import annotations

from cubelet._ir import ops
from cubelet._ir.builder import zero
from cubelet._ir.nodes import Kernel, Op, Region
from cubelet._ir.opcode import Effect
from cubelet._ir.rewriting import Replacement, Rewriter
from cubelet._passes.analysis.places import Place, footprint, place_of
from cubelet._passes.optimise.dead_code import remove_dead_code
from cubelet._passes.optimise.folding import same
from cubelet._passes.optimise.simplify import simplify

# Each access is compared with this many earlier stores at most, so the time stays linear.
_MOST_REMEMBERED = 128


def forward_stores(kernel: Kernel) -> None:
    stored = set()
    for op in kernel.walk():
        if op.code is ops.load or op.code is ops.store:
            if op.detail in stored:
                _Forwarder(kernel).run()
                simplify(kernel)
                remove_dead_code(kernel)
                return
            if op.code is ops.store:
                stored.add(op.detail)


class _Forwarder(Rewriter):
    def __init__(self, kernel: Kernel) -> None:
        super().__init__(kernel)
        self.latest: dict[Place, Op] = {}
        """The stores of this region whose values are still in memory."""
        self.observed: set[Op] = set()
        """Those that something may have read from memory."""
        self.dead: set[Op] = set()

    def region(self, region: Region) -> None:
        outer, self.latest = self.latest, {}
        super().region(region)
        region.ops = [op for op in region.ops if op not in self.dead]
        self.latest = outer

    def rule(self, op: Op) -> Replacement:
        if op.code.effect is Effect.NONE or not (self.latest or op.code is ops.store):
            return None
        if (place := place_of(op)) is None:
            self.pass_over(op)
            return None
        guard, earlier = op.operands[1], self.latest.get(place)
        if earlier is not None and same(earlier.operands[1], guard):
            if op.code is ops.load:
                value = earlier.operands[2]
                return self.builder.emit(ops.select, guard, value, zero(value.type))
            if earlier not in self.observed:
                self.dead.add(earlier)
        for other in [each for each in self.latest if each.may_be(place)]:
            if op.code is ops.load:
                self.observed.add(self.latest[other])
            else:
                del self.latest[other]
        if op.code is ops.store:
            self.latest[place] = op
            if len(self.latest) > _MOST_REMEMBERED:
                del self.latest[next(iter(self.latest))]
        return None

    def pass_over(self, op: Op) -> None:
        found = footprint(op) if self.latest else None
        for place, store in list(self.latest.items()):
            if found is None or store.buffer.alias_key in found.written:
                del self.latest[place]
            elif store.buffer.alias_key in found.read:
                self.observed.add(store)
