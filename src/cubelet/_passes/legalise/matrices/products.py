"""A product by ordinary multiplications, in blocks of totals that stay in registers."""

from __future__ import annotations

from collections.abc import Sequence

from cubelet._ir import ops
from cubelet._ir.expressions import Expr, Int, choose
from cubelet._ir.matrices.layouts import Layout
from cubelet._ir.matrices.places import Tile
from cubelet._ir.nodes import Flag
from cubelet._passes.legalise.matrices.memory import Memory

# The rows and columns of a unit's block. Where units are lanes, each total takes two vector
# registers (four with plane operations), and the factor from the left is a broadcast.
_BLOCK_IN_LANES = (6, 1)
_BLOCK_IN_THREADS = (8, 8)
# The loop is unrolled by this much, or its counting would hold the multiplications back.
_STEPS_IN_LANES = 4
_LONG = 64


def multiply(
    code: Memory, layout: Layout, a: Tile, b: Tile, totals: Sequence[Expr]
) -> Sequence[Expr]:
    in_lanes = code.target.capabilities.units_are_lanes
    code.has_long_product |= (a.shape[1] >= _LONG) is True
    height, width = _BLOCK_IN_LANES if in_lanes else _BLOCK_IN_THREADS
    # Padding reads row or column 0, and its totals are never used.
    rows = [
        choose(is_real, row, 0)
        for row, is_real in zip(layout.rows(code), layout.real_rows(code), strict=True)
    ]
    columns = [
        choose(is_real, column, 0)
        for column, is_real in zip(layout.columns(code), layout.real_columns(code), strict=True)
    ]
    is_regular = in_lanes and layout.has_even_rows and (a.inner == 1) is True
    add_block = _add_block_by_panels if is_regular else _add_block
    results = list(totals)
    # Going down the rows first keeps one panel of `b` in the nearest cache.
    for j in range(0, len(columns), width):
        for i in range(0, len(rows), height):
            own_rows, own_columns = rows[i : i + height], columns[j : j + width]
            places = [
                (i + down) * len(columns) + j + across
                for down in range(len(own_rows))
                for across in range(len(own_columns))
            ]
            block = add_block(code, a, b, own_rows, own_columns, [totals[k] for k in places])
            for place, total in zip(places, block, strict=True):
                results[place] = total
    return results


def _add_block(
    code: Memory,
    a: Tile,
    b: Tile,
    rows: Sequence[Int],
    columns: Sequence[Int],
    totals: Sequence[Expr],
) -> Sequence[Expr]:
    def step(k: Expr, totals: Sequence[Expr]) -> Sequence[Expr]:
        lefts = [code.read(a, row, k) for row in rows]
        return _add_products(code, lefts, [code.read(b, k, each) for each in columns], totals)

    return code.fold((0, a.shape[1], 1), totals, step)


def _add_block_by_panels(
    code: Memory,
    a: Tile,
    b: Tile,
    rows: Sequence[Int],
    columns: Sequence[Int],
    totals: Sequence[Expr],
) -> Sequence[Expr]:
    """For consecutive rows. Within a panel, each address is a constant distance from the first."""
    run, leap = a.span, choose(b.inner == 1, b.span, 1)
    steps = _STEPS_IN_LANES if (run % _STEPS_IN_LANES == 0) is True else 1

    def panel(first: Expr, totals: Sequence[Expr]) -> Sequence[Expr]:
        start = code.offset(a, rows[0], first)
        b_starts = [code.offset(b, first, column) for column in columns]

        def unrolled(k: Expr, totals: Sequence[Expr]) -> Sequence[Expr]:
            for step in range(steps):
                lefts = [
                    code.load(a.cells, (start + k + (i * run + step),)) for i in range(len(rows))
                ]
                rights = [code.load(b.cells, (each + k * leap + step * leap,)) for each in b_starts]
                totals = _add_products(code, lefts, rights, totals)
            return totals

        return code.fold((0, run, steps), totals, unrolled)

    return code.fold((0, a.shape[1], run), totals, panel)


def _add_products(
    code: Memory, lefts: Sequence[Expr], rights: Sequence[Expr], totals: Sequence[Expr]
) -> list[Expr]:
    type, flags = totals[0].type, Flag.FAST if code.options.fast_math else 0
    lefts, rights = ([code.cast(each, type) for each in side] for side in (lefts, rights))
    factors = [(left, right) for left in lefts for right in rights]
    return [
        code.emit(ops.fma, a, b, total, flags=flags) if type.is_float else a * b + total
        for (a, b), total in zip(factors, totals, strict=True)
    ]
