"""Tells whether an array's memory is known to be out of the reach of other processes."""

from __future__ import annotations

import sys
from typing import Any

import numpy as np

from cubelet._devices.host import HostMemory
from cubelet._devices.view import View


def is_private(array: Any) -> bool:
    """True only if NumPy, PyTorch or Cubelet allocated it. Anything else may be shared."""
    while isinstance(array, np.ndarray):
        if array.base is None:
            return bool(array.flags.owndata)
        array = array.base
    view = getattr(array, "_view", array)
    if isinstance(view, View):
        return isinstance(view.owner, HostMemory) or is_private(view.owner)
    tensor: Any = getattr(sys.modules.get("torch"), "Tensor", ())
    if isinstance(array, tensor):
        storage = array.untyped_storage()
        return bool(storage.resizable() and not storage.is_shared())
    return False
