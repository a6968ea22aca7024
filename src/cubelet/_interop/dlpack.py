"""Imports and exports arrays through DLPack, for every dtype and device."""

from __future__ import annotations

import ctypes
from ctypes import POINTER, c_char_p, c_int32, c_int64, c_uint8, c_uint16, c_uint32, c_uint64
from ctypes import c_void_p as c_pointer
from typing import Any

import numpy as np

from cubelet._devices.current_stream import DEFAULT_STREAM
from cubelet._devices.view import HOST, View
from cubelet._errors import LaunchError
from cubelet._interop.common import MAX_RANK, Adapter, checked_layout, cuda_device, refuse_rocm
from cubelet._ir import types
from cubelet._targets import has_host_memory, ordinal_of, platform_of

UNORDERED = -1
"""The stream of a consumer that orders its work by itself."""

_MAJOR_VERSION = 1
_CPU, _CUDA, _CUDA_PINNED, _ROCM, _CUDA_MANAGED = 1, 2, 3, 10, 13
_READ_ONLY, _COPIED, _ONE_TO_A_BYTE = 1, 2, 4
_PLAIN, _VERSIONED = b"dltensor", b"dltensor_versioned"

_CODES = {
    **{each: (0 if each.is_signed else 1, each.bits) for each in types.INTEGERS},
    **{each: (2, each.bits) for each in (types.f16, types.f32, types.f64)},
    types.bf16: (4, 16),
    types.boolean: (6, 8),
    types.f8e4m3fn: (10, 8),
    types.f8e5m2: (12, 8),
    types.f8e8m0fnu: (14, 8),
    types.f6e2m3fn: (15, 6),
    types.f6e3m2fn: (16, 6),
    types.f4e2m1fn: (17, 4),
}
_ELEMENTS = {code: element for element, code in _CODES.items()}


class _Tensor(ctypes.Structure):
    _fields_ = (
        ("data", c_pointer),
        ("device_type", c_int32),
        ("device_id", c_int32),
        ("ndim", c_int32),
        ("code", c_uint8),
        ("bits", c_uint8),
        ("lanes", c_uint16),
        ("shape", POINTER(c_int64)),
        ("strides", POINTER(c_int64)),
        ("byte_offset", c_uint64),
    )


class _Versioned(ctypes.Structure):
    _fields_ = (
        ("major", c_uint32),
        ("minor", c_uint32),
        ("manager", c_pointer),
        ("deleter", c_pointer),
        ("flags", c_uint64),
        ("tensor", _Tensor),
    )


_name_of = ctypes.PYFUNCTYPE(c_char_p, ctypes.py_object)(("PyCapsule_GetName", ctypes.pythonapi))
_pointer_in = ctypes.PYFUNCTYPE(c_pointer, ctypes.py_object, c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


def _open(capsule: object) -> tuple[_Tensor, _Versioned | None]:
    """The tensor in a capsule, and its header if it has one. A bad capsule is a `ValueError`."""
    if type(capsule).__name__ != "PyCapsule":
        raise ValueError(f"its __dlpack__ gave {type(capsule).__name__}, not a capsule")
    label = _name_of(capsule)
    if label == _PLAIN:
        return _Tensor.from_address(_pointer_in(capsule, _PLAIN)), None
    if label in (b"used_" + _PLAIN, b"used_" + _VERSIONED):
        raise ValueError("its capsule has already been consumed")
    if label != _VERSIONED:
        raise ValueError(f"its capsule is named {label!r}")
    header = _Versioned.from_address(_pointer_in(capsule, _VERSIONED))
    if header.major > _MAJOR_VERSION:  # whose other fields may be anywhere
        raise ValueError(
            f"its capsule has version {header.major}.{header.minor}, "
            f"and Cubelet reads version {_MAJOR_VERSION}"
        )
    return header.tensor, header


def describer_in(exchange: object) -> int:
    """The address of `dltensor_from_py_object_no_sync` in a C exchange API, or else zero."""
    address = _pointer_in(exchange, b"dlpack_exchange_api")
    is_known = c_uint32.from_address(address).value == _MAJOR_VERSION
    return int((c_uint64 * 6).from_address(address)[5]) if is_known else 0


def describe(function: int, array: object) -> tuple[int, tuple[int, ...]] | None:
    """The address and shape that a function from `describer_in` gives for an array."""
    tensor = _Tensor()
    call = ctypes.PYFUNCTYPE(c_int32, ctypes.py_object, POINTER(_Tensor))(function)
    if call(array, tensor) or not 0 <= tensor.ndim <= MAX_RANK:
        return None
    if tensor.ndim and not tensor.shape:
        return None
    return (tensor.data or 0) + tensor.byte_offset, tuple(tensor.shape[: tensor.ndim])


def rank_and_type(view: View) -> int:
    """The word of a `DLTensor` that holds its rank and its dtype, on a little-endian host."""
    code, bits = _CODES[view.layout.element]
    return len(view.layout.shape) | code << 32 | bits << 40 | 1 << 48


def device_of(view: View) -> tuple[int, int]:
    """DLPack's name for where an array is: the type of device, and its ordinal."""
    return platform_of(view.device).dlpack_type, ordinal_of(view.device)


def adapter_for(kind: type) -> Adapter | None:
    return _DLPackAdapter() if hasattr(kind, "__dlpack__") else None


class _DLPackAdapter(Adapter):
    def read(self, array: Any, name: str) -> View:
        return consume(array, name)


def consume(producer: Any, name: str) -> View:
    """Import an array. The capsule is left unclaimed, so dropping it always calls its deleter."""
    try:
        kind, ordinal = map(int, producer.__dlpack_device__())
        if kind == _ROCM:
            refuse_rocm(name)
        on_gpu = kind in (_CUDA, _CUDA_MANAGED)
        if not on_gpu and kind not in (_CPU, _CUDA_PINNED):
            raise LaunchError(
                f"{name} is on a device that Cubelet does not have (DLPack's number {kind}). "
                "Move it to the CPU or a CUDA GPU."
            )
        stream = {"stream": DEFAULT_STREAM} if on_gpu else {}
        try:
            capsule = producer.__dlpack__(max_version=(_MAJOR_VERSION, 1), **stream)
        except TypeError:  # a producer from before version 1 does not take `max_version`
            capsule = producer.__dlpack__(**stream)
        return _read(capsule, ordinal if on_gpu else None, name)
    except (BufferError, RuntimeError, TypeError, ValueError, AttributeError) as error:
        raise LaunchError(
            f"{name} could not be shared through DLPack: {str(error).rstrip('.')}. "
            "Pass a copy in another library's array."
        ) from None


def _read(capsule: object, ordinal: int | None, name: str) -> View:
    """`ordinal` is the GPU that the producer says it is on, or None for the host."""
    tensor, header = _open(capsule)
    flags = header.flags if header else 0
    # Both the host and a GPU can reach pinned and managed memory.
    if tensor.device_type not in (_CUDA_PINNED, _CUDA_MANAGED):
        place = tensor.device_type, None if tensor.device_type == _CPU else tensor.device_id
        if place != (_CPU if ordinal is None else _CUDA, ordinal) or (ordinal or 0) < 0:
            raise ValueError(
                f"its capsule is on the device ({tensor.device_type}, {tensor.device_id}), "
                "which is not the one that its __dlpack_device__ gives"
            )
    element = _ELEMENTS.get((tensor.code, tensor.bits))
    if element is None or tensor.lanes != 1 or (tensor.bits < 8 and not flags & _ONE_TO_A_BYTE):
        raise LaunchError(
            f"{name} has a dtype that kernels cannot use (DLPack's code {tensor.code}, with "
            f"{tensor.lanes} x {tensor.bits} bits). Convert it to bool, integers or real floats."
        )
    if not 0 <= tensor.ndim <= MAX_RANK:
        raise ValueError(f"it has {tensor.ndim} axes")
    if tensor.ndim and not tensor.shape:
        raise ValueError("it has axes, but a null shape")
    strides = None
    if tensor.strides:
        strides = tuple(stride * element.size for stride in tensor.strides[: tensor.ndim])
    address = tensor.data + tensor.byte_offset if tensor.data else 0
    return View(
        HOST if ordinal is None else cuda_device(ordinal),
        address,
        checked_layout(element, tuple(tensor.shape[: tensor.ndim]), strides, address),
        writable=not flags & (_READ_ONLY | _COPIED),
        owner=capsule,
        borrowed=True,
    )


def produce(view: View, max_version: tuple[int, int] | None, is_copy: bool) -> object:
    """Export an array. NumPy makes the capsule, as it has a deleter in C, and reads no element."""
    element = view.layout.element
    capsule = view.as_numpy(np.dtype(f"u{element.size}")).__dlpack__(max_version=max_version)
    tensor, header = _open(capsule)
    tensor.device_type, tensor.device_id = device_of(view)
    tensor.code, tensor.bits = _CODES[element]
    if not view.layout.size:
        tensor.data = tensor.data if has_host_memory(view.device) else None
    if header and is_copy:
        header.flags |= _COPIED
    if tensor.bits < 8:
        if header is None:
            raise BufferError(f"An array of {element} needs a consumer of DLPack 1.1 or later.")
        header.minor = max(header.minor, 1)
        header.flags |= _ONE_TO_A_BYTE
    return capsule
