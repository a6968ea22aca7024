"""Lowers the calls that make arrays, and those that act while compiling, such as `cb.unroll`."""

from __future__ import annotations

from cubelet._frontend.building import memory, positions
from cubelet._frontend.building.values import ArrayValue, Object, is_constant
from cubelet._frontend.intrinsics.registry import lowers
from cubelet._frontend.python import calls, control, iteration
from cubelet._frontend.python.context import Context
from cubelet._ir.nodes import Space
from cubelet._lang import arrays, dtypes, topology
from cubelet._lang import control as signatures

lowers(topology.index)(positions.index)
lowers(dtypes.from_name)(lambda context, dtype, /: dtypes.from_name(dtype))
lowers(signatures.terminate)(control.end_unit)
lowers(signatures.target)(lambda context: context.target)
lowers(signatures.unroll)(lambda context, items, /: iteration.unrolled(context, items))


@lowers(signatures.comptime)
def _comptime(context: Context, value: Object, /) -> Object:
    """Reached only by an indirect call, whose argument has been evaluated already."""
    if not is_constant(value):
        raise context.not_constant("The argument of cb.comptime", value)
    return value


@lowers(arrays.shared)
def _shared(context: Context, shape: Object, dtype: Object) -> ArrayValue:
    positions.cube_dim(context, "cb.shared")
    return memory.allocate(context, Space.SHARED, shape, dtype)


@lowers(arrays.local)
def _local(context: Context, shape: Object, dtype: Object) -> ArrayValue:
    return memory.allocate(context, Space.LOCAL, shape, dtype)


@lowers(arrays.table)
def _table(context: Context, values: Object, dtype: Object = None) -> Object:
    if isinstance(values, iteration.Once):
        values = tuple(iteration.unpack(context, values))
    if not is_constant(values):
        raise context.not_constant("Each value of cb.table", values)
    return calls.python_call(context, arrays.table, [values, dtype])
