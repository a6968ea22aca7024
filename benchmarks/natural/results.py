"""Check that every contender computes the same results."""

import numpy as np

from benchmarks.harness import OURS, WrongResult, require_close
from benchmarks.natural.case import DTYPES

TOLERANCES = {"f32": 1e-4, "f64": 1e-10, "bf16": 1e-2}
FAST_MATH = "Cubelet, fast_math"


def require_agreement(case, dtype, contenders, arguments, copy, widen):
    """Run each contender on its own copy of the outputs, and compare it with the last.

    The last is a peer where there is one, which shares no code with Cubelet.
    """
    inputs, outputs = arguments[: -case.outputs], arguments[-case.outputs :]

    def results_of(contender):
        results = [copy(output) for output in outputs]
        contender(*inputs, *results)
        return [widen(result) for result in results]

    *others, reference = contenders
    expected = results_of(contenders[reference])
    # Errors are relative to a typical result, so that small results are checked too.
    scales = [float(abs(each).mean()) for each in expected]
    if not all(scale > 0 for scale in scales):
        raise WrongResult(f"{reference} gave only zeros, or a NaN")
    expected = [each / scale for each, scale in zip(expected, scales, strict=True)]
    tolerance = TOLERANCES[dtype] * case.slack
    for name in others:
        for actual, wanted, scale in zip(
            results_of(contenders[name]), expected, scales, strict=True
        ):
            who = f"{name}, compared with {reference},"
            require_close(who, actual / scale, wanted, tolerance, case.outliers)


def require_agreement_on_host(case, dtype, contenders, arguments):
    def widen(array):
        return array if array.dtype in (np.float32, np.float64) else array.astype(np.float32)

    require_agreement(case, dtype, contenders, arguments, np.copy, widen)


def require_agreement_with_python(case, dtype):
    """Compare the kernel with its peer's loops, run as plain Python at a tiny size."""
    launch = case.make(dtype, "tiny")
    contenders = {
        OURS: launch.of(case.kernel),
        "Python": lambda *arguments: case.loops(*plain_arguments(float, arguments)),
    }
    require_agreement_on_host(case, dtype, contenders, launch.arguments)


def plain_arguments(real, arguments):
    """Floats as the type `real`, and arrays of bf16, which Numba lacks, as their bits."""

    def plain(argument):
        if isinstance(argument, float):
            return real(argument)
        return argument.view(np.uint16) if is_bf16(argument) else argument

    return [plain(argument) for argument in arguments]


def is_bf16(argument):
    return isinstance(argument, np.ndarray) and argument.dtype == DTYPES["bf16"]
