"""Declares a kernel's parameters, in the order in which a launch passes them."""

from __future__ import annotations

from cubelet._frontend.building import views
from cubelet._frontend.building.typed_builder import TypedBuilder
from cubelet._frontend.building.values import ArrayValue, Number, Size
from cubelet._ir.nodes import Buffer, Parameter, Space
from cubelet._signature import ArrayArgument, ScalarArgument


def declare_extents(builder: TypedBuilder) -> None:
    """Declare the size of the launch, which comes before the arguments."""
    kernel = builder.kernel
    names = (
        [f"cube_count_{axis}" for axis in "xyz"]
        if kernel.cube_dim
        else [f"extent_{axis}" for axis in range(kernel.rank)]
    )
    for name in names:
        parameter = Parameter(builder.int_type, name, is_length=True)
        _parameter(builder, parameter, "the size of the launch, which may differ each time.")


def declare_scalar(builder: TypedBuilder, name: str, argument: ScalarArgument) -> Number:
    type = argument.type
    python = "float" if type.is_float else "bool" if type.is_bool else "int"
    reason = (
        f"the parameter `{name}`, which is a run-time value. Annotate it as "
        f"cb.Const[{python}] to compile the kernel for each value."
    )
    value = _parameter(builder, Parameter(type, name), reason)
    return Number(value, argument.is_python and type.is_integer)


def declare_array(builder: TypedBuilder, name: str, argument: ArrayArgument) -> ArrayValue:
    """Declare an array's buffer, shape and strides."""
    buffer = Buffer(
        name,
        argument.element,
        Space.GLOBAL,
        alignment=argument.alignment,
        step=argument.step,
        group=argument.group,
        rank=argument.ndim,
    )
    builder.kernel.parameters.append(buffer)
    reason = (
        f"the shape of `{name}`, and a kernel is compiled once for all sizes. Pass the size as "
        "a parameter annotated cb.Const[int]."
    )
    axes, int_type = range(argument.ndim), builder.int_type
    multiple = max(1, argument.alignment // argument.step)
    shape = [
        _parameter(builder, Parameter(int_type, f"{name}.shape{axis}", is_length=True), reason)
        for axis in axes
    ]
    strides: list[Size] = []
    for axis in axes:
        is_unit = axis == argument.unit_axis
        stride = _parameter(
            builder,
            Parameter(int_type, f"{name}.stride{axis}", multiple=1 if is_unit else multiple),
            reason,
        )
        strides.append(argument.element.size // argument.step if is_unit else stride)
    view = ArrayValue(name, (buffer,), builder.selector(buffer), 0, tuple(shape), tuple(strides))
    return (
        views.as_vectors(builder, view, argument.lanes, is_known_to_divide=True)
        if argument.lanes
        else view
    )


def _parameter(builder: TypedBuilder, parameter: Parameter, reason: str) -> Parameter:
    builder.kernel.parameters.append(parameter)
    builder.reasons[parameter] = reason
    return parameter
