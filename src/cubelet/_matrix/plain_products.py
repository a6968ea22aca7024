"""A product by ordinary multiplications, in blocks that stay in registers."""

from __future__ import annotations

from typing import Any

from cubelet import _lang as cb
from cubelet._matrix import tiles
from cubelet._matrix.tiles import Tile
from cubelet._matrix.values import Matrix

# On a CPU a column of a plane is two or four registers, and a row's factor is a broadcast.
_CPU_BLOCK = (6, 1)
_GPU_BLOCK = (8, 8)


def multiply_plainly(a: Tile, b: Tile, c: Matrix) -> Matrix:
    layout = c._layout
    height, width = _CPU_BLOCK if cb.target().kind == "cpu" else _GPU_BLOCK
    rows = tuple(row if layout.has_row(row) else 0 for row in layout.rows())
    columns = tuple(column if layout.has_column(column) else 0 for column in layout.columns())
    # Down the rows first, which keeps one panel of `b` in the nearest cache.
    strips = [
        [
            totals
            for i in range(0, len(rows), height)
            for totals in _block(
                a,
                b,
                rows[i : i + height],
                columns[j : j + width],
                tuple(values[j : j + width] for values in c._values[i : i + height]),
            )
        ]
        for j in range(0, len(columns), width)
    ]
    values = [[value for strip in strips for value in strip[i]] for i in range(len(rows))]
    return Matrix(layout, tuple(tuple(row) for row in values))


def _block(a: Tile, b: Tile, rows: Any, columns: Any, totals: Any) -> Any:
    dtype = totals[0][0].dtype
    for k in range(a.shape[1]):
        lefts = [dtype(tiles.read(a, row, k)) for row in rows]
        rights = [dtype(tiles.read(b, k, column)) for column in columns]
        totals = tuple(
            tuple(
                _add_product(left, right, total) for right, total in zip(rights, row, strict=True)
            )
            for left, row in zip(lefts, totals, strict=True)
        )
    return totals


def _add_product(a: Any, b: Any, total: Any) -> Any:
    return cb.fma(a, b, total) if isinstance(total, float) else a * b + total
