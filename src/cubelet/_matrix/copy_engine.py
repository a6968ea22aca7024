"""Copies by Hopper's tensor memory accelerator, and the barriers that count them in and out.

Each stage has two barriers: *full* completes when its bytes have landed, and *empty* when every
plane has moved on from it. One unit starts the copies, and no plane waits for another, so the
planes drift apart and keep the tensor cores busy.
"""

from __future__ import annotations

from typing import Any

from cubelet import _lang as cb
from cubelet._lang import internal
from cubelet._matrix import copies, instructions, tiles
from cubelet._matrix.tiles import ISSUED, STALLED, WAITED, Tile
from cubelet._matrix.windows import Window

_FULL, _EMPTY = 0, 1
_LONGEST_BOX_SIDE = 256

_WAIT = """{ .reg .pred done;
again: mbarrier.try_wait.parity.shared::cta.b64 done, [$0], $1;
@!done bra again; }"""
# It gives up after 2**32 ns, which is counted in both time and tries in case the GPU was paused.
_WAIT_A_WHILE = """{ .reg .pred more, few; .reg .b64 start, now; .reg .b32 tries;
mbarrier.try_wait.parity.shared::cta.b64 $0, [$1], $2;
@$0 bra done;
mov.u64 start, %globaltimer; mov.b32 tries, 0;
again: mbarrier.try_wait.parity.shared::cta.b64 $0, [$1], $2;
@$0 bra done;
mov.u64 now, %globaltimer; sub.s64 now, now, start; add.s32 tries, tries, 1;
setp.lt.s64 more, now, 4294967296; setp.lt.or.u32 more, tries, 256, more;
@more bra again;
done: }"""


def _order(tile: Tile, rank: int) -> tuple[int, ...]:
    """An array's axes as the engine numbers them, from the innermost."""
    axes = tuple(range(rank - 1, -1, -1))
    return axes if tile._inner == 1 else (axes[1], axes[0], *axes[2:])


def describe(tile: Tile, array: Any, shape: tuple[int, ...]) -> Any:
    """The array's tensor map, for boxes of one panel, or None."""
    order = _order(tile, array.ndim)
    box = (tile._span, *[shape[axis] for axis in order[1:]])
    if not tile._is_swizzled or max(box) > _LONGEST_BOX_SIDE:
        return None
    return internal.tensor_map(array, order, box, tiles.line_bytes(tile))


def make_barriers(stages: int, counters: Any) -> Any:
    barriers = cb.shared((stages, 2), cb.u64)
    if cb.UNIT_POS == 0:
        for stage in cb.unroll(range(stages)):
            for kind, count in ((_FULL, 1), (_EMPTY, cb.PLANE_COUNT)):
                operands = internal.address(barriers, (stage, kind), True), cb.u32(count)
                internal.instruction("mbarrier.init.shared::cta.b64 [$0], $1;", operands)
        tiles.publish()
    cb.sync_cube()
    internal.at_end(drain, barriers, counters)
    return barriers


def _barrier(barriers: Any, number: Any, kind: int) -> Any:
    return internal.address(barriers, (number % len(barriers), kind), True)


def _wait(barriers: Any, counters: Any, number: Any, kind: int) -> None:
    operands = _barrier(barriers, number, kind), number // len(barriers) % 2
    if not internal.is_checked():
        internal.instruction(_WAIT, operands)
    elif counters[STALLED] == 0:
        (is_done,) = internal.instruction(_WAIT_A_WHILE, operands, (bool,))
        internal.expect(is_done, "barrier", "a pipeline stalled, since not every unit took part")
        counters[STALLED] = cb.u32(not is_done)


def _arrive(barrier: Any) -> None:
    internal.instruction("mbarrier.arrive.shared::cta.b64 _, [$0];", (barrier,))


def _reconverge() -> None:
    internal.instruction("bar.warp.sync 0xffffffff;")


def start(barriers: Any, counters: Any, blocks: Any) -> None:
    """Copy each `(tile, window, tensor map)` of the next stage."""
    number, is_aligned, size = counters[ISSUED], True, 0
    for tile, window, _ in blocks:
        is_aligned &= copies.starts_on_a_piece(tile, window)
        size += tile.shape[0] * tile.shape[1] * tile.dtype.itemsize
    full = _barrier(barriers, number, _FULL)
    if not is_aligned:  # which the engine would trap on
        cb.sync_cube()
        for tile, window, _ in blocks:
            copies.copy_elements(tile, window)
        tiles.publish()
        cb.sync_cube()
    if cb.UNIT_POS == 0:
        if number >= len(barriers):
            _wait(barriers, counters, number - len(barriers), _EMPTY)
        if is_aligned:
            text = "mbarrier.arrive.expect_tx.shared::cta.b64 _, [$0], $1;"
            internal.instruction(text, (full, cb.u32(size)))
            for tile, window, tensor_map in blocks:
                _copy_panels(tile, window, tensor_map, full)
        else:
            _arrive(full)
    _reconverge()


def _copy_panels(tile: Tile, window: Window, tensor_map: Any, full: Any) -> None:
    rank = window.array.ndim
    first, *others = [window.at[axis] for axis in _order(tile, rank)]
    text = cb.comptime(instructions.copy_box(rank))
    for along in cb.unroll(range(0, tile.shape[tile._inner], tile._span)):
        target = (
            tiles.address(tile, 0, along) if tile._inner == 1 else tiles.address(tile, along, 0)
        )
        indices = [
            cb.i32(cb.clamp(index, -(2**31), 2**31 - 1)) for index in (first + along, *others)
        ]
        internal.instruction(text, (target, full, tensor_map, *indices))


def wait(barriers: Any, counters: Any) -> None:
    number = counters[WAITED]
    _reconverge()
    if number > 0 and cb.UNIT_POS_IN_PLANE == 0:
        _arrive(_barrier(barriers, number - 1, _EMPTY))
    _wait(barriers, counters, number, _FULL)
    _reconverge()


def drain(barriers: Any, counters: Any) -> None:
    """A copy must not outlive its cube, whose shared memory goes to another."""
    if cb.UNIT_POS == 0:
        for number in range(counters[WAITED], counters[ISSUED]):
            _wait(barriers, counters, cb.u32(number), _FULL)
