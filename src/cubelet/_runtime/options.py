"""Checks a kernel's options and the name of a target."""

from __future__ import annotations

import dataclasses
import re
from collections.abc import Mapping
from typing import Any, Literal, TypedDict

from cubelet._devices import backend
from cubelet._devices.protocol import Device
from cubelet._errors import CompileError, LaunchError
from cubelet._target import CPU, OLDEST_CUDA, WGSL, Options, Target, cuda_target


class OptionKeywords(TypedDict, total=False):
    checked: bool
    precision: Literal["per_operation", "chain", "accumulators"]
    contract: bool
    fast_math: bool
    int_bits: Literal[32, 64] | None
    float_bits: Literal[32, 64] | None


_CHOICES: dict[str, tuple[object, ...]] = {
    "checked": (True, False),
    "precision": ("per_operation", "chain", "accumulators"),
    "contract": (True, False),
    "fast_math": (True, False),
    "int_bits": (32, 64, None),
    "float_bits": (32, 64, None),
}


def updated(options: Options, changes: Mapping[str, Any]) -> Options:
    for name, value in changes.items():
        if name not in _CHOICES:
            raise CompileError(f"A kernel has no option {name!r}. It has {', '.join(_CHOICES)}.")
        if not any(type(value) is type(choice) and value == choice for choice in _CHOICES[name]):
            choices = ", ".join(map(repr, _CHOICES[name]))
            raise CompileError(f"The option {name} must be one of {choices}, not {value!r}.")
    return dataclasses.replace(options, **changes)


def target_named(name: str | Device) -> Target:
    text = str(name)
    if text == CPU.name:
        return CPU
    if text == WGSL.name:
        return WGSL
    if (match := re.fullmatch(r"sm_([0-9]{2,3})", text)) and int(match[1]) >= OLDEST_CUDA:
        return cuda_target(int(match[1]))
    if text.partition(":")[0] in ("cuda", "webgpu", "check"):
        return backend(text).target
    raise LaunchError(
        f"This version of Cubelet has no target {text!r}. "
        f"Use 'cpu', 'wgsl', a device's name, or a GPU architecture from 'sm_{OLDEST_CUDA}' up."
    )
