"""Ready-made kernels with NumPy's and PyTorch's signatures, for every device."""

from cubelet.ops._attention import attention
from cubelet.ops._convolution import conv2d
from cubelet.ops._copying import contiguous
from cubelet.ops._histogram import histogram
from cubelet.ops._matmul import matmul
from cubelet.ops._normalising import layer_norm, rms_norm, softmax
from cubelet.ops._philox import bernoulli_at, normal_at, philox, uniform_at
from cubelet.ops._quantizing import Quantized, dequantize, quantize
from cubelet.ops._random import bernoulli, normal, uniform
from cubelet.ops._reductions import argmax, argmin, max, mean, min, prod, reduce, sum
from cubelet.ops._scans import cumsum, scan
from cubelet.ops._sorting import argsort, sort

__all__ = [
    "Quantized",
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
