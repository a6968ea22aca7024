"""The IR operations, and the kind of buffer, that only the WebGPU target has."""

from __future__ import annotations

from typing import NamedTuple

from cubelet._ir.nodes import Buffer, Parameter
from cubelet._ir.opcode import Effect, Opcode, Role
from cubelet._ir.reports import Fault, Message
from cubelet._ir.types import Type
from cubelet._records import dataclass


@dataclass(eq=False, slots=True)
class Storage(Buffer):
    """A WGSL variable that holds one or more buffers. Offsets into it count its own items."""

    members: tuple[Buffer, ...] = ()
    lanes: int = 1
    """The number of lanes in each item. The offset of a scalar access then counts lanes."""
    is_atomic: bool = False
    is_written: bool = False


launch_value = Opcode("launch_value", (), Role.OWN, detail=Parameter | Buffer)
"""A value that the host passes with each launch: a `Parameter`, as u32 words if WGSL lacks its
type, or a `Buffer`'s offset in bytes within its `Storage`."""


class Record(NamedTuple):
    report: Fault | Message
    types: tuple[Type, ...]
    """The types of the values that the words encode."""


record = Opcode("record", (), None, Effect.REPORT, rest=Role.OWN, detail=Record)
"""Sends u32 words to the host, which formats the report."""
