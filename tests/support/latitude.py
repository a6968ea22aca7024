"""Where floats on WebGPU may differ from IEEE 754's. On other devices nothing is excused."""

import re

import numpy as np

import cubelet as cb
from support.formats import widened
from support.values import dtype_of

# The least normal number of each type whose arithmetic may flush smaller ones.
_FLUSHED = {dtype_of(name): 2.0**-126 for name in ("f8e8m0fnu", "bf16", "f32")}
_FLUSHED[dtype_of("f64")] = 2.0**-1022
_DIVIDES = re.compile(r"/|sqrt|recip|magnitude|normalize|\*\* -")
_DIVIDES_INSIDE = re.compile(r"\b(log\w*|a?tan[h2]?|a(sin|cos)h?|erfc|r?hypot)\(|\*\* (b|cb)")
_KEEPS_SIGNS = re.compile(r"copysign|minimum|maximum|fmin|fmax")


def is_software(device):
    """Such a driver divides exactly, and takes far longer to compile a kernel than to run it."""
    return device.is_webgpu and cb.device(device.name).is_software


def lacks_doubles(device):
    return device.is_webgpu and "shader-f64" not in device.target.features


def quick_options(device):
    """Bounds checks, which have their own tests, are most of what a software driver compiles."""
    return {"checked": False} if is_software(device) else {}


def fewer_lanes(device, width):
    """For a software driver, a width that is still more than one of WGSL's vectors."""
    return min(width, 6) if width and is_software(device) else width


def is_subnormal(values, dtype=None):
    """Where `values` are too small to be normal in `dtype`, if a driver may flush that type."""
    dtype = values.dtype if dtype is None else dtype
    if dtype not in _FLUSHED:
        return np.zeros(values.shape, bool)
    sizes = np.abs(widened(values))
    return (sizes > 0) & (sizes < _FLUSHED[dtype])


def without_underflow(device, inputs):
    """With code 0 for each value so small that a product of such could be flushed."""

    def cleared(values):
        if not device.is_webgpu or values.dtype not in _FLUSHED:
            return values
        least = _FLUSHED[values.dtype] ** 0.25
        return np.where(np.abs(widened(values)) < least, np.zeros_like(values), values)

    return {name: cleared(values) for name, values in inputs.items()}


def excused(device, text, actual, expected, operands):
    """Where `actual` is a fair result of `text`, whatever its bits. `operands` are arrays."""
    fair = np.zeros(actual.shape, bool)
    if not device.is_webgpu:
        return fair
    for values in operands:
        fair |= is_subnormal(values)
    if actual.dtype.kind in "biu":
        return fair
    is_single = actual.itemsize < 8 or any(each.dtype == np.float32 for each in operands)
    working = np.dtype(np.float32 if is_single else np.float64)
    actual, expected = widened(actual), widened(expected)
    fair |= (actual == 0) & is_subnormal(expected, working)
    if not is_software(device):
        if not _KEEPS_SIGNS.search(text):
            fair |= actual == expected
        if _DIVIDES.search(text) or _DIVIDES_INSIDE.search(text):
            limits = np.finfo(working)
            # A last bit may also be what decides between overflow or a flush and neither.
            sizes = (np.abs(each).clip(limits.tiny, limits.max) for each in (actual, expected))
            is_near = np.isclose(*sizes, rtol=2 * limits.eps, atol=0)
            fair |= is_near & ((np.signbit(actual) == np.signbit(expected)) | (actual == 0))
    if "** cb." in text:  # the reciprocal of a power that was flushed
        fair |= np.isinf(actual) & (np.abs(expected) > 1 / np.finfo(working).tiny)
    return fair
