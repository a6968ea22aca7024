"""The table of the math library: one row for each function, which is the detail of `ops.math`.

To add a function, write its implementation in `_mathlib` and its row here. If it is to have a name
in `cb`, also give it a documented signature in `_lang/functions.py` and export that.

Rows name code by text, since this layer may import neither the library nor the language.
"""

from __future__ import annotations

import math
from typing import NamedTuple

from cubelet._records import dataclass


class Approximation(NamedTuple):
    """What an f32 function is under `fast_math`, in terms of the hardware's approximations.

    It is `instruction(x * input_scale) * output_scale / divisor(x)`.
    """

    instruction: str
    input_scale: float = 1.0
    output_scale: float = 1.0
    divisor: str | None = None


@dataclass(frozen=True, slots=True, repr=False)
class MathFunction:
    name: str
    implementation: str
    """A function of `_mathlib`, as `module.function`."""
    arity: int
    spellings: str = ""
    """The functions of `cb`, `math` and `np` that mean this one, with spaces between them.

    A row has none if the front end reaches it through an operator or a lowering of its own.
    """
    approximation: Approximation | None = None
    first_step: str | None = None
    """A function of `_mathlib` that does the work that needs only the first argument.

    The implementation gets its results as further arguments. Calls that agree in the first
    argument, such as `x ** a` and `x ** b`, can then share that work.
    """
    has_general_branch: bool = False
    """Whether the implementation's one `if` only saves time: its branch is right for any input."""
    derivative: str | None = None
    """A function of `_mathlib` from the arguments and the result to the partial derivatives.

    This is for automatic differentiation. No pass reads it yet, and no row has one.
    """

    def __repr__(self) -> str:
        return self.name


_Row, _Fast = MathFunction, Approximation

_TABLE = (
    _Row(
        "exp",
        "exponentials.exp",
        1,
        "cb.exp math.exp np.exp",
        _Fast("exp2", math.log2(math.e)),
        has_general_branch=True,
    ),
    _Row("exp2", "exponentials.exp2", 1, "cb.exp2 math.exp2 np.exp2", _Fast("exp2")),
    _Row("expm1", "exponentials.expm1", 1, "cb.expm1 math.expm1 np.expm1"),
    _Row("sinh", "exponentials.sinh", 1, "cb.sinh math.sinh np.sinh"),
    _Row("cosh", "exponentials.cosh", 1, "cb.cosh math.cosh np.cosh"),
    _Row("tanh", "exponentials.tanh", 1, "cb.tanh math.tanh np.tanh", _Fast("tanh")),
    _Row("log", "logarithms.log", 1, "cb.log math.log np.log", _Fast("log2", 1.0, math.log(2))),
    _Row("log2", "logarithms.log2", 1, "cb.log2 math.log2 np.log2", _Fast("log2")),
    _Row(
        "log10",
        "logarithms.log10",
        1,
        "cb.log10 math.log10 np.log10",
        _Fast("log2", 1.0, math.log10(2)),
    ),
    _Row("log1p", "logarithms.log1p", 1, "cb.log1p math.log1p np.log1p"),
    _Row("asinh", "logarithms.asinh", 1, "cb.asinh math.asinh np.asinh"),
    _Row("acosh", "logarithms.acosh", 1, "cb.acosh math.acosh np.acosh"),
    _Row("atanh", "logarithms.atanh", 1, "cb.atanh math.atanh np.atanh"),
    _Row("logaddexp", "log_sums.logaddexp", 2, "np.logaddexp"),
    _Row("logaddexp2", "log_sums.logaddexp2", 2, "np.logaddexp2"),
    _Row("pow", "powers.pow", 2, "cb.pow math.pow", first_step="powers.log_of_magnitude"),
    _Row("power", "powers.power", 2),
    _Row("rsqrt", "powers.rsqrt", 1, "cb.rsqrt", _Fast("rsqrt")),
    _Row("cbrt", "powers.cbrt", 1, "cb.cbrt math.cbrt np.cbrt"),
    _Row("hypot", "powers.hypot", 2, "cb.hypot math.hypot np.hypot"),
    _Row("rhypot", "powers.rhypot", 2, "cb.rhypot"),
    _Row("sin", "trigonometry.sin", 1, "cb.sin math.sin np.sin", _Fast("sin")),
    _Row("cos", "trigonometry.cos", 1, "cb.cos math.cos np.cos", _Fast("cos")),
    _Row("tan", "trigonometry.tan", 1, "cb.tan math.tan np.tan", _Fast("sin", divisor="cos")),
    _Row("asin", "trigonometry.asin", 1, "cb.asin math.asin np.asin"),
    _Row("acos", "trigonometry.acos", 1, "cb.acos math.acos np.acos"),
    _Row("atan", "trigonometry.atan", 1, "cb.atan math.atan np.atan"),
    _Row("atan2", "trigonometry.atan2", 2, "cb.atan2 math.atan2 np.atan2"),
    _Row("erf", "error_functions.erf", 1, "cb.erf math.erf"),
    _Row("erfc", "error_functions.erfc", 1, "cb.erfc math.erfc"),
    _Row("gamma", "gamma_functions.gamma", 1, "math.gamma"),
    _Row("lgamma", "gamma_functions.lgamma", 1, "math.lgamma"),
    _Row("floor_div", "remainders.floor_div", 2),
    _Row("floor_mod", "remainders.floor_mod", 2),
    _Row("fmod", "remainders.fmod", 2),
    _Row("remainder", "remainders.remainder", 2, "math.remainder"),
    _Row("frexp_fraction", "representation.frexp_fraction", 1),
    _Row("frexp_exponent", "representation.frexp_exponent", 1),
    _Row("ldexp", "representation.ldexp", 2),
    _Row("modf_fraction", "representation.modf_fraction", 1),
    _Row("ulp", "representation.ulp", 3),
    _Row("spacing", "representation.spacing", 4),
    _Row("next_bits", "representation.next_bits", 3),
    _Row("heaviside", "comparisons.heaviside", 2, "np.heaviside"),
    _Row("python_isclose", "comparisons.python_isclose", 4),
    _Row("numpy_isclose", "comparisons.numpy_isclose", 5),
    _Row("round_to_places", "decimals.round_to_places", 4),
    _Row("round_to_tens", "decimals.round_to_tens", 4),
    _Row("gcd", "integers.gcd", 2),
    _Row("isqrt", "integers.isqrt", 1),
    _Row("perm", "integers.perm", 2),
    _Row("comb", "integers.comb", 2),
)
MATH_FUNCTIONS = {row.name: row for row in _TABLE}
