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

_JAX_CALLBACKS = "jax.experimental.buffer_callback"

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
    if is_subclass(kind, "jax.core", "Tracer"):
        return _refuse_tracer
    if is_subclass(kind, "jax", "Array") or is_subclass(kind, _JAX_CALLBACKS, "Buffer"):
        return _read_jax
    return dlpack.consume if hasattr(kind, "__dlpack__") else None


reader_for: Callable[[type], Reader | None] = functools.lru_cache(maxsize=256)(_reader_for)


def is_subclass(kind: type, module: str, name: str) -> bool:
    return issubclass(kind, getattr(sys.modules.get(module), name, ()))


def check_writable(view: View, name: str) -> None:
    if view.writable:
        return
    if isinstance(view.owner, _JaxMemory):
        raise LaunchError(
            f"{name} is a JAX array, which is immutable, and the kernel writes to it. Launch with "
            "cubelet.jax.call, and pass Output(shape, dtype) or Updated(x) in its place."
        )
    raise LaunchError(
        f"{name} is read-only, and the kernel writes to it. Pass a writable array, such as a copy."
    )


def tensor_behind(view: View) -> Any:
    """None unless the memory is PyTorch's."""
    tensor = getattr(view.owner, "tensor", view.owner)
    return tensor if is_subclass(type(tensor), "torch", "Tensor") else None


def note_write(view: View) -> None:
    """Tell autograd that a tensor changes, so that it refuses to use what it saved of it."""
    if (tensor := tensor_behind(view)) is not None:
        sys.modules["torch"]._C._increment_version((tensor,))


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
    if tensor.is_meta or is_subclass(type(tensor), "torch._subclasses", "FakeTensor"):
        raise LaunchError(
            f"{name} is a meta or fake tensor, with no memory. Pass a real one, or launch inside "
            "a cubelet.torch.operator, which PyTorch can trace."
        )
    try:
        address, width = tensor.data_ptr(), element.size
        strides = tuple([stride * width for stride in tensor.stride()])
        found = layout(element, tensor.shape, strides)
        room = tensor.untyped_storage().nbytes() - tensor.storage_offset() * width
    except RuntimeError as error:
        raise LaunchError(f"{name} must be a dense, strided tensor: {error}") from None
    if found.size and room < found.high:
        raise LaunchError(
            f"{name} is a tensor whose storage has been freed or shrunk, as by "
            "untyped_storage().resize_(0). Give it its memory back before the launch."
        )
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


class _JaxMemory:
    def __init__(self, capsule: object) -> None:
        self.capsule = capsule


def _read_jax(array: Any, name: str) -> View:
    """Only the buffer of a callback's result may be written, whatever DLPack's flags say."""
    if hasattr(array, "is_deleted") and array.is_deleted():
        raise LaunchError(f"{name} is a JAX array that was deleted or donated. Pass a live one.")
    view = dlpack.consume(array, name)
    view.writable, view.owner = getattr(array, "writeable", False), _JaxMemory(view.owner)
    return view


def _refuse_tracer(array: Any, name: str) -> NoReturn:
    raise LaunchError(
        f"{name} is being traced by JAX, so it has no memory yet. "
        "Launch with cubelet.jax.call(kernel.over(...), ...)."
    )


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
