"""The public names and signatures, which are permanent. `REFRESH_SNAPSHOTS=1` records additions."""

import importlib
import inspect
import os
from pathlib import Path

import pytest

MODULES = ["", ".atomic", ".matrix", ".ops", ".plane", ".jax", ".torch"]
SPECIAL = ("__call__", "__enter__", "__getitem__", "__dlpack__", "__cuda_stream__")


def module_named(suffix):
    if suffix in (".jax", ".torch"):
        pytest.importorskip(suffix[1:])
        return importlib.import_module(f"cubelet{suffix}")
    root = importlib.import_module("cubelet")
    return getattr(root, suffix[1:]) if suffix else root


def public_names(module):
    if hasattr(module, "__all__"):
        return module.__all__
    own = vars(module).items()
    return [name for name, value in own if getattr(value, "__module__", "") == module.__name__]


def signature(function):
    """Without annotations, whose spelling differs between versions of Python."""
    parameters = inspect.signature(function).parameters.values()
    return str(inspect.Signature([each.replace(annotation=each.empty) for each in parameters]))


def lines(name, value):
    yield name + (signature(value) if inspect.isfunction(value) else "")
    if inspect.isclass(value):
        ours = [each for each in value.__mro__ if each.__module__.startswith("cubelet")]
        members = {key: member for each in reversed(ours) for key, member in vars(each).items()}
        for key, member in members.items():
            if not key.startswith("_") or key in SPECIAL:
                yield from lines(f"{name}.{key}", member if inspect.isfunction(member) else None)


@pytest.mark.parametrize("suffix", MODULES, ids=lambda suffix: f"cubelet{suffix}")
def test_the_public_surface_is_the_recorded_one(suffix):
    module = module_named(suffix)
    found = {line for name in public_names(module) for line in lines(name, getattr(module, name))}
    record = Path(__file__).with_name("public") / f"cubelet{suffix}.txt"
    if os.environ.get("REFRESH_SNAPSHOTS"):
        record.write_text("".join(f"{line}\n" for line in sorted(found)), encoding="utf-8")
    recorded = set(record.read_text(encoding="utf-8").splitlines())
    assert sorted(recorded - found) == [], "released programs use these"
    assert sorted(found - recorded) == [], "these would become permanent"
