"""Loop distribution: runs instances of a region in step, by looping over them piece by piece.

An *instance* is a gang or a cube. The region is cut into *phases* at each barrier, and each
phase becomes a loop over the instances. A branch or a loop that holds a barrier moves outside
those loops, and so does a loop that the caller names, which is a loop interchange. Where instances
take different paths through one, it keeps a list of those that take part.

A value that is the same in all instances is computed once. Any other that outlives its phase is
computed again if that is cheap, and otherwise kept in an array with an element for each instance.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence
from typing import NamedTuple

from cubelet._ir import flow, machine, ops, types
from cubelet._ir.builder import TRUE, Builder
from cubelet._ir.nodes import Buffer, Op, Region, Space, Value
from cubelet._ir.opcode import Effect, Opcode
from cubelet._targets.cpu.operations import FIRST
from cubelet._targets.cpu.passes.phases import Phases, Slot

BARRIERS = frozenset({ops.sync_cube, ops.sync_count, machine.pause})


class _Active(NamedTuple):
    """The instances that take part, of which there is at least one."""

    total: Value
    numbers: Buffer | None = None
    """Their numbers, or None if they are the first `total`."""


class _List(NamedTuple):
    """A list of instances that is being built."""

    numbers: Buffer
    length: Buffer


_Rest = Callable[[], None]
"""Emits what is left of some code, once the phase in which it began has ended."""


def distribute(
    builder: Builder,
    body: Region,
    count: Value,
    most: int,
    loops: Collection[Op] = (),
    are_tasks: bool = False,
) -> list[Op]:
    """Emit `count` instances of `body`, whose parameter numbers them.

    `count` is an i64 of at most `most`. The instances are the gangs of a cube, or else tasks, which
    share neither arrays nor barriers. The result has what became of `loops`.
    """
    distribution = _Distribution(builder, body, most, loops, () if are_tasks else BARRIERS)
    distribution.active = _Active(count)
    distribution.run(body.ops[:-1], lambda: None)
    distribution.phases.finish((Space.LOCAL, Space.SHARED) if are_tasks else (Space.LOCAL,))
    return distribution.interchanged


class _Distribution:
    active: _Active

    def __init__(
        self,
        builder: Builder,
        body: Region,
        most: int,
        loops: Collection[Op],
        barriers: Collection[Opcode],
    ) -> None:
        self.outer = builder
        """Emits the code that runs once, which goes before the phase that is open."""
        self.most, self.loops, self.barriers = most, loops, barriers
        self.cut: set[Op] = set()
        self._find_cuts(body)
        self.varying = set(body.parameters)
        while self._find_varying(body):
            pass
        self.phases = Phases(builder, body.parameters[0], most, self.varying)
        self.inner = self.phases.builder
        self.interchanged: list[Op] = []

    def _find_cuts(self, region: Region) -> bool:
        for op in region.ops:
            holds_cut = [self._find_cuts(inner) for inner in op.regions]
            if any(holds_cut) or op.code in self.barriers or op in self.loops:
                self.cut.add(op)
        return not self.cut.isdisjoint(region.ops)

    def _find_varying(self, region: Region) -> bool:
        """Mark the values that may differ between instances, and tell whether any are new."""
        varying, before = self.varying, len(self.varying)

        def spread(sources: Sequence[Value], destinations: Sequence[Value]) -> None:
            pairs = zip(sources, destinations, strict=True)
            varying.update([destination for source, destination in pairs if source in varying])

        for op in region.ops:
            if op not in self.cut:
                if op.code.effect is not Effect.NONE or not varying.isdisjoint(op.operands):
                    varying.update(op.results)
            elif op.code is ops.if_:
                for inner in op.regions:
                    self._find_varying(inner)
                    spread(inner.terminator.operands, op.results)
                varying.update(op.results if op.operands[0] in varying else ())
            elif op.code is ops.loop:
                (inner,), (again, following, finals) = op.regions, flow.loop_parts(op)
                spread(op.operands, inner.parameters)
                self._find_varying(inner)
                spread([*following, *finals], [*inner.parameters, *op.results])
                varying.update(op.results if again in varying else ())
        return len(varying) > before

    def run(self, sequence: Sequence[Op], end: _Rest) -> None:
        """Emit operations, and then call `end` inside the last phase."""
        position = 0
        while position <= len(sequence):
            position, rest = self._begin(sequence, position, end)
            self.phases.close(*self.active)
            if rest:
                rest()

    def _begin(self, sequence: Sequence[Op], first: int, end: _Rest) -> tuple[int, _Rest | None]:
        """Add to the open phase up to the first cut. It gives where to go on, after the rest."""
        for position in range(first, len(sequence)):
            op = sequence[position]
            self.outer.location = self.inner.location = op.location
            if op not in self.cut:
                is_once = op.code.effect is Effect.NONE and self.varying.isdisjoint(op.results)
                if is_once or op.code is machine.poll:
                    self.outer.append(op)
                else:
                    self.phases.add(op)
            elif op.code is ops.if_:
                return position + 1, self._branch(op)
            elif op.code is ops.loop:
                return position + 1, self._loop(op)
            elif op.results:
                return position + 1, self._vote(op)
            elif any(each.code.effect is not Effect.NONE for each in sequence[position + 1 :]):
                return position + 1, lambda: None
            else:  # What is left is only arithmetic, which needs no phase of its own.
                return self._begin(sequence, position + 1, end)[0], lambda: None
        end()
        return len(sequence) + 1, None

    def _vote(self, op: Op) -> _Rest:
        total, emit = self._counter(types.i32), self.inner.emit
        more = emit(
            ops.add,
            emit(ops.load, FIRST, TRUE, detail=total),
            self.inner.cast(op.operands[0], types.i32),
        )
        self.inner.do(ops.store, FIRST, TRUE, more, detail=total)
        return lambda: self._adopt(self.outer.emit(ops.load, FIRST, TRUE, detail=total), op.result)

    def _adopt(self, made: Value, wanted: Value) -> None:
        """Make the operation that gives `made` give `wanted` instead, so that no user changes."""
        assert made.source is not None
        made.source.results[made.source.results.index(made)], wanted.source = wanted, made.source

    def _branch(self, op: Op) -> _Rest:
        (condition,), phases = op.operands, self.phases
        slots = {place: phases.slot(each) for place, each in self._varying_among(op.results)}
        arms: list[tuple[Region, _List | None, int, _Rest | None, _Rest]] = []

        def ending(region: Region) -> _Rest:
            yielded = region.terminator.operands
            for place, slot in slots.items():
                if yielded[place].source in region.ops:
                    phases.suggest(yielded[place], slot)

            pairs = [(slot, yielded[place]) for place, slot in slots.items()]
            return lambda: phases.assign(pairs)

        def begin(region: Region) -> None:
            end = ending(region)
            position, rest = self._begin(region.ops[:-1], 0, end)
            takers = self._new_list() if rest and condition in self.varying else None
            if takers:
                self._join(takers)
            arms.append((region, takers, position, rest, end))

        then, otherwise = op.regions
        if condition in self.varying or not self.phases.is_empty:
            self.inner.branch(condition, lambda: begin(then), lambda: begin(otherwise), op.flags)
        else:  # There is no phase for the branches to continue, so they start their own.
            for region in op.regions:
                arms.append((region, None, 0, lambda: None, ending(region)))
        uniform = [place for place in range(len(op.results)) if place not in slots]

        def finish(
            region: Region, takers: _List | None, position: int, rest: _Rest | None, end: _Rest
        ) -> list[Value]:
            if rest:
                active = self.active
                self.active = self._listed(takers) if takers else active
                rest()
                if position < len(region.ops):
                    self.run(region.ops[position:-1], end)
                self.active = active
            return [region.terminator.operands[place] for place in uniform]

        def both() -> None:
            first, second = (lambda arm=arm: finish(*arm) for arm in arms)
            if condition not in self.varying:
                results = self.outer.branch(condition, first, second, op.flags)
                for made, place in zip(list(results), uniform, strict=True):
                    self._adopt(made, op.results[place])
                return
            # A barrier waits for the gangs on the other side too, until they have returned.
            order = -1 if any(each.code in BARRIERS for each in then.walk()) else 1
            for (_, takers, *_), arm in zip(arms[::order], (first, second)[::order], strict=True):
                if takers:
                    self.outer.branch(self.outer.emit(ops.ne, self._listed(takers).total, 0), arm)

        return both

    def _loop(self, op: Op) -> _Rest:
        (body,), (again, following, finals) = op.regions, flow.loop_parts(op)
        phases, outer = self.phases, self.outer
        carried = {place: phases.slot(each) for place, each in self._varying_among(body.parameters)}
        results = {place: phases.slot(each) for place, each in self._varying_among(op.results)}
        phases.assign([(slot, op.operands[place]) for place, slot in carried.items()])
        stayers = self._new_list() if again in self.varying else None
        if stayers:
            self._join(stayers)

        def pairs(slots: dict[int, Slot], values: Sequence[Value]) -> list[tuple[Slot, Value]]:
            return [(slot, values[place]) for place, slot in slots.items()]

        def stay() -> None:
            phases.assign(pairs(carried, following))
            if stayers:  # It is rebuilt in place, behind the loop that reads it.
                outer.do(ops.store, FIRST, TRUE, 0, detail=stayers.length)
                self._join(stayers)

        def end() -> None:
            if carried or results or stayers:
                self.inner.branch(again, stay, lambda: phases.assign(pairs(results, finals)))

        def others(values: Sequence[Value], slots: dict[int, Slot]) -> list[Value]:
            return [value for place, value in enumerate(values) if place not in slots]

        def rest() -> None:
            active = self.active
            with outer.inside(Region(others(body.parameters, carried))) as region:
                phases.loop_depth += 1
                self.active = self._listed(stayers) if stayers else active
                self.run(body.ops[:-1], end)
                more = outer.emit(ops.ne, self._listed(stayers).total, 0) if stayers else again
                outer.do(ops.repeat, more, *others(following, carried), *others(finals, results))
                phases.loop_depth -= 1
            self.active = active
            loop = Op(
                ops.loop, others(op.operands, carried), location=op.location, regions=[region]
            )
            for result in others(op.results, results):
                self._adopt(loop.add_result(result.type), result)
            outer.append(loop)
            self.interchanged += [loop] * (op in self.loops)

        return rest

    def _varying_among(self, values: Sequence[Value]) -> list[tuple[int, Value]]:
        return [(place, value) for place, value in enumerate(values) if value in self.varying]

    def _counter(self, type: types.Type) -> Buffer:
        """A variable that starts from zero before the open phase."""
        counter = self.phases.common(Buffer("count", type, Space.LOCAL, 1))
        self.outer.do(ops.store, FIRST, TRUE, 0, detail=counter)
        return counter

    def _new_list(self) -> _List:
        numbers = self.phases.common(Buffer("active", types.i32, Space.LOCAL, self.most))
        return _List(numbers, self._counter(types.i64))

    def _join(self, takers: _List) -> None:
        inner = self.inner
        length = inner.emit(ops.load, FIRST, TRUE, detail=takers.length)
        number = inner.cast(self.phases.instance, types.i32)
        inner.do(ops.store, length, TRUE, number, detail=takers.numbers)
        inner.do(ops.store, FIRST, TRUE, inner.emit(ops.add, length, 1), detail=takers.length)

    def _listed(self, takers: _List) -> _Active:
        return _Active(self.outer.emit(ops.load, FIRST, TRUE, detail=takers.length), takers.numbers)
