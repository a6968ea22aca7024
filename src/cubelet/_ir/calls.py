"""Functions, and the operation that calls one.

A function is pure: it reads only its arguments and constant tables, writes nothing, cannot fault,
and ends soon. Passes may therefore merge, move and drop a call as they do arithmetic. A function
may call others, but never itself.
"""

from __future__ import annotations

from collections.abc import Sequence

from cubelet._ir.builder import Builder
from cubelet._ir.nodes import Kernel, Op, Value
from cubelet._ir.opcode import Opcode, Role
from cubelet._records import dataclass


@dataclass(eq=False, slots=True, repr=False)
class Function(Kernel):
    """A body that yields its results. Since it is a `Kernel`, passes and analyses accept it.

    It belongs to the one kernel that calls it, so passes may change it in place.
    """

    cost: int = 1
    """Roughly how many instructions a call runs."""

    @property
    def inputs(self) -> list[Value]:
        """The parameters, none of which is a buffer."""
        return [each for each in self.parameters if isinstance(each, Value)]

    @property
    def outputs(self) -> list[Value]:
        return self.body.terminator.operands

    def __repr__(self) -> str:
        return self.name


call = Opcode("call", (), None, rest=Role.OWN, detail=Function)
"""Gives the results of the `Function` in `detail`, whose parameters are the operands."""


def emit_call(builder: Builder, function: Function, arguments: Sequence[Value]) -> Sequence[Value]:
    result_types = [value.type for value in function.outputs]
    return builder.append(Op(call, list(arguments), result_types, function, 0, builder.location))


def called_functions(kernel: Kernel) -> list[Function]:
    """Every function that `kernel` calls, directly or not, with each after those that it calls."""
    direct = dict.fromkeys(op.detail_as(Function) for op in kernel.walk() if op.code is call)
    return list(dict.fromkeys(each for one in direct for each in (*called_functions(one), one)))
