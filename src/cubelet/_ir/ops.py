"""The operation table: each operation's typing, effect and exact meaning.

Arithmetic never converts or broadcasts its operands. It is also total: integers wrap, and a
division by zero gives 0, so passes may run it speculatively. Where the language calls such a case a
fault, the front end emits a separate `require`.

A new primitive needs an entry here, a signature in `_lang/primitives.py`, and either an `expand`
rule or a line in each emitter's table.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from cubelet._ir import evaluation as exact
from cubelet._ir import vectors
from cubelet._ir.assembly import Assembly, TensorMap
from cubelet._ir.collectives import Collective
from cubelet._ir.conversion import convert
from cubelet._ir.evaluation import plain
from cubelet._ir.math_functions import MathFunction
from cubelet._ir.nodes import Buffer, Label, Value
from cubelet._ir.opcode import Effect, Opcode, Role
from cubelet._ir.reports import Fault, Message
from cubelet._ir.types import Kind, Type

SAME, LANE, TEST, BOOL = Role.SAME, Role.LANE, Role.TEST, Role.BOOL
INDEX, ELEMENT, OWN, FLOW = Role.INDEX, Role.ELEMENT, Role.OWN, Role.FLOW

_FLOATS = frozenset({Kind.FLOAT})
_INTEGERS = frozenset({Kind.SIGNED, Kind.UNSIGNED})
_NUMBERS = _FLOATS | _INTEGERS
_BITS = _INTEGERS | {Kind.BOOL}

Emit = Callable[..., Value]
"""`Builder.emit`, as the rules of an entry receive it."""


def _lanewise(
    name: str,
    roles: int | tuple[Role, ...],
    kinds: frozenset[Kind] | None,
    evaluate: Callable[..., Any] | None,
    result: Role = SAME,
    **properties: Any,
) -> Opcode:
    roles = (SAME,) * roles if isinstance(roles, int) else roles
    return Opcode(name, roles, result, kinds=kinds, evaluate=evaluate, per_lane=True, **properties)


def clamp_to(emit: Emit, type: Type, value: Value) -> Value:
    """Saturate an integer to the range of a narrower `type`."""
    return emit(min_, emit(max_, value, type.minimum), type.maximum)


# Arithmetic

add = _lanewise("add", 2, _NUMBERS, plain(np.add), commutes=True)
sub = _lanewise("sub", 2, _NUMBERS, plain(np.subtract))
mul = _lanewise("mul", 2, _NUMBERS, plain(np.multiply), commutes=True)
neg = _lanewise("neg", 1, _NUMBERS, plain(np.negative))
abs_ = _lanewise("abs", 1, _NUMBERS, plain(np.abs))
min_ = _lanewise("min", 2, _NUMBERS, lambda _, a, b: np.where(b < a, b, a))
"""As in Python, this gives the first operand unless the second is less."""
max_ = _lanewise("max", 2, _NUMBERS, lambda _, a, b: np.where(b > a, b, a))

floor_div = _lanewise("floor_div", 2, _INTEGERS, plain(np.floor_divide))
floor_mod = _lanewise("floor_mod", 2, _INTEGERS, plain(np.remainder))
trunc_div = _lanewise("trunc_div", 2, _INTEGERS, exact.trunc_div)
trunc_mod = _lanewise("trunc_mod", 2, _INTEGERS, exact.trunc_mod)
QUOTIENTS, REMAINDERS = frozenset({floor_div, trunc_div}), frozenset({floor_mod, trunc_mod})
mul_hi = _lanewise(
    "mul_hi",
    2,
    _INTEGERS,
    exact.mul_hi,
    commutes=True,
    widen=lambda emit, narrow, a, b: emit(shift_right, emit(mul, a, b), narrow.bits),
)
saturating_add: Opcode = _lanewise(
    "saturating_add",
    2,
    _INTEGERS,
    exact.saturating_add,
    commutes=True,
    widen=lambda emit, narrow, a, b: clamp_to(emit, narrow, emit(saturating_add, a, b)),
)
saturating_sub: Opcode = _lanewise(
    "saturating_sub",
    2,
    _INTEGERS,
    exact.saturating_sub,
    widen=lambda emit, narrow, a, b: clamp_to(emit, narrow, emit(saturating_sub, a, b)),
)

div = _lanewise("div", 2, _FLOATS, plain(np.divide))
fma = _lanewise("fma", 3, _FLOATS, exact.fma)
sqrt = _lanewise("sqrt", 1, _FLOATS, plain(np.sqrt))
floor = _lanewise("floor", 1, _FLOATS, plain(np.floor))
ceil = _lanewise("ceil", 1, _FLOATS, plain(np.ceil))
trunc = _lanewise("trunc", 1, _FLOATS, plain(np.trunc))
rint = _lanewise("rint", 1, _FLOATS, plain(np.rint))
copysign = _lanewise("copysign", 2, _FLOATS, plain(np.copysign))
minimum = _lanewise("minimum", 2, _FLOATS, exact.ordering_zeros(np.minimum, True), commutes=True)
maximum = _lanewise("maximum", 2, _FLOATS, exact.ordering_zeros(np.maximum, False), commutes=True)
fmin = _lanewise("fmin", 2, _FLOATS, exact.ordering_zeros(exact.fmin, True), commutes=True)
fmax = _lanewise("fmax", 2, _FLOATS, exact.ordering_zeros(exact.fmax, False), commutes=True)

math = Opcode("math", (SAME,), SAME, kinds=_NUMBERS, rest=SAME, per_lane=True, detail=MathFunction)
"""The math library's function in `detail`. A pass inlines it, or makes it a `calls.call`."""
power = _lanewise("power", (SAME, OWN), _NUMBERS, None)
"""Repeated multiplication, for a run-time integer exponent. The math library inlines it."""

# Bits

and_ = _lanewise("and", 2, _BITS, plain(np.bitwise_and), commutes=True)
or_ = _lanewise("or", 2, _BITS, plain(np.bitwise_or), commutes=True)
xor = _lanewise("xor", 2, _BITS, plain(np.bitwise_xor), commutes=True)
not_ = _lanewise("not", 1, _BITS, plain(np.invert))
shift_left = _lanewise("shift_left", (SAME, OWN), _INTEGERS, exact.shift_left)
"""The count has any integer type with the same number of lanes. A count that is negative, or is at
least the width, shifts every bit out."""
shift_right: Opcode = _lanewise("shift_right", (SAME, OWN), _INTEGERS, exact.shift_right)


def _bit_fields(type: Type) -> Iterator[tuple[int, int]]:
    """Each field width 1, 2, 4 and so on, with the mask of every other field of that width."""
    for step in range(type.bits.bit_length() - 1):
        width = 1 << step
        yield width, type.unsigned.maximum // ((1 << width) + 1)


def _add_fields(emit: Emit, x: Value) -> Value:
    for width, mask in _bit_fields(x.type):
        x = emit(add, emit(and_, x, mask), emit(and_, emit(shift_right, x, width), mask))
    return x


def _swap_fields(emit: Emit, x: Value) -> Value:
    for width, mask in _bit_fields(x.type):
        raised = emit(shift_left, emit(and_, x, mask), width)
        x = emit(or_, raised, emit(and_, emit(shift_right, x, width), mask))
    return x


def _count_zeros_in_words(emit: Emit, code: Opcode, near: Value, far: Value) -> tuple[Value, Value]:
    """The zeros of the `far` word count only if the `near` word has nothing else."""
    count = emit(add, emit(code, near), emit(select, emit(eq, near, 0), emit(code, far), 0))
    return count, emit(and_, near, 0)


count_ones: Opcode = _lanewise(
    "count_ones",
    1,
    _INTEGERS,
    exact.count_ones,
    widen=lambda emit, narrow, x: emit(count_ones, emit(and_, x, narrow.unsigned.maximum)),
    split=lambda emit, low, high: (
        emit(add, emit(count_ones, low), emit(count_ones, high)),
        emit(and_, low, 0),
    ),
    expand=_add_fields,
)
leading_zeros: Opcode = _lanewise(
    "leading_zeros",
    1,
    _INTEGERS,
    lambda type, x: exact.trailing_zeros(type, reverse_bits.apply(type, x)),
    widen=lambda emit, narrow, x: emit(
        sub, emit(leading_zeros, emit(and_, x, narrow.unsigned.maximum)), 32 - narrow.bits
    ),
    split=lambda emit, low, high: _count_zeros_in_words(emit, leading_zeros, high, low),
    expand=lambda emit, x: emit(trailing_zeros, emit(reverse_bits, x)),
)
trailing_zeros: Opcode = _lanewise(
    "trailing_zeros",
    1,
    _INTEGERS,
    exact.trailing_zeros,
    widen=lambda emit, narrow, x: emit(min_, emit(trailing_zeros, x), narrow.bits),
    split=lambda emit, low, high: _count_zeros_in_words(emit, trailing_zeros, low, high),
    expand=lambda emit, x: emit(count_ones, emit(and_, emit(not_, x), emit(sub, x, 1))),
)
reverse_bits: Opcode = _lanewise(
    "reverse_bits",
    1,
    _INTEGERS,
    lambda type, x: (
        np.packbits(np.unpackbits(x.byteswap().ravel().view(np.uint8)), bitorder="little")
        .view(type.dtype)
        .reshape(x.shape)
    ),
    widen=lambda emit, narrow, x: emit(shift_right, emit(reverse_bits, x), 32 - narrow.bits),
    split=lambda emit, low, high: (emit(reverse_bits, high), emit(reverse_bits, low)),
    expand=_swap_fields,
)

# Comparisons and selection

eq = _lanewise("eq", 2, None, plain(np.equal), TEST, commutes=True)
ne = _lanewise("ne", 2, None, plain(np.not_equal), TEST, commutes=True)
lt = _lanewise("lt", 2, _NUMBERS, plain(np.less), TEST)
le = _lanewise("le", 2, _NUMBERS, plain(np.less_equal), TEST)
gt = _lanewise("gt", 2, _NUMBERS, plain(np.greater), TEST)
ge = _lanewise("ge", 2, _NUMBERS, plain(np.greater_equal), TEST)
isnan = _lanewise("isnan", 1, _FLOATS, plain(np.isnan), TEST)
isinf = _lanewise("isinf", 1, _FLOATS, plain(np.isinf), TEST)
isfinite = _lanewise("isfinite", 1, _FLOATS, plain(np.isfinite), TEST)
in_bounds = _lanewise("in_bounds", 2, _INTEGERS, lambda _, i, n: (i >= 0) & (i < n), TEST)
"""`0 <= index < length`, for a length that is not negative."""
COMPARISONS = frozenset({eq, ne, lt, le, gt, ge, in_bounds})
select = _lanewise("select", (TEST, SAME, SAME), None, plain(np.where))
within = _lanewise("within", 3, _INTEGERS, lambda _, counter, low, high: counter)
"""A value, such as a loop's counter, with the promise that `low <= value < high`."""

# Conversions

cast = _lanewise("cast", (OWN,), None, convert, OWN)
"""Converts with one rounding. It wraps between integers, saturates from a float to an integer, and
compares with zero to make a bool."""
reinterpret = Opcode("reinterpret", (OWN,), OWN, evaluate_vector=vectors.reinterpret)
"""The same bytes, lowest lane first, as a type of the same total size."""

# Vectors

vector = Opcode("vector", (), SAME, rest=LANE, evaluate_vector=vectors.concatenate)
splat = Opcode("splat", (LANE,), SAME, evaluate_vector=vectors.splat)
extract = Opcode("extract", (SAME, INDEX), LANE, evaluate_vector=vectors.extract)
"""One lane. An index outside the vector gives an unspecified one of its lanes."""
insert = Opcode("insert", (SAME, INDEX, LANE), SAME, evaluate_vector=vectors.insert)
"""A copy with one lane replaced. An index outside the vector replaces none."""
shuffle = Opcode("shuffle", (), OWN, rest=OWN, detail=tuple, evaluate_vector=vectors.shuffle)
"""Concatenates the operands, and picks the lanes whose numbers are in `detail`."""
reduce = Opcode("reduce", (SAME,), LANE, detail=Opcode, evaluate_vector=vectors.reduce)
"""Combines all lanes by the opcode in `detail`, in the order that `vectors.halve` defines."""

# Memory. The first operand is an offset into the buffer in `detail`. The lanes of a vector are
# adjacent in memory.

load = Opcode("load", (INDEX, TEST), ELEMENT, Effect.READ, detail=Buffer)
"""`load(offset, guard)`. Where the guard is false, it gives 0 and does not touch memory."""
store = Opcode("store", (INDEX, TEST, ELEMENT), None, Effect.WRITE, detail=Buffer)
"""`store(offset, guard, value)`. Where the guard is false, it does nothing."""


def _atomic(name: str, values: int, result: Role | None = ELEMENT) -> Opcode:
    roles = (INDEX, *(ELEMENT,) * values)
    return Opcode(f"atomic_{name}", roles, result, Effect.WRITE, detail=Buffer)


# Atomics have relaxed ordering, act on scalars, take no guard, and give the old value. On floats,
# `atomic_min` and `atomic_max` combine as `minimum` and `maximum` do.
atomic_add, atomic_sub = _atomic("add", 1), _atomic("sub", 1)
atomic_min, atomic_max = _atomic("min", 1), _atomic("max", 1)
atomic_and, atomic_or, atomic_xor = _atomic("and", 1), _atomic("or", 1), _atomic("xor", 1)
atomic_exchange = _atomic("exchange", 1)
atomic_compare_exchange = _atomic("compare_exchange", 2)
atomic_load = _atomic("load", 0)
atomic_store = _atomic("store", 1, None)
ATOMICS = frozenset(
    {atomic_add, atomic_sub, atomic_min, atomic_max, atomic_and, atomic_or, atomic_xor}
    | {atomic_exchange, atomic_compare_exchange, atomic_load, atomic_store}
)


def atomic_update(code: Opcode, element: Type) -> Opcode | None:
    """How an atomic combines the old value with its operand, if it does."""
    least, greatest = (minimum, maximum) if element.is_float else (min_, max_)
    return {
        atomic_add: add, atomic_sub: sub, atomic_min: least, atomic_max: greatest,
        atomic_and: and_, atomic_or: or_, atomic_xor: xor,
    }.get(code)  # fmt: skip


def identity(code: Opcode, type: Type) -> float:
    """The number that changes no value when an associative operation combines it with one."""
    if code in (min_, minimum):
        return np.inf if type.is_float else type.maximum
    if code in (max_, maximum):
        return -np.inf if type.is_float else type.minimum
    return type.wrap(-1) if code is and_ else 1 if code is mul else -0.0 if type.is_float else 0


# A unit's position. Each gives an `int`, and `detail` is the axis.

index = Opcode("index", (), OWN, detail=int)
"""The unit's index along one axis of the shape that was passed to `.over`."""
cube_position = Opcode("cube_position", (), OWN, detail=int)
"""The cube's position in the grid, where axis 0 is x."""
unit_position = Opcode("unit_position", (), OWN, detail=int | None)
"""The unit's position in its cube, or its flat position if the axis is None."""

# Barriers and plane operations. A unit is "present" if it reaches the operation in the same branch
# and the same loop iteration.

sync_cube = Opcode("sync_cube", (), None, Effect.ORDER, detail=str | None)
sync_count = Opcode("sync_count", (BOOL,), OWN, Effect.ORDER)
"""A `sync_cube` that gives the number of units whose flag is true, as an i32."""
sync_plane = Opcode("sync_plane", (), None, Effect.ORDER)
fence = Opcode("fence", (), None, Effect.ORDER)
plane_ballot = Opcode("plane_ballot", (BOOL,), OWN, Effect.CONVERGENT)
"""A u64 with a bit for each unit that is present and whose flag is true."""
plane_shuffle = Opcode("plane_shuffle", (SAME, INDEX), SAME, Effect.CONVERGENT)
"""The scalar of the unit at an i32 position in the plane, or the caller's if none is present."""
plane_reduce = Opcode("plane_reduce", (SAME,), SAME, Effect.CONVERGENT, _NUMBERS, detail=Opcode)
"""Combines the present units' scalars by `detail`, which is `add`, `mul`, `min_` or `max_`, or for
floats `minimum` or `maximum`."""


class Scan(NamedTuple):
    combiner: Opcode
    """Either `add` or `mul`."""
    is_exclusive: bool


plane_scan = Opcode("plane_scan", (SAME,), SAME, Effect.CONVERGENT, _NUMBERS, detail=Scan)
"""A prefix sum or product of the present units' scalars. Absent units do not affect its order."""

# Operations for `cb.ptx` and copy engines. The front end emits them only if the target has those.

assembly = Opcode("assembly", (), None, Effect.ORDER, rest=OWN, detail=Assembly)
"""Inline PTX, with any number of results."""
pure_assembly = Opcode("pure_assembly", (), None, rest=OWN, detail=Assembly)
address = Opcode("address", (INDEX,), OWN, detail=Buffer)
"""The address of an element, for PTX that only reads it: a u32 in shared memory, else a u64."""
expose = Opcode("expose", (INDEX,), OWN, Effect.WRITE, detail=Buffer)
"""The same address, for PTX that may write there."""
tensor_map = Opcode("tensor_map", (), OWN, detail=TensorMap)
"""The u64 address of a TMA descriptor that the launch passes."""

# Reports to the host. The operands, after `require`'s condition, fill the fields of the message.

require = Opcode("require", (BOOL,), None, Effect.REPORT, rest=OWN, detail=Fault)
"""Records the fault if the condition is false. The unit carries on either way."""
print_ = Opcode("print", (), None, Effect.REPORT, rest=OWN, detail=Message)
retire = Opcode("retire", (), None, Effect.REPORT)
"""Says that this unit has ended, so that barriers no longer wait for it. Only an `exit` out of the
kernel's outermost block may follow."""

# Annotations from the front end. They are removed before the first pass, except that `check` keeps
# `collective`.

collective = Opcode("collective", (), None, Effect.REPORT, detail=Collective)
"""Marks the start of a call that all units of a cube or of a plane must make together."""


class Note(NamedTuple):
    kind: str
    message: str


remark = Opcode("remark", (), None, Effect.REPORT, detail=Note)
"""Explains why its source line is slow."""

# Control flow. The front end uses `block` and `exit` for `break`, `continue` and `return`, and the
# `single_exit` pass removes them.

if_ = Opcode("if", (BOOL,), None, Effect.CONTROL)
"""Runs one of its two regions, and gives what that region yields."""
loop = Opcode("loop", (), None, Effect.CONTROL, rest=FLOW)
"""Runs its region at least once. The operands are the first values of the region's parameters."""
block = Opcode("block", (), None, Effect.CONTROL, detail=Label)
"""Runs its region once."""
yield_ = Opcode("yield", (), None, Effect.CONTROL, rest=FLOW)
"""Ends a region of an `if` or a `block`, or the kernel, with its results."""
repeat = Opcode("repeat", (BOOL,), None, Effect.CONTROL, rest=FLOW)
"""Ends a loop's region: `repeat(again, *next parameters, *the loop's results)`."""
exit_ = Opcode("exit", (), None, Effect.CONTROL, rest=FLOW, detail=Label)
"""Ends any region by leaving the enclosing `block` that has this label, with its results."""
TERMINATORS = frozenset({yield_, repeat, exit_})
