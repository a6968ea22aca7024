"""Launches in this directory run on `check`."""

import linecache

import numpy as np
import pytest

import cubelet as cb


@pytest.fixture(autouse=True)
def on_check():
    with cb.use("check"):
        yield


def _place(error):
    """The comment that ends the line at fault, and who was there."""
    mark = linecache.getline(error.file, error.line).partition("# ")[2].strip()
    if error.cube is None:
        return mark, *error.unit
    assert error.cube[1:] == error.unit[1:] == (0, 0)
    return mark, error.cube[0], error.unit[0]


@pytest.fixture
def twins():
    """Launch a kernel with its bug, then corrected. It takes `fixed`, then arrays of i32.

    Each of `places` is `(comment, cube, unit)`, or `(comment, index)` under `.over`. A race has
    two, the earlier first. The corrected kernel must also give what it gives on `cpu`.
    """

    def run(launch, kind, *places, arrays=(256,), device="check"):
        def made():
            return arrays() if callable(arrays) else [np.zeros(each, np.int32) for each in arrays]

        with cb.use(device), pytest.raises(cb.KernelError) as caught:
            launch(False, *made())
        error = caught.value
        assert error.kind == kind, error
        assert tuple(_place(each) for each in (error.other, error) if each) == places, error
        checked, expected = made(), made()
        with cb.use(device):
            launch(True, *checked)
        with cb.use("cpu"):
            launch(True, *expected)
        for ours, theirs in zip(checked, expected, strict=True):
            np.testing.assert_array_equal(ours, theirs)
        return error

    return run
