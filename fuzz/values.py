"""Expressions of sized types: scalars and vectors."""

from __future__ import annotations

from fuzz import arrays, integers, statements, tame
from fuzz.scope import FLOATS, INTEGERS, SMALL_FLOATS, Scope, Type

_EXACT = ("sqrt", "floor", "ceil", "trunc", "rint")
_UNARY = (
    *(*_EXACT, "rsqrt", "recip", "cbrt", "exp", "exp2", "expm1", "log", "log2", "log10", "log1p"),
    *("sin", "cos", "tan", "asin", "acos", "atan", "sinh", "cosh", "tanh", "asinh", "acosh"),
    *("atanh", "erf", "erfc", "degrees", "radians"),
)
_BINARY = ("pow", "atan2", "hypot", "rhypot")
_EXTREMES = ("minimum", "maximum", "fmin", "fmax")
_BITS = ("count_ones", "leading_zeros", "trailing_zeros", "reverse_bits", "find_first_set")
_SCANS = ("inclusive_sum", "exclusive_sum", "inclusive_prod", "exclusive_prod")
_SHUFFLES = ("shuffle", "shuffle_xor", "shuffle_up", "shuffle_down")


def literal(scope: Scope, type: Type) -> str:
    if type.is_float and scope.program.is_tame:
        return str(scope.pick(tame.LITERALS))
    if type.is_float:
        return str(scope.pick((0.0, -0.0, 1.0, -1.0, 0.5, 2.0, 0.1, 3.0, -2.5, 1e-3, 300.0)))
    low, high = type.limits
    return str(scope.pick((0, 1, 2, 3, 7, 8, 100, low, high, high // 2 + 1, max(low, -1))))


def constant(scope: Scope, type: Type) -> str:
    if type.name == "bool":
        return scope.pick(("True", "False"))
    text = f"{type}({literal(scope, type)})"
    return f"cb.splat({text}, {type.lanes})" if type.lanes else text


def _converted(scope: Scope, type: Type, text: object) -> str:
    return tame.tamed(scope, type, f"{type}({text})")


def value(scope: Scope, type: Type, depth: int = 2) -> str:
    if type.name == "bool":
        return integers.condition(scope, depth)
    program = scope.program
    names = [each.name for each in scope.variables if each.type == type]
    if depth <= 0:
        return scope.one_of(
            (7 * bool(names), lambda: scope.pick(names)),
            (3, lambda: arrays.load(scope, type)),
            (0.7, lambda: constant(scope, type)),
            (not type.lanes, lambda: _converted(scope, type, integers.affine(scope))),
        )

    def operand(of: Type = type) -> str:
        return value(scope, of, depth - 1)

    def chosen() -> str:
        test = integers.condition(scope, depth - 1)
        if program.is_plain or scope.chance(0.5):
            return f"({operand()} if {test} else {operand()})"
        if type.lanes:
            test = f"{operand()} {scope.pick(integers.COMPARISONS)} {operand()}"
        return f"cb.select({test}, {operand()}, {operand()})"

    def through_small_float() -> str:
        small = Type(scope.pick(SMALL_FLOATS), type.lanes)
        inner = arrays.load(scope, small) if scope.chance(0.5) else f"{small}({operand()})"
        return _converted(scope, type, inner)

    is_rich, is_varying = not program.is_plain, not (scope.is_uniform or scope.is_pure)
    has_vectors = any(each.lanes for each in program.types)
    may_call = is_varying and program.budget > 0 and scope.depth < 4
    return scope.one_of(
        (2, lambda: value(scope, type, 0)),
        (9, lambda: (_float if type.is_float else _integer)(scope, type, depth - 1)),
        (1.5, chosen),
        (1.5, lambda: _converted(scope, type, operand(scope.any_type(type.lanes)))),
        (1.2, lambda: _mixed(scope, type, depth - 1)),
        (0.7 * is_rich, lambda: _reinterpreted(scope, type, depth - 1)),
        (0.4 * is_rich * type.is_float, through_small_float),
        (0.7 * (not type.lanes), lambda: _converted(scope, type, integers.integer(scope, depth))),
        (2.5 * has_vectors, lambda: (_built if type.lanes else _taken)(scope, type, depth - 1)),
        (3 * program.uses_planes * is_varying, lambda: _plane(scope, type, depth - 1)),
        (0.7 * may_call, lambda: tame.tamed(scope, type, statements.helper_call(scope, type))),
        (0.4 * program.is_tame * (not type.is_float), lambda: tame.scaled_integer(scope, type, 0)),
    )


def _call(scope: Scope, function: str, count: int, type: Type, depth: int) -> str:
    return f"{function}({', '.join(value(scope, type, depth) for _ in range(count))})"


def _right(scope: Scope, type: Type, depth: int) -> str:
    if scope.chance(0.25):
        return literal(scope, type)
    return value(scope, type.scalar if scope.chance(0.2) else type, depth)


def _without_nan(text: str) -> str:
    """The sign and payload of a NaN may differ between devices, so they must not be read."""
    return f"cb.fmin({text}, math.inf)"


def _float(scope: Scope, type: Type, depth: int) -> str:
    if scope.program.is_tame:
        return tame.arithmetic(scope, type, depth)

    def operand() -> str:
        return value(scope, type, depth)

    def call(names: tuple[str, ...], count: int, module: str = "cb.") -> str:
        return _call(scope, module + scope.pick(names), count, type, depth)

    is_rich = not scope.program.is_plain
    # The library's functions are long, and each piece of a wide vector gets a copy.
    library = 1 if type.lanes <= 4 else 0.15
    return scope.one_of(
        (8, lambda: f"({operand()} {scope.pick('++--**/')} {_right(scope, type, depth)})"),
        (2, lambda: f"({operand()} * {operand()} {scope.pick('+-')} {operand()})"),
        (0.3 * library, lambda: f"({operand()} {scope.pick(('%', '//'))} {operand()})"),
        (1, lambda: f"{scope.pick(('-', 'abs'))}({operand()})"),
        (not type.lanes, lambda: call(("min", "max"), 2, "")),
        (1, lambda: call(_EXACT, 1, "cb." if is_rich else "np.")),
        (1.2 * is_rich * library, lambda: call(_UNARY, 1)),
        (0.3 * is_rich * library, lambda: call(_BINARY, 2)),
        (is_rich, lambda: call(_EXTREMES, 2)),
        (0.7 * is_rich, lambda: call(("fma", "clamp"), 3)),
        (0.3 * is_rich, lambda: f"cb.copysign({operand()}, {_without_nan(operand())})"),
        (0.3 * is_rich, lambda: f"(({operand()}) ** {scope.pick((2, 3, -1, 0, 5))})"),
    )


def _integer(scope: Scope, type: Type, depth: int) -> str:
    def operand() -> str:
        return value(scope, type, depth)

    def divisor() -> str:
        if scope.chance(0.5):
            return str(scope.pick((1, 2, 3, 7, 16, 100, *((-1, -4) if type.limits[0] else ()))))
        return f"({operand()} | 1)"

    def shifted() -> str:
        counts = (operand(), f"({operand()} & {type.bits - 1})", scope.between(0, type.bits + 1))
        return f"({operand()} {scope.pick(('<<', '>>'))} {scope.pick(counts)})"

    def call(names: tuple[str, ...], count: int) -> str:
        return f"{type}({_call(scope, 'cb.' + scope.pick(names), count, type, depth)})"

    is_rich = not scope.program.is_plain
    return scope.one_of(
        (8, lambda: f"({operand()} {scope.pick('++--**&|^')} {_right(scope, type, depth)})"),
        (1.5, lambda: f"({operand()} {scope.pick(('//', '%'))} {divisor()})"),
        (1.5, shifted),
        (1, lambda: f"{scope.pick(('-', '~', 'abs'))}({operand()})"),
        (not type.lanes, lambda: _call(scope, scope.pick(("min", "max")), 2, type, depth)),
        (0.3, lambda: f"(({operand()}) ** {scope.between(0, 3)})"),
        (is_rich, lambda: call(_BITS, 1)),
        (is_rich, lambda: call(("mul_hi", "saturating_add", "saturating_sub", *_EXTREMES[:2]), 2)),
        (0.2 * is_rich, lambda: call(("clamp",), 3)),
        (0.3 * is_rich, lambda: f"cb.trunc_div({operand()}, {divisor()})"),
    )


def _mixed(scope: Scope, type: Type, depth: int) -> str:
    left, right = scope.any_type(type.lanes), scope.any_type(scope.pick((0, type.lanes)))
    names = {left.name, right.name}
    has_no_promotion = "u64" in names and any(name[0] == "i" for name in names)
    # NumPy widens a float to hold an integer, and Cubelet does not.
    is_plain, is_tame = scope.program.is_plain, scope.program.is_tame
    if has_no_promotion or ((is_plain or is_tame) and left.is_float != right.is_float):
        right = left
    symbol = scope.pick("+-*/" if (left.is_float or not is_plain) and not is_tame else "+-*")
    text = f"{value(scope, left, depth)} {symbol} {value(scope, right, depth)}"
    return _converted(scope, type, text)


def _reinterpreted(scope: Scope, type: Type, depth: int) -> str:
    bits = type.bits * max(type.lanes, 1)
    sources = []
    for name in (*INTEGERS, *FLOATS):
        lanes, rest = divmod(bits, Type(name).bits)
        if not rest and Type(name).bits == type.bits:
            sources += [Type(name, type.lanes)] * 4
        elif not rest and 1 < lanes <= 16 and type.lanes > 1:
            sources.append(Type(name, lanes))
    source = scope.pick([each for each in sources if each.name not in scope.program.lacks])
    if scope.program.is_tame:
        return tame.reinterpreted(scope, source, type, depth)
    text = value(scope, source, depth)
    return f"cb.reinterpret({_without_nan(text) if source.is_float else text}, {type})"


def _built(scope: Scope, type: Type, depth: int) -> str:
    if scope.chance(0.4):
        return f"cb.splat({value(scope, type.scalar, depth)}, {type.lanes})"
    if type.lanes <= 5:
        return _call(scope, "cb.vector", type.lanes, type.scalar, 0)
    order = [scope.between(0, type.lanes - 1) for _ in range(type.lanes)]
    return f"(lambda v: cb.vector(*[v[k] for k in {tuple(order)}]))({value(scope, type, depth)})"


def _taken(scope: Scope, type: Type, depth: int) -> str:
    whole = scope.pick([each for each in scope.program.types if each.lanes])
    vector = f"({value(scope, whole, depth)})"
    has_geometry = whole.is_float and not scope.program.is_tame

    def reduced() -> str:
        name = scope.pick(("sum", "prod", "min", "max"))
        return f"{tame.reducible(scope, whole, vector, name)}.{name}()"

    text = scope.one_of(
        (3, lambda: f"{vector}[{integers.small(scope, 0, whole.lanes - 1)}]"),
        (3, reduced),
        (has_geometry, lambda: f"cb.dot({vector}, {value(scope, whole, depth)})"),
        (0.5 * has_geometry, lambda: f"cb.magnitude({vector})"),
        (0.3 * has_geometry, lambda: f"cb.normalize({vector})[{whole.lanes - 1}]"),
    )
    return _converted(scope, type, text)


def _plane(scope: Scope, type: Type, depth: int) -> str:
    operand = value(scope, type, depth)
    source = scope.pick((scope, scope.uniform()))

    def combined(names: tuple[str, ...]) -> str:
        name = scope.pick(names)
        return f"{name}({tame.reducible(scope, type, operand, name)})"

    def unit(chooser: Scope, beyond: int) -> str:
        number = integers.small(chooser, 0, 31 + beyond)
        return f"{number} % (cb.PLANE_DIM + {beyond})" if scope.program.is_tame else number.text

    text = scope.one_of(
        (3 * (type.lanes < 8), lambda: combined(("sum", "prod", "min", "max"))),
        (2 * (type.lanes < 8), lambda: combined(_SCANS)),
        (3, lambda: f"{scope.pick(_SHUFFLES)}({operand}, {unit(source, 2)})"),
        (1, lambda: f"broadcast({operand}, {unit(scope.uniform(), 0)})"),
        (not type.lanes, lambda: f"ballot({integers.condition(scope, depth)})"),
    )
    return _converted(scope, type, f"cb.plane.{text}")
