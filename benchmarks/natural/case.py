"""How a family of kernels describes its benchmarks."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import ml_dtypes
import numpy as np

DTYPES = {"f32": np.float32, "f64": np.float64, "bf16": ml_dtypes.bfloat16}

# The peers' loops use these two names, and run as plain Python with these values. For Numba they
# become `numba.prange` and the row's float type.
prange, real = range, np.float64


@dataclass(frozen=True)
class Launch:
    """The arguments that every contender takes, and the units that run."""

    arguments: tuple[Any, ...]
    over: int | tuple[int, ...] | None = None
    cubes: tuple[int, int] | None = None  # the count and the dim, for a launch without `over`
    threads: int | None = None  # a flat grid for CUDA C, where the shape of `over` would be poor

    def of(self, kernel):
        return kernel[self.cubes] if self.cubes else kernel.over(self.over)


@dataclass(frozen=True)
class Case:
    """One benchmark. Its CUDA C kernel has the name of `kernel`, in the family's .cu file.

    The CUDA C kernel takes the launch's arguments and then the sizes.
    """

    name: str
    kernel: Any
    loops: Callable[..., None]  # the same job for Numba
    launch: Callable[..., Launch]  # from a `Data` and the sizes
    cpu: tuple[int, ...]
    cuda: tuple[int, ...]
    tiny: tuple[int, ...]  # sizes at which `loops` is quick as plain Python
    outputs: int = 1  # how many of the last arguments are written
    slack: float = 1  # a factor on the tolerance, for long sums and for cancellation
    outliers: float = 0.0  # the share of results that may miss, where rounding decides a branch
    dtypes: tuple[str, ...] = ("f32", "f64")
    triton: str | None = None  # the peer's name in triton_rows.py

    def make(self, dtype, size):
        return self.launch(Data(DTYPES[dtype]), *getattr(self, size))


class Data:
    """Makes the same NumPy arrays every time."""

    # Drawing numbers takes longer than the kernels do, so large arrays repeat a prime number of
    # them.
    PERIOD = 1_000_003

    def __init__(self, dtype):
        self.dtype, self.generator = dtype, np.random.default_rng(0)

    def _repeated(self, draw, shape, dtype):
        return np.resize(draw(min(np.prod(shape), self.PERIOD)).astype(dtype), shape)

    def uniform(self, *shape, low=0.0, high=1.0):
        return self._repeated(lambda n: self.generator.uniform(low, high, n), shape, self.dtype)

    def normal(self, *shape):
        return self._repeated(self.generator.standard_normal, shape, self.dtype)

    def integers(self, high, *shape, dtype=np.int32):
        return self._repeated(lambda n: self.generator.integers(0, high, n), shape, dtype)

    def zeros(self, *shape, dtype=None):
        return np.zeros(shape, dtype or self.dtype)

    def near(self, rows, spread, count):
        """For each of `rows`, an index below `count` that is within `spread` of it."""
        offsets = self.integers(2 * spread + 1, *rows.shape) - spread
        return np.abs(np.minimum(rows + offsets, count - 1)).astype(np.int32) % count
