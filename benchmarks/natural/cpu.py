"""Measure a case on the CPU, against the best of Numba's settings."""

import math
import time
import types
from functools import partial

import numpy as np

import cubelet as cb
from benchmarks import harness
from benchmarks.harness import OURS, UNCHECKED
from benchmarks.natural import results

numba = harness.optional("numba")
PEER = "Numba"
SAMPLE_SECONDS = 5e-4  # a shorter kernel runs several times in each sample
TURN_SECONDS = 0.03
QUICK_ROUNDS = 7


def describe():
    return harness.processor(cb.device("cpu")), harness.versions({"Numba": numba})


def jitted(function, real, **settings):
    """Compile a copy of the function in which `prange` and `real` have Numba's values."""
    names = {**function.__globals__, "prange": numba.prange, "real": real}
    for name in function.__code__.co_names:
        if isinstance(names.get(name), types.FunctionType):
            names[name] = jitted(names[name], real, fastmath=settings.get("fastmath", False))
    copy = types.FunctionType(function.__code__, names)
    # Numba's cache tells functions apart by their names, and not by their settings or globals.
    chosen = [name for name, value in settings.items() if value]
    copy.__qualname__ = "_".join([function.__name__, real.__name__, *chosen])
    return numba.njit(copy, cache=True, error_model="numpy", **settings)


def peers(case, dtype, quick):
    if not numba:
        return {}
    settings = {"Numba fastmath": {"fastmath": True}}
    if not quick:
        if cb.device("cpu").processors > 1 and "prange" in case.loops.__code__.co_names:
            settings["Numba parallel"] = {"fastmath": True, "parallel": True}
        settings["Numba plain"] = {}
    real = np.float64 if dtype == "f64" else np.float32
    return {name: jitted(case.loops, real, **each) for name, each in settings.items()}


def measure(case, dtype, options):
    """Each contender's seconds for one call."""
    launch = case.make(dtype, "cpu")
    ours = {OURS: launch.of(case.kernel)}
    if not options.quick:
        ours[UNCHECKED] = launch.of(case.kernel.with_options(checked=False))
    theirs = peers(case, dtype, options.quick)
    plain = partial(results.plain_arguments, np.float64 if dtype == "f64" else np.float32)
    if not theirs:
        results.require_agreement_with_python(case, dtype)
    adapted = {name: lambda *each, peer=peer: peer(*plain(each)) for name, peer in theirs.items()}
    results.require_agreement_on_host(case, dtype, ours | adapted, launch.arguments)

    calls = {name: partial(each, *launch.arguments) for name, each in ours.items()}
    calls |= {name: partial(each, *plain(launch.arguments)) for name, each in theirs.items()}
    clock = time.thread_time if options.quick else time.perf_counter
    samplers = {name: sampler(call, clock) for name, call in calls.items()}
    if options.quick:
        rounds = [[sample() for sample in samplers.values()] for _ in range(QUICK_ROUNDS)]
        return dict(zip(samplers, np.min(rounds, axis=0).tolist(), strict=True))
    turns = {name: partial(harness.one_turn, each, TURN_SECONDS) for name, each in samplers.items()}
    return harness.in_turns(turns, options.rounds, TURN_SECONDS)


def sampler(call, clock):
    def sample(count):
        start = clock()
        for _ in range(count):
            call()
        return (clock() - start) / count

    call()
    return partial(sample, math.ceil(SAMPLE_SECONDS / max(sample(1), 1e-6)))


def measurements(rows, options):
    """For each row in turn, a function that measures it."""
    return (partial(measure, case, dtype, options) for case, dtype in rows)
