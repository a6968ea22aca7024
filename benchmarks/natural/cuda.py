"""Measure a case on an NVIDIA GPU, against CUDA C and Triton, all on PyTorch's tensors."""

import contextlib
import math
import multiprocessing
import os
import sys
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from functools import cache, partial
from pathlib import Path

import numpy as np
import torch

import cubelet as cb
from benchmarks import harness
from benchmarks.harness import OURS, UNCHECKED
from benchmarks.natural import results
from benchmarks.natural.families import CASES

cupy, triton = harness.optional("cupy"), harness.optional("triton")
PEER = "CUDA C"
BLOCKS = {
    1: [(64,), (256,), (512,)],
    2: [(32, 8), (128, 2), (16, 16)],
    3: [(32, 4, 2), (64, 4, 1), (128, 2, 1)],
}
SAMPLE_SECONDS, MAX_BATCH = 2e-3, 20
HEAD_START_CYCLES = 1_000_000
WORKERS = min(os.cpu_count() or 1, 12)
ROWS_AHEAD = 6  # how many rows' arrays are made while an earlier row is timed


def describe():
    peers = {"PyTorch": torch, "CuPy": cupy, "Triton": triton}
    return torch.cuda.get_device_name(), harness.versions(peers)


def upload(argument):
    if results.is_bf16(argument):
        return upload(argument.view(np.int16)).view(torch.bfloat16)
    return torch.from_numpy(argument).cuda() if isinstance(argument, np.ndarray) else argument


def widen(tensor):
    return tensor if tensor.dtype == torch.float64 else tensor.float()


def source(case, dtype):
    family = Path(sys.modules[case.loops.__module__].__file__).with_suffix(".cu")
    real = "double" if dtype == "f64" else "float"
    prelude = family.with_name("prelude.cuh").read_text()
    return f"typedef {real} real;\n{prelude}{family.read_text()}"


@cache
def raw_kernel(text, name):
    return cupy.RawKernel(text, name)


def in_cuda_c(case, dtype, launch):
    """A peer for each shape of block. CuPy and PyTorch both use the default stream."""
    name = case.kernel.__name__ + ("_bf16" if dtype == "bf16" else "")
    kernel = raw_kernel(source(case, dtype), name)
    real = np.float64 if dtype == "f64" else np.float32

    def value(argument):
        if isinstance(argument, torch.Tensor):
            return np.uint64(argument.data_ptr())
        return real(argument) if isinstance(argument, float) else np.int32(argument)

    def run(grid, block, *arguments):
        kernel(grid, block, tuple(map(value, (*arguments, *case.cuda))))

    if launch.cubes:
        return {PEER: partial(run, launch.cubes[:1], launch.cubes[1:])}
    extents = np.atleast_1d(launch.threads or launch.over).tolist()[::-1]
    return {
        f"{PEER} {'x'.join(map(str, block))}": partial(
            run, tuple(-(-n // side) for n, side in zip(extents, block, strict=True)), block
        )
        for block in BLOCKS[len(extents)]
        if math.prod(block) <= kernel.max_threads_per_block  # which its registers limit
    }


def contenders(case, dtype, launch):
    found = {
        OURS: launch.of(case.kernel),
        UNCHECKED: launch.of(case.kernel.with_options(checked=False)),
    }
    if triton and case.triton:
        from benchmarks.natural import triton_rows

        found[results.FAST_MATH] = launch.of(case.kernel.with_options(fast_math=True))
        found |= triton_rows.peers(case.triton)
    return found | (in_cuda_c(case, dtype, launch) if cupy else {})


def warm(name, dtype):
    """Run every contender once in a worker process, to fill the compilers' disk caches."""
    launch = CASES[name].make(dtype, "cuda")
    arguments = [upload(argument) for argument in launch.arguments]
    for contender in contenders(CASES[name], dtype, launch).values():
        contender(*arguments)
    torch.cuda.synchronize()
    del arguments
    torch.cuda.empty_cache()


def seconds(contender, arguments, count):
    start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
    # The GPU is kept busy while the launches are queued, so that the host's time is not counted.
    torch.cuda._sleep(HEAD_START_CYCLES)
    start.record()
    for _ in range(count):
        contender(*arguments)
    end.record()
    end.synchronize()
    return start.elapsed_time(end) / 1000 / count


def measure(case, dtype, made, options):
    """Each contender's seconds for one call."""
    launch = made.result()
    arguments = [upload(argument) for argument in launch.arguments]
    found = contenders(case, dtype, launch)
    if not cupy:
        results.require_agreement_with_python(case, dtype)
    results.require_agreement(case, dtype, found, arguments, torch.clone, widen)
    turns = {}
    for name, contender in found.items():
        count = min(math.ceil(SAMPLE_SECONDS / seconds(contender, arguments, 1)), MAX_BATCH)
        turns[name] = partial(seconds, contender, arguments, count)
    times = harness.in_turns(turns, options.rounds, settle=0)
    cb.synchronize()  # raises a kernel's fault in its own row
    return times


def measurements(rows, options):
    """For each row in turn, a function that measures it."""
    with ProcessPoolExecutor(WORKERS, multiprocessing.get_context("spawn")) as pool:
        slowest_first = sorted(rows, key=lambda row: not row[0].triton)
        for job in [pool.submit(warm, case.name, dtype) for case, dtype in slowest_first]:
            with contextlib.suppress(Exception):  # the row fails again when it is measured
                job.result()
    with ThreadPoolExecutor(ROWS_AHEAD) as pool:
        made = [pool.submit(case.make, dtype, "cuda") for case, dtype in rows[:ROWS_AHEAD]]
        for number, (case, dtype) in enumerate(rows):
            later = rows[number + ROWS_AHEAD :][:1]
            made += [pool.submit(each.make, its_dtype, "cuda") for each, its_dtype in later]
            yield partial(measure, case, dtype, made.pop(0), options)
