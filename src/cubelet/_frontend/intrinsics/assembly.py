"""`cb.ptx`, the escape to inline PTX."""

from __future__ import annotations

import re

from cubelet._frontend.building import memory, values
from cubelet._frontend.building.promotion import require_dtype, typed
from cubelet._frontend.building.values import ArrayValue, Number, Object, describe, is_numeric
from cubelet._frontend.intrinsics.registry import lowers
from cubelet._frontend.python.context import Context
from cubelet._ir import ops, types
from cubelet._ir.assembly import Assembly
from cubelet._ir.nodes import Op, Space, Value
from cubelet._lang import assembly


@lowers(assembly.ptx)
def _ptx(
    context: Context,
    text: Object,
    /,
    *operands: Object,
    result: Object = None,
    pure: Object = False,
) -> Object:
    if not context.target.capabilities.has_ptx:
        raise context.error(
            f"cb.ptx cannot run on {context.target.name!r}. Put it under "
            '`if cb.target().kind == "cuda":`, with plain code in the `else`.'
        )
    for name, value, kind in (("The text", text, str), ("`pure`", pure, bool)):
        if not values.is_constant(value):
            raise context.not_constant(f"{name} of cb.ptx", value)
        if not isinstance(value, kind):
            raise context.error(
                f"{name} of cb.ptx must be a {kind.__name__}, not {describe(value)}."
            )
    results = result if isinstance(result, tuple) else () if result is None else (result,)
    count = len(results) + len(operands)
    for number in re.findall(r"\$(\$|\d+|)", text):
        if number != "$" and int(number or count) >= count:
            raise context.error(
                f"This PTX has `${number}`, but its results and operands are numbered below "
                f"{count}. Write $$ for a dollar sign."
            )
    given = [_operand(context, operand, may_write=not pure) for operand in operands]
    result_types = [require_dtype(context, dtype)[0] for dtype in results]
    for type in (*result_types, *(value.type for value in given)):
        if type.is_vector or (type.size == 1 and not type.is_bool):
            raise context.error(
                f"PTX has no register for {type}. Pass scalars of 16 bits or more, or bools; "
                "cb.reinterpret packs a vector into one."
            )
    code = ops.pure_assembly if pure and results else ops.assembly
    op = Op(code, given, result_types, Assembly(text), 0, context.location)
    found = tuple(map(Number, context.append(op)))
    return found if isinstance(result, tuple) else found[0] if found else None


def _operand(context: Context, operand: Object, *, may_write: bool) -> Value:
    """A number, or the address of an array's first element."""
    if is_numeric(operand):
        return typed(context, operand).value
    if not isinstance(operand, ArrayValue):
        raise context.error(f"cb.ptx takes numbers and arrays, not {describe(operand)}.")
    if operand.space not in (Space.GLOBAL, Space.SHARED):
        raise context.error(
            f"PTX can take the address of an argument or a shared array, and `{operand.name}` is "
            f"{describe(operand)}."
        )
    type = types.u32 if operand.space is Space.SHARED else types.u64
    code = ops.expose if may_write else ops.address
    return memory.access(
        context, operand, lambda each: [context.emit(code, operand.offset, type=type, detail=each)]
    )[0]
