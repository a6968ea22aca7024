"""Python's operators and control flow over a `Builder`, for lowerings that emit much arithmetic.

    for row in code.range(code.plane, rows, code.plane_count):
        with code.when((row >= 0) & (row < height)):
            ...

Python numbers stay Python numbers until they meet an `Expr`, so one formula serves values that are
known when compiling and values that are not. Pure operations are value-numbered as they are made,
which keeps the IR short for the passes that follow.
"""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import NoReturn

from cubelet._ir import ops
from cubelet._ir.builder import Builder, constant
from cubelet._ir.nodes import Flag, Kernel, Op, Region, Value
from cubelet._ir.opcode import Effect, Opcode
from cubelet._ir.reports import Fault, Message
from cubelet._ir.types import Type


def _arithmetic(
    opcode: Opcode, neutral: int | None = None, *, is_reflected: bool = False
) -> Callable[[Expr, Int], Expr]:
    def method(self: Expr, other: Int) -> Expr:
        if type(other) is int and other == neutral:
            return self
        return self.code.emit(opcode, *((other, self) if is_reflected else (self, other)))

    return method


def _logical(opcode: Opcode, neutral: bool) -> Callable[[Expr, Int], Expr]:
    def method(self: Expr, other: Int) -> Expr:
        return self if other is neutral else self.code.emit(opcode, self, other)

    return method


def _comparison(opcode: Opcode) -> Callable[[Expr, Int], Truth]:
    compare = getattr(operator, opcode.name)

    def method(self: Expr, other: Int) -> Truth:
        if isinstance(other, int) and not self.type.minimum <= other <= self.type.maximum:
            return bool(compare(0, other))  # as a constant, it would wrap
        return self.code.emit(opcode, self, other)

    return method


class Expr:
    """A run-time value. Its operators never convert: both operands have one type."""

    __slots__ = ("code", "value")

    def __init__(self, code: Code, value: Value) -> None:
        self.code = code
        self.value = value

    @property
    def type(self) -> Type:
        return self.value.type

    __add__, __radd__ = _arithmetic(ops.add, 0), _arithmetic(ops.add, 0, is_reflected=True)
    __mul__, __rmul__ = _arithmetic(ops.mul, 1), _arithmetic(ops.mul, 1, is_reflected=True)
    __sub__, __rsub__ = _arithmetic(ops.sub, 0), _arithmetic(ops.sub, is_reflected=True)
    __floordiv__ = _arithmetic(ops.floor_div, 1)
    __rfloordiv__ = _arithmetic(ops.floor_div, is_reflected=True)
    __mod__, __rmod__ = _arithmetic(ops.floor_mod), _arithmetic(ops.floor_mod, is_reflected=True)
    __rshift__ = _arithmetic(ops.shift_right, 0)
    __xor__ = __rxor__ = _arithmetic(ops.xor, 0)
    __and__ = __rand__ = _logical(ops.and_, True)
    __or__ = __ror__ = _logical(ops.or_, False)
    __lt__, __le__ = _comparison(ops.lt), _comparison(ops.le)
    __gt__, __ge__ = _comparison(ops.gt), _comparison(ops.ge)
    __eq__, __ne__ = _comparison(ops.eq), _comparison(ops.ne)  # type: ignore[assignment]

    def __bool__(self) -> NoReturn:
        raise TypeError("Python cannot branch on a run-time value. Use Code.when or choose.")


Int = Expr | int
Truth = Expr | bool
Results = Sequence[Expr] | None


def negated(truth: Truth) -> Truth:
    return not truth if isinstance(truth, bool) else truth.code.emit(ops.not_, truth)


def choose(condition: Truth, a: Int, b: Int) -> Int:
    """`a if condition else b`. Two Python numbers give an `int`."""
    if isinstance(condition, bool):
        return a if condition else b
    if isinstance(a, int) and isinstance(b, int):
        if a == b:
            return a
        a = condition.code.cast(a, condition.code.int_type)
    return condition.code.emit(ops.select, condition, a, b)


class Code:
    """Emits one unit's code at the end of a builder's current region."""

    def __init__(self, builder: Builder, kernel: Kernel, plane_dim: int) -> None:
        self.builder = builder
        self.int_type = kernel.int_type
        self.options = kernel.options
        self.cube_dim = math.prod(kernel.cube_dim or ())
        self.plane_dim = plane_dim
        self.plane_count = -(-self.cube_dim // plane_dim)
        self._numbered: dict[object, tuple[Region, Expr]] = {}
        self._enclosing: list[Region] = []

    @property
    def unit(self) -> Expr:
        """`cb.UNIT_POS`."""
        return self.emit(ops.unit_position, type=self.int_type)

    @property
    def plane(self) -> Expr:
        """`cb.PLANE_POS`."""
        return self.unit // self.plane_dim

    @property
    def lane(self) -> Expr:
        """`cb.UNIT_POS_IN_PLANE`."""
        return self.unit % self.plane_dim

    def forget_values(self) -> None:
        """Reuse nothing that was emitted so far, so that later code keeps its own location."""
        self._numbered.clear()

    def wrap(self, values: Sequence[Value]) -> list[Expr]:
        return [Expr(self, value) for value in values]

    def emit(
        self,
        opcode: Opcode,
        *operands: Int,
        type: Type | None = None,
        detail: object = None,
        flags: int = 0,
    ) -> Expr:
        """An operation with one result, or an equal pure one that is already in scope."""
        builder, given = self.builder, _unwrapped(operands)
        key = opcode, type, detail, flags, *given
        if (found := self._numbered.get(key)) is not None:
            if found[0] is builder.region or found[0] in self._enclosing:
                return found[1]
        result = Expr(self, builder.emit(opcode, *given, type=type, detail=detail, flags=flags))
        if opcode.effect is Effect.NONE:
            self._numbered[key] = builder.region, result
        return result

    def do(self, opcode: Opcode, *operands: Int, detail: object = None) -> None:
        self.builder.do(opcode, *_unwrapped(operands), detail=detail)

    def cast(self, number: Int, type: Type, flags: int = 0) -> Expr:
        """`number` with lanes of `type`'s scalar."""
        if isinstance(number, int):
            return Expr(self, constant(number, type))
        if number.type.scalar is type.scalar:
            return number
        return self.emit(ops.cast, number, type=number.type.of(type), flags=flags)

    def as_int(self, number: Int) -> Int:
        return number if isinstance(number, int) else self.cast(number, self.int_type)

    def checked_add(self, a: Int, b: Int) -> Int:
        """The sum of two `int`s, whose overflow `check` reports as it does a user's."""
        if isinstance(a, int) and (a == 0 or isinstance(b, int)):
            return a + b
        return a if isinstance(b, int) and b == 0 else self.emit(ops.add, a, b, flags=Flag.INT)

    def vector(self, *lanes: Expr) -> Expr:
        return self.emit(ops.vector, *lanes, type=lanes[0].type.vector(len(lanes)))

    def reinterpret(self, value: Expr, type: Type) -> Expr:
        return self.emit(ops.reinterpret, value, type=type)

    def require(self, holds: Truth, kind: str, text: str) -> None:
        """In a checked kernel, report a fault unless `holds`, and carry on."""
        if self.options.checked and holds is not True:
            self.do(ops.require, holds, detail=Fault(kind, Message((text,))))

    def branch(
        self,
        condition: Truth,
        then: Callable[[], Results],
        otherwise: Callable[[], Results] = tuple,
        flags: int = 0,
    ) -> Sequence[Expr]:
        """An `if` that yields what the two functions return."""
        if isinstance(condition, bool):
            return (then() if condition else otherwise()) or ()
        regions = Region(), Region()
        for region, build in zip(regions, (then, otherwise), strict=True):
            with self._inside(region):
                self.do(ops.yield_, *(build() or ()))
        return self._construct(ops.if_, [condition], regions[0].terminator.operands, regions, flags)

    @contextmanager
    def when(self, condition: Truth) -> Iterator[None]:
        """An `if` with no `else`, round the code that the `with` block emits."""
        if condition is True:
            yield
            return
        with self._inside(Region()) as body:
            yield
        self.branch(condition, lambda: self.builder.region.ops.extend(body.ops))

    def repeat(
        self, initial: Sequence[Expr], body: Callable[..., tuple[Expr, Sequence[Expr]]], kept: int
    ) -> Sequence[Expr]:
        """A do-while loop. `body(*values)` gives whether to go again, and the next values.

        The last `kept` of those are the results.
        """
        with self._inside(Region([Value(each.type) for each in initial])) as region:
            again, following = body(*self.wrap(region.parameters))
            results = following[len(following) - kept :]
            self.do(ops.repeat, again, *following, *results)
        return self._construct(ops.loop, initial, [each.value for each in results], (region,))

    def fold(
        self,
        bounds: tuple[Int, Int, Int],
        initial: Sequence[Expr],
        body: Callable[[Expr, Sequence[Expr]], Sequence[Expr]],
    ) -> Sequence[Expr]:
        """A loop over `range(*bounds)`, ascending, whose `body(counter, values)` gives the next."""
        start, stop, step = bounds

        def iteration(raw: Expr, *values: Expr) -> tuple[Expr, Sequence[Expr]]:
            counter = self.emit(ops.within, raw, start, stop)
            carried, following = body(counter, values), counter + step
            return self._has_next(counter, stop, step), [following, *carried]

        first = [self.cast(start, self.int_type), *initial]
        return self.branch(
            start < stop, lambda: self.repeat(first, iteration, len(initial)), lambda: initial
        )

    def range(self, start: Int, stop: Int, step: Int, flags: int = 0) -> Iterator[Expr]:
        """An ascending run-time loop that carries nothing. Python runs its body once."""
        raw = Expr(self, Value(self.int_type))
        with self.when(start < stop):
            with self._inside(Region([raw.value])) as region:
                counter = self.emit(ops.within, raw, start, stop)
                yield counter
                following = counter + step
                self.do(ops.repeat, self._has_next(counter, stop, step), following)
            self._construct(ops.loop, [self.cast(start, self.int_type)], (), (region,), flags)

    def _has_next(self, counter: Expr, stop: Int, step: Int) -> Expr:
        """The same test as a user's `range` has, so that the loop passes recognise it."""
        if (step == 1) is True:
            return self.emit(ops.lt, counter + 1, stop, flags=Flag.LAST_TEST)
        here, end, stride = (
            self.cast(each, self.int_type.unsigned, Flag.IMPLICIT) for each in (counter, stop, step)
        )
        return self.emit(ops.gt, end - here, stride, flags=Flag.LAST_TEST)

    @contextmanager
    def _inside(self, region: Region) -> Iterator[Region]:
        self._enclosing.append(self.builder.region)
        try:
            with self.builder.inside(region):
                yield region
        finally:
            self._enclosing.pop()

    def _construct(
        self,
        opcode: Opcode,
        operands: Sequence[Expr],
        results: Sequence[Value],
        regions: Sequence[Region],
        flags: int = 0,
    ) -> list[Expr]:
        given, kinds = [each.value for each in operands], [each.type for each in results]
        op = Op(opcode, given, kinds, None, flags, self.builder.location, regions)
        return self.wrap(self.builder.append(op))


def _unwrapped(operands: Sequence[Int]) -> list[Value | int]:
    return [each.value if isinstance(each, Expr) else each for each in operands]
