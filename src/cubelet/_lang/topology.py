# mypy: disable-error-code="empty-body"
"""Where a unit is. A flat position counts with x fastest."""

from __future__ import annotations

from typing import NoReturn, cast

from cubelet._lang.host import kernel_only, refuse


class Topology:
    """A name that is an `int` in a kernel, and has no value on the host."""

    def __init__(self, name: str) -> None:
        self.name = name

    def __repr__(self) -> str:
        return f"cb.{self.name}"

    def _refuse(self, *others: object) -> NoReturn:
        refuse(repr(self))

    __index__ = __bool__ = __lt__ = __le__ = __gt__ = __ge__ = _refuse
    __add__ = __sub__ = __mul__ = __truediv__ = __floordiv__ = __mod__ = _refuse
    __radd__ = __rsub__ = __rmul__ = __rtruediv__ = __rfloordiv__ = __rmod__ = _refuse


def _name(name: str) -> int:
    return cast(int, Topology(name))


ABSOLUTE_POS = _name("ABSOLUTE_POS")
"""The unit's place in the launch; flat, it is `CUBE_POS * CUBE_DIM + UNIT_POS`."""
ABSOLUTE_POS_X = _name("ABSOLUTE_POS_X")
ABSOLUTE_POS_Y = _name("ABSOLUTE_POS_Y")
ABSOLUTE_POS_Z = _name("ABSOLUTE_POS_Z")

UNIT_POS = _name("UNIT_POS")
"""The unit's place in its cube."""
UNIT_POS_X = _name("UNIT_POS_X")
UNIT_POS_Y = _name("UNIT_POS_Y")
UNIT_POS_Z = _name("UNIT_POS_Z")

CUBE_POS = _name("CUBE_POS")
"""The cube's place in the launch."""
CUBE_POS_X = _name("CUBE_POS_X")
CUBE_POS_Y = _name("CUBE_POS_Y")
CUBE_POS_Z = _name("CUBE_POS_Z")

CUBE_DIM = _name("CUBE_DIM")
"""The number of units in a cube, a constant."""
CUBE_DIM_X = _name("CUBE_DIM_X")
CUBE_DIM_Y = _name("CUBE_DIM_Y")
CUBE_DIM_Z = _name("CUBE_DIM_Z")

CUBE_COUNT = _name("CUBE_COUNT")
"""The number of cubes."""
CUBE_COUNT_X = _name("CUBE_COUNT_X")
CUBE_COUNT_Y = _name("CUBE_COUNT_Y")
CUBE_COUNT_Z = _name("CUBE_COUNT_Z")

PLANE_DIM = _name("PLANE_DIM")
"""The number of units in a full plane, a constant."""
PLANE_COUNT = _name("PLANE_COUNT")
"""The number of planes in a cube, rounded up; a constant."""
PLANE_POS = _name("PLANE_POS")
"""The plane's place in its cube."""
UNIT_POS_IN_PLANE = _name("UNIT_POS_IN_PLANE")
"""The unit's place in its plane."""


@kernel_only
def index(axis: int | None = None) -> int:
    """Under `.over(shape)`, this unit's index along `axis`, which one axis may leave out."""
