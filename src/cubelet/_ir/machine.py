"""Low-level operations, which late passes make and which several targets or shared passes know.

An operation that only one target knows is defined in that target's folder instead.
"""

from __future__ import annotations

from enum import Enum

from cubelet._ir import evaluation as exact
from cubelet._ir import vectors
from cubelet._ir.nodes import Buffer
from cubelet._ir.opcode import Effect, Opcode
from cubelet._ir.ops import BOOL, ELEMENT, INDEX, OWN, SAME


class Quorum(Enum):
    """Which units must pass an early bounds test for their gang to run the code without checks."""

    ACTIVE = "the active units"
    """Every active unit must pass. A gang that fails runs the checked copy one unit at a time."""
    WHOLE = "a full gang"
    """The gang must also have no inactive lane. This suits narrow gangs, whose tails are short."""
    RUN = "a full gang of a run"
    """The gang must be full, and one test covers a whole run of consecutive gangs. The last gang
    of each row may fail, so the checked copy stays vectorised."""

    def __repr__(self) -> str:
        return self.value


# Gangs: the SIMD groups in which one thread runs several units as the lanes of vectors

task_bound = Opcode("task_bound", (), OWN, detail=int)
"""An i64 bound of the tasks that a CPU thread runs: the first if `detail` is 0, else the end."""
gang = Opcode("gang", (INDEX,), None, Effect.CONTROL, detail=bool | None)
"""Runs its region for `kernel.gang` units at once, or for as many as the operand if fewer. If
`detail` is true, they are always fewer."""
lane = Opcode("lane", (), OWN)
"""The unit's position in its `gang`."""
unanimous = Opcode("unanimous", (BOOL,), OWN, Effect.CONVERGENT, detail=Quorum)
"""Whether the flag holds for all the units that `detail` names. Only an `if` uses it."""
run_bound = Opcode("run_bound", (), OWN, detail=int)
"""Under `.over`, a thread runs consecutive gangs in one loop. This is the first index of that run
along the gangs' axis if `detail` is 0, and its end if `detail` is 1."""
interleave = Opcode("interleave", (), None, Effect.CONTROL, detail=int)
"""Runs its region for `detail` gangs, which its parameter numbers and which meet at barriers."""
pause = Opcode("pause", (INDEX,), OWN, Effect.ORDER)
"""A barrier among those gangs, which sums their i32 operands."""
stop_unless = Opcode("stop_unless", (BOOL,), None, Effect.REPORT)
"""Ends the unit if the flag is false, which is only so where a fault has just been recorded."""
poll = Opcode("poll", (), None, Effect.REPORT, detail=int)
"""Counts `detail` units of work, and after enough of them lets a signal stop the launch."""
is_private = Opcode("is_private", (), OWN, detail=int)
"""Whether this CPU thread has the array in slot `detail` to itself, and needs no locks on it."""
count_updates = Opcode("count_updates", (INDEX,), None, Effect.REPORT, detail=int)
"""Counts a u64 of atomics on that array that were loads and stores, for the launch's cost model."""

mask_bits = Opcode("mask_bits", (OWN,), OWN, evaluate_vector=vectors.mask_bits)
"""Packs a vector of bools into the bits of a u64."""
permute = Opcode("permute", (SAME, OWN), SAME)
"""The lanes at a vector of positions, each taken modulo the width, which is a power of two."""
gather = Opcode("gather", (OWN, OWN), ELEMENT, Effect.READ, detail=Buffer)
"""Does a `load` for each lane of a vector of offsets and of guards, and joins the results.

Where each result is a vector, the guards may instead be a constant that repeats one result's mask.
"""
scatter = Opcode("scatter", (OWN, OWN, ELEMENT), None, Effect.WRITE, detail=Buffer)
load_rows = Opcode("load_rows", (INDEX, *(OWN,) * 5), None, Effect.WRITE, detail=Buffer)
"""`(start, offsets, i32 counts, ahead, address, element size)` transposes a piece of each lane's
row into the buffer from `start` on. Word `k * lanes + lane` gets the bits at `offsets[lane] + k`,
for each `k` under `counts[lane]`. The others of `max(*counts, lanes) * lanes` become unspecified.
Unless `ahead` is 0, as many elements are prefetched from that offset on."""
store_rows = Opcode("store_rows", (INDEX, *(OWN,) * 4), None, Effect.WRITE, detail=Buffer)
"""`(start, offsets, i32 counts, ahead, address)` is the reverse, from words at the address."""
load_square = Opcode("load_square", (OWN, OWN), None, Effect.READ, rest=OWN, detail=Buffer)
"""`(column, ahead, *rows)`, all i64, is `load_rows` into registers: result `k` has the words at
`row + column + k`, in a lane for each row."""

# Arithmetic as the hardware has it. `_passes/legalise/instructions.py` guards the cases that these
# leave undefined, so that no emitter has to.

divide = Opcode("divide", (SAME, SAME), SAME, evaluate=exact.trunc_div, per_lane=True)
"""Truncating integer division. The divisor must not be 0 or -1, on which processors may trap."""
remainder = Opcode("remainder", (SAME, SAME), SAME, evaluate=exact.trunc_mod, per_lane=True)
"""The remainder of unsigned integers. The divisor must not be 0."""
shl = Opcode("shl", (SAME, OWN), SAME, evaluate=exact.shift_left, per_lane=True)
"""A left shift. The result is unspecified if the count is negative or is at least the width."""
shr = Opcode("shr", (SAME, OWN), SAME, evaluate=exact.shift_right, per_lane=True)
"""A right shift with the same limit. It is arithmetic if the value is signed."""

approximate = Opcode("approximate", (SAME,), SAME, per_lane=True, detail=str)
"""The processor's own approximation of the f32 function that `detail` names."""
pin = Opcode("pin", (SAME,), SAME, per_lane=True)
"""An optimisation barrier. It gives its operand unchanged, but in a way that the driver's compiler
cannot see through, so that compiler cannot combine the operations before and after it."""

# Warp or subgroup instructions. The first operand is the mask of the threads that take part. Masks
# and ballots are u32, or u64 where planes have 64 units.

warp_ballot = Opcode("warp_ballot", (OWN, BOOL), OWN, Effect.CONVERGENT)
warp_shuffle = Opcode("warp_shuffle", (OWN, OWN, OWN), OWN, Effect.CONVERGENT, detail=str)
"""`(mask, u32 value, i32 operand)`. If `detail` is `"idx"`, the operand is the source lane. If it
is `"bfly"`, the source is the thread's own lane xor the operand."""
warp_reduce = Opcode("warp_reduce", (OWN, SAME), SAME, Effect.CONVERGENT, detail=Opcode)
"""Combines 32-bit integers by the opcode in `detail`. CUDA has it from sm_80 on."""
warp_sync = Opcode("warp_sync", (OWN,), None, Effect.ORDER)
