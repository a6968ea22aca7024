"""SPMD-to-SIMD vectorisation: a gang's units become vector lanes, and their branches become masks.

A *gang* is a group of neighbouring units that one thread runs together, as in ISPC. A value is
*uniform* if all its lanes are equal, *linear* if they differ by a constant stride, and otherwise
*varying*. The *mask* says which lanes are active, that is, whose units have reached this code.

After this pass, the whole gang takes every branch and loop together. A region runs only while some
lane is active, so uniform work inside it needs no mask. Inactive lanes compute garbage, which is
harmless because arithmetic never fails.
"""

from __future__ import annotations

from collections.abc import Callable

from cubelet._ir import machine
from cubelet._ir.builder import constant
from cubelet._ir.nodes import Kernel, Op
from cubelet._ir.rewriting import Replacement, Rewriter
from cubelet._passes.analysis.uniformity import Uniformity
from cubelet._passes.simd.control import Vectoriser


def form_gangs(kernel: Kernel, vectoriser: Callable[..., Vectoriser] = Vectoriser) -> None:
    (_SingleUnits(kernel) if kernel.gang == 1 else _Gangs(kernel, vectoriser)).run()


class _SingleUnits(Rewriter):
    """A gang of one unit needs no vectors, so only the operations about gangs are removed."""

    def rule(self, op: Op) -> Replacement:
        if op.code is machine.lane:
            return constant(0, op.result.type)
        if op.code is machine.unanimous:
            return op.operands[0]
        return self.inline(op.regions[0]) if op.code is machine.gang else None


class _Gangs(Rewriter):
    def __init__(self, kernel: Kernel, vectoriser: Callable[..., Vectoriser]) -> None:
        super().__init__(kernel)
        self.vectoriser = vectoriser(kernel, self.builder, Uniformity(kernel))

    def rule(self, op: Op) -> Replacement:
        if op.code is not machine.gang:
            return None
        self.vectoriser.gang(op)
        return ()
