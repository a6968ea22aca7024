"""What the memory accesses of a counted loop mean for unrolling it."""

from __future__ import annotations

from cubelet._ir import ops
from cubelet._ir.nodes import Constant, Op, Region, Space, Value
from cubelet._ir.opcode import Effect
from cubelet._passes.analysis.cost import usual_path
from cubelet._passes.analysis.counters import Counter
from cubelet._passes.analysis.multiples import Multiples

_WIDEST_BYTES = 16


class Accesses:
    def __init__(self, body: Region, counter: Counter, inner: set[Value]) -> None:
        """`inner` has the values that the loop defines."""
        self.body, self.counter, self.inner = body, counter, inner
        self.loads = [
            op for op in usual_path(body) if op.code is ops.load and op.buffer.space is Space.GLOBAL
        ]

    def independent(self) -> list[Op]:
        """The loads of elements that the loop updates in place, each in a different iteration."""
        writes = [op for op in self.body.walk() if op.code.effect is Effect.WRITE]
        found: list[Op] = []
        written: set[object] = set()
        for op in self.body.walk() if writes else ():
            if op.code.effect is Effect.WRITE:
                written.add(op.buffer.alias_key)
            elif op.code is ops.load and op.buffer.alias_key not in written:
                own = [each for each in writes if each.buffer.alias_key == op.buffer.alias_key]
                if own and all(_is_same_place(op, each) for each in own) and self._moves_on(op):
                    found.append(op)
        return found

    def _moves_on(self, access: Op) -> bool:
        """Whether the iterations of a round surely access different bytes."""
        type, step = access.accessed_type, self.counter.step
        distance = abs(self._coefficient(access.operands[0]) or 0)
        if isinstance(step, Constant):
            distance *= abs(step.value)
        elif distance != 1:
            return False
        return type.lanes * type.size <= distance * access.buffer.step < 1 << 24

    def _coefficient(self, value: Value, depth: int = 6) -> int | None:
        """c, if the value is `c * counter` plus something that the loop does not change."""
        if value is self.counter.value or value not in self.inner:
            return int(value is self.counter.value)
        match value.source if depth else None:
            case Op(ops.add | ops.sub, operands) as op:
                left, right = (self._coefficient(each, depth - 1) for each in operands)
                if left is not None and right is not None:
                    return left + right if op.code is ops.add else left - right
            case Op(ops.mul, [inner, Constant(int(factor))]):
                return (found := self._coefficient(inner, depth - 1)) and found * factor
        return None

    def streams(self) -> list[tuple[Op, Value | None]]:
        """The unguarded loads of `base + counter`, each with its invariant base if it has one."""
        found: list[tuple[Op, Value | None]] = []
        for op in self.loads:
            offset, guard = op.operands
            if not isinstance(guard, Constant) or op.buffer.step != op.buffer.element.size:
                continue
            if offset is self.counter.value:
                found.append((op, None))
            elif offset.source and offset.source.code is ops.add:
                for base, rest in (offset.source.operands, offset.source.operands[::-1]):
                    if rest is self.counter.value and base not in self.inner:
                        found.append((op, base))
        return found

    def widest_run(self, multiples: Multiples, most: int) -> int:
        """How many iterations' loads can merge into one, if the counter starts at a multiple."""
        step, widest = self.counter.step, 1
        for op, base in self.streams() if isinstance(step, Constant) and step.value == 1 else ():
            lanes = min(_WIDEST_BYTES // op.buffer.step, most)
            if op.buffer.alignment >= lanes * op.buffer.step:
                if base is None or multiples[base] >= lanes:
                    widest = max(widest, lanes)
        return widest


def has_gather(body: Region) -> bool:
    """Whether the address of some load comes from another load of the same iteration."""
    loaded: set[Value] = set()
    for op in body.walk():
        is_load = op.code is ops.load and op.buffer.space is Space.GLOBAL
        if is_load and op.operands[0] in loaded:
            return True
        if is_load or not loaded.isdisjoint(op.operands):
            loaded.update(op.results)
    return False


def _is_same_place(load: Op, write: Op) -> bool:
    is_alike = write.code is ops.store and write.accessed_type is load.accessed_type
    return is_alike and write.buffer is load.buffer and write.operands[0] is load.operands[0]
