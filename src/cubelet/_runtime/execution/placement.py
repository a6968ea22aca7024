"""Chooses the device that runs a launch, from its arrays, `cb.use` and `CUBELET_DEVICE`."""

from __future__ import annotations

import functools
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from os import environ
from typing import Any

from cubelet._devices.protocol import Backend, Device
from cubelet._devices.view import HOST, View
from cubelet._errors import LaunchError
from cubelet._interop import torch
from cubelet._interop.adapters import read, reader_for
from cubelet._runtime.arguments.fake_tensors import is_fake_call
from cubelet._runtime.execution import environment, scope
from cubelet._targets import backend, finds_bugs

VARIABLE = "CUBELET_DEVICE"
_locate = functools.cache(environment.locate)

checker: str | None = None
"""Under `cubelet check`, the device that takes the place of the others in `cb.use`."""


@contextmanager
def use(name: str | Device) -> Iterator[Device]:
    """Run this thread's launches on host arrays on another device, copying them in and back."""
    device = backend(name).device
    with scope.using(checker if checker and not finds_bugs(device.name) else device.name):
        yield device


def device_for(*arrays: Any, **named: Any) -> Device:
    """The device that would now run a launch on these arrays, given `cb.use`.

    Errors call an array by its keyword, if it has one. A keyword whose value is None is skipped.
    """
    if (place := _shared_home((*arrays, *named.values()) if named else arrays)) is not None:
        return runner(place).device
    given = {f"Array {position}": each for position, each in enumerate(arrays)}
    for name, each in named.items():
        if each is not None:
            given[name] = each
    if is_fake_call(given):  # a fake tensor has a device, but no memory
        name = next(name for name, each in given.items() if is_fake_call(each))
        return runner(torch.device_of(given[name], name)).device
    names = list(given)
    return runner(home(list(map(read, given.values(), names)), names)).device


def _shared_home(arrays: tuple[Any, ...]) -> str | None:
    """A short cut, which needs no names. It gives None if the arrays need a closer look."""
    found = None
    for each in arrays:
        if (reader := reader_for(type(each))) is None:
            return None
        try:
            device = reader(each, "").device
        except LaunchError:
            return None
        if found is not None and device != found:
            return None
        found = device
    return found


def home(views: Sequence[View], names: Sequence[str]) -> str:
    """The device that all of a launch's arrays live on."""
    found = views[0].device if views else HOST
    for view in views:
        if view.device != found:
            raise LaunchError(
                f"{names[0]} is on {found!r} but {names[views.index(view)]} is on "
                f"{view.device!r}, and a launch's arrays must be on one device. "
                "Move one with cb.asarray(x, device=...)."
            )
    return found


def runner(home: str) -> Backend:
    """The device that runs a launch on arrays at `home`. Only a checker takes over from a GPU."""
    variables, key = _locate(VARIABLE)
    wanted = scope.current.get()[0] or (key in variables and environ.get(VARIABLE, "").strip())
    if not wanted or (home != HOST and not finds_bugs(wanted)):
        return backend(home)
    try:
        return backend(wanted)
    except LaunchError as error:
        raise LaunchError(f"{VARIABLE} is {wanted!r}. {error}") from None
