"""The interface between a target's folder and the rest of Cubelet.

Code outside `_targets` never tests a target's name. What a kernel or `ops` may ask is in
`Capabilities`, what the runtime may ask about a kind of device is in `Platform`, and an open device
is a `Backend`.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import field
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from cubelet._devices import overlap
from cubelet._errors import LaunchError
from cubelet._records import dataclass

if TYPE_CHECKING:
    from cubelet._compiler.pipeline import Pipeline
    from cubelet._devices.protocol import Backend, Device, Queue
    from cubelet._devices.view import View
    from cubelet._target import Target


@dataclass(frozen=True, slots=True)
class Artifact:
    """A compiled kernel. All but `program` is filled in only for `.compile`, which shows it."""

    program: Any
    """What the target's `Backend.load` takes."""
    code: str = ""
    ir: str = ""
    bindings: list[dict[str, Any]] = field(default_factory=list)
    workgroup_size: int = 0


class Variant(NamedTuple):
    """The facts about a launch's arrays that affect its code once the kernel's writes are known."""

    groups: tuple[int, ...] | None
    """An alias group for each array, or None if no array shares memory with one that is written."""
    has_tensor_maps: bool = True
    """False if these arrays rule out the target's copy engine."""


Need = Literal["f64", "64-bit atomics"]
"""Work that a device may have no way to do."""


class Platform(ABC):
    """One kind of device, with its compiler. Its methods import what they need when called.

    A subclass must set each attribute that has no default here.
    """

    kind: str
    """The name of its first device. The others are `kind:1`, `kind:2` and so on."""
    code_name: str
    """What its generated code is called, such as "PTX"."""
    has_host_memory: bool
    """Whether its arrays are in the host's memory, and its launches finish before they return."""
    dlpack_type: int
    """Its `DLDeviceType`, the number by which DLPack knows its memory."""
    comment = "//"
    """What starts a comment in its generated code."""
    finds_bugs = False
    """Whether it interprets kernels with every check on, and may stand in for any other device."""
    compiles_for_short_rows = False
    """Whether its code is compiled for the short last axes of tall arrays and launches."""
    numbers_devices = True
    """Whether the number in a name counts its devices, so that `kind:0` is `kind`."""
    registers_limit_cubes = False
    """Whether a kernel that takes many registers may be refused a cube of `max_cube_dim` units."""

    def count_devices(self) -> int:
        """The number of its devices. It raises `LaunchError` if a package or driver is missing."""
        return 1

    @abstractmethod
    def open(self, name: str, number: int | None) -> Backend | None:
        """The device whose name has `number` after its colon, or None if no name can have that."""

    def target_named(self, name: str) -> Target | None:
        """A target that needs no device, such as a GPU architecture."""
        return None

    @abstractmethod
    def compile(self, pipeline: Pipeline) -> Artifact:
        """Run this target's stages on the front end's IR, and generate code."""

    def cache_key(self) -> object:
        """What its code depends on, apart from the kernel, the `Target` and Cubelet itself.

        Its `repr` goes into the key, so that must be the same in every process.
        """
        return None

    def variant(
        self, views: Sequence[View], written: Sequence[int], mapped: Sequence[int]
    ) -> Variant:
        """Which of a specialisation's compilations suits these arrays.

        `written` and `mapped` are the positions of the arrays that the kernel writes, and of those
        that it reads through tensor maps.
        """
        return Variant(overlap.groups(views, written))

    def model_of(self, device: Device) -> str:
        """The hardware's name in stored tuning results, so it must not change between releases."""
        return f"{self.kind}: {device.description}"

    def hardware_of(self, device: Device) -> dict[str, object]:
        """What `cubelet devices` says of the hardware, by label."""
        return {"processors": device.processors}

    def missing_features(self, device: Device, need: Need) -> list[str]:
        """The optional features that a device would have to gain to do some work."""
        return []

    def ordinal_holding(self, address: int) -> int | None:
        """Which of its devices another library's pointer belongs to, or None if none does."""
        return None

    def adopt_stream(self, handle: int, owner: object) -> tuple[Backend, Queue]:
        """The device and the queue of a stream that another library made, and `owner` keeps."""
        raise LaunchError(f"{self.kind!r} cannot use another library's streams.")
