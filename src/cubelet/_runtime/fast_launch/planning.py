"""Writes the launch table for a launch that the general path has just run."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from cubelet import _targets
from cubelet._devices import overlap
from cubelet._devices.launch_tables import UnsuitableError, steps
from cubelet._devices.launch_tables.builder import LaunchTable, TableBuilder
from cubelet._devices.protocol import Backend, NativeEntry
from cubelet._errors import LaunchError
from cubelet._frontend.captures import ABSENT, AttributeRead, CellRead, KeyRead, Read
from cubelet._interop import torch
from cubelet._runtime.arguments.call import INT32_MAX, Call
from cubelet._runtime.arguments.grid import SHORT_AXIS, Grid, has_choice_of_axis
from cubelet._runtime.arguments.parameters import Parameters
from cubelet._runtime.execution import environment, placement, scope
from cubelet._runtime.fast_launch import self_check
from cubelet._runtime.fast_launch.arguments import ArgumentSteps, Fetched
from cubelet._signature import KnownSizes

if TYPE_CHECKING:
    from cubelet._runtime.kernels.specialisation import Specialisation


class Example(NamedTuple):
    """A launch that ran on the device that holds its arrays, for a table to be modelled on."""

    grid: Grid
    arguments: Sequence[Any]
    keywords: Mapping[str, Any]
    parameters: Parameters
    call: Call
    short_sizes: KnownSizes
    specialisation: Specialisation
    device: Backend
    entry: NativeEntry


def table_for(example: Example) -> LaunchTable | None:
    """The table for launches like the example, or None if they must take the general path."""
    if not self_check.is_enabled():
        return None
    if example.call.has_alternatives or example.grid[2] > INT32_MAX:
        return None
    table = TableBuilder(len(example.call.slots))
    table.keep(example.specialisation)
    try:
        _add_grid(table, example)
        _add_arguments(table, example)
        _add_short_sizes(table, example)
        _add_placement(table, example.device)
        for read in example.specialisation.captures.reads:
            _add_capture(table, read)
        if table.has_tensors and example.specialisation.written:
            torch.add_write_steps(table)
        example.entry.add_launch(table, len(example.grid[0]), example.call.views)
    except (UnsuitableError, LaunchError):
        return None
    return table.finish()


def _add_grid(table: TableBuilder, example: Example) -> None:
    extents, cube_dim, _ = example.grid
    table.require_equal(table.item(table.grid, 1), cube_dim)
    table.fetch(steps.integer, table.item(table.grid, 2), 1, INT32_MAX)
    table.add(steps.integers, 0, table.item(table.grid, 0), len(extents))
    if has_choice_of_axis(example.grid, example.device.target):
        is_short = example.specialisation.key.axis == -2
        table.add(steps.ends_short, len(extents), SHORT_AXIS, is_short)


def _add_arguments(table: TableBuilder, example: Example) -> None:
    call, specialisation = example.call, example.specialisation
    table.add(steps.has_length, table.arguments, len(example.arguments))
    table.add(steps.has_length, table.keywords, len(example.keywords))
    positional = [
        Fetched(table.item(table.arguments, index), value)
        for index, value in enumerate(example.arguments)
    ]
    named = {
        name: Fetched(table.look_up(table.keywords, name), value)
        for name, value in example.keywords.items()
    }
    key, written = specialisation.key, specialisation.written
    arguments = ArgumentSteps(table, call, key.rank, written, key.float_type)
    for bound, form in zip(example.parameters.bind(positional, named), key.forms, strict=True):
        arguments.add_bound(bound, form)
    for first in written:
        for second, view in enumerate(call.views):
            if second > first or second not in written:
                meets = overlap.meet(call.views[first], view)
                table.add(steps.overlaps, arguments.bounds[first], arguments.bounds[second], meets)


def _add_short_sizes(table: TableBuilder, example: Example) -> None:
    """Require the same slots to be short, even if none is, and to have the same values."""
    if not _targets.platform(example.device.target.kind).compiles_for_short_rows:
        return
    (extents, cube_dim, _), call = example.grid, example.call

    def add(first: int, rank: int, strides: int, unit_axis: int | None) -> None:
        end = first + rank + strides
        short = sum(1 << slot - first for slot, _ in example.short_sizes if first <= slot < end)
        if rank + strides > 63:  # each takes a bit of one word
            raise UnsuitableError
        table.add(
            steps.short_axes, first, rank, strides, -1 if unit_axis is None else unit_axis, short
        )

    if len(extents) > 1 and cube_dim is None:
        add(0, len(extents), 0, None)
    for address, view in zip(call.address_slots, call.views, strict=True):
        rank, unit_axis = len(view.layout.shape), view.layout.unit_axis
        if rank > 1 or (rank and unit_axis is None):
            add(address + 1, rank, rank, unit_axis)
    for slot, size in example.short_sizes:
        table.require_bits(slot, -1, size)


def _add_placement(table: TableBuilder, device: Backend) -> None:
    table.require_equal(table.call(scope.current.get), scope.current.get())
    _add_key(table, *environment.locate(placement.VARIABLE))
    name = device.device.name
    _add_key(table, _targets.opened, name)  # which a fork empties
    if placement.runner(name) is not device:  # another thread has just changed one of those
        raise UnsuitableError


def _add_key(table: TableBuilder, mapping: Mapping[Any, Any], key: object) -> None:
    """Require that a dict still has the item that it has now, or still lacks it."""
    value = mapping.get(key)
    found = table.look_up(table.fixed(mapping), key, value is not None)
    if value is not None:
        table.require_equal(found, value)


def _add_capture(table: TableBuilder, read: Read) -> None:
    is_present = read.value is not ABSENT
    if isinstance(read, KeyRead) and type(read.mapping) is dict:
        found = table.look_up(table.fixed(read.mapping), read.key, is_present)
        if not is_present:
            return
    elif isinstance(read, CellRead) and is_present:
        found = table.attribute(table.fixed(read.cell), "cell_contents")
    elif isinstance(read, AttributeRead) and is_present:
        found = table.attribute(table.fixed(read.owner), read.attribute)
    else:
        found = table.call(read.current)
    table.require_identity(found, read.value)
