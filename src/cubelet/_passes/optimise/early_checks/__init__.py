"""Removes bounds checks from the usual path by code versioning.

A *segment*, a sequence of operations, is copied, and one test before it decides whether any of its
checks can fail. If none can, a fast version runs without them. The slow version keeps every check
and runs only when some unit does fault, so the back ends may make it small rather than fast. So a
check moves into the test only where the test is exact.
"""

from __future__ import annotations

from cubelet._ir import machine, ops, types
from cubelet._ir.builder import Builder, constant
from cubelet._ir.machine import Quorum
from cubelet._ir.nodes import Flag, Kernel, Op, Region, Value
from cubelet._ir.opcode import Effect
from cubelet._ir.rewriting import clone_op
from cubelet._passes.analysis.counters import Counter
from cubelet._passes.analysis.effects import effects
from cubelet._passes.optimise.early_checks.plan import Plan

# Copies may add this many times the kernel's size, which bounds the time to compile.
_MOST_GROWTH = 2


def check_early(kernel: Kernel, quorum: Quorum = Quorum.ACTIVE, is_nested: bool = False) -> None:
    """`quorum` says which units must all pass the test for the fast version to run.

    With any but `ACTIVE`, the whole body is one segment, and its fast version needs a full gang.
    With `is_nested`, the checks that remain in that version then get early tests of their own.
    """
    versions = _Versions(kernel)
    if quorum is Quorum.ACTIVE:
        versions.region(kernel.body)
        return
    *body, end = kernel.body.ops
    builder, counters = Builder(Region(), kernel.int_type), {}
    for op in body if quorum is Quorum.RUN else ():
        # Treating the index as a loop's counter makes the test the same for all gangs of a run.
        if op.code is ops.index and op.detail == kernel.axis % kernel.rank:
            low, high = (
                builder.emit(machine.run_bound, type=kernel.int_type, detail=k) for k in (0, 1)
            )
            counters[op.result] = Counter(op.result, low, high, constant(1, kernel.int_type))
    plan = Plan(body, kernel.int_type, counters)
    kernel.body.ops = [*builder.region.ops, *versions.split(body, plan, [end], quorum), end]
    if is_nested:
        versions.region(kernel.body.ops[-2].regions[0])


class _Versions:
    def __init__(self, kernel: Kernel) -> None:
        self.kernel = kernel
        self.budget = _MOST_GROWTH * sum(1 for _ in kernel.walk())
        self.inside = {op: found.codes for op, found in effects(kernel).items()}

    def has_check(self, op: Op) -> bool:
        return ops.require in self.inside.get(op, (op.code,))

    def is_convergent(self, op: Op) -> bool:
        """Whether units must reach this very operation together, so that it cannot be copied."""
        codes = self.inside.get(op, (op.code,))
        return any(code.effect in (Effect.CONVERGENT, Effect.ORDER) for code in codes)

    def region(self, region: Region) -> None:
        sequence, start = region.ops, 0
        while start < len(sequence) - 1 and self.budget > 0:
            op = sequence[start]
            if self.has_check(op) and not self.is_convergent(op):
                end = start
                while end < len(sequence) - 1 and not self.is_convergent(sequence[end]):
                    end += 1
                segment = sequence[start:end]
                plan = Plan(segment, self.kernel.int_type, {})
                self.budget -= plan.size if plan.is_worthwhile else plan.size // 8
                if plan.is_worthwhile:
                    versioned = self.split(segment, plan, sequence[end:], Quorum.ACTIVE)
                    sequence[start:end] = versioned
                    start += len(versioned)
                    self.region(versioned[-1].regions[0])
                    continue
            if self.has_check(op):
                for inner in op.regions:
                    self.region(inner)
            start += 1

    def split(self, segment: list[Op], plan: Plan, after: list[Op], quorum: Quorum) -> list[Op]:
        """The test and the `if` that replace `segment`. Uses `after` it get the `if`'s results."""
        builder, fast, slow = Builder(Region(), self.kernel.int_type), Region(), Region()
        builder.location = segment[0].location if segment else None
        copies: dict[Value, Value] = {}
        slow.ops = [clone_op(op, copies) for op in segment]
        safe = plan.emit_test(builder)
        safe = builder.emit(machine.unanimous, safe, type=types.boolean, detail=quorum)

        defined = {result for op in segment for result in op.results}
        users = [user for op in after for user in (op, *(o for r in op.regions for o in r.walk()))]
        outliving = {value: value for op in users for value in op.operands if value in defined}
        merged = [value for value in outliving if not plan.is_known(value)]
        for value in outliving:
            if plan.is_known(value):
                outliving[value] = plan.early(builder, value)

        fast.ops = [*segment, Op(ops.yield_, list(merged))]
        slow.ops.append(Op(ops.yield_, [copies[value] for value in merged]))
        plan.remove_checks(fast)
        result_types = [value.type for value in merged]
        choice = Op(
            ops.if_, [safe], result_types, None, Flag.LIKELY, builder.location, (fast, slow)
        )
        outliving.update(zip(merged, builder.append(choice), strict=True))
        for user in users:
            user.operands = [outliving.get(value, value) for value in user.operands]
        return builder.region.ops
