"""What some tests need besides Python. Without one of these they skip, unless it is required."""

import functools
import importlib.util
import os
import shutil

import pytest

import cubelet as cb
from support import dawn

REQUIRE = "CUBELET_TEST_REQUIRE"
CHROMIUM = next(filter(None, map(shutil.which, ["chromium", "chromium-browser"])), None)

_TOOLS = {
    "webgpu": (
        lambda: any(device.kind == "webgpu" for device in cb.devices()),
        "there is no webgpu device (it needs the wgpu package and a driver, such as lavapipe)",
    ),
    "dawn": (dawn.is_installed, "Dawn is missing (it needs node, and `npm install webgpu`)"),
    "chromium": (
        lambda: CHROMIUM and importlib.util.find_spec("playwright"),
        "Chromium is missing (it needs chromium on PATH, and the playwright package)",
    ),
    "torch": (lambda: importlib.util.find_spec("torch"), "PyTorch is not installed"),
    "jax": (lambda: importlib.util.find_spec("jax"), "JAX is not installed"),
    "transformers": (
        lambda: importlib.util.find_spec("transformers") and importlib.util.find_spec("torch"),
        "transformers is missing (it needs the transformers package, and PyTorch)",
    ),
}


def required():
    names = {name.strip() for name in os.environ.get(REQUIRE, "").split(",")} - {""}
    if unknown := names - set(_TOOLS):
        raise pytest.UsageError(f"{REQUIRE} takes {sorted(_TOOLS)}, not {sorted(unknown)}.")
    return names


@functools.cache
def missing(name):
    """Why this tool cannot be used, or None if it can."""
    is_present, problem = _TOOLS[name]
    return None if is_present() else problem


def needs(name):
    """A mark that skips a test without this tool."""
    return pytest.mark.skipif(bool(missing(name)), reason=missing(name) or "")
