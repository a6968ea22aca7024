"""Runs a gang's loop on transposed blocks of the rows that its units walk.

When each unit reads consecutive elements of its own row, one iteration of the gang reads a column,
which would be a gather. So the loop is cut into blocks of iterations. Before each block, wide loads
and shuffles copy the rows' pieces into a *panel*, in which each column is one vector. Stores go to
a panel too, and back to the rows afterwards. Each unit keeps its own order of operations.
"""

from __future__ import annotations

import functools
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import field

from cubelet._ir import machine, ops, types
from cubelet._ir.builder import TRUE, constant
from cubelet._ir.nodes import Buffer, Constant, Op, Space, Value
from cubelet._ir.opcode import Effect
from cubelet._passes.analysis.induction import Affine, Induction
from cubelet._passes.analysis.uniformity import Uniformity
from cubelet._passes.simd.control import Iteration, Vectoriser
from cubelet._passes.simd.lanes import Gang, Lanes, Linear, Varying
from cubelet._records import dataclass

# Iterations in a block. Short blocks stay in the first cache, and overlap with the next copy.
_BLOCK = 32
# A gang prefetches the next one's rows, in order, if they take no more bytes than this.
_MOST_PREFETCHED = 256 * 1024
# Copying rows that end within a block costs about as much as this many more iterations.
_SETUP_ITERATIONS = 8
# The bytes of the panels that an outer loop reads again. They hold whole rows where they can.
_KEPT_BYTES = 256 * 1024
# Accesses this close in one row, such as a stencil's, share a panel.
_WIDEST_WINDOW = 16
# Up to this many elements between lanes, the gang's own wide loads and shuffles are as good.
_NEAR = 4


@dataclass
class Panel:
    """The accesses to a window of neighbouring elements that moves along each unit's row."""

    first: Affine
    """The window's lowest offset."""
    direction: int
    columns: dict[Op, int]
    """Each access, and its place in the window."""
    is_kept: bool = False
    """Whether an outer loop reads the same rows again, so that a block may not need copying."""
    buffer: Buffer = field(init=False)
    held: tuple[Buffer, Buffer] = field(init=False)
    """If it is kept, the offsets and the counts of the pieces that it holds."""

    @property
    def source(self) -> Buffer:
        return next(iter(self.columns)).buffer

    @property
    def offset_type(self) -> types.Type:
        return next(iter(self.columns)).operands[0].type


@dataclass
class Transposed:
    loop: Induction
    panels: list[Panel]
    block: int


def plan_transposed(
    loop: Induction, uniformity: Uniformity, width: int, is_read_again: Callable[[Op, Affine], bool]
) -> Transposed | None:
    """Only what every iteration accesses, unguarded, is known to exist before its turn comes."""
    if loop.bounds is None or width < 4:
        return None
    if any(op.code.effect is Effect.ORDER for op in loop.every):
        return None
    is_even = uniformity.is_uniform(loop.body.terminator.operands[0])
    rows: dict[tuple[Buffer, Affine, int], dict[Op, int]] = defaultdict(dict)
    for op in loop.body.ops:
        if _is_plain_access(op) and (form := loop.affine(op.operands[0])):
            across, along = uniformity.stride(op.operands[0]), loop.stride(form)
            if (across is None or abs(across) > _NEAR) and (
                along == 1 or (along == -1 and is_even)
            ):
                rows[op.buffer, Affine(form.terms), along][op] = form.constant
    panels = [
        Panel(Affine(form.terms, low), direction, {op: at - low for op, at in window.items()})
        for (_, form, direction), constants in rows.items()
        for window in _windows(constants)
        for low in [min(window.values())]
    ]
    panels = [panel for panel in panels if _is_coherent(panel, loop)]
    if not panels:
        return None
    kept_bytes = 0
    for panel in panels:
        panel.is_kept = is_read_again(next(iter(panel.columns)), panel.first)
        kept_bytes += panel.is_kept * width * max(4, panel.source.element.size)
    block = max(_BLOCK, _KEPT_BYTES // kept_bytes // _BLOCK * _BLOCK) if kept_bytes else _BLOCK
    for panel in panels:
        word = types.u64 if panel.source.element.size == 8 else types.u32
        length = (block + max(panel.columns.values())) * width
        panel.buffer = Buffer(f"{panel.source.name}.panel", word, Space.LOCAL, length, 64)
        panel.held = (
            Buffer("offsets", panel.offset_type, Space.LOCAL, width, 64),
            Buffer("counts", types.i32, Space.LOCAL, width, 64),
        )
    return Transposed(loop, panels, block)


def _is_plain_access(op: Op) -> bool:
    if op.code is not ops.load and op.code is not ops.store:
        return False
    buffer, guard, type = op.buffer, op.operands[1], op.accessed_type
    is_dense = buffer.space is Space.GLOBAL and buffer.step == buffer.element.size
    is_certain = isinstance(guard, Constant) and bool(guard.value)
    return is_dense and is_certain and not (type.is_vector or type.is_bool)


def _windows(constants: dict[Op, int]) -> list[dict[Op, int]]:
    windows: list[dict[Op, int]] = []
    for op, at in sorted(constants.items(), key=lambda item: item[1]):
        if not windows or at - min(windows[-1].values()) > _WIDEST_WINDOW:
            windows.append({})
        windows[-1][op] = at
    return windows


def _is_coherent(panel: Panel, loop: Induction) -> bool:
    """Whether the panel and the array cannot come to differ in what the loop reads or leaves."""
    key = panel.source.alias_key
    sharers = [
        op for op in loop.every if isinstance(op.detail, Buffer) and op.buffer.alias_key == key
    ]
    if all(op.code is ops.load for op in sharers):
        return True
    stored = {column for op, column in panel.columns.items() if op.code is ops.store}
    return len(stored) == 1 and len(sharers) == len(panel.columns)


def forget_panels(gang: Gang, plan: Transposed) -> None:
    """Mark the kept panels as empty, which a gang must do before its first block."""
    for panel in plan.panels:
        if panel.is_kept:
            nothing = constant(0, gang.widened(types.i32))
            gang.builder.do(ops.store, 0, TRUE, nothing, detail=panel.held[1])


def emit_transposed(
    plan: Transposed,
    vectoriser: Vectoriser,
    initial: Sequence[Value],
    iteration: Callable[..., Iteration],
    few: int | None = None,
) -> tuple[Sequence[Value], Sequence[Value]]:
    """Emit the gang's loop in blocks, and give its last state and its results.

    With `few`, it gives no results, and stops once the next block would do no more work than that
    many units running throughout it.
    """
    gang, builder, loop = vectoriser.lanes, vectoriser.builder, plan.loop
    emit, mask = builder.emit, gang.vector(gang.mask)

    def vector(value: Value) -> Value:
        return gang.vector(gang[value])

    def everywhere(scalar: Value) -> Value:
        return gang.vector(Linear(scalar))

    if is_even := vectoriser.uniformity.is_uniform(loop.body.terminator.operands[0]):
        assert loop.bounds is not None
        longest = loop.trips(builder, lambda value: gang.first(gang[value]))
    else:
        trips = emit(ops.select, mask, loop.trips(builder, vector), 0)
        longest = emit(ops.reduce, trips, detail=ops.max_)
    starts = [
        loop.evaluate(builder, panel.first, gang.widened(panel.offset_type), vector)
        for panel in plan.panels
    ]
    afters = [next_rows(gang, *pair) for pair in zip(plan.panels, starts, strict=True)]

    def sizes(done: Value) -> tuple[Value, Value]:
        """The iterations of the block after `done`, for the gang and for each unit."""
        length = builder.cast(emit(ops.min_, emit(ops.sub, longest, done), plan.block), types.i32)
        if is_even:
            return length, emit(ops.select, mask, everywhere(length), 0)
        left = emit(ops.sub, emit(ops.max_, trips, everywhere(done)), everywhere(done))
        return length, builder.cast(emit(ops.min_, left, plan.block), types.i32)

    def goes_on(done: Value) -> Value:
        if few is None:
            return emit(ops.lt, done, longest)
        length, counts = sizes(done)
        least = emit(ops.mul, emit(ops.add, length, _SETUP_ITERATIONS), few)
        return emit(ops.gt, emit(ops.reduce, counts, detail=ops.add), least)

    def block(done: Value, *state: Value) -> Iteration:
        length, counts = sizes(done)
        pieces = []
        for panel, start, after in zip(plan.panels, starts, afters, strict=True):
            moved = builder.cast(done, panel.offset_type)
            ahead = emit(ops.add, after, emit(ops.mul, moved, gang.width))
            ahead = emit(ops.select, emit(ops.eq, after, 0), after, ahead)
            if panel.direction < 0:
                last = builder.cast(emit(ops.sub, length, 1), moved.type)
                moved = emit(ops.neg, emit(ops.add, moved, last))
            pieces.append((emit(ops.add, start, everywhere(moved)), counts, ahead))
            _copy_in(gang, panel, *pieces[-1])

        def one(number: Value, *state: Value) -> Iteration:
            backwards = emit(ops.sub, emit(ops.sub, length, 1), number)
            for panel in plan.panels:
                _redirect(vectoriser, panel, number if panel.direction > 0 else backwards)
            _, carried, finals = iteration(*state)
            following = emit(ops.add, number, 1)
            found = carried if few is not None else [*carried, *finals]
            return emit(ops.lt, following, length), [following, *carried], found

        found = builder.loop([constant(0, types.i32), *state], one)
        for panel, piece in zip(plan.panels, pieces, strict=True):
            _copy_out(gang, panel, *piece)
            for op in panel.columns:
                del vectoriser.redirected[op]
        done = emit(ops.add, done, builder.cast(length, done.type))
        return goes_on(done), [done, *found[: len(state)]], list(found)

    zero = constant(0, longest.type)
    if few is not None:
        blocks = functools.partial(builder.loop, [zero, *initial], block)
        return builder.branch(goes_on(zero), blocks, lambda: initial), ()
    found = builder.loop([zero, *initial], block)
    return found[: len(initial)], found[len(initial) :]


def next_rows(gang: Gang, panel: Panel, starts: Value) -> Value:
    """Where the next gang's rows probably start, or 0 if they are not worth prefetching."""
    emit = gang.emit
    first, second, last = (
        emit(ops.extract, starts, lane) for lane in (0, gang.width - 2, gang.width - 1)
    )
    most = _MOST_PREFETCHED // panel.source.element.size
    is_near = emit(ops.in_bounds, emit(ops.sub, last, first), most if panel.direction > 0 else 0)
    return emit(ops.select, is_near, emit(ops.add, last, emit(ops.sub, last, second)), 0)


def _copy_in(gang: Gang, panel: Panel, offsets: Value, counts: Value, ahead: Value) -> None:
    if all(op.code is ops.store for op in panel.columns):
        return
    emit, builder, source = gang.emit, gang.builder, panel.source
    if window := max(panel.columns.values()):
        counts = emit(ops.select, emit(ops.gt, counts, 0), emit(ops.add, counts, window), 0)

    def copy() -> None:
        address = emit(ops.address, 0, type=types.u64, detail=source)
        size = constant(source.element.size, types.i32)
        builder.do(machine.load_rows, 0, offsets, counts, ahead, address, size, detail=panel.buffer)
        for value, held in zip((offsets, counts), panel.held, strict=True) if panel.is_kept else ():
            builder.do(ops.store, 0, TRUE, value, detail=held)

    if not panel.is_kept:
        copy()
        return
    same = [
        emit(ops.eq, value, emit(ops.load, 0, TRUE, type=value.type, detail=held))
        for value, held in zip((offsets, counts), panel.held, strict=True)
    ]
    builder.branch(gang.everywhere(Varying(emit(ops.and_, *same))), tuple, copy)


def _copy_out(gang: Gang, panel: Panel, offsets: Value, counts: Value, ahead: Value) -> None:
    for column in {column for op, column in panel.columns.items() if op.code is ops.store}:
        address = gang.emit(ops.expose, column * gang.width, type=types.u64, detail=panel.buffer)
        offsets = gang.emit(ops.add, offsets, column)
        gang.builder.do(machine.store_rows, 0, offsets, counts, ahead, address, detail=panel.source)


def _redirect(vectoriser: Vectoriser, panel: Panel, position: Value) -> None:
    """Make the panel's accesses use it. It holds each element's bits, widened to a word."""
    gang, builder, buffer = vectoriser.lanes, vectoriser.builder, panel.buffer
    bits = gang.widened(panel.source.element.unsigned)

    def access(op: Op) -> Lanes | None:
        offset = gang.emit(ops.mul, gang.emit(ops.add, position, panel.columns[op]), gang.width)
        if op.code is ops.store:
            value = builder.reinterpret(gang.vector(gang[op.operands[2]]), bits)
            builder.do(ops.store, offset, TRUE, builder.cast(value, buffer.element), detail=buffer)
            return None
        words = gang.emit(ops.load, offset, TRUE, type=gang.widened(buffer.element), detail=buffer)
        return Varying(unpacked(gang, panel, words))

    vectoriser.redirected |= dict.fromkeys(panel.columns, access)


def unpacked(gang: Gang, panel: Panel, words: Value) -> Value:
    element = gang.widened(panel.source.element)
    return gang.builder.reinterpret(gang.builder.cast(words, element.unsigned), element)
