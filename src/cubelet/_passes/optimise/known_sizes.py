"""Replaces the lengths and strides that the kernel is compiled for with constants.

The front end and the numeric passes see them as run-time values, so that neither a kernel's errors
nor the bits of its results depend on the size of a launch.
"""

from __future__ import annotations

from cubelet._ir.builder import constant
from cubelet._ir.nodes import Kernel, Parameter, Value


def substitute_known_sizes(kernel: Kernel) -> None:
    known: dict[Value, Value] = {
        each: constant(each.known, each.type)
        for each in kernel.parameters
        if isinstance(each, Parameter) and each.known is not None
    }
    for op in kernel.walk() if known else ():
        op.operands = [known.get(operand, operand) for operand in op.operands]
