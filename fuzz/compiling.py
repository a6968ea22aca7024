"""Compiles a case for machines that need not be here, and runs nothing.

An assertion in LLVM ends the process, which the worker that calls this reports as a crash.
"""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from dataclasses import replace
from unittest import mock

from cubelet._codegen.llvm import toolchain
from cubelet._codegen.llvm.toolchain import Processor
from cubelet._driver import compiling as driver
from cubelet._driver import inspecting
from cubelet._passes.analysis.plans import forcing
from fuzz.case import Case, Failure
from fuzz.compare import describe
from fuzz.generator import generate

_X86, _ARM = "x86_64-unknown-linux-gnu", "aarch64-unknown-linux-gnu"
_AVX2 = "+sse2,+avx,+avx2,+fma,+f16c,+bmi,+bmi2,+lzcnt,+popcnt"
_AVX512 = f"{_AVX2},+avx512f,+avx512bw,+avx512cd,+avx512dq,+avx512vl"
PROCESSORS = {
    "neon": Processor(_ARM, "neoverse-n1", "+neon,+fp-armv8,+fullfp16,+lse"),
    "sve": Processor(_ARM, "neoverse-v1", "+neon,+fp-armv8,+fullfp16,+lse,+sve", sve_bits=256),
    "avx2": Processor(_X86, "haswell", _AVX2),
    "avx512": Processor(_X86, "skylake-avx512", _AVX512),
}
TARGETS = ("sm_75", "sm_90", "sm_120", *PROCESSORS)


@contextlib.contextmanager
def _compiling_for(name: str) -> Iterator[str]:
    """Gives the `target=` under which `.compile` does what a launch on that machine would."""
    with contextlib.ExitStack() as patches:
        # A launch makes an object file, and neither verifies nor prints the stages.
        patches.enter_context(mock.patch.object(inspecting, "inspect", driver.build))
        if name in PROCESSORS:
            patches.enter_context(mock.patch.object(toolchain, "host", lambda: PROCESSORS[name]))
        yield "cpu" if name in PROCESSORS else name


def for_one_of(targets: tuple[str, ...], seed: int) -> Case:
    return replace(generate(seed), only_for=targets[seed % len(targets)])


def compile_only(case: Case, targets: tuple[str, ...]) -> Failure | str:
    """The failure, or else a few words on how the case passed."""
    launch, (_, arguments) = case.launch(), case.allocate()
    targets = (case.only_for,) if case.only_for else targets
    for name in targets:
        try:
            with _compiling_for(name) as target, forcing(case.plan):
                launch.compile(*arguments, target=target)
        except Exception as error:
            return describe(name, error)
    return f"compiled for {', '.join(targets)}"
