"""The PTX statements and operations that CUDA's own passes and emitter recognise."""

from __future__ import annotations

from cubelet._codegen.program import WARP as WARP
from cubelet._ir import ops
from cubelet._ir.assembly import Assembly
from cubelet._ir.nodes import Buffer, Op
from cubelet._ir.opcode import Effect, Opcode, Role
from cubelet._records import dataclass

WARPGROUP = 4 * WARP

warp_number = Opcode("warp_number", (), Role.OWN)
"""An i32, which NVIDIA's assembler knows to be the same in all threads of a warp."""

block_register = Opcode("block_register", (), Role.OWN, detail=str)
"""The special register that `detail` names: `ntid.x`, `ntid.y` or `tid.y`."""

active_mask = Opcode("active_mask", (), Role.OWN, Effect.CONVERGENT)
"""The threads of the warp that happen to run together here, which may be any that include this."""

prefetch = Opcode("prefetch", (Role.INDEX,), None, Effect.REPORT, detail=Buffer)
"""Starts to bring an element into the L2 cache."""

WITH_COPIER = "with the copier"
"""The detail of a `sync_cube` that the thread which starts TMA's copies must take part in."""

IS_COPIER = Assembly("// whether this thread starts TMA's copies")
"""The detail of a `pure_assembly` that only an `if` uses. The `copy_plane` stage replaces it."""


def is_copier_test(op: Op) -> bool:
    return op.code is ops.pure_assembly and op.detail is IS_COPIER


@dataclass(frozen=True, slots=True)
class GroupProduct(Assembly):
    """The `wgmma` instructions of one product, followed by a wait.

    They are one statement, so that nothing can touch a register that is in flight.
    """

    pending: int = 0
    """How many of the latest products may still be running after the wait."""

    @property
    def statement(self) -> str:
        return f"{{ {self.text}\nwgmma.wait_group.sync.aligned {self.pending}; }}"


@dataclass(frozen=True, slots=True)
class GroupWait(Assembly):
    """Waits for all products. It updates their totals, so that no use of those can precede it."""

    text: str = "wgmma.wait_group.sync.aligned 0;"


@dataclass(frozen=True, slots=True)
class Release(Assembly):
    """Gives the stage that a pipeline's last wait took back to the copier."""
