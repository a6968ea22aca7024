"""The detail of a `collective`, which marks a call that all units of a cube or a plane must make.

`check` uses the marks to find units that miss a call, and the front end to find unused results.
"""

from __future__ import annotations

from enum import Enum

from cubelet._records import dataclass


class Action(Enum):
    """What the call does. Each value names it in a message."""

    LOAD = "matrix load"
    STORE = "matrix store"
    PRODUCT = "matrix product"
    REDUCTION = "row reduction"
    MAP = "map"
    COPY = "pipeline copy"


@dataclass(frozen=True, slots=True)
class Collective:
    action: Action
    owner: str
    """`"cube"` or `"plane"`: the units that make the call together."""
    converts: bool = False
    """Whether it is a `map` that only changes the type of the elements."""
