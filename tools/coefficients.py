"""Writes the math library's constants: `python tools/coefficients.py`.

It prints each polynomial's error, in units of 2**-precision of its function's result.
"""

import subprocess
import sys
from pathlib import Path

import mpmath as mp
import numpy as np
from minimax import fit, rounded

OUTPUT = Path(__file__).parents[1] / "src/cubelet/_mathlib/coefficients.py"
mp.mp.prec = 512

HEADER = '''"""Written by tools/coefficients.py. Change that, not this."""

from typing import NamedTuple


class Constants(NamedTuple):
    """Polynomials start at their constant term. Other tuples are parts that add up to a number."""

'''


def polynomials(is_single):
    """Name, meaning, then `fit`'s function, weight, interval and number of terms."""

    def either(single, double):
        return single if is_single else double

    def of_square(function):
        return lambda z: function(mp.sqrt(z))

    def odd(function, high, terms):
        return (
            of_square(lambda x: (function(x) - x) / x**3),
            of_square(lambda x: x**3 / function(x)),
            *(0, high**2, terms),
        )

    def exp_tail(r):
        return (mp.expm1(r) - r) / r**2

    def scaled_erfc(t):
        a = 4 / (t + 1) - 2
        return mp.log(mp.erfc(a) * (a + 2)) + a * a

    def lgamma_tail(t):
        return (mp.loggamma(2 + t) / t - (1 - mp.euler)) / t

    def stirling_tail(a):
        return a * (mp.loggamma(1 + a) - (a + 0.5) * mp.log(a) + a - mp.log(2 * mp.pi) / 2)

    # Each interval has a margin for the rounding of the step that reduces to it.
    half_ln2, quarter_pi, widest_ratio = 0.3467, either(0.793, 0.7855), 0.1716
    yield (
        "exp",
        "exp(r) = 1 + r + r^2 P(r)",
        (exp_tail, lambda r: r**2 / mp.exp(r), -half_ln2, half_ln2, either(5, 10)),
    )
    yield (
        "expm1",
        "expm1(r) = r + r^2 P(r)",
        (exp_tail, lambda r: r**2 / mp.expm1(r), -half_ln2, half_ln2, either(5, 10)),
    )
    yield (
        "exp2",
        "2^r = 1 + r P(r)",
        (lambda r: (2**r - 1) / r, lambda r: r / 2**r, -0.5, 0.5, either(6, 11)),
    )
    yield (
        "log",
        "f32: log1p(f) = f + f^2 P(f). f64: 2 atanh(s) = 2 s + s^3 P(s^2)",
        either(
            (lambda f: (mp.log1p(f) - f) / f**2, lambda f: f**2 / mp.log1p(f), -0.293, 0.4143, 9),
            (
                of_square(lambda s: 2 * (mp.atanh(s) - s) / s**3),
                lambda z: z / 2,
                0,
                widest_ratio**2,
                7,
            ),
        ),
    )
    yield (
        "pow",
        "2 atanh(s) = 2 s + 2/3 s^3 + s^5 P(s^2)",
        (
            of_square(lambda s: 2 * (mp.atanh(s) - s - s**3 / 3) / s**5),
            *(lambda z: z * z / 2, 0, widest_ratio**2, either(3, 7)),
        ),
    )
    yield "sin", "sin(r) = r + r^3 P(r^2)", odd(mp.sin, quarter_pi, either(3, 6))
    yield (
        "cos",
        "cos(r) = 1 + r^2 P(r^2)",
        (
            of_square(lambda r: (mp.cos(r) - 1) / r**2),
            *(of_square(lambda r: r**2 / mp.cos(r)), 0, quarter_pi**2, either(4, 7)),
        ),
    )
    yield "asin", "asin(s) = s + s^3 P(s^2)", odd(mp.asin, 0.5, either(5, 12))
    yield "atan", "atan(t) = t + t^3 P(t^2)", odd(mp.atan, 1, either(9, 20))
    yield "tanh", "tanh(a) = a + a^3 P(a^2)", odd(mp.tanh, 0.625, either(5, 11))
    yield (
        "erf",
        "f32: erfc(a) = (1 - (a + a P(a)) / 4)^4. f64: erf(a) = a + a P(a^2)",
        either(
            (
                lambda a: 4 * (1 - mp.erfc(a) ** 0.25) / a - 1,
                # The extra weight at the far end makes erf(4) round to 1.
                *(lambda a: a * (mp.erfc(a) ** 0.75 + 1e-6) / mp.erf(a), 0, 4, 10),
            ),
            (of_square(lambda a: mp.erf(a) / a - 1), of_square(lambda a: a / mp.erf(a)), 0, 1, 12),
        ),
    )
    yield (
        "erf_far",
        "f64 only: log(erfc(1 + t)) = P(t)",
        either(
            None, (lambda t: mp.log(mp.erfc(1 + t)), lambda t: mp.erfc(1 + t) + 1e-14, 0, 5, 18)
        ),
    )
    yield (
        "erfc",
        "erfc(a) = exp(P(t) - a^2) / (a + 2), where t = (2 - a) / (2 + a)",
        (scaled_erfc, lambda t: 1, either(-0.68, -0.87), 1, either(11, 27)),
    )
    yield (
        "lgamma",
        "lgamma(2 + t) = t lgamma_slope + t^2 P(t)",
        # The weight is that of lgamma(1 + t), which is the smaller where this term is large.
        (
            lgamma_tail,
            lambda t: t * t / min(abs(mp.loggamma(k + t)) for k in (1, 2)),
            -0.5,
            0.5,
            either(9, 19),
        ),
    )
    yield (
        "stirling",
        "log(a!) = (a + 1/2) log(a) - a + log_root_two_pi + P(1 / a^2) / a",
        (
            of_square(lambda r: stirling_tail(1 / r)),
            mp.sqrt,
            0,
            either(14.5, 23.5) ** -2,
            either(2, 5),
        ),
    )


def parts(value, count, precision, first_rounding="n"):
    result = [rounded(value, precision, first_rounding)]
    while len(result) < count:
        result.append(rounded(value - sum(result), precision))
    return result


def constants(dtype):
    """Name, meaning and values of each field."""
    info = np.finfo(dtype)
    precision = info.nmant + 1
    for name, meaning, problem in polynomials(dtype is np.float32):
        values, error = fit(*problem, precision) if problem else ([], 0)
        print(f"{info.dtype} {name}: {float(error * 2**precision):.3f}", flush=True)
        yield name, meaning, values
    yield "ln2", "log(2)", parts(mp.ln2, 2, precision)
    yield "log2_e", "log2(e)", parts(1 / mp.ln2, 2, precision)
    yield "log10_e", "log10(e)", parts(1 / mp.ln10, 2, precision)
    yield "log10_2", "log10(2), in positive parts", parts(mp.log10(2), 2, precision, "d")
    yield "two_thirds", "2 / 3", parts(mp.mpf(2) / 3, 2, precision)
    yield "half_pi", "pi / 2", parts(mp.pi / 2, 3, precision)
    yield "lgamma_slope", "1 - Euler's constant", parts(1 - mp.euler, 2, precision)
    yield "log_root_two_pi", "log(2 pi) / 2", parts(mp.log(2 * mp.pi) / 2, 2, precision)


def words_of_two_over_pi(dtype):
    """The fraction's bits, as far as the largest float needs them."""
    info = np.finfo(dtype)
    count = (info.maxexp - info.nmant - 3) // info.bits + 4
    with mp.workprec(info.bits * (count + 1)):
        bits = int(mp.ldexp(2 / mp.pi, info.bits * count))
    return [bits >> (info.bits * at) & (2**info.bits - 1) for at in reversed(range(count))]


def spell(value, dtype):
    text = str(dtype(value))
    assert float(dtype(float(text))) == value
    return text


def main():
    text = ""
    for title, dtype in (("SINGLE", np.float32), ("DOUBLE", np.float64)):
        fields = list(constants(dtype))
        text += f"\n{title} = Constants(\n"
        for name, _, values in fields:
            text += f"{name}=({', '.join(spell(value, dtype) for value in values)}),\n"
        text += f"two_over_pi=({', '.join(map(hex, words_of_two_over_pi(dtype)))}),\n"
        text += f"quarter_pi={int(mp.nint(mp.ldexp(mp.pi / 4, np.finfo(dtype).bits))):#x},\n)\n"
    header = HEADER + "".join(
        f"    {name}: tuple[float, ...]  # {meaning}\n" for name, meaning, _ in fields
    )
    header += "    two_over_pi: tuple[int, ...]  # 2 / pi, in words of fixed point\n"
    header += "    quarter_pi: int  # pi / 4, in one such word\n"
    OUTPUT.write_text(header + text)
    subprocess.run([sys.executable, "-m", "ruff", "format", "--quiet", OUTPUT], check=True)


if __name__ == "__main__":
    main()
