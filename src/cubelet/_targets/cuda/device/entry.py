"""Queues a kernel on a GPU from native code, for the fast launch path."""

from __future__ import annotations

import ctypes
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from cubelet._codegen.program import WARP, Tile
from cubelet._devices.current_stream import DEFAULT_STREAM, default_stream
from cubelet._devices.launch_tables import UnsuitableError
from cubelet._devices.launch_tables.words import Variable
from cubelet._target import MAX_CUBE_DIM

if TYPE_CHECKING:
    from cubelet._devices.launch_tables.builder import TableBuilder
    from cubelet._devices.launch_tables.steps import StepWriter
    from cubelet._devices.launch_tables.words import Int64
    from cubelet._devices.view import View

TRAILER_WORDS = 2
"""The parameters after the slots: the address of the GPU's reports, and the kernel's tag."""
_NO_TILE = Tile(0, 0, 0, 0, 0, 0, 0)


class CudaEntry(NamedTuple):
    """What native code needs to launch an executable on a GPU."""

    gang: int
    """The indices that one thread runs, or zero for a launch of cubes."""
    axis: int
    ordinal: int
    max_cube_count: tuple[int, int, int]
    trailer: ctypes.Array[Any]
    function: int
    threads: int
    shared_bytes: int
    context: int
    fault: int
    """The address of a word that is not zero while a fault waits to be raised."""
    driver: ctypes.Array[Any]
    """The driver's functions that launch, and that get, push and pop the context."""
    fewest_blocks: int
    tile: Tile | None

    def add_launch(self, table: TableBuilder, extents: int, views: Sequence[View]) -> None:
        streams = {view.stream for view in views} or {default_stream}
        if len(streams) > 1:  # only the general path orders streams with each other
            raise UnsuitableError
        table.keep(self)
        for axis, limit in enumerate(() if self.gang else self.max_cube_count):
            table.require_at_most(axis, limit)
        table.launch(
            run_on_gpu,
            table.natural(table.call(streams.pop(), table.fixed(self.ordinal))),
            table.slots,
            ctypes.addressof(self.trailer),
            extents,
            self.gang,
            self.axis,
            self.function,
            self.threads,
            self.shared_bytes,
            self.context,
            self.fault,
            ctypes.addressof(self.driver),
            self.fewest_blocks,
            *(self.tile or _NO_TILE),
            registers=table.slots + TRAILER_WORDS,
        )


def run_on_gpu(
    m: StepWriter,
    into: Int64,
    source: Int64,
    slots: Int64,
    trailer: Int64,
    rank: Int64,
    gang: Int64,
    gang_axis: Int64,
    function: Int64,
    threads: Int64,
    shared_bytes: Int64,
    context: Int64,
    fault: Int64,
    driver: Int64,
    fewest_blocks: Int64,
    tile_axis: Int64,
    tile_units: Int64,
    tile_columns: Int64,
    tile_rows: Int64,
    fewest_units: Int64,
    fewest_columns: Int64,
    fewest_rows: Int64,
) -> None:
    """The last step of a launch table, which queues the kernel on the stream in `source`.

    A pointer to each of the kernel's parameters goes `into` registers. `gang` is zero with cubes.
    The blocks are those of `Program.blocks`.
    """
    launch, get_context, push_context, pop_context = (driver[index] for index in range(4))
    stream = m.registers[source].choose(m.registers[source], DEFAULT_STREAM)
    m.require(fault[0].equals(0))
    current = m.registers.at(source)  # free, now that the stream has been read
    m.require(m.invoke(get_context, current, result="i32").equals(0))
    is_foreign = current[0].differs(context)
    with m.when(is_foreign):
        m.require(m.invoke(push_context, context, result="i32").equals(0))
    pointers = m.registers.at(into)
    with m.repeat(slots) as index:
        pointers[index] = m.registers.at(index)
    for word in range(TRAILER_WORDS):
        pointers[slots + word] = trailer.at(word)
    tasks = Variable(m, m.count_tasks(rank, gang.choose(gang, 1), gang_axis))
    columns, rows = Variable(m, threads), Variable(m, 1)
    for _ in range((MAX_CUBE_DIM // WARP).bit_length() - 1):
        is_too_large = (tasks.get() < columns.get() * fewest_blocks) & (columns.get() > WARP)
        columns.set(is_too_large.choose(columns.get() >> 1, columns.get()))
    with m.when(tile_units):
        is_wide = m.registers[(gang_axis + rank) % rank] >= fewest_columns
        is_tall = m.registers[tile_axis] >= fewest_rows
        with m.when(is_wide & is_tall & (tasks.get() >= fewest_units)):
            tasks.set(m.count_tasks(rank, tile_units * tile_rows, tile_axis))
            columns.set(tile_columns)
            rows.set(tile_rows)
    blocks, block = (
        (tasks.get() + columns.get() - 1) // columns.get(),
        (columns.get(), rows.get(), 1),
    )
    in_a_row: list[Int64 | int] = [blocks, 1, 1]
    grid = [gang.choose(count, m.registers[axis]) for axis, count in enumerate(in_a_row)]
    python = m.invoke("PyEval_SaveThread")  # a full queue makes the driver wait
    status = m.invoke(
        launch, function, *grid, *block, shared_bytes, stream, pointers, 0, result="i32"
    )
    m.invoke("PyEval_RestoreThread", python, result="void")
    with m.when(is_foreign):
        m.invoke(pop_context, current, result="i32")
    m.require(status.equals(0))  # nothing ran, so the general path can try, and say why not
