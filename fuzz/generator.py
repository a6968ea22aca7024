"""Makes a valid, race-free kernel and its launch from a seed."""

from __future__ import annotations

import math
from random import Random
from typing import Any

from cubelet._targets.webgpu.passes import features as optional
from fuzz import (
    arrays,
    in_step,
    load_loops,
    matrices,
    row_loops,
    rows,
    statements,
    stencils,
    values,
    views,
)
from fuzz.case import Case
from fuzz.scope import FLOATS, INTEGERS, Int, Program, Scope, Type, Variable

_SHAPES = (
    *((1,), (7,), (16,), (33,), (64,), (67,), (130,), (259,), (1031,)),
    *((3, 16), (5, 7), (4, 37), (33, 2), (9, 1), (2, 64), (2, 3, 20), (3, 5, 3), (2, 2, 32)),
)
# Large enough that an invocation on WebGPU has a whole batch of units.
_LARGE_SHAPES = ((1024,), (1300,), (2048,), (3075,), (2, 1100), (3, 1024), (37, 41), (2, 3, 400))
_CUBE_COUNTS = ((1, 1, 1), (2, 1, 1), (3, 1, 1), (2, 2, 1), (1, 2, 2))
_CUBE_DIMS = (
    *((size, 1, 1) for size in (1, 5, 16, 31, 32, 32, 33, 48, 64, 64, 100)),
    *((8, 4, 1), (4, 9, 1), (7, 5, 1), (12, 3, 1), (16, 3, 1), (3, 3, 5), (1, 8, 5), (32, 2, 1)),
)
_WIDTHS = (1, 2, 2, 3, 3, 4, 4, 4, 5, 7, 8, 8, 12, 16, 17, 24, 33, 64)
# WGSL's vectors have four lanes, and lavapipe takes minutes to compile many pieces.
_TAME_WIDTHS = (1, 2, 2, 2, 3, 3, 4, 4, 4, 4, 5, 7, 8, 12)


def generate(seed: int, features: tuple[str, ...] | None = None) -> Case:
    """With `features`, the kernel is for a WebGPU target that has them."""
    random, is_tame = Random(seed), features is not None
    # These choices have a stream of their own, so that the other seeds keep their kernels.
    extras = Random(f"extras {seed}")
    extra = extras.choices((None, "views", "fences", "matrices"), (71, 17, 8, 4))[0]
    if extra == "matrices" and not is_tame:
        return matrices.generate(extras)
    if not is_tame and (loops := Random(f"row loops {seed}")).random() < 0.15:
        return row_loops.generate(loops)
    if not is_tame and (short := Random(f"rows {seed}")).random() < 0.08:
        return rows.generate(short)
    if not is_tame and (grids := Random(f"stencils {seed}")).random() < 0.1:
        return stencils.generate(grids)
    if not is_tame and (strided := Random(f"in step {seed}")).random() < 0.1:
        return in_step.generate(strided)
    if not is_tame and (loads := Random(f"loads {seed}")).random() < 0.1:
        return load_loops.generate(loads)
    lacks = () if features is None else _lacking(features)
    weights = (0, 4, 2, 5) if is_tame else (3, 2, 2, 4)
    style = random.choices(("plain", "dense", "over", "cubes"), weights)[0]
    is_plain = style == "plain"
    has_cubes = style == "cubes" or (is_plain and random.random() < 0.3)
    grid: tuple[Any, ...] = (random.choice(_SHAPES),)
    if is_tame and style == "dense" and random.random() < 0.7:
        grid = (random.choice(_LARGE_SHAPES),)
    if has_cubes:
        grid = random.choice(_CUBE_COUNTS), random.choice(_CUBE_DIMS)
    faults = None, "bounds", "zero_division", "assert"
    fault = None if is_plain else random.choices(faults, (75, 19, 3, 3))[0]
    program = Program(
        random,
        grid,
        _types(random, is_plain, lacks, _TAME_WIDTHS if is_tame else _WIDTHS),
        is_plain,
        is_dense=style == "dense",
        uses_planes=style == "cubes" and random.random() < 0.5,
        fault=fault,
        budget=random.randint(1, 4) if style == "dense" else random.randint(3, 10),
        is_tame=is_tame,
        lacks=lacks,
        has_views=extra == "views",
        has_fences=extra == "fences" and not (is_plain or is_tame or fault),
    )
    scope = Scope(program, [])
    positions = _cube_positions(scope) if has_cubes else _indices(scope)
    _scalar_arguments(scope)
    program.constants = list(scope.variables)
    if style != "dense" and scope.chance(0.3):
        arrays.declare_local(scope)
    if style == "cubes" and scope.chance(0.6):
        arrays.declare_shared(scope)
    lines = [line for _ in range(random.randint(2, 3)) for line in statements.declare(scope)]
    if program.has_fences:
        lines += views.last_unit_sums(scope)
    lines += statements.block(scope, program.budget)
    lines += statements.observe(scope, 4) or arrays.store(scope)
    targets = (None, "cpu", "sm_75", "sm_90")
    if is_tame:
        targets = (None, *["wgsl" if "f64" in lacks else "webgpu"] * 3)
    return Case(
        "\n".join(positions + program.prologue + lines),
        program.arguments,
        program.buffers,
        grid,
        _options(scope),
        fault,
        is_plain,
        target=random.choices(targets, (88, 5, 3, 4))[0],
        is_tame=is_tame,
    )


def _lacking(features: tuple[str, ...]) -> tuple[str, ...]:
    needs = {
        ("f64",): {optional.DOUBLES},
        ("atomic i64", "atomic u64"): {optional.WIDE_ATOMICS},
        ("atomic f64",): {optional.DOUBLES, optional.WIDE_ATOMICS},
    }
    present = set(features) if optional.WIDE_INTEGERS in features else set()
    return tuple(name for names, needed in needs.items() if needed - present for name in names)


def _types(
    random: Random, is_plain: bool, lacks: tuple[str, ...], widths: tuple[int, ...]
) -> list[Type]:
    floats = [name for name in FLOATS if (name != "bf16" or not is_plain) and name not in lacks]
    names = random.choices([*INTEGERS, *floats, *floats, "f32", "i32"], k=random.randint(1, 3))
    types = [Type(name) for name in names]
    if not is_plain and random.random() < 0.35:
        width = random.choice(widths)
        types += [Type(name, width) for name in names[:2]]
    return types


def _options(scope: Scope) -> dict[str, Any]:
    options: dict[str, Any] = {"precision": scope.pick(("chain", "per_operation", "accumulators"))}
    if scope.program.is_plain:
        options = {"precision": "per_operation", "contract": False}
    elif scope.chance(0.15):
        options["contract"] = False
    # An f64 scalar argument counts as a `float`, which would otherwise be f32.
    is_wide = scope.program.arguments["scale"].startswith("cb.f64") or scope.chance(0.05)
    if is_wide and "f64" not in scope.program.lacks:
        options["float_bits"] = 64
    if scope.chance(0.15):
        options["int_bits"] = 64
    if not scope.program.fault and scope.chance(0.25):
        options["checked"] = False
    return options


def _indices(scope: Scope) -> list[str]:
    program, lines, flat = scope.program, [], ""
    (shape,) = program.grid
    for axis, length in enumerate(shape):
        lines.append(f"i{axis} = cb.index({axis})")
        flat = f"({flat}) * {length} + i{axis}" if flat else f"i{axis}"
        program.axes.append(Int(f"i{axis}", 0, length - 1))
    program.unit = Int("unit", 0, math.prod(shape) - 1)
    for position in (program.unit, *program.axes):
        scope.add_integer(*position)
    return [*lines, f"unit = {flat}"]


def _cube_positions(scope: Scope) -> list[str]:
    program = scope.program
    (count, dim), size = program.grid, program.cube_size
    program.unit = Int("unit", 0, math.prod(count) * size - 1)
    program.axes = [Int("cb.CUBE_POS", 0, math.prod(count) - 1), Int("cb.UNIT_POS", 0, size - 1)]
    if scope.chance(0.5):
        program.axes = [
            Int(f"cb.ABSOLUTE_POS_{'XYZ'[axis]}", 0, count[axis] * dim[axis] - 1)
            for axis in (2, 1, 0)
        ]
    others = [Int(f"cb.UNIT_POS_{'XYZ'[axis]}", 0, dim[axis] - 1) for axis in range(3)]
    last_plane = (size - 1) // (1 if program.is_tame else 32)
    others += [Int("cb.UNIT_POS_IN_PLANE", 0, 31), Int("cb.PLANE_POS", 0, last_plane)]
    scope.add_integer("cb.CUBE_POS", 0, math.prod(count) - 1, is_uniform=True)
    for position in (program.unit, program.axes[-1], *program.random.sample(others, 2)):
        scope.add_integer(*position)
    return ["unit = cb.ABSOLUTE_POS"]


def _scalar_arguments(scope: Scope) -> None:
    program, number = scope.program, scope.pick((0, 1, 2, 3, 4, 5, 16, 37, -3))
    program.arguments["n"] = str(number)
    scope.variables.insert(0, Variable("n", Int("n", number, number), is_uniform=True))
    if program.fault == "zero_division":
        program.arguments["one"] = "1"
    type = scope.any_type(0)
    program.arguments["scale"] = values.constant(scope, type)
    scope.variables.append(Variable("scale", type, is_uniform=True))
