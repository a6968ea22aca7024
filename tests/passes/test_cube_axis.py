"""The order in which the CPU runs cubes of several rows: along x or y, and row by row."""

import numpy as np
import pytest

import cubelet as cb
from cubelet._passes.analysis.plans import Plan, forcing


def add_with_x_as_row(a, b, out):
    x, y = cb.ABSOLUTE_POS_X, cb.ABSOLUTE_POS_Y
    if x < out.shape[0] and y < out.shape[1]:
        out[x, y] = a[x, y] + b[x, y]


def test_rows_that_x_indexes_are_not_gathered():
    arrays = [np.ones((50, 70), np.float32) for _ in range(3)]
    compiled = cb.kernel(add_with_x_as_row)[(4, 5), (16, 16)].compile(*arrays, target="cpu")
    assert not [remark for remark in compiled.remarks if remark.kind == "gather"]


@pytest.mark.parametrize("dim", [(16, 16), (3, 5, 2), (1, 7), (2, 32), (40, 2, 3)])
def test_units_keep_their_positions_and_their_barriers(dim):
    def positions(out):
        passed = cb.shared(cb.CUBE_DIM, cb.i32)
        passed[cb.UNIT_POS] = cb.UNIT_POS_X + 100 * cb.UNIT_POS_Y + 10_000 * cb.UNIT_POS_Z
        cb.sync_cube()
        out[cb.ABSOLUTE_POS, 0] = passed[(cb.UNIT_POS + 1) % cb.CUBE_DIM]
        out[cb.ABSOLUTE_POS, 1] = cb.CUBE_POS_X + 100 * cb.CUBE_POS_Y + 10_000 * cb.CUBE_POS_Z

    results = {device: np.zeros((30 * np.prod(dim), 2), np.int32) for device in ("check", "cpu")}
    for device, out in results.items():
        with cb.use(device), forcing(Plan.ALONG_Y):
            cb.kernel(positions)[(3, 5, 2), dim](out)
    assert np.array_equal(*results.values())


def test_a_fault_names_its_unit():
    def copy(a, out):
        x, y = cb.ABSOLUTE_POS_X, cb.ABSOLUTE_POS_Y
        out[x, y] = a[x, y + (100 if x == 21 and y == 38 else 0)] + a[x, y]

    faults = []
    for device in ("check", "cpu"):
        with cb.use(device), forcing(Plan.ALONG_Y), pytest.raises(cb.KernelError) as caught:
            cb.kernel(copy)[(2, 3), (16, 16)](np.ones((32, 48)), np.ones((32, 48)))
        faults.append((caught.value.unit, caught.value.cube, caught.value.index))
    assert faults[0] == faults[1]


@pytest.mark.parametrize("plan", [None, Plan.ALONG_Y])
@pytest.mark.parametrize("count", [(1, 1, 1), (37, 5, 2), (1, 90, 1), (300, 3, 1)])
@pytest.mark.parametrize("dim", [(16, 16, 1), (64, 2, 2), (4, 64, 1), (8, 1, 3), (12, 20, 1)])
def test_cubes_that_run_row_by_row_visit_each_unit_once(dim, count, plan):
    def visit(out):
        place = cb.ABSOLUTE_POS_Z, cb.ABSOLUTE_POS_Y, cb.ABSOLUTE_POS_X
        out[place] += 1 + cb.UNIT_POS + 1000 * cb.CUBE_POS

    out = np.zeros(np.multiply(dim, count)[::-1], np.int32)
    with cb.use("cpu"), forcing(plan):
        cb.kernel(visit)[count, dim](out)
    units, cubes = (np.arange(np.prod(each)).reshape(each[::-1]) for each in (dim, count))
    assert np.array_equal(out, 1 + np.tile(units, cubes.shape) + np.kron(1000 * cubes, units**0))
