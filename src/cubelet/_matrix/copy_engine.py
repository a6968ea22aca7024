"""Copies by Hopper's tensor memory accelerator, and the barriers that count them in and out.

Each stage has two barriers: *full* completes when its bytes have landed, and *empty* when every
plane has moved on from it. One thread starts the copies, and no plane waits for another, so the
planes drift apart and keep the tensor cores busy.
"""

from __future__ import annotations

from typing import Any

from cubelet import _lang as cb
from cubelet._lang import internal
from cubelet._matrix import copies, instructions, tiles
from cubelet._matrix.counters import (
    BROKEN,
    COPIER_STALLED,
    ISSUED,
    STARTED,
    UNIT_STALLED,
    WAITED,
    reset,
)
from cubelet._matrix.tiles import Tile
from cubelet._matrix.windows import Window

_FULL, _EMPTY = 0, 1
_LONGEST_BOX_SIDE = 256

_WAIT = """{ .reg .pred done;
again: mbarrier.try_wait.parity.shared::cta.b64 done, [$0], $1;
@!done bra again; }"""
# It gives up at once if told to, or after both 2**32 ns and some tries, as the GPU may be paused.
_WAIT_A_WHILE = """{ .reg .pred done, more; .reg .b64 start, now; .reg .b32 tries;
mbarrier.try_wait.parity.shared::cta.b64 done, [$1], $2;
@done bra end;
or.b32 tries, $0, $3; setp.ne.u32 done, tries, 0;
@done bra end;
mov.u64 start, %globaltimer;
again: mbarrier.try_wait.parity.shared::cta.b64 done, [$1], $2;
@done bra end;
mov.u64 now, %globaltimer; sub.s64 now, now, start; add.s32 tries, tries, 1;
setp.lt.s64 more, now, 4294967296; setp.lt.or.u32 more, tries, 256, more;
@more bra again;
mov.b32 $0, 1;
end: }"""
_STALLED = "a pipeline stalled, since not every unit of the cube took part"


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
    # In a loop, the last pipeline's copies may be under way, and its tiles in use.
    internal.sync_with_copier()
    drain(barriers, counters)
    reset(counters)
    if internal.is_copier():
        for stage in cb.unroll(range(stages)):
            for kind, count in ((_FULL, 1), (_EMPTY, cb.PLANE_COUNT)):
                operands = internal.address(barriers, (stage, kind), True), cb.u32(count)
                internal.instruction("mbarrier.init.shared::cta.b64 [$0], $1;", operands)
        tiles.publish()
    internal.sync_with_copier()
    internal.at_end(drain, barriers, counters)
    return barriers


def _barrier(barriers: Any, number: Any, kind: int) -> Any:
    return internal.address(barriers, (number % len(barriers), kind), True)


def _wait(barriers: Any, number: Any, kind: int, stalled: Any, gives_up: Any) -> Any:
    """Gives the new `stalled`. The last two are u32 flags."""
    operands = _barrier(barriers, number, kind), number // len(barriers) % 2
    if not internal.is_checked():
        internal.instruction(_WAIT, operands)
        return stalled
    return internal.instruction(_WAIT_A_WHILE, (stalled, *operands, gives_up), (), 1)[0]


def start(barriers: Any, counters: Any, blocks: Any) -> None:
    """Copy each `(tile, window, tensor map)` of the next stage."""
    number, is_aligned, size = counters[ISSUED], True, 0
    for tile, window, _ in blocks:
        is_aligned &= copies.starts_on_a_piece(tile, window)
        size += tile.shape[0] * tile.shape[1] * tile.dtype.itemsize
    if not is_aligned:  # which the engine would trap on
        cb.sync_cube()
        for tile, window, _ in blocks:
            copies.copy_elements(tile, window)
        tiles.publish()
        internal.sync_with_copier()
    if internal.is_copier():
        if number >= len(barriers):
            counters[COPIER_STALLED] = _wait(
                barriers, number - len(barriers), _EMPTY, counters[COPIER_STALLED], counters[BROKEN]
            )
        if counters[COPIER_STALLED] | counters[BROKEN] == 0:
            full, counters[STARTED] = _barrier(barriers, number, _FULL), number + 1
            text = "mbarrier.arrive.expect_tx.shared::cta.b64 _, [$0], $1;"
            internal.instruction(text, (full, cb.u32(size if is_aligned else 0)))
            if is_aligned:
                for tile, window, tensor_map in blocks:
                    _copy_panels(tile, window, tensor_map, full)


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
    internal.instruction("bar.warp.sync 0xffffffff;")
    operands = (number > 0) & (cb.UNIT_POS_IN_PLANE == 0), _barrier(barriers, number - 1, _EMPTY)
    internal.instruction(
        "@$0 mbarrier.arrive.shared::cta.b64 _, [$1];", operands, purpose="RELEASE"
    )
    counters[UNIT_STALLED] = _wait(
        barriers, number, _FULL, counters[UNIT_STALLED], counters[BROKEN]
    )


def drain(barriers: Any, counters: Any) -> None:
    """A copy must not outlive its cube, whose shared memory goes to another."""
    internal.expect(counters[UNIT_STALLED] == 0, "barrier", _STALLED)
    if internal.is_copier():
        internal.expect(counters[COPIER_STALLED] == 0, "barrier", _STALLED)
        number = counters[STARTED] - min(counters[STARTED], len(barriers))
        while number < counters[STARTED]:
            internal.instruction(
                _WAIT, (_barrier(barriers, number, _FULL), number // len(barriers) % 2)
            )
            number += 1
