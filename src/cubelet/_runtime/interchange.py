"""Finds the memory behind each library's arrays, without importing any library."""

from __future__ import annotations

import ctypes
import functools
import sys
from collections.abc import Callable
from typing import Any, NoReturn

import numpy as np

from cubelet._devices import gpu_name
from cubelet._devices.view import HOST, View, layout
from cubelet._errors import LaunchError
from cubelet._ir.types import BY_DTYPE
from cubelet._lang.arrays import ArrayType
from cubelet._lang.dtypes import scalar_type
from cubelet._runtime import dlpack

Reader = Callable[[Any, str], View]
"""Takes an array, and what to call it in an error."""

# NumPy's C ABI puts the data pointer right after the object's header. Reading it there is
# several times faster than `ctypes.data`.
NUMPY_DATA = object.__basicsize__
NUMPY_WRITEABLE = 0x400
_word_at = ctypes.c_size_t.from_address

_torch_element = functools.cache(scalar_type)


def _reader_for(kind: type) -> Reader | None:
    """How to read the instances of a class, or None if they are not arrays."""
    if issubclass(kind, ArrayType):
        return _read_own
    if is_subclass(kind, "numpy.ma", "MaskedArray"):
        return _refuse_masked
    if issubclass(kind, np.ndarray):
        return _read_numpy
    if is_subclass(kind, "torch", "Tensor"):
        return _read_torch
    if is_subclass(kind, "cupy", "ndarray"):
        return _read_cupy
    return dlpack.consume if hasattr(kind, "__dlpack__") else None


reader_for: Callable[[type], Reader | None] = functools.lru_cache(maxsize=256)(_reader_for)


def is_subclass(kind: type, module: str, name: str) -> bool:
    return issubclass(kind, getattr(sys.modules.get(module), name, ()))


def _read_own(array: Any, name: str) -> View:
    view: View = array._view
    return view


def _read_numpy(array: Any, name: str) -> View:
    element = BY_DTYPE.get(array.dtype) or _refuse_dtype(array.dtype, name)
    return View(
        HOST,
        _word_at(id(array) + NUMPY_DATA).value,
        layout(element, array.shape, array.strides),
        array.flags.num & NUMPY_WRITEABLE != 0,
        array,
    )


def _read_torch(tensor: Any, name: str) -> View:
    element = _torch_element(tensor.dtype) or _refuse_dtype(tensor.dtype, name)
    if tensor.is_neg():
        raise LaunchError(f"{name} is a lazily negated tensor. Pass its .resolve_neg().")
    try:
        address, width = tensor.data_ptr(), element.size
        strides = tuple([stride * width for stride in tensor.stride()])
        found = layout(element, tensor.shape, strides)
    except RuntimeError as error:
        raise LaunchError(f"{name} must be a dense, strided tensor: {error}") from None
    if not address and found.size:
        raise LaunchError(f"{name} is a tensor with no memory of its own. Pass a dense, real one.")
    if tensor.is_cpu:
        return View(HOST, address, found, True, tensor)
    if not tensor.is_cuda:
        raise LaunchError(
            f"{name} is on {tensor.device}, a device that Cubelet does not have. "
            "Move it with .cpu() or .cuda()."
        )
    stream = sys.modules["torch"]._C._cuda_getCurrentRawStream
    return View(gpu_name(tensor.get_device()), address, found, True, tensor, stream)


def _read_cupy(array: Any, name: str) -> View:
    element = BY_DTYPE.get(array.dtype) or _refuse_dtype(array.dtype, name)
    found = layout(element, array.shape, array.strides)
    return View(gpu_name(array.device.id), array.data.ptr, found, True, array, _cupy_stream)


def _cupy_stream(ordinal: int) -> int:
    return int(sys.modules["cupy"].cuda.get_current_stream(ordinal).ptr)


def _refuse_masked(array: Any, name: str) -> NoReturn:
    raise LaunchError(
        f"{name} is a masked array, and a kernel would not see its mask. "
        "Pass its .filled(), or its .data and .mask."
    )


def _refuse_dtype(dtype: Any, name: str) -> NoReturn:
    if isinstance(dtype, np.dtype) and not dtype.isnative:
        raise LaunchError(
            f"{name} has the dtype {dtype.str}, which is not in this machine's byte order. "
            "Convert it with x.astype(x.dtype.newbyteorder('='))."
        )
    raise LaunchError(
        f"{name} has the dtype {dtype}, and kernels take bool, integers and real floats of up to "
        "64 bits. Convert it, or pass its parts or fields as separate arrays."
    )
