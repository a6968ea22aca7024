"""Write a GPU-style kernel once, in Python, and run it on CPU vector lanes and GPUs."""

from cubelet import _lang
from cubelet._devices import device, devices, synchronize
from cubelet._devices.protocol import Device
from cubelet._errors import CompileError, Error, KernelError, LaunchError
from cubelet._lang import *  # noqa: F403
from cubelet._matrix import matrix
from cubelet._matrix.pipelines import Pipeline, copy_async, pipeline
from cubelet._runtime.array import Array, asarray, empty, zeros
from cubelet._runtime.kernel import Kernel, Launch, from_source, kernel
from cubelet._runtime.placement import use
from cubelet._runtime.queries import device_for, may_share_memory
from cubelet._runtime.timing import Timing, benchmark

__all__ = [
    "Array",
    "CompileError",
    "Device",
    "Error",
    "Kernel",
    "KernelError",
    "Launch",
    "LaunchError",
    "Pipeline",
    "Timing",
    "asarray",
    "benchmark",
    "copy_async",
    "device",
    "device_for",
    "devices",
    "empty",
    "from_source",
    "kernel",
    "matrix",
    "may_share_memory",
    "pipeline",
    "synchronize",
    "use",
    "zeros",
]
__all__ += _lang.__all__
