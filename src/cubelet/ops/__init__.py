"""Ready-made kernels with NumPy's and PyTorch's signatures, for every device."""

import importlib as _importlib
import typing as _typing

from cubelet import _locks
from cubelet.ops._philox import bernoulli_at, normal_at, philox, uniform_at

__all__ = [
    "Quantized",
    "Random",
    "argmax",
    "argmin",
    "argsort",
    "attention",
    "bernoulli",
    "bernoulli_at",
    "contiguous",
    "conv2d",
    "cumsum",
    "dequantize",
    "histogram",
    "layer_norm",
    "matmul",
    "max",
    "mean",
    "min",
    "normal",
    "normal_at",
    "philox",
    "prod",
    "quantize",
    "reduce",
    "rms_norm",
    "scan",
    "softmax",
    "sort",
    "sum",
    "uniform",
    "uniform_at",
]

# Each module is loaded on first use, so that a first call loads only what it runs.
_NAMES_IN = {
    "_attention": ("attention",),
    "_convolution": ("conv2d",),
    "_copying": ("contiguous",),
    "_generator": ("Random",),
    "_histogram": ("histogram",),
    "_matmul": ("matmul",),
    "_matrix_vector": (),
    "_normalising": ("layer_norm", "rms_norm", "softmax"),
    "_quantizing": ("Quantized", "dequantize", "quantize"),
    "_random": ("bernoulli", "normal", "uniform"),
    "_reduction_stages": (),
    "_reductions": ("argmax", "argmin", "max", "mean", "min", "prod", "reduce", "sum"),
    "_scans": ("cumsum", "scan"),
    "_sorting": ("argsort", "sort"),
}

if _typing.TYPE_CHECKING:
    from cubelet.ops import _copying as _copying
    from cubelet.ops import _matrix_vector as _matrix_vector
    from cubelet.ops import _reduction_stages as _reduction_stages
    from cubelet.ops._attention import attention
    from cubelet.ops._convolution import conv2d
    from cubelet.ops._copying import contiguous
    from cubelet.ops._generator import Random
    from cubelet.ops._histogram import histogram
    from cubelet.ops._matmul import matmul
    from cubelet.ops._normalising import layer_norm, rms_norm, softmax
    from cubelet.ops._quantizing import Quantized, dequantize, quantize
    from cubelet.ops._random import bernoulli, normal, uniform
    from cubelet.ops._reductions import argmax, argmin, max, mean, min, prod, reduce, sum
    from cubelet.ops._scans import cumsum, scan
    from cubelet.ops._sorting import argsort, sort
else:

    def __getattr__(name: str) -> object:
        for module, names in _NAMES_IN.items():
            if name == module or name in names:
                with _locks.unforked():
                    loaded = _importlib.import_module(f"{__name__}.{module}")
                if name == module:
                    return loaded
                found = globals()[name] = getattr(loaded, name)
                if not isinstance(found, type):
                    found.__cubelet_host_only__ = _refusal_in_a_kernel(name)
                return found
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})


def _refusal_in_a_kernel(name: str) -> str:
    """The compiler's message for a kernel that calls this operation."""
    remedy = "call it before or after the launch"
    if name in ("sum", "min", "max"):
        remedy = f"in a kernel, use Python's own {name}(...)"
    elif f"{name}_at" in __all__:
        remedy = f"in a kernel, use ops.{name}_at"
    return f"ops.{name} launches kernels from the host: {remedy}."
