"""The base class of adapters, and the checks and errors that they share."""

from __future__ import annotations

import sys
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NoReturn

import numpy as np

from cubelet._devices.launch_tables import UnsuitableError
from cubelet._devices.view import MAX_ALIGNMENT, ArrayLayout, View, dense_strides, layout
from cubelet._errors import LaunchError
from cubelet._ir.types import Type
from cubelet._targets import device_name, platform_of

if TYPE_CHECKING:
    from cubelet._devices.launch_tables.builder import ExampleArray, TableBuilder

Reader = Callable[[Any, str], View]
"""An adapter's `read`."""

MAX_RANK = 64
CUDA = "cuda"
"""The platform of the arrays and streams that other libraries have on NVIDIA's GPUs."""
LOW_HALF = 2**32 - 1
"""Masks a C `int` that a launch table has loaded as part of a word."""
_MAX_BYTES = 2**63 - 1


class Adapter(ABC):
    """What Cubelet can do with one library's arrays. Only `read` is required."""

    library = "other"
    """What `cb.library_of` gives."""

    @abstractmethod
    def read(self, array: Any, name: str) -> View:
        """Describe an array's memory, or raise a `LaunchError` that calls the array `name`."""

    def hold(self, array: Any, name: str) -> View:
        """As `read`, for a view that outlasts the call, while the array itself may change."""
        return self.read(array, name)

    def empty_like(self, array: Any, shape: tuple[int, ...], dtype: np.dtype[Any]) -> Any:
        """A new array in C order on `array`'s device, or None if the library cannot provide one."""
        return None

    def convert(self, own: Any, like: Any) -> Any:
        """The memory of a `cb.Array` as an array of `like`'s class, as far as that is possible."""
        if hasattr(like, "__array_namespace__"):
            return like.__array_namespace__().from_dlpack(own)
        return own

    def layout_key(self, array: Any) -> object:
        """A quick key that is equal only for arrays of one device, dtype, layout and alignment."""
        try:
            view = self.read(array, "")
        except LaunchError:  # such as a complex array, which a tuned function may take apart
            return getattr(array, "dtype", None), getattr(array, "shape", None)
        return view.device, view.layout, view.address % MAX_ALIGNMENT

    def add_steps(self, table: TableBuilder, array: ExampleArray) -> int:
        """Add the steps that read an array of the example's class, as `read` would.

        It returns what `table.require_layout` does.
        """
        raise UnsuitableError


def cuda_device(ordinal: int) -> str:
    return device_name(CUDA, ordinal)


def is_cuda(device: str) -> bool:
    return platform_of(device).kind == CUDA


def is_subclass(kind: type, module: str, name: str) -> bool:
    """Whether `kind` derives from `module.name`. It cannot if the module has not been imported."""
    return issubclass(kind, getattr(sys.modules.get(module), name, ()))


def checked_layout(
    element: Type, shape: tuple[int, ...], strides: tuple[int, ...] | None, address: int
) -> ArrayLayout:
    """The layout that a producer describes, or a `ValueError` if no memory could have it.

    Strides are in bytes, and None stands for C order.
    """
    if len(shape) > MAX_RANK or any(length < 0 for length in shape):
        raise ValueError(f"its shape is {shape}")
    if strides is not None and len(strides) != len(shape):
        raise ValueError(f"it has the strides {strides} for the shape {shape}")
    found = layout(element, shape, dense_strides(element, shape) if strides is None else strides)
    if found.size and not address:
        raise ValueError("it has elements, but a null address")
    if found.reach > _MAX_BYTES or not 0 <= address + found.low <= address + found.high < 2**64:
        raise ValueError(f"its shape {shape} and strides reach outside the address space")
    return found


def refuse_dtype(dtype: Any, name: str) -> NoReturn:
    if isinstance(dtype, np.dtype) and not dtype.isnative:
        raise LaunchError(
            f"{name} has the dtype {dtype.str}, which is not in this machine's byte order. "
            "Convert it with x.astype(x.dtype.newbyteorder('='))."
        )
    raise LaunchError(
        f"{name} has the dtype {dtype}, and kernels take bool, integers and real floats of up to "
        "64 bits. Convert it, or pass its parts or fields as separate arrays."
    )


def refuse_rocm(name: str) -> NoReturn:
    raise LaunchError(
        f"{name} is on an AMD GPU, through ROCm, and Cubelet's 'cuda' device is for NVIDIA's only. "
        "Move it to the CPU."
    )
