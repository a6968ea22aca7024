"""Ready-made kernels with NumPy's and PyTorch's signatures, for every device."""

from cubelet.ops._copying import contiguous

__all__ = [
    "contiguous",
]
