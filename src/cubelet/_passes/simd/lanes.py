"""How a gang represents its units' values and its mask, and the basic operations on them."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

from cubelet._ir import machine, ops, types
from cubelet._ir.builder import TRUE, Builder
from cubelet._ir.nodes import Buffer, Constant, Flag, Kernel, Op, Undefined, Value
from cubelet._ir.types import Type
from cubelet._passes.analysis.effects import effects
from cubelet._passes.analysis.uniformity import Uniformity
from cubelet._passes.analysis.usual_strides import UsualStrides
from cubelet._records import dataclass


@dataclass(frozen=True, slots=True)
class Linear:
    """Lane k holds `base + k * stride`. A stride of 0 means a uniform value, of any type."""

    base: Value
    stride: int = 0


@dataclass(frozen=True, slots=True)
class Varying:
    """One vector of all the units' values. If those are vectors, they are concatenated."""

    vector: Value


@dataclass(frozen=True, slots=True)
class Test:
    """A bool for each unit, with scalar summaries that usually make its vector unnecessary.

    The vector is built only where it is needed. For a bounds check, that is on the rare path.
    """

    build: Callable[[], Value]
    everywhere: Value
    """A scalar that implies that every lane is true. Rarely, it is false although they all are."""
    anywhere: Value | None = None
    """A scalar that is true exactly if some lane is, or None if that is not cheap to compute.

    If it is given, `everywhere` is exact too.
    """


Lanes = Linear | Varying | Test
EVERYONE = Linear(TRUE)


class Gang:
    """The state of vectorisation. `gang[value]` gives the lanes of a value of the scalar IR."""

    def __init__(self, kernel: Kernel, builder: Builder, uniformity: Uniformity) -> None:
        self.written = effects(kernel)[kernel].written
        self.uniformity, self.multiples = uniformity, uniformity.multiples
        self.usual_strides = UsualStrides(kernel, uniformity)
        self.builder = builder
        self.emit = builder.emit
        self.width = kernel.gang
        self.slot_of = kernel.parameters.index
        self.mask: Lanes = EVERYONE
        self.held: dict[Value, Lanes] = {}
        self.stack_arrays: dict[object, Buffer] = {}
        self.scattered_updates: list[Op] = []
        """The atomics that wait to be done together."""
        self._locals: dict[Buffer, Buffer] = {}

    def __getitem__(self, value: Value) -> Lanes:
        return self.held.get(value) or Linear(value)

    def widened(self, type: Type) -> Type:
        return type.vector(type.lanes * self.width)

    def vector(self, lanes: Lanes) -> Value:
        match lanes:
            case Varying(vector):
                return vector
            case Test(build):
                return build()
        base, type = lanes.base, self.widened(lanes.base.type)
        if isinstance(base, Undefined):
            return Undefined(type)
        if base.type.is_vector:
            order = tuple(range(base.type.lanes)) * self.width
            return self.emit(ops.shuffle, base, type=type, detail=order)
        everywhere = self.emit(ops.splat, base, type=type)
        if lanes.stride == 0:
            return everywhere
        steps = tuple(type.wrap(lane * lanes.stride) for lane in range(self.width))
        return self.emit(ops.add, everywhere, Constant(steps, type))

    def spread(self, vector: Value, count: int) -> Value:
        """Repeat each lane `count` times, to match units that hold vectors of `count` lanes."""
        if count == 1:
            return vector
        order = tuple(lane for lane in range(vector.type.lanes) for _ in range(count))
        return self.emit(ops.shuffle, vector, type=vector.type.vector(len(order)), detail=order)

    def first(self, lanes: Lanes) -> Value:
        """The first unit's value of something uniform or linear."""
        assert isinstance(lanes, Linear)
        return lanes.base

    def at(self, lanes: Lanes, lane: Value) -> Value:
        """One unit's scalar."""
        if not isinstance(lanes, Linear):
            return self.emit(ops.extract, self.vector(lanes), lane)
        if lanes.stride == 0:
            return lanes.base
        steps = self.emit(ops.mul, self.builder.cast(lane, lanes.base.type), lanes.stride)
        return self.emit(ops.add, lanes.base, steps)

    def interleaved(self, local: Buffer) -> Buffer:
        """The buffer that holds all the units' copies of a local array, element by element."""
        if local not in self._locals:
            self._locals[local] = replace(local, length=local.length * self.width)
        return self._locals[local]

    def bits(self, test: Lanes) -> Value:
        if isinstance(test, Linear):
            return self.emit(ops.select, test.base, (1 << self.width) - 1, 0, type=types.u64)
        return self.emit(machine.mask_bits, self.vector(test), type=types.u64)

    def first_lane(self, bits: Value) -> Value:
        return self.builder.cast(self.emit(ops.trailing_zeros, bits), types.i32)

    def anywhere(self, test: Lanes) -> Value:
        if isinstance(test, Linear):
            return test.base
        if isinstance(test, Varying):
            return self.emit(ops.reduce, test.vector, detail=ops.or_)
        return (
            test.anywhere
            or self.builder.branch(
                test.everywhere,
                lambda: [TRUE],
                lambda: [self.anywhere(Varying(test.build()))],
                Flag.LIKELY,
            )[0]
        )

    def everywhere(self, test: Lanes) -> Value:
        match test:
            case Linear(base):
                return base
            case Varying(vector):
                return self.emit(ops.reduce, vector, detail=ops.and_)
        return test.everywhere

    def both(self, first: Lanes, second: Lanes) -> Lanes:
        for one, other in ((first, second), (second, first)):
            if is_certain(one):
                return other
        if isinstance(first, Linear) and isinstance(second, Linear):
            return Linear(self.emit(ops.and_, first.base, second.base))
        if isinstance(first, Varying) or isinstance(second, Varying):
            return Varying(self.emit(ops.and_, self.vector(first), self.vector(second)))
        return Test(
            _Conjunction(self, first, second),
            self.emit(ops.and_, self.everywhere(first), self.everywhere(second)),
        )

    def negated(self, test: Lanes) -> Lanes:
        if isinstance(test, Linear):
            return Linear(self.emit(ops.not_, test.base))
        if isinstance(test, Test) and test.anywhere:
            everywhere, anywhere = (
                self.emit(ops.not_, k) for k in (test.anywhere, test.everywhere)
            )
            return Test(lambda: self.emit(ops.not_, test.build()), everywhere, anywhere)
        return Varying(self.emit(ops.not_, self.vector(test)))


class _Conjunction:
    """Builds the vector of `first and second` on demand.

    A long chain is built eagerly instead, since each demand would otherwise emit it all again.
    """

    def __init__(self, gang: Gang, first: Lanes, second: Lanes) -> None:
        self.gang = gang
        self.parts: list[Lanes] = []
        for test in (first, second):
            is_chain = isinstance(test, Test) and isinstance(test.build, _Conjunction)
            self.parts += test.build.parts if is_chain else [test]  # type: ignore[union-attr]
        if len(self.parts) > 6:
            self.parts = [Varying(self())]

    def __call__(self) -> Value:
        vector, *rest = map(self.gang.vector, self.parts)
        for other in rest:
            vector = self.gang.emit(ops.and_, vector, other)
        return vector


def is_certain(test: Lanes) -> bool:
    return isinstance(test, Linear) and isinstance(test.base, Constant) and bool(test.base.value)


def is_uniform(lanes: Lanes) -> bool:
    return isinstance(lanes, Linear) and lanes.stride == 0
