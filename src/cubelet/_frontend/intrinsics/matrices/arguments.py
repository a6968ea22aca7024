"""Checks the arguments of matrix calls, and turns them into what the IR's details hold."""

from __future__ import annotations

import inspect
import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, TypeVar

from cubelet._frontend.building import comparisons, memory, positions
from cubelet._frontend.building.promotion import convert, known_integer, stored
from cubelet._frontend.building.values import ArrayValue, Number, Object, describe, is_constant
from cubelet._frontend.intrinsics.registry import lowers
from cubelet._frontend.python import calls, structs
from cubelet._frontend.python.context import Context
from cubelet._ir import ops, types
from cubelet._ir.builder import constant
from cubelet._ir.collectives import Action, Collective
from cubelet._ir.expressions import Code, Expr, Int
from cubelet._ir.matrices.layouts import BAND_ROWS, Layout
from cubelet._ir.matrices.places import Array
from cubelet._ir.nodes import Constant, Region, Value
from cubelet._lang.host import public_name
from cubelet._matrix.values import Matrix

Lowering = TypeVar("Lowering", bound=Callable[..., Object])

_OUTSIDE = -(2**30)
"""Stands for an index that is too wide for `int`, and so must not wrap into its array."""


def implements(signature: Any, owner: type | None = None) -> Callable[[Lowering], Lowering]:
    """Register the lowering of a function, or of a method or a property of the class `owner`."""
    function: Any = signature.fget if isinstance(signature, property) else signature
    parameters = inspect.signature(function)

    def register(lower: Lowering) -> Lowering:
        def checked(context: Context, /, *arguments: Object, **keywords: Object) -> Object:
            try:
                bound = parameters.bind(*arguments, **keywords)
            except TypeError:  # calling the bare signature explains it as for any helper
                return calls.call(context, function.__wrapped__, arguments, keywords)
            bound.apply_defaults()
            if owner is None:
                positions.cube_dim(context, public_name(function))
            elif not isinstance(receiver := bound.args[0], owner):
                raise context.error(f"This needs a {owner.__name__}, not {describe(receiver)}.")
            return lower(context, *bound.args, **bound.kwargs)

        lowers(function)(checked)
        return lower

    return register


def new_code(context: Context) -> Code:
    return Code(context, context.kernel, context.target.plane_dim)


def mark_collective(context: Context, action: Action, owner: str) -> None:
    context.do(ops.collective, detail=Collective(action, owner))


def to_ir(code: Code, value: Object) -> Any:
    """A run-time scalar as an `Expr`. A Python number stays one."""
    if isinstance(value, Number):
        value = value.value
    return Expr(code, value) if isinstance(value, Value) else value


def to_array(context: Context, code: Code, view: ArrayValue, *, is_written: bool = False) -> Array:
    buffers = tuple(sorted(view.buffers, key=context.selector))
    return Array(
        buffers,
        tuple(map(context.selector, buffers)),
        to_ir(code, view.selector),
        to_ir(code, view.offset),
        tuple(to_ir(code, each) for each in view.shape),
        tuple(to_ir(code, each) for each in view.strides),
        to_ir(code, view.guard),
        is_written,
    )


def is_a(context: Context, value: Object, kinds: Any) -> bool:
    """A kernel's `isinstance(value, kinds)`."""
    return structs.is_instance(context, value, kinds)


def constant_shape(context: Context, shape: Object, what: str) -> tuple[int, ...]:
    if not isinstance(shape, tuple) or len(shape) == 0:
        raise context.error(f"{what} must be a tuple of ints, not {describe(shape)}.")
    lengths = []
    for length in shape:
        if not is_constant(length):
            raise context.error(
                f"{what} must be known when compiling. Pass its lengths as cb.Const[int]."
            )
        if (known := known_integer(length)) is None or known < 1:
            raise context.error(f"{what} must hold positive ints, not {describe(length)}.")
        lengths.append(known)
    return shape if all(type(each) is int for each in shape) else tuple(lengths)


def flattened(shape: Sequence[int]) -> tuple[int, int]:
    """The rows and columns of a block."""
    return math.prod(shape[:-1]), shape[-1]


def block_shape(context: Context, array: Object, shape: tuple[int, ...], what: str) -> Any:
    """A block's shape with a length for each axis of the array."""
    if not isinstance(array, ArrayValue) or array.lanes or not array.shape:
        raise context.error(f"{what} needs an array of scalars, not {describe(array)}.")
    extra = len(shape) - len(array.shape)
    if extra > 0 and math.prod(shape[:extra]) > 1:
        raise context.error(f"{what} cannot take a block of {shape} from {describe(array)}.")
    return shape[extra:] if extra >= 0 else (1,) * -extra + shape


def origin(context: Context, code: Code, at: Object, rank: int, what: str) -> tuple[Int, ...]:
    if at is None:
        return (0,) * rank
    indices = at if isinstance(at, tuple) else (at,)
    if len(indices) != rank:
        raise context.error(f"{what} needs {rank} indices, one for each axis, not {len(indices)}.")
    for index in indices:
        if not is_a(context, index, int):
            raise context.error(f"{what} needs integer indices, not {describe(index)}.")
    return tuple(_index(context, code, index) for index in indices)


def _index(context: Context, code: Code, index: Object) -> Int:
    int_type = context.int_type
    if (known := known_integer(index)) is not None:
        return known if int_type.minimum <= known <= int_type.maximum else _OUTSIDE
    narrow = convert(context, index, (int_type, True))
    if index.type is int_type:
        return Expr(code, narrow.value)
    fits = comparisons.compare(context, ops.eq, narrow, index)
    return Expr(code, context.emit(ops.select, fits.value, narrow.value, _OUTSIDE))


def new_layout(context: Context, shape: tuple[int, int], owner: Object) -> Layout:
    if not isinstance(owner, str) or owner not in ("cube", "plane"):
        raise context.error(f'The owner of a matrix is "cube" or "plane", not {describe(owner)}.')
    units, plane_dim = math.prod(context.kernel.cube_dim or ()), context.target.plane_dim
    if units % plane_dim != 0:
        raise context.error(
            f"Matrices need whole planes, and a cube of {units} units is not a multiple of "
            f"{plane_dim}."
        )
    if shape[1] != 1 and shape[1] % 8 != 0:
        raise context.error(
            f"A matrix has 1 column or a multiple of 8, not {shape[1]}. Round it up: loads and "
            "stores stop at an array's edge."
        )
    planes = units // plane_dim if owner == "cube" else 1
    has_tensor_cores = bool(context.target.capabilities.tensor_core_types)
    is_fragments = has_tensor_cores and shape[0] % (BAND_ROWS * planes) == 0
    return Layout(shape, "cube" if owner == "cube" else "plane", planes, plane_dim, is_fragments)


def layout_of(context: Context, matrix: Matrix) -> Layout:
    layout = matrix._layout
    if not is_constant(layout):  # a branch or a loop has merged matrices of different shapes
        raise context.not_constant("The shape of a matrix", layout)
    return layout


def from_elements(layout: Layout, elements: Sequence[Object]) -> Matrix:
    return Matrix(layout, tuple(map(tuple, layout.by_rows(elements))))


def elements_to_store(context: Context, matrix: Matrix, array: ArrayValue) -> list[Value]:
    """A matrix's elements, after the checks of a store. Only literals are converted here."""
    elements = [each for row in matrix._values for each in row]
    samples = {each.type if isinstance(each, Number) else type(each): each for each in elements}
    with context.inside(Region()):
        for sample in samples.values():
            memory.store(context, replace(array, shape=(), strides=()), sample)
    return [
        each.value if isinstance(each, Number) else _literal(context, each, array)
        for each in elements
    ]


def _literal(context: Context, number: Object, array: ArrayValue) -> Value:
    value = stored(context, number, array.element, f"`{array.name}`")
    assert isinstance(value, Constant)
    return constant(value.value, array.element) if value.type is types.literal else value
