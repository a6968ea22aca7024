"""What code generation hands to a device, and the conventions that both keep.

**Tasks.** With cubes, a task is one cube, numbered with x fastest. Under `.over`, a task is one
gang: `gang` neighbouring units along `Program.axis`. `Program.tasks` counts them.

**Slots.** Each slot of the launch (see `_signature`) is 8 bytes, with its value in the low ones:
an address, or a scalar in its own type.

**cpu.** `code` is an object file whose `entry` is
`void (slots*, first, end, scratch*, reports*, watch*)`. It runs the tasks in `range(first, end)`,
both i64 and never empty. `scratch` is `scratch_bytes` of memory, aligned to 64, that no other
thread uses meanwhile. The address of an empty array must still be readable for one element. If
the program `polls`, its long loops call the function in the first word of `watch`, with `watch` as
the argument, whenever they have done the work that the third word asks for. It returns at once if
the second word is then not zero.

Two more slots follow for each of the program's `atomic_arrays`. The first is not zero if no other
thread touches the array meanwhile, so that its atomics need no locks. The code adds its number of
updates to the second. An array with copies has two more functions, named by `copy_functions`:
`fill(copy*, bytes)` clears a copy, and `merge(target*, copy*, bytes, locks)` combines one into
the target, atomically if `locks` is not zero. Their addresses and sizes are multiples of
`COPY_ALIGNMENT`.

**cuda.** `code` is PTX whose `entry` takes one parameter for each slot, then `reports`, a
64-bit tag and each of `tensor_maps`. With cubes, launch the grid of cube counts with blocks of
`(threads, 1, 1)`. Under `.over`, launch a thread for each task, in a one-dimensional grid of
`threads` a block, or as `Program.blocks` says. Either way ask for `shared_bytes` of dynamic
shared memory.

**Reports.** `reports` points at 64-bit words, named by `Word`. A *record* is the launch's tag (0
on cpu), the number of its `Site`, then one word for each of the site's types.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from enum import IntEnum
from typing import NamedTuple

from cubelet._errors import Location
from cubelet._ir.assembly import TensorMap
from cubelet._ir.reports import Fault, Message
from cubelet._ir.types import Type
from cubelet._records import dataclass

MAX_RECORD_WORDS = 256
TENSOR_MAP_BYTES = 128
COPY_ALIGNMENT = 64
WARP = 32


class Word(IntEnum):
    CLAIMED = 0
    """Zero until a fault swaps in 1. Only that fault is recorded."""
    FAULT_ADDRESS = 1
    """Where the fault goes: a word that becomes 1 last of all, then its record."""
    LOG_USED = 2
    """Grows by the length of each printed record, even of one that is dropped for lack of room."""
    LOG_CAPACITY = 3
    LOG_ADDRESS = 4
    LOG_DROPPED = 5
    """The words of the dropped records, which all come after the kept ones."""


@dataclass(frozen=True, slots=True)
class Site:
    """A `require` or a `print` in the code.

    The types are those of the message's fields. A fault's are followed by the unit: its index on
    each axis under `.over`, or else its flat position and then its cube's x, y and z.
    """

    report: Fault | Message
    types: tuple[Type, ...]
    location: Location | None


class Tile(NamedTuple):
    """A block of `(columns, rows, 1)` threads, each of which runs `units` units along `axis`.

    A launch has such blocks if it reaches the three minima. Its grid then covers, with `columns`
    to a block, the tasks that gangs of `rows * units` along `axis` would make.
    """

    axis: int
    units: int
    columns: int
    rows: int
    fewest_units: int
    fewest_columns: int
    """The least extent along `Program.axis`."""
    fewest_rows: int
    """The least extent along `axis`."""


@dataclass(frozen=True, slots=True)
class AtomicArray:
    """A global array that atomics use on the cpu. Its step and element size are in bytes."""

    slot: int
    rank: int
    step: int
    size: int
    has_copies: bool
    """Whether each thread may update a private copy, which is merged into the array later."""


class Locking(IntEnum):
    """When the atomics of a launch on the cpu use locked instructions."""

    BY_COST = 0
    ALWAYS = 1
    LEAST = 2
    """Only on arrays that can have no copies, whatever the others' copies cost."""


def copy_functions(number: int) -> tuple[str, str]:
    return f"fill_{number}", f"merge_{number}"


@dataclass(frozen=True, slots=True)
class Program:
    name: str
    entry: str
    code: bytes
    cube_dim: tuple[int, int, int] | None
    gang: int
    sites: tuple[Site, ...]
    axis: int = -1
    threads: int = 0
    shared_bytes: int = 0
    scratch_bytes: int = 0
    task_cost: int | None = None
    """Roughly the instructions that one cpu task takes; None if a run-time loop decides."""
    polls: bool = False
    tensor_maps: tuple[TensorMap, ...] = ()
    slot_count: int = 0
    atomic_arrays: tuple[AtomicArray, ...] = ()
    locking: Locking = Locking.ALWAYS
    batch: int = 1
    """How many consecutive cpu tasks run best in one call."""
    folded_axes: int = 0
    """How many last axes each unit covers by itself. `axis` and the tasks leave them out."""
    fewest_blocks: int = 0
    """Blocks are halved, down to one warp, until there are this many to spread over the GPU."""
    tile: Tile | None = None

    def tasks(self, extents: Sequence[int]) -> int:
        if self.cube_dim or not extents:
            return math.prod(extents)
        others = list(extents[: len(extents) - self.folded_axes])
        return -(-others.pop(self.axis) // self.gang) * math.prod(others)

    def blocks(self, extents: Sequence[int]) -> tuple[int, int, int]:
        """For `.over` on cuda: the number of blocks, and a block's threads along x and y."""
        tasks, tile = self.tasks(extents), self.tile
        columns, rows = self.threads, 1
        while tasks < columns * self.fewest_blocks and columns > WARP:
            columns //= 2
        if (
            tile
            and tasks >= tile.fewest_units
            and extents[self.axis] >= tile.fewest_columns
            and extents[tile.axis] >= tile.fewest_rows
        ):
            columns, rows, length = tile.columns, tile.rows, extents[tile.axis]
            tasks = tasks // length * -(-length // (rows * tile.units))
        return -(-tasks // columns), columns, rows
