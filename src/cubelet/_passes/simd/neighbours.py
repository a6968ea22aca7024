"""Finds the loads, and the stores, of one unit that are close in memory and may be made together.

Loads move up to the first of them, and stores down to the last. Only a unit's own accesses can
forbid that, since those of other units would be races unless a barrier or a fence lay between.
"""

from __future__ import annotations

from collections.abc import Iterator

from cubelet._ir import ops
from cubelet._ir.nodes import Op, Region
from cubelet._ir.opcode import Effect
from cubelet._passes.analysis.places import Place, Row, footprint, place_of
from cubelet._passes.optimise.folding import identity

Neighbours = dict[Op, int]
"""Accesses in program order, each with its displacement in elements from a common offset."""

_Key = tuple[Row, object]
"""The row and the guard that some neighbours share."""

# Each access is compared with this many open sets at most, so the time stays linear.
_MOST_OPEN = 32


def find_neighbours(region: Region) -> Iterator[Neighbours]:
    """Sets of neighbours that together hold each access of the region that has a `Place`."""
    scan = _Scan()
    for op in region.ops:
        if op.code.effect is Effect.NONE:
            continue
        if place := place_of(op):
            scan.access(op, place)
        elif scan.loads or scan.stores:
            scan.pass_over(op)
    yield from scan.found


class _Scan:
    def __init__(self) -> None:
        self.found: list[Neighbours] = []
        # The sets that may still grow. Each of loads has the displacements that were stored to.
        self.loads: dict[_Key, tuple[Neighbours, set[int]]] = {}
        self.stores: dict[_Key, Neighbours] = {}

    def start(self) -> Neighbours:
        for open_sets in (self.loads, self.stores):
            if len(open_sets) > _MOST_OPEN:
                del open_sets[next(iter(open_sets))]
        self.found.append({})
        return self.found[-1]

    def access(self, op: Op, place: Place) -> None:
        (row, displacement), alias = place, op.buffer.alias_key
        key = row, identity(op.operands[1])
        delayed = {
            at for (other, _), each in self.stores.items() if other == row for at in each.values()
        }
        for other, stores in list(self.stores.items()):
            is_same = other[0] == row
            if displacement in stores.values() if is_same else other[0].buffer.alias_key == alias:
                del self.stores[other]
        if op.code is ops.load:
            if key not in self.loads or displacement in self.loads[key][1]:
                self.loads[key] = self.start(), delayed  # which may yet move below this load
            self.loads[key][0][op] = displacement
            return
        for other, (_, stored) in list(self.loads.items()):
            if other[0] == row:
                stored.add(displacement)
            elif other[0].buffer.alias_key == alias:
                del self.loads[other]
        if key not in self.stores:
            self.stores[key] = self.start()
        self.stores[key][op] = displacement

    def pass_over(self, op: Op) -> None:
        read, written = footprint(op) or (None, None)
        for key in list(self.loads):
            if written is None or key[0].buffer.alias_key in written:
                del self.loads[key]
        for key in list(self.stores):
            if read is None or written is None or key[0].buffer.alias_key in read | written:
                del self.stores[key]
