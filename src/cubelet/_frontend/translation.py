"""The front end's entry points, which translate a kernel or a library function to IR."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from types import FunctionType, MappingProxyType
from typing import Any

from cubelet._errors import CompileError
from cubelet._frontend.building import parameters
from cubelet._frontend.building.promotion import typed
from cubelet._frontend.building.values import Number, Object, Unusable
from cubelet._frontend.captures import Captures
from cubelet._frontend.intrinsics import (  # noqa: F401
    assembly,
    builtins,
    cooperation,
    language,
    mathematics,
    methods,
    numerics,
    rounding,
    vectors,
)
from cubelet._frontend.python import calls, control, definite, statements
from cubelet._frontend.python.context import Context, PathEnds
from cubelet._frontend.python.global_values import from_python
from cubelet._frontend.source.definition import Definition
from cubelet._frontend.source.lookup import FunctionNode
from cubelet._ir import ops, types
from cubelet._ir.nodes import Kernel, Parameter
from cubelet._ir.types import Type
from cubelet._lang.structs import assemble, field_names
from cubelet._signature import Argument, ArrayArgument, ConstantArgument, ScalarArgument, Signature
from cubelet._stack import on_roomy_stack
from cubelet._target import Options, Target


def translate(
    definition: Definition, signature: Signature, options: Options, target: Target
) -> tuple[Kernel, Captures]:
    function = definition.function
    rank = 0 if signature.cube_dim else signature.rank
    kernel = Kernel(function.__name__, [], signature.int_type, options, rank, signature.cube_dim)
    context = Context(kernel, signature.float_type, target)
    try:
        on_roomy_stack(lambda: _translate_kernel(context, function, signature))
    except RecursionError:
        message = "This is nested too deeply to compile. Flatten it, with a loop or a cb.table."
        raise context.error(message) from None
    except CompileError as error:
        raise error.with_traceback(None) from None
    context.captures.finish()
    for slot, size in signature.known_sizes:
        parameter = kernel.parameters[slot]
        assert isinstance(parameter, Parameter)
        parameter.known = size
    return kernel, context.captures


def _translate_kernel(context: Context, function: FunctionType, signature: Signature) -> None:
    frame, node = calls.function_frame(context, function)
    if function.__defaults__ or function.__kwdefaults__:  # repeated launches reuse their values
        context.captures.defaults(function)
    context.frame = frame
    context.at(node)
    context.kernel.location = context.location
    parameters.declare_extents(context)
    for name, argument in zip(_parameter_names(node), signature.arguments, strict=True):
        frame.variables[name] = _argument(context, name, argument)
    if keywords := node.args.kwarg:  # the signature has them as (name, value) pairs
        frame.variables[keywords.arg] = MappingProxyType(dict(frame.variables[keywords.arg]))
    context.ending = frame.returning = control.Jump(frame)
    try:
        result = calls.inline(context, frame, node)
    except PathEnds:  # the body is an endless loop
        result = None
    if result is not None:
        raise statements.returned_value(context, result)
    context.kernel.body.ops[:0] = context.prologue.ops
    control.close(context, context.region)
    definite.drop_unread(context)


def _parameter_names(node: FunctionNode) -> list[str]:
    given = node.args
    ordered = [*given.posonlyargs, *given.args, given.vararg, *given.kwonlyargs, given.kwarg]
    return [each.arg for each in ordered if each]


def _argument(context: Context, name: str, argument: Argument) -> Object:
    if isinstance(argument, ConstantArgument):
        return from_python(context, argument.value, name)
    if isinstance(argument, ScalarArgument):
        return parameters.declare_scalar(context, name, argument)
    if isinstance(argument, ArrayArgument):
        return parameters.declare_array(context, name, argument)
    names = [f"{name}.{field}" for field in field_names(argument.kind) or ()]
    names = names or [f"{name}[{position}]" for position in range(len(argument.fields))]
    fields = [_argument(context, *pair) for pair in zip(names, argument.fields, strict=True)]
    struct = assemble(argument.kind, fields)
    for attribute in argument.shadowed:
        problem = f"was set on `{name}` itself, and only fields reach a kernel. Make it a field."
        object.__setattr__(struct, attribute, Unusable(problem))
    return struct


def translate_function(
    function: Callable[..., Any],
    argument_types: Sequence[Type],
    int_type: Type,
    options: Options,
    target: Target,
) -> Kernel:
    """Translate a function whose body yields its results. `float` is f64 if an argument is."""
    assert isinstance(function, FunctionType)
    kernel = Kernel(function.__name__, [], int_type, options)
    is_double = any(type.scalar is types.f64 for type in argument_types)
    context = Context(kernel, types.f64 if is_double else types.f32, target)
    context.frame, node = calls.function_frame(context, function)
    names = _parameter_names(node)
    given = [
        Parameter(type, names[min(at, len(names) - 1)]) for at, type in enumerate(argument_types)
    ]
    kernel.parameters += given
    arguments = [Number(each) for each in given]
    result = calls.call(context, function, arguments)
    results = result if isinstance(result, tuple) else (result,)
    context.do(ops.yield_, *(typed(context, each).value for each in results))
    return kernel
