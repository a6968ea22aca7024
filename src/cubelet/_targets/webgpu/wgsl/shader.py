"""The result of WGSL generation, and the conventions that the device or a web page must follow.

**Dispatch.** The entry point is `main`, with workgroups of `(Program.threads, 1, 1)`. With cubes,
a workgroup is the cube at `first_cube + workgroup_id`, so a large grid is several dispatches.
Under `.over`, an invocation runs `Shader.batch` tasks. Workgroups are numbered across x and then
y, and those past the last task do nothing.

**Bindings.** All are in group 0. The parameters are a uniform buffer of `Field`s. An array is at
its `"offset"` field's bytes into its binding, which starts at a multiple of 16 bytes in the
array's address space, and whose size is a multiple of 16.

**Reports.** A storage buffer of u32 words, zero at first, laid out as `Report` says. A *record* is
the launch's tag, the number of its `Site`, then a word for each of the site's types, or two (the
lower first) for one of 64 bits.
"""

from __future__ import annotations

from enum import IntEnum
from typing import Literal

from cubelet._codegen.program import MAX_RECORD_WORDS, Program
from cubelet._ir.types import Type
from cubelet._records import dataclass

FieldRole = Literal["slot", "offset", "first_cube", "tag", "zero", "probe"]


class Report(IntEnum):
    CLAIMED = 0
    """Zero until a fault swaps in 1. Only that fault is recorded."""
    LOG_USED = 1
    """Grows by the length of each printed record, until one finds no room."""
    LOG_DROPPED = 2
    """How much of `LOG_USED` is records that found no room, which come after the kept ones."""
    FAULT = 4
    """Where the fault's record starts."""
    LOG = 4 + 2 * MAX_RECORD_WORDS
    """Where the printed records start. They may fill the rest of the binding."""


@dataclass(frozen=True, slots=True)
class Field:
    """One value among the parameters. It takes 8 bytes if its type does, and otherwise 4."""

    name: str
    """It starts with `$`, as no parameter's can, unless it comes from an argument."""
    type: Type
    offset: int
    role: FieldRole
    """`"slot"`: the low bytes of the launch's slot numbered `source`. `"offset"`: where the array
    whose address is in that slot lies in its binding. `"first_cube"`: along the axis `source`.
    `"zero"`: 0, which the driver's optimiser cannot know. `"probe"`: 0 in a launch; with 1,
    the shader only makes the start of the binding numbered `source` non-zero, to show that it ran.
    Code for browsers has no probe, nor has a small workgroup or a shader that writes nothing."""
    source: int = 0


@dataclass(frozen=True, slots=True)
class Binding:
    number: int
    role: Literal["parameters", "arrays", "table", "reports"]
    is_written: bool = False
    arrays: tuple[int, ...] = ()
    """The positions, among the launch's arrays, of those that are in this one buffer."""
    names: tuple[str, ...] = ()
    """The names of those arrays, or of the table."""
    data: bytes = b""
    """A table's contents."""


@dataclass(frozen=True, slots=True)
class Shader:
    program: Program
    """The program, whose `code` is WGSL."""
    bindings: tuple[Binding, ...]
    """Only the bindings that the code uses are listed, so even the parameters may be missing."""
    fields: tuple[Field, ...]
    parameter_bytes: int
    """The size of the parameters' buffer, which is a multiple of 16."""
    batch: int = 1
