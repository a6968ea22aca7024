"""Keeps a plain run short by taking a fixed sample of two kinds of slow work. CI does it all.

They are the tests on a WebGPU adapter in software, and compiling each test's kernels for a CUDA
GPU that is not there.
"""

import zlib

import cubelet as cb

ONE_IN = 12
NOTICE = (
    f"1 test in {ONE_IN} ran on a software adapter or was compiled for CUDA; --thorough does all"
)


def is_slow(device):
    return cb.device(device).is_software


def includes(item):
    options = item.config.option
    is_asked_for = options.thorough or options.devices
    return bool(is_asked_for) or zlib.crc32(item.nodeid.encode()) % ONE_IN == 0
