"""Expressions of type `int`, whose intervals show that they never overflow, and conditions."""

from __future__ import annotations

from fuzz import arrays, values
from fuzz.intervals import combine, literal
from fuzz.scope import Int, Scope, Type

COMPARISONS = ("<", "<=", ">", ">=", "==", "!=")


def within(scope: Scope, number: Int, low: int, high: int) -> Int:
    if low <= number.low and number.high <= high:
        return number
    if scope.chance(0.25):
        return combine(combine(number, "max", low), "min", high)
    count = high - low + 1
    if scope.chance(0.3):
        number = combine(number, "&", (1 << count.bit_length() - 1) - 1)
    else:
        number = combine(number, "%", count)
    return combine(number, "+", low) if low else number


def small(scope: Scope, low: int, high: int) -> Int:
    if scope.chance(0.25):
        return literal(scope.between(low, high))
    return within(scope, integer(scope, 1), low, high)


def variable(scope: Scope) -> Int:
    known = [each.type for each in scope.variables if isinstance(each.type, Int)]
    if scope.chance(0.7):
        known = [each for each in known if each.low < each.high] or known
    return scope.pick(known[-2:] if scope.chance(0.4) else known)


def affine(scope: Scope) -> Int:
    number = variable(scope)
    for _ in range(scope.between(0, 2)):
        if scope.chance(0.4):
            number = combine(number, "*", scope.pick((2, 3, 4, -1, -2, 16)))
        other = variable(scope) if scope.chance(0.5) else literal(scope.between(0, 9))
        operands = (number, other) if scope.chance(0.8) else (other, number)
        number = combine(operands[0], scope.pick("++-"), operands[1])
    return number


def integer(scope: Scope, depth: int = 2) -> Int:
    if depth <= 0:
        return variable(scope)

    def operand() -> Int:
        return integer(scope, depth - 1) if scope.chance(0.6) else affine(scope)

    def by_constant(symbol: str, *constants: int) -> Int:
        return combine(operand(), symbol, scope.pick(constants))

    def divided() -> Int:
        if scope.program.fault == "zero_division":
            left = operand()
            most = max(-left.low, left.high)
            return Int(f"({left} // (one * {operand()}))", -most, most)
        return combine(operand(), scope.pick(("//", "%")), small(scope, 1, 9))

    def wrapped() -> Int:
        type = Type(scope.pick(("i8", "u8", "i16", "u16")))
        inner = (
            operand() if scope.chance(0.5) else values.value(scope, scope.any_type(0), depth - 1)
        )
        text = f"{type}({inner})"
        if scope.chance(0.5):
            text += f" {scope.pick('+-*')} {type}({scope.pick((3, 100, 120, type.limits[1] - 5))})"
        return Int(f"int({text})", *type.limits)

    def chosen() -> Int:
        a, b = operand(), operand()
        text = f"({a} if {condition(scope, depth - 1)} else {b})"
        return Int(text, min(a.low, b.low), max(a.high, b.high))

    def absolute() -> Int:
        number = operand()
        return Int(f"abs({number})", 0, max(-number.low, number.high))

    return scope.one_of(
        (6, lambda: affine(scope)),
        (3, lambda: by_constant(scope.pick(("//", "%")), 2, 3, 4, 7, 8, 16, 32, 48, 64, -3, -16)),
        (1.5, lambda: by_constant(scope.pick((">>", ">>", "<<")), 1, 2, 3, 4, 5)),
        (1.5, lambda: by_constant(scope.pick("&&|^"), 1, 3, 7, 15, 16, 31, 48, -4, -16)),
        (2, lambda: combine(operand(), scope.pick((*"+-*&|^", "min", "max")), operand())),
        (4 if scope.program.fault == "zero_division" else 1, divided),
        (2, wrapped),
        (1, chosen),
        (0.5, absolute),
        (0.3, lambda: Int(f"int({condition(scope, depth - 1)})", 0, 1)),
    )


def condition(scope: Scope, depth: int = 2) -> str:
    program = scope.program

    def threshold() -> str:
        number = integer(scope, min(depth, 2))
        # Ends of the interval test range analysis, and the middle splits the units.
        ends = (number.low, number.high, min(max(scope.between(0, 20), number.low), number.high))
        limit = scope.pick((*ends, ends[2], *[(number.low + number.high) // 2] * 2))
        return f"{number} {scope.pick(COMPARISONS)} {limit}"

    def typed() -> str:
        type = scope.any_type(None if depth > 0 else 0)
        other = scope.any_type(type.lanes)
        if other.is_float != type.is_float or scope.chance(0.6):
            other = type
        left, right = (values.value(scope, each, depth - 1) for each in (type, other))
        test = f"{left} {scope.pick(COMPARISONS)} {right}"
        if type.is_float and scope.chance(0.2):
            module = "math" if program.is_plain else "cb"
            test = f"{module}.{scope.pick(('isnan', 'isinf', 'isfinite'))}({left})"
        return f"({test}).{scope.pick(('any', 'all'))}()" if type.lanes else test

    def part() -> str:
        return condition(scope, depth - 1)

    def ordered(count: int) -> str:
        symbol = scope.pick(COMPARISONS if count == 2 else ("<", "<="))
        return f" {symbol} ".join(integer(scope, 1).text for _ in range(count))

    flags = [each.name for each in scope.variables if each.type == Type("bool")]
    has_planes = program.uses_planes and not (scope.is_uniform or scope.is_pure) and depth > 0
    text = scope.one_of(
        (3, threshold),
        (3, lambda: f"{affine(scope)} % {scope.between(2, 5)} {scope.pick(('==', '!=', '>'))} 0"),
        (2, lambda: ordered(2)),
        (0.5, lambda: ordered(3)),
        (3 * (depth > 0), typed),
        (2 * bool(flags), lambda: scope.pick(flags)),
        (0.5 * (depth > 0), lambda: arrays.load(scope, Type("bool"))),
        (2 * (depth > 0), lambda: f"{part()} {scope.pick(('and', 'or', *'&|^'))} {part()}"),
        (0.5 * (depth > 0), lambda: f"not {part()}"),
        (has_planes, lambda: f"cb.plane.{scope.pick(('any', 'all'))}({part()})"),
        (0.5 * has_planes, lambda: "cb.plane.elect()"),
    )
    return f"({text})"
