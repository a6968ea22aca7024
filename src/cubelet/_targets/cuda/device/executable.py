"""Loads a kernel's PTX on a GPU, and launches it from Python."""

from __future__ import annotations

import ctypes
import dataclasses
import functools
import itertools
import struct
import threading
from collections.abc import Sequence
from typing import Any

from cuda.bindings import driver as cu

from cubelet._codegen.program import TENSOR_MAP_BYTES, Program
from cubelet._devices import records
from cubelet._devices.current_stream import DEFAULT_STREAM, default_stream
from cubelet._devices.view import View
from cubelet._errors import CompileError, LaunchError
from cubelet._targets.cuda.device import tensor_maps, versions
from cubelet._targets.cuda.device.driver import check, explain, launching_functions
from cubelet._targets.cuda.device.entry import TRAILER_WORDS, CudaEntry
from cubelet._targets.cuda.device.gpu import CudaGpu

_JIT_LOG_BYTES = 8192


class CudaExecutable:
    """Its module is never unloaded: a captured graph may run it after the kernel is gone."""

    def __init__(self, gpu: CudaGpu, program: Program) -> None:
        self._gpu = gpu
        with gpu.context.entered():
            self._function = _load(gpu, program)
        self._program = program = dataclasses.replace(program, code=b"")
        self._trailer = struct.pack("2Q", gpu.reports.address, gpu.reports.register(program))
        self._threads = program.threads
        self._lock = gpu.reports.lock if records.prints(program) else threading.RLock()
        self._parameters: _Parameters | None = None

    def entry(self) -> CudaEntry | None:
        gpu, program = self._gpu, self._program
        if (
            records.prints(program) or program.tensor_maps
        ):  # which need a lock, or encoding in Python
            return None
        return CudaEntry(
            gang=0 if program.cube_dim else program.gang,
            axis=program.axis,
            ordinal=gpu.ordinal,
            max_cube_count=gpu.device.max_cube_count,
            trailer=(ctypes.c_uint64 * TRAILER_WORDS).from_buffer_copy(self._trailer),
            function=int(self._function),
            threads=self._threads,
            shared_bytes=program.shared_bytes,
            context=gpu.context.number,
            fault=ctypes.addressof(gpu.reports.fault),
            driver=launching_functions(),
            fewest_blocks=program.fewest_blocks,
            tile=program.tile,
        )

    def launch(self, slots: bytes, extents: tuple[int, ...], views: Sequence[View]) -> None:
        gpu = self._gpu
        grid = self._grid(extents)
        stream = views[0].stream if views else default_stream
        is_plain = int(cu.cuCtxGetCurrent()[1] or 0) == gpu.context.number
        for view in views:
            if view.stream is not stream or view.borrowed:
                is_plain = False
        if is_plain and not gpu.reports.fault[0]:
            self._queue(slots, grid, stream(gpu.ordinal) or DEFAULT_STREAM)
        else:
            with gpu.context.entered():
                queue = functools.partial(self._queue, slots, grid)
                gpu.queue_in_order(self._program.name, views, queue)

    def queue_on(self, stream: int, slots: bytes, extents: tuple[int, ...]) -> None:
        """The GPU's context must be current."""
        self._queue(slots, self._grid(extents), stream)

    def _grid(self, extents: tuple[int, ...]) -> tuple[int, ...]:
        """The blocks along x, y and z, and then a block's threads along x and y."""
        program, device = self._program, self._gpu.device
        limits = device.max_cube_count
        if program.cube_dim:
            if extents[0] > limits[0] or extents[1] > limits[1] or extents[2] > limits[2]:
                raise LaunchError(
                    f"The cube count of {program.name} can be at most {limits} on "
                    f"{device.name!r}, not {extents}. Put the long axis first."
                )
            return *extents, self._threads, 1
        blocks, columns, rows = program.blocks(extents)
        if blocks > limits[0]:
            most = limits[0] * self._threads * program.gang
            raise LaunchError(
                f"{program.name} can run over at most {most:,} indices on {device.name!r}, "
                f"not {extents}. Split the launch, or loop in the kernel."
            )
        return blocks, 1, 1, columns, rows

    def _queue(self, slots: bytes, grid: tuple[int, ...], stream: int) -> None:
        values, maps = slots + self._trailer, self._program.tensor_maps
        words = len(values) // records.WORD_BYTES
        if maps:
            values += tensor_maps.encode(maps, slots)
        x, y, z, columns, rows = grid
        shared_bytes = self._program.shared_bytes
        with self._lock:
            parameters = self._parameters = self._parameters or _Parameters(words, len(maps))
            parameters.values.raw = values
            (status,) = cu.cuLaunchKernel(
                self._function, x, y, z, columns, rows, 1, shared_bytes, stream,
                parameters.address, 0,
            )  # fmt: skip
        if status:
            raise LaunchError(f"The CUDA driver refused {self._program.name}: {explain(status)}.")


class _Parameters:
    """A buffer for a launch's words and tensor maps, and the driver's array of pointers to them."""

    def __init__(self, words: int, maps: int) -> None:
        sizes = [records.WORD_BYTES] * words + [TENSOR_MAP_BYTES] * maps
        self.values = ctypes.create_string_buffer(sum(sizes))
        addresses = list(itertools.accumulate(sizes[:-1], initial=ctypes.addressof(self.values)))
        self._pointers = (ctypes.c_void_p * len(addresses))(*addresses)
        self.address = ctypes.addressof(self._pointers)


def _load(gpu: CudaGpu, program: Program) -> Any:
    log = bytearray(_JIT_LOG_BYTES)
    options = [
        cu.CUjit_option.CU_JIT_ERROR_LOG_BUFFER,
        cu.CUjit_option.CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES,
    ]
    values = [log, len(log)]
    if b"\t.file\t" in program.code:
        options.append(cu.CUjit_option.CU_JIT_GENERATE_LINE_INFO)
        values.append(1)
    status, module = cu.cuModuleLoadDataEx(program.code + b"\0", len(options), options, values)
    if status:
        if problem := versions.ptx_mismatch(program.name, program.code):
            raise CompileError(problem)
        text = log.split(b"\0")[0].decode(errors="replace")
        if status == cu.CUresult.CUDA_ERROR_UNSUPPORTED_PTX_VERSION:
            text += "\nUpdate the NVIDIA driver."
        raise CompileError(
            f"The CUDA driver rejected the PTX of {program.name} ({explain(status)}).\n{text}"
        )
    function = check(cu.cuModuleGetFunction(module, program.entry.encode()))
    if program.shared_bytes > gpu.device.max_shared_bytes:
        raise CompileError(
            f"{program.name} needs {program.shared_bytes:,} bytes of shared memory, and "
            f"{gpu.device.name!r} has {gpu.device.max_shared_bytes:,}. Use smaller shared arrays."
        )
    if program.shared_bytes:
        attribute = cu.CUfunction_attribute.CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES
        check(cu.cuFuncSetAttribute(function, attribute, program.shared_bytes))
    return function
