"""`cb.Array`, an array on any device, and the functions that make one."""

from __future__ import annotations

import dataclasses
import functools
import sys
from collections.abc import Iterator
from typing import Any

import numpy as np

from cubelet._devices.capturing import record_clear, refuse_in_capture
from cubelet._devices.protocol import Device
from cubelet._devices.view import HOST, ArrayLayout, View, dense_strides, layout
from cubelet._errors import Error, LaunchError
from cubelet._interop import cuda_array, dlpack, jax, torch
from cubelet._interop.adapters import adapter_of, reader_of
from cubelet._interop.common import MAX_RANK
from cubelet._interop.torch import TensorStorage
from cubelet._ir import types
from cubelet._ir.types import Type
from cubelet._lang.arrays import ArrayType
from cubelet._lang.dtypes import from_name, scalar_type
from cubelet._lang.host import Element
from cubelet._runtime.arrays import transfer
from cubelet._runtime.arrays.contents import Contents
from cubelet._runtime.arrays.interchange import check_untraced, note_write
from cubelet._runtime.arrays.reshaping import Reshaping
from cubelet._runtime.arrays.shapes import lengths
from cubelet._targets import backend, has_host_memory

_EMPTY_LIKE = "The argument of cb.empty_like"


class Array(Contents, Reshaping, ArrayType[Element]):
    """An array on a device. As an annotation, `cb.Array[cb.f32]` takes any library's array."""

    __module__ = "cubelet"
    __slots__ = ("__weakref__", "_layout", "_view")
    _view: View
    _layout: ArrayLayout
    """That of the view, which is cheaper to reach here, since a tensor's view checks its memory."""

    def __init__(self, *arguments: object, **keywords: object) -> None:
        raise Error("Make a cb.Array with cb.asarray, cb.empty or cb.zeros.")

    @property
    def shape(self) -> tuple[int, ...]:
        """The length of each axis."""
        return self._layout.shape

    @property
    def strides(self) -> tuple[int, ...]:
        """In elements, as in a kernel."""
        return _element_strides(self._layout)

    @property
    def size(self) -> int:
        """The number of elements."""
        return self._layout.size

    @property
    def ndim(self) -> int:
        """The number of axes."""
        return len(self._layout.shape)

    @property
    def dtype(self) -> Any:
        """A NumPy dtype, which equals the Cubelet type of the same numbers."""
        return self._layout.element.dtype

    @property
    def device(self) -> Device:
        """Where its memory is."""
        return backend(self._view.device).device

    def __len__(self) -> int:
        if not self.shape:
            raise TypeError("A 0-d array has no length.")
        return self.shape[0]

    def __iter__(self) -> Iterator[Any]:
        return (self[row] for row in range(len(self)))

    def __getitem__(self, index: Any) -> Any:
        """A view, by integers, slices, `None` and `...`. One element is a 0-d array."""
        parts = index if isinstance(index, tuple) else (index,)
        for part in parts:
            is_basic = part is None or part is ... or isinstance(part, int | np.integer | slice)
            if not is_basic or isinstance(part, bool):
                raise IndexError(
                    f"A cb.Array takes integers, slices, None and ..., not {type(part).__name__}. "
                    "Index its .numpy() instead."
                )
        if ... not in parts:
            parts = (*parts, ...)  # or NumPy would read the element
        found = self._view.as_numpy()[parts].__array_interface__
        element, shape = self._view.layout.element, found["shape"]
        sliced = layout(element, shape, found["strides"] or dense_strides(element, shape))
        return _wrap(dataclasses.replace(self._view, address=found["data"][0], layout=sliced))

    def __setitem__(self, index: Any, value: Any) -> None:
        """On the host, `a[index] = value` waits for the device, and then assigns as NumPy does."""
        view = self[index]._view
        if not view.writable:
            raise LaunchError("This array is read-only. Assign to a writable one, such as a copy.")
        refuse_in_capture("Assigning to an array")
        source = asarray(value) if reader_of(value) and not isinstance(value, np.ndarray) else None
        views = [view] if source is None else [view, source._view]
        check_untraced(views, ["This array", "The assigned value"], [0], [])
        staged = np.empty(view.layout.shape, self.dtype)
        try:
            staged[...] = value if source is None else source.numpy()
        except (TypeError, ValueError, OverflowError) as error:
            raise LaunchError(
                f"Cannot assign this to an array of {view.layout.element} and shape "
                f"{staged.shape}: {error}"
            ) from None
        note_write(view)
        transfer.write(view, staged)

    def _viewing(self, view: View) -> Any:
        return _wrap(view)

    def __dlpack_device__(self) -> tuple[int, int]:
        return dlpack.device_of(self._view)

    def __dlpack__(
        self,
        *,
        stream: int | None = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> Any:
        view = self._view
        moves = dl_device is not None and tuple(dl_device) != self.__dlpack_device__()
        if moves and (copy is False or tuple(dl_device or ()) != (1, 0)):
            raise BufferError(f"This array is on {view.device!r}. Move it with cb.asarray.")
        # PyTorch has no negative strides, and aborts the process on one.
        if not (moves or copy) and view.layout.has_negative_stride and torch.is_importing_dlpack():
            if view.layout.low == 0:  # only on axes that are never stepped along
                old = view.layout
                forwards = layout(old.element, old.shape, tuple(map(abs, old.strides)))
                view = dataclasses.replace(view, layout=forwards)
            elif copy is False:
                raise BufferError("PyTorch has no negative strides, so it needs a copy of this.")
            else:
                copy = True
        if moves or copy:
            view = _copy(view, HOST if moves else view.device)
        backend(view.device).share(view, stream)
        return dlpack.produce(view, max_version, is_copy=bool(moves or copy))

    @property
    def __cuda_array_interface__(self) -> dict[str, Any]:
        # `jnp.asarray` would stop copying, and fail on strides that JAX does not have.
        if jax.is_own_frame(sys._getframe(1)):
            raise AttributeError("JAX shares a cb.Array through jax.dlpack.from_dlpack.")
        return cuda_array.produce(self._view)

    def __reduce__(self) -> tuple[Any, ...]:
        return asarray, (self.numpy(), self._view.device)

    def __repr__(self) -> str:
        element = self._view.layout.element
        return f"cb.Array(shape={self.shape}, dtype={element}, device={self._view.device!r})"


class TensorArray(Array[Element]):
    """An array in PyTorch's memory. `resize_` can move that at any time, so each use checks it."""

    __slots__ = ("_bytes", "_storage", "_unchecked")
    _bytes: int
    _storage: TensorStorage
    _unchecked: View

    @property
    def _view(self) -> View:  # type: ignore[override]
        storage = self._storage.storage
        if storage.data_ptr() != self._storage.address or storage.nbytes() < self._bytes:
            raise LaunchError(
                "The tensor behind this cb.Array has been resized or moved since it was wrapped, "
                "so its old memory is gone. Call cb.asarray on the tensor again."
            )
        return self._unchecked


def asarray(x: Any, device: str | Device | None = None, *, name: str | None = None) -> Array[Any]:
    """`x` as a `cb.Array`: the same memory, or a copy if `device` is not where `x` lives.

    Errors call the array `name`, so a function can name its own parameter.
    """
    if (adapter := adapter_of(x)) is None:
        try:
            x = np.asarray(x)
        except (TypeError, ValueError) as error:
            subject = f"{name} must be" if name else "cb.asarray needs"
            raise LaunchError(f"{subject} a rectangular array of numbers: {error}") from None
        adapter = adapter_of(x)
    assert adapter is not None
    view = adapter.hold(x, name or "The argument of cb.asarray")
    if device is not None and backend(device).device.name != view.device:
        return _wrap(_copy(view, device))
    return x if isinstance(x, Array) else _wrap(view)


def empty(
    shape: int | tuple[int, ...], dtype: Any = float, device: str | Device = HOST
) -> Array[Any]:
    """An uninitialised array in C order. Here `float` is f32, and `int` is i32."""
    return _wrap(_allocate(_dense_layout(shape, dtype), device, zeroed=False))


def empty_like(x: Any, dtype: Any = None, *, shape: int | tuple[int, ...] | None = None) -> Any:
    """An uninitialised array in C order on `x`'s device, by default of its dtype and shape.

    It is of `x`'s library if that is NumPy, PyTorch or CuPy, and otherwise a `cb.Array`. A list or
    a number counts as NumPy's.
    """
    if dtype is None or shape is None:
        model = asarray(x, name=_EMPTY_LIKE)
        dtype = model.dtype if dtype is None else dtype
        shape = model.shape if shape is None else shape
    dense = _dense_layout(shape, dtype)
    if (adapter := adapter_of(x)) is None:
        return np.empty(dense.shape, dense.element.dtype)
    if (found := adapter.empty_like(x, dense.shape, dense.element.dtype)) is not None:
        return found
    return _wrap(_allocate(dense, adapter.read(x, _EMPTY_LIKE).device, zeroed=False))


def zeros(
    shape: int | tuple[int, ...], dtype: Any = float, device: str | Device = HOST
) -> Array[Any]:
    """An array of zeros in C order. Here `float` is f32, and `int` is i32."""
    view = _allocate(_dense_layout(shape, dtype), device, zeroed=True)
    record_clear(view)
    return _wrap(view)


def _wrap(view: View) -> Array[Any]:
    if isinstance(view.owner, TensorStorage):
        wrapped: TensorArray[Any] = object.__new__(TensorArray)
        wrapped._storage, wrapped._unchecked, wrapped._layout = view.owner, view, view.layout
        wrapped._bytes = view.owner.bytes_for(view)
        return wrapped
    array: Array[Any] = object.__new__(Array)
    array._view, array._layout = view, view.layout
    return array


@functools.lru_cache(maxsize=1024)
def _element_strides(found: ArrayLayout) -> tuple[int, ...]:
    return tuple([stride // found.element.size for stride in found.strides])


def _element(dtype: object) -> Type:
    if dtype is float or dtype is int:
        return types.f32 if dtype is float else types.i32
    element = scalar_type(from_name(dtype))
    if element is None:
        raise LaunchError(f"An array needs a dtype such as cb.f32 or np.int64, not {dtype!r}.")
    return element


def _dense_layout(shape: Any, dtype: Any) -> ArrayLayout:
    if isinstance(dtype, (type, np.dtype)):
        if type(shape) is int:
            return _known_layout(dtype, shape)
        if type(shape) is tuple and {int}.issuperset(map(type, shape)):
            return _known_layout(dtype, *shape)
    return _new_layout(dtype, *lengths(shape, "The shape"))


def _new_layout(dtype: Any, *given: int) -> ArrayLayout:
    shape, element = lengths(given[0] if len(given) == 1 else given, "The shape"), _element(dtype)
    if len(shape) > MAX_RANK:
        raise LaunchError(f"An array can have at most {MAX_RANK} axes, not {len(shape)}.")
    return layout(element, shape, dense_strides(element, shape))


_known_layout = functools.lru_cache(maxsize=1024, typed=True)(_new_layout)


def _allocate(dense: ArrayLayout, device: str | Device, zeroed: bool) -> View:
    owner = backend(device)
    memory = owner.allocate(dense.high, zeroed=zeroed)
    return View(owner.device.name, memory.address, dense, True, memory)


def _copy(view: View, device: str | Device) -> View:
    refuse_in_capture("Copying an array")
    host = view.as_numpy() if has_host_memory(view.device) else transfer.read(view)
    host = np.asarray(host, order="C")
    copy = _allocate(_dense_layout(host.shape, host.dtype), device, zeroed=False)
    if host.size:
        backend(device).upload(copy.address, host.ctypes.data, host.nbytes)
    return copy
