"""Replaces each math function by its implementation in the library: inlined, or as a call.

Inlined code runs fastest, but every later pass and LLVM pay for each copy. So a function that a
kernel uses many times becomes one `Function`, which each of the uses calls.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Collection, Sequence

from cubelet._ir import ops
from cubelet._ir.builder import Builder
from cubelet._ir.calls import Function, emit_call
from cubelet._ir.math_functions import MATH_FUNCTIONS, MathFunction
from cubelet._ir.nodes import Constant, Flag, Kernel, Op, Parameter, Region, Value
from cubelet._ir.rewriting import Replacement, clone, rewrite
from cubelet._ir.types import Type
from cubelet._passes.analysis.cost import cost

Library = Callable[[str, tuple[Type, ...]], Kernel]
"""Gives a function's IR for its argument types, with typed constants and no `exit`."""

_Apply = Callable[[str, Sequence[Value]], Sequence[Value]]
"""Inlines or calls the library's function of that name, and gives its results."""

# A call saves compile time in proportion to the function's size in operations, and its overhead at
# run time matters in inverse proportion. So its gain is that size squared, and a loop gets calls
# if their gains add up to more than this: from about 100 uses of `exp`, 14 of `sin` or 10 of `pow`.
_LEAST_GAIN = 160_000
# A function of fewer operations takes about as long to run as a call does.
_SMALLEST_CALLED = 24
_FEWEST_CALLS = 4


def inline_math(kernel: Kernel, library: Library, allows_calls: bool = False) -> None:
    """With `allows_calls`, the functions that are used many times are left for `call_math`."""
    uses = _uses_by_loop(kernel.body)
    left = {op for each in uses for op in _worth_calling(each, library)} if allows_calls else ()

    def rule(builder: Builder, op: Op) -> Replacement:
        if not _is_math(op) or op in left:
            return None
        start = len(builder.region.ops)
        results = _expand(op, lambda name, given: call_for_all(builder, library, name, given))
        for each in builder.region.ops[start:] if _row(op).has_general_branch else ():
            each.flags |= Flag.GENERAL * (each.code is ops.if_)
        return results

    if any(uses):
        rewrite(kernel, rule)


def call_math(kernel: Kernel, library: Library) -> None:
    """Turn the math that is left into calls, of one function for each list of argument types."""
    functions: dict[Kernel, Function] = {}

    def rule(builder: Builder, op: Op) -> Replacement:
        def apply(name: str, arguments: Sequence[Value]) -> Sequence[Value]:
            if all(isinstance(argument, Constant) for argument in arguments):
                return call_for_all(builder, library, name, arguments)  # which then folds
            source = library(name, tuple(argument.type for argument in arguments))
            if source not in functions:
                functions[source] = _own_copy(source)
            return emit_call(builder, functions[source], arguments)

        return _expand(op, apply) if _is_math(op) else None

    if any(map(_is_math, kernel.walk())):
        rewrite(kernel, rule)


def call(builder: Builder, library: Library, name: str, arguments: Sequence[Value]) -> Value:
    """Inline a library function that has one result."""
    return call_for_all(builder, library, name, arguments)[0]


def call_for_all(
    builder: Builder, library: Library, name: str, arguments: Sequence[Value]
) -> list[Value]:
    """Inline a library function. Its operations take the caller's line, but not its math flags."""
    function = library(name, tuple(argument.type for argument in arguments))
    parameters = [each for each in function.parameters if isinstance(each, Value)]
    body = clone(function.body, dict(zip(parameters, arguments, strict=True)))
    for op in body.walk():
        op.location, op.flags = builder.location, op.flags & ~Flag.INT
    builder.region.ops += body.ops[:-1]
    return body.terminator.operands


def _is_math(op: Op) -> bool:
    return op.code is ops.math or op.code is ops.power


def _row(op: Op) -> MathFunction:
    return MATH_FUNCTIONS["power"] if op.code is ops.power else op.detail_as(MathFunction)


def _expand(op: Op, apply: _Apply) -> Sequence[Value]:
    row = _row(op)
    prepared = apply(row.first_step, op.operands[:1]) if row.first_step else ()
    return apply(row.implementation, [*op.operands, *prepared])


def _own_copy(source: Kernel) -> Function:
    """Kernels share the library's IR, and passes change a function in place."""
    given = [each for each in source.parameters if isinstance(each, Value)]
    inputs = [Parameter(each.type, each.name) for each in given]
    function = Function(source.name, [*inputs], source.int_type, source.options)
    function.body = clone(source.body, dict(zip(given, inputs, strict=True)))
    for op in function.walk():
        op.location, op.flags = None, op.flags & ~Flag.INT
    function.cost = sum(map(cost, function.walk()))
    return function


def _uses_by_loop(body: Region) -> list[list[Op]]:
    """The math operations, grouped by the innermost loop that they are in."""
    groups: list[list[Op]] = [[]]

    def visit(region: Region, group: list[Op]) -> None:
        for op in region.ops:
            if op.code is ops.loop:
                groups.append([])
                visit(op.regions[0], groups[-1])
            elif op.regions:
                for inner in op.regions:
                    visit(inner, group)
            elif _is_math(op):
                group.append(op)

    visit(body, groups[0])
    return groups


def _worth_calling(uses: Collection[Op], library: Library) -> list[Op]:
    """Those of one loop's uses that should be calls.

    Each loop is judged alone, so that a short inner loop never pays for calls. Uses count by
    their place in the source, because whoever unrolled a loop or mapped a tile wanted its copies.
    """
    groups: defaultdict[object, list[Op]] = defaultdict(list)
    for op in uses:
        # A function of integers may loop for long, and only a kernel's own loops poll for Ctrl-C.
        # Inlining folds much of a function for a constant argument, such as the divisor of `%`.
        folds = not _row(op).first_step and any(isinstance(each, Constant) for each in op.operands)
        if op.result.type.is_float and not folds:
            groups[_row(op).name, *(operand.type for operand in op.operands)].append(op)
    gain, chosen = 0, []
    for group in groups.values():
        places = len({op.location for op in group})
        if places >= _FEWEST_CALLS and (size := _size(group[0], library)) >= _SMALLEST_CALLED:
            gain += places * size**2
            chosen += group
    return chosen if gain > _LEAST_GAIN else []


def _size(op: Op, library: Library) -> int:
    """How many operations inlining `op` would add."""
    steps: list[Kernel] = []

    def note(name: str, arguments: Sequence[Value]) -> Sequence[Value]:
        steps.append(library(name, tuple(argument.type for argument in arguments)))
        return steps[-1].body.terminator.operands

    _expand(op, note)
    return sum(1 for step in steps for _ in step.walk())
