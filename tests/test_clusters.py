"""The cluster examples, on local worker processes that talk over the loopback interface."""

import importlib.util
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

EXAMPLES = Path(__file__).parents[1] / "examples"


def run(example, needs):
    if importlib.util.find_spec(needs) is None:
        pytest.skip(f"{needs} is not installed")
    loopback = "lo0" if sys.platform == "darwin" else "lo"
    done = subprocess.run(
        [sys.executable, EXAMPLES / example],
        env=os.environ | {"GLOO_SOCKET_IFNAME": loopback},
        capture_output=True,
        text=True,
        timeout=240,
    )
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


def test_a_halo_stencil_on_dask_workers():
    ndimage = pytest.importorskip("scipy.ndimage")
    before = after = np.random.default_rng(0).random((300, 400))
    for _ in range(4):
        after = after + 0.2 * ndimage.laplace(after, mode="wrap")
    printed = run("dask_stencil.py", "distributed")
    assert printed.endswith(f"from {before.std():.6f} to {after.std():.6f}.")


def test_a_histogram_with_an_all_reduce():
    samples = np.random.default_rng(0).random(100_001, np.float32)
    expected = np.bincount((samples * 8).astype(int))
    assert run("all_reduce.py", "torch") == str(expected.tolist())
