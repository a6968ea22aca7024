"""Fully unrolls loops with a small constant trip count, so that their counters become constants."""

from __future__ import annotations

from cubelet._ir import flow, ops
from cubelet._ir.nodes import Buffer, Flag, Kernel, Op, Space, Value
from cubelet._ir.rewriting import Replacement, Rewriter, clone_op
from cubelet._passes.analysis.counters import Counter, find_counter, trip_count
from cubelet._passes.analysis.effects import BARRIER_CODES, contains
from cubelet._passes.analysis.places import MOST_FIELDS, place_of

# The most operations that a loop may unroll to. Constant indices let a local array live in
# registers, which is worth more code.
_LARGEST = 320
_LARGEST_WITH_LOCALS = 1024
# So is merging the accesses to a row, which needs constant indices too.
_LARGEST_ALONG_A_ROW = 1400
# Where units are lanes, a longer row that data picks is best vectorised along its length. So is a
# row whose elements would not fit in registers, unless it is stored or read again by an outer loop.
_LONGEST_ON_LANES = 7
_LONGEST_RECORD = 24


def expand_short_loops(kernel: Kernel) -> None:
    if contains(kernel, ops.loop):
        _Expander(kernel).run()


def _walks_short_row(body: list[Op], counter: Value, count: int) -> bool:
    """Whether a loop accesses the elements of one of many rows that are a short stride apart."""
    inner = set(body)
    for place in filter(None, map(place_of, body)):
        factors = dict(place.row.terms)
        if factors.pop(counter, None) == 1 and all(each.source not in inner for each in factors):
            if any(count <= factor <= MOST_FIELDS for factor in factors.values()):
                return True
    return False


def _is_in_picked_row(access: Op, counter: Counter | None) -> bool:
    """Whether it walks a row that data chose, so that the loop is best vectorised along it."""
    if not isinstance(access.detail, Buffer) or access.buffer.space is not Space.GLOBAL:
        return False
    sources = {access.operands[0]}
    for _ in range(4):
        sources |= {
            v
            for each in sources
            if each.source and not each.source.regions
            for v in each.source.operands
        }
    is_picked = any(each.source and each.source.code is ops.load for each in sources)
    return is_picked and counter is not None and counter.value in sources


class _Expander(Rewriter):
    depth = 0
    """How many loops enclose the current operation."""

    def rule(self, op: Op) -> Replacement:
        if op.code is not ops.loop or op.flags & Flag.ROLLED:
            return None
        (body,) = op.regions
        self.depth += 1
        self.region(body)
        self.depth -= 1
        counter = find_counter(op)
        if not (counter and (count := trip_count(counter))):
            return self.builder.append(op)
        inside = list(body.walk())
        if any(each.code in BARRIER_CODES or each.code is ops.loop for each in inside):
            return self.builder.append(op)
        has_locals = any(
            each.code is ops.load and each.buffer.space is Space.LOCAL for each in inside
        )
        largest = _LARGEST_WITH_LOCALS if has_locals else _LARGEST
        if self.kernel.registers.bits and count > _LONGEST_ON_LANES and not has_locals:
            is_one_pass = count > _LONGEST_RECORD and not self.depth
            is_one_pass &= all(each.code is not ops.store for each in inside)
            if is_one_pass and counter and _walks_short_row(inside, counter.value, count):
                return self.builder.append(op)
            if any(_is_in_picked_row(each, counter) for each in inside):
                return self.builder.append(op)
        if largest < count * len(inside) <= _LARGEST_ALONG_A_ROW and counter:
            largest = _LARGEST_ALONG_A_ROW if _walks_short_row(inside, counter.value, count) else 0
        if not 1 <= count <= largest // len(inside):
            return self.builder.append(op)
        values, carried = op.operands, len(flow.loop_parts(op)[1])
        for _ in range(count):
            copies = dict(zip(body.parameters, values[:carried], strict=True))
            *iteration, end = (clone_op(each, copies) for each in body.ops)
            self.builder.region.ops += iteration
            values = end.operands[1:]
        return values[carried:]
