"""The IR's data structures: values, operations, regions and kernels.

The IR is in SSA form, and control flow is structured: an `if` or a `loop` holds regions and has
results. A value is visible to the later operations of its region, and in their nested regions.
There are no use lists, so a pass walks forwards and substitutes operands (see `rewriting.py`).
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import field
from enum import Enum
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

from cubelet._errors import Location
from cubelet._ir.reports import Fault, Message
from cubelet._ir.types import Type
from cubelet._records import dataclass
from cubelet._target import Options

if TYPE_CHECKING:
    from cubelet._ir.opcode import Opcode

Detail = TypeVar("Detail")


class Flag:
    """The bits of `Op.flags`. They are plain ints because `enum.IntFlag` is slow in passes."""

    CONTRACT = 1
    """The `fma` pass may fuse this operation."""
    FAST = 2
    """`fast_math` applies."""
    INT = 4
    """This is the user's arithmetic on `int`, so `check` reports an overflow."""
    IMPLICIT = 8
    """The user did not write this cast, so it does not force a rounding to 16 bits."""
    EXPRESSION = 16
    """This `if` or `block` is not a run-time `if` statement, so its results are not rounded."""
    LIKELY = 32
    """An `if` whose second branch is rare."""
    LAST_TEST = 64
    """The comparison that says whether a `range` has another item."""
    SCATTERED = 128
    """One unit's part of an access that was scalarised because its elements are not adjacent."""
    SHIFTED = 256
    """A shift of a literal or an `int`, or a power of a literal, which `widen_shifts` may widen."""
    UNSIZED = 512
    """Integer arithmetic whose width the user did not choose, or a user's integer comparison."""
    ROLLED = 1024
    """A loop that would gain too little from being unrolled to repay the time to compile that."""
    NAMES_UNIT = 4096
    """A `require` whose operands already end in its unit, which the `layout` stage would add."""
    REBASED = 8192
    """An offset plus the start of a part of its buffer, which is best added to the pointer."""
    GENERAL = 16384
    """An `if` of the math library whose first branch gives the right result for any input."""
    INTERIOR = 32768
    """An `if` whose first branch only saves time, since the second is right for any unit."""
    UNORDERED = 65536
    """A reduction of the amounts of atomics, which may be combined in any order."""


class Value:
    """A result of the operation `source`, or else a parameter. `name` is only for display."""

    __slots__ = ("name", "source", "type")

    def __init__(self, type: Type, source: Op | None = None, name: str = "") -> None:
        self.type = type
        self.source = source
        self.name = name


class Constant(Value):
    """A Python number that `type` holds exactly. A vector has one for all lanes, or a tuple."""

    __slots__ = ("value",)
    __match_args__ = ("value",)

    def __init__(self, value: Any, type: Type) -> None:
        super().__init__(type)
        self.value = value


class Undefined(Value):
    """Stands for a value on a path where nothing reads it."""

    __slots__ = ()


class Parameter(Value):
    """A scalar that the launch passes. An integer one is known to be a multiple of `multiple`."""

    __slots__ = ("is_length", "known", "multiple")

    def __init__(self, type: Type, name: str, is_length: bool = False, multiple: int = 1) -> None:
        super().__init__(type, None, name)
        self.is_length = is_length  # a length is never negative
        self.multiple = multiple
        self.known: int | None = None  # its value in every launch of this code, if that is fixed


class Space(Enum):
    GLOBAL = "global"
    SHARED = "shared"
    LOCAL = "local"
    TABLE = "table"


@dataclass(eq=False, slots=True)
class Buffer:
    """Flat memory of one scalar type. Shapes, strides and views exist only in the front end."""

    name: str
    element: Type
    space: Space
    length: int = 0
    """The number of elements. It is unknown for a global buffer, whose offsets may be negative."""
    alignment: int = 16
    step: int = 0
    """The number of bytes that one step of an offset moves. It defaults to the element's size."""
    group: int | None = None
    """Global buffers of one group may overlap. Nothing else does."""
    shape: tuple[int, ...] = ()
    """The shape that the user declared, which only messages use."""
    data: bytes = b""
    """The contents of a table."""
    rank: int | None = None
    """The number of axes of an array argument, whose lengths and strides follow it as slots."""
    is_per_thread: bool = False
    """Whether one local array serves all the gangs of a thread, even those that run in step."""

    def __post_init__(self) -> None:
        self.step = self.step or self.element.size

    @property
    def alias_key(self) -> object:
        """A key that is equal for buffers that may overlap."""
        return self if self.group is None else self.group


class Label:
    """Names a `block`, so that an `exit` inside can leave it."""

    __slots__ = ()


class Op:
    """One operation. The table in `ops` says what its operands and `detail` mean."""

    __slots__ = ("code", "detail", "flags", "location", "operands", "regions", "results")
    __match_args__ = ("code", "operands")

    def __init__(
        self,
        code: Opcode,
        operands: list[Value],
        types: Sequence[Type] = (),
        detail: object = None,
        flags: int = 0,
        location: Location | None = None,
        regions: Sequence[Region] = (),
    ) -> None:
        self.code = code
        self.operands = operands
        self.results = [Value(type, self) for type in types]
        self.detail = detail
        self.flags = flags
        self.location = location
        self.regions = regions

    @property
    def result(self) -> Value:
        return self.results[0]

    @property
    def buffer(self) -> Buffer:
        """The buffer that a load, a store or an atomic accesses."""
        assert isinstance(self.detail, Buffer), f"{self.code} accesses no buffer"
        return self.detail

    @property
    def report(self) -> Fault | Message:
        """The fault of a `require`, or the message of a `print`."""
        assert isinstance(self.detail, Fault | Message), f"{self.code} reports nothing"
        return self.detail

    @property
    def axis(self) -> int | None:
        """The axis of a position operation, or None for the flat position."""
        return None if self.detail is None else self.detail_as(int)

    def detail_as(self, kind: type[Detail]) -> Detail:
        """The detail, which the caller knows from the opcode to be of this type."""
        assert isinstance(self.detail, kind), f"the detail of {self.code} is no {kind.__name__}"
        return self.detail

    @property
    def accessed_type(self) -> Type:
        """The type of the value that an operation on a buffer reads or writes."""
        return (self.results or self.operands)[-1].type

    def add_result(self, type: Type) -> Value:
        self.results.append(Value(type, self))
        return self.results[-1]


class Region:
    """A sequence of operations that ends in a terminator."""

    __slots__ = ("ops", "parameters")

    def __init__(self, parameters: Sequence[Value] = ()) -> None:
        self.parameters = list(parameters)
        self.ops: list[Op] = []

    @property
    def terminator(self) -> Op:
        return self.ops[-1]

    def walk(self) -> Iterator[Op]:
        """Every operation in program order, each before those nested in it."""
        pending = self.ops[::-1]
        while pending:
            op = pending.pop()
            yield op
            if op.regions:
                for region in reversed(op.regions):
                    pending += region.ops[::-1]


class Registers(NamedTuple):
    """The SIMD registers that hold a gang's values, on a processor that has them."""

    bits: int = 0
    """A power of two."""
    has_masks: bool = False
    """Whether masked loads and stores of any size of element are about as fast as plain ones."""
    has_gathers: bool = False
    """Whether a gather instruction is faster than a load for each lane."""


@dataclass(eq=False, slots=True)
class Kernel:
    """The program that one unit runs. Its body ends in a `yield`, with results only in a function.

    `parameters` are the launch's slots in the order that `_signature` lists them, extents first.
    """

    name: str
    parameters: list[Parameter | Buffer]
    int_type: Type
    options: Options = field(default_factory=Options)
    rank: int = 0
    """The number of axes under `.over`."""
    cube_dim: tuple[int, int, int] | None = None
    """The size of a cube, or None under `.over`."""
    body: Region = field(default_factory=Region)
    location: Location | None = None
    axis: int = -1
    """Under `.over`, the axis along which neighbouring units run together."""
    runs_along_y: bool = False
    """With cubes on the CPU, whether neighbours in y run together, and not those in x."""
    folded_axes: int = 0
    """The launch's last axes that each unit covers by itself. `rank` does not count them, and
    each `require` ends with its indices along them."""
    gang: int = 1
    """How many units one thread runs at once, as vector lanes. The `layout` stage sets it."""
    registers: Registers = field(default_factory=Registers)

    def walk(self) -> Iterator[Op]:
        return self.body.walk()

    @property
    def extents(self) -> list[Parameter]:
        count = 3 if self.cube_dim else self.rank
        return [each for each in self.parameters[:count] if isinstance(each, Parameter)]

    def used_values(self) -> set[Value]:
        return {operand for op in self.walk() for operand in op.operands}

    def buffers(self) -> list[Buffer]:
        """The buffers that the body and the functions it calls use, in order of first use."""
        found: dict[Buffer, None] = {}
        details = (op.detail for op in self.walk() if isinstance(op.detail, (Buffer, Kernel)))
        for detail in dict.fromkeys(details):
            found |= dict.fromkeys([detail] if isinstance(detail, Buffer) else detail.buffers())
        return list(found)
