"""Replaces a load by a loop parameter, where the iteration before had that element in a register.

That is so in a recurrence, such as `x[k] = a * x[k - 1]`, and in a search that compares `x[k]` with
`x[best]`. The load would otherwise lie on the loop's critical path, or be a gather.
"""

from __future__ import annotations

from collections.abc import Callable

from cubelet._ir import ops
from cubelet._ir.builder import Builder, zero
from cubelet._ir.nodes import Constant, Kernel, Op, Space, Value
from cubelet._ir.opcode import Effect
from cubelet._ir.rewriting import Replacement, Rewriter, clone_op
from cubelet._passes.analysis.cost import usual_path
from cubelet._passes.analysis.induction import Affine, Induction

_Next = Callable[[Builder, Value], Value]
"""Gives what the load would read in the next iteration, from what it reads in this one."""


def carry_loads(kernel: Kernel) -> None:
    loops = (op for op in usual_path(kernel.body) if op.code is ops.loop)
    if carried := {op: found for op in loops if (found := _carried(op))}:
        _Carrier(kernel, carried).run()


def _carried(op: Op) -> dict[Op, _Next]:
    accesses = [each for each in op.regions[0].ops if _is_plain(each)]
    if len({each.detail for each in accesses}) == len(accesses):
        return {}
    loop = Induction(op)
    if any(each.code.effect is Effect.ORDER for each in loop.every):
        return {}
    found = {}
    for load in (each for each in accesses if each.code is ops.load):
        key = load.buffer.alias_key
        writes = [
            w for w in loop.every if w.code.effect is Effect.WRITE and w.buffer.alias_key == key
        ]
        others = [each for each in accesses if each.detail is load.detail and _is_certain(each)]
        if not writes:
            following = _after_a_choice(loop, load, others)
        elif len(writes) == 1 and writes[0] in others and _is_certain(load):
            following = _after_a_store(loop, load, writes[0])
        else:
            continue
        if following and _slice(loop, load) is not None:
            found[load] = following
    return found


def _is_plain(op: Op) -> bool:
    if op.code is not ops.load and op.code is not ops.store:
        return False
    is_whole = op.buffer.step == op.buffer.element.size and not op.accessed_type.is_vector
    return is_whole and op.buffer.space is Space.GLOBAL


def _is_certain(access: Op) -> bool:
    return isinstance(guard := access.operands[1], Constant) and bool(guard.value)


def _after_a_store(loop: Induction, load: Op, store: Op) -> _Next | None:
    read, written = (loop.affine(each.operands[0]) for each in (load, store))
    if read is None or written is None or not (stride := loop.stride(read)):
        return None
    if written.plus(read, -1) != Affine(constant=stride) or abs(stride) >= 1 << 16:
        return None
    return lambda builder, held: store.operands[2]


def _after_a_choice(loop: Induction, load: Op, others: list[Op]) -> _Next | None:
    """The index either stays, or becomes one at which another load of this iteration read."""
    *row, index = _terms(load.operands[0])
    match loop.following[index].source if index in loop.following else None:
        case Op(ops.select, [test, *arms]) if arms.count(index) == 1 and loop.inner.isdisjoint(row):
            wanted = [*row, arms[1 - arms.index(index)]]
        case _:
            return None
    other = next((each for each in others if _terms(each.operands[0]) == wanted), None)
    if other is None:
        return None
    return lambda builder, held: builder.emit(
        ops.select, test, *(held if each is index else other.result for each in arms)
    )


def _terms(offset: Value) -> list[Value]:
    return offset.source.operands if offset.source and offset.source.code is ops.add else [offset]


def _slice(loop: Induction, load: Op) -> list[Op] | None:
    """The loop's operations that give a load's operands, if they are only arithmetic."""
    needed, wanted = [], set(load.operands)
    for op in reversed(loop.body.ops[: loop.body.ops.index(load)]):
        if not wanted.isdisjoint(op.results):
            if op.code.effect is not Effect.NONE:
                return None
            needed.append(op)
            wanted.update(op.operands)
    moving = [each for each in loop.body.parameters if each in wanted]
    return needed[::-1] if len(moving) == 1 else None


class _Carrier(Rewriter):
    def __init__(self, kernel: Kernel, carried: dict[Op, dict[Op, _Next]]) -> None:
        super().__init__(kernel)
        self.carried = carried
        self.held: dict[Op, Value] = {}

    def rule(self, op: Op) -> Replacement:
        if op in self.held:
            return self.builder.emit(
                ops.select, op.operands[1], self.held[op], zero(op.result.type)
            )
        if op not in self.carried:
            return None
        (body,), loop, loads = op.regions, Induction(op), self.carried[op]
        for load in loads:
            first = dict(self.replaced) | loop.initial
            self.builder.region.ops += [
                clone_op(each, first) for each in (*(_slice(loop, load) or ()), load)
            ]
            op.operands.append(first[load.result])
            self.held[load] = Value(load.result.type)
        place, end = 1 + len(body.parameters), body.ops.pop()
        builder = Builder(body, self.kernel.int_type)
        builder.location = op.location
        end.operands[place:place] = [loads[load](builder, self.held[load]) for load in loads]
        body.parameters += [self.held[load] for load in loads]
        body.ops.append(end)
        return None
