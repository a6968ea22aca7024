"""The kernels that only the CPU is given are clean under `check` too."""

import numpy as np
import pytest

import cubelet as cb
from cubelet import ops
from cubelet.ops import _copying, _few_rows, _folding, _scan_kernels, _sort_kernels

X = np.random.default_rng(0).integers(-9, 9, (21, 150)).astype(np.float32)
CASES = {
    "sum": (_folding._fold_bands, lambda ops: ops.sum(X, 0)),
    "argmax": (_folding._fold_bands, lambda ops: ops.argmax(X, 0)),
    "cumsum": (_scan_kernels.lone_chunks, lambda ops: ops.cumsum(X[:2], 1)),
    "sort": (_sort_kernels.move_chunks, lambda ops: ops.sort(X[:2].astype(np.int16))),
    "matmul": (_few_rows._sweep_rows, lambda ops: ops.matmul(X[:3, :21], X)),
    "copy": (_copying._sweep_tiles, lambda each: ops.contiguous(X.T) if each is ops else X.T),
}


@pytest.mark.parametrize("name", CASES)
def test_a_kernel_for_the_cpu(name, monkeypatch):
    (kernel, call), launched = CASES[name], []
    cpu, launch = cb.device_for(X), cb.Kernel.__getitem__

    def recorded(self, cubes):
        launched.append(self.__name__)
        return launch(self, cubes)

    monkeypatch.setattr(cb, "device_for", lambda *arrays: cpu)
    monkeypatch.setattr(cb.Kernel, "__getitem__", recorded)
    _folding._stage.cache_clear()
    with cb.use("check"):
        np.testing.assert_array_equal(call(ops), call(np))
    assert kernel.__name__ in launched
