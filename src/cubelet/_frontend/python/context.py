"""The state of the interpreter: a typed builder, with call frames and pending jumps."""

from __future__ import annotations

import ast
from collections.abc import Mapping
from dataclasses import field
from types import FunctionType
from typing import TYPE_CHECKING

from cubelet._errors import CompileError, Location
from cubelet._frontend.building.typed_builder import TypedBuilder
from cubelet._frontend.building.values import KernelObject, Object, is_constant
from cubelet._frontend.captures import Captures
from cubelet._frontend.python import ported
from cubelet._frontend.source.liveness import Liveness
from cubelet._frontend.source.lookup import FunctionNode, Source
from cubelet._ir.nodes import Kernel, Op, Region, Value
from cubelet._ir.types import Type
from cubelet._records import dataclass
from cubelet._target import Target

if TYPE_CHECKING:
    from cubelet._frontend.python.control import Edge, Jump

MAX_UNROLLED = 100_000
"""Copies of loop bodies and helpers in one kernel."""
MAX_STATEMENTS = 250_000
MAX_INLINE_DEPTH = 32


class PathEnds(Exception):
    """Raised after a `break`, `continue` or `return`, since what follows is unreachable."""


@dataclass(eq=False, slots=True)
class Frame:
    """The variables of one inlined call, or of one comprehension."""

    name: str
    source: Source
    liveness: Liveness
    function: FunctionType
    """The function that supplies globals and cells. A closure has that of its enclosing frame."""
    parent: Frame | None = None
    caller: Location | None = None
    variables: dict[str, Object] = field(default_factory=dict)
    arguments: dict[str, Object] = field(default_factory=dict)
    returning: Jump | None = None
    """Where `return` goes. A comprehension has none."""
    loops: list[tuple[Jump, Jump]] = field(default_factory=list)
    """Where `break` and `continue` go."""
    locations: dict[ast.AST, Location] | None = None
    """Filled on demand, and shared by all the frames that one call site inlines."""

    @property
    def scope(self) -> Frame:
        """The function's frame, where `:=` binds even from within a comprehension."""
        return self if self.returning or not self.parent else self.parent.scope


@dataclass(frozen=True, eq=False, slots=True)
class Closure(KernelObject):
    """A `def` or `lambda` inside a kernel."""

    node: FunctionNode
    frame: Frame
    defaults: tuple[Object, ...]
    keyword_defaults: Mapping[str, Object]
    description = "a function"


class Context(TypedBuilder):
    """The state of one translation."""

    frame: Frame
    ending: Jump | None = None
    """The jump that leaves the kernel. A library function has none."""

    def __init__(self, kernel: Kernel, float_type: Type, target: Target) -> None:
        super().__init__(kernel, float_type, target)
        self.captures = Captures()
        self.exits: dict[Op, Edge] = {}
        """The `exit` operations whose blocks are not finished yet, in program order."""
        self.prologue = Region()
        """What a unit runs before its first line."""
        self.conditional: dict[Value, list[tuple[Frame, str]]] = {}
        """For each test, the variables that one of its outcomes shows to be assigned."""
        self.assumed: list[tuple[Frame, str, Object, Object]] = []
        """Those variables that the enclosing branches assigned, with the old and new values."""
        self.provisional: list[tuple[Op, int]] = []
        """The results of `if` operations that carry those values, and may never be read."""
        self.converted: dict[int, tuple[Object, Object]] = {}
        """Each object that `from_python` has seen, with its result, by `id`."""
        self.definitions: dict[FunctionType, tuple[Source, FunctionNode, Liveness]] = {}
        self.constructing: list[tuple[Object, object]] = []
        """The dataclasses whose `__init__` is running, each with `branching()` at its start."""
        self.field_names: dict[type, tuple[str, ...]] = {}
        """The fields of each class whose attribute was read. Only a struct has any."""
        self.globals_read: set[tuple[int, str]] = set()
        """The names that `captures` already has, each with the `id` of its module's globals."""
        self._locations: dict[tuple[int, str], dict[ast.AST, Location]] = {}
        self.may_speculate = True
        """False once a loop has guessed wrongly which of its values change."""
        self.depth = 0
        self.open_branches = 0
        self.copies = 0
        self.enclosing_copies = 1
        self.statements = 0

    def at(self, node: ast.AST) -> None:
        """Attribute the next operations and errors to `node`."""
        frame = self.frame
        if frame.locations is None:
            frame.locations = self._locations.setdefault((id(frame.caller), frame.name), {})
        location = frame.locations.get(node)
        if location is None:
            location = frame.locations[node] = frame.source.locate(node, frame.name, frame.caller)
        self.location = location

    def entering(self, frame: Frame) -> _FrameSwitch:
        """Make `frame` the current one for the duration of a `with` statement."""
        return _FrameSwitch(self, frame)

    def count_copies(self, count: int) -> None:
        """Account for `count` copies of a loop body or a helper, before making them."""
        self.copies += count
        if max(self.copies, count * self.enclosing_copies) > MAX_UNROLLED:
            raise self.limit(
                f"This unrolls to more than {MAX_UNROLLED:,} copies of loop bodies and helpers, "
                "the limit for a kernel. Use a plain `for ... in range(...)`, which stays a loop."
            )

    def branching(self) -> object:
        """Give a key that is equal at two points if no run-time branch lies between them."""
        leaving = sum(edge.jump is not self.ending for edge in self.exits.values())
        return self.open_branches, self.loop_state, leaving

    def not_a_dtype(self, value: Object) -> CompileError:
        return ported.dtype_refusal(self, value) or super().not_a_dtype(value)

    def can_leave_region(self, value: Object) -> bool:
        return (
            isinstance(value, Closure)
            and value.frame is self.frame
            and is_constant((value.defaults, *value.keyword_defaults.values()))
        )


class _FrameSwitch:
    """A context manager. One from `contextlib` is too slow for each item of a comprehension."""

    __slots__ = ("_context", "_frame", "_location")

    def __init__(self, context: Context, frame: Frame) -> None:
        self._context, self._frame, self._location = context, frame, context.location

    def __enter__(self) -> None:
        self._context.frame, self._frame = self._frame, self._context.frame

    def __exit__(self, *exception: object) -> None:
        self._context.frame, self._context.location = self._frame, self._location
