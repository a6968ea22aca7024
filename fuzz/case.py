"""A kernel with its launch, all as text, so that it can be sent, shrunk and printed."""

from __future__ import annotations

import inspect
import re
import textwrap
from dataclasses import dataclass
from typing import Any

import numpy as np

import cubelet as cb
from cubelet._passes.analysis.plans import Plan
from fuzz import data

IMPORTS = "import math\n\nimport numpy as np\n\nimport cubelet as cb\n\n\n"


@dataclass(frozen=True)
class Failure:
    kind: str
    """Equal for failures that probably share a cause. Shrinking keeps it."""
    detail: str = ""


@dataclass(frozen=True)
class Case:
    body: str
    arguments: dict[str, str]
    """An expression for each parameter, in terms of the buffers."""
    buffers: dict[str, str]
    grid: tuple[Any, ...]
    """`(shape,)` for `.over`, or `(cube_count, cube_dim)`."""
    options: dict[str, Any]
    fault: str | None = None
    """The one kind of `KernelError` that the kernel may raise."""
    is_plain: bool = False
    """Whether CPython, with NumPy's scalars, should give the same bits."""
    target: str | None = None
    """What to call `.compile()` for, which verifies the IR after each pass."""
    is_tame: bool = False
    """Whether its floats are those of `fuzz.tame`."""
    plane_dim: int = 32
    """Of the devices. `check` is given it through its target, since there is no `check:1`."""
    for_browsers: bool = False
    """Whether the devices, which are WebGPU's, run the code that browsers get."""
    only_for: str | None = None
    """The one target of a run that only compiles, if it is not to take them all."""
    plan: Plan | None = None
    """What the compiler must choose wherever it can."""

    @property
    def source(self) -> str:
        body = textwrap.indent(self.body, "    ")
        return f"{IMPORTS}def kernel({', '.join(self.arguments)}):\n{body}\n"

    def launch(self, **options: Any) -> cb.Launch:
        kernel = cb.from_source(self.source, "kernel").with_options(**self.options | options)
        return kernel.over(*self.grid) if len(self.grid) == 1 else kernel[self.grid]

    def allocate(self) -> tuple[dict[str, Any], list[Any]]:
        """Fresh buffers, and the arguments that view them."""
        names = {"np": np, "cb": cb, "fill": data.fill}
        buffers = {name: eval(text, names) for name, text in self.buffers.items()}
        return buffers, [eval(text, names | buffers) for text in self.arguments.values()]

    def script(self, devices: tuple[str, ...]) -> str:
        """A program that shows the failure and needs only Cubelet."""
        devices = tuple(name for name in devices if name in map(str, cb.devices()))
        helpers = inspect.getsource(data).partition("import numpy as np\n")[2].strip()
        grid = f".over({self.grid[0]})" if len(self.grid) == 1 else str(list(self.grid))
        planes = [
            "import dataclasses",
            "check = cb._targets.backend('check')",
            f"check.target = dataclasses.replace(check.target, plane_dim={self.plane_dim})",
        ]
        browsers = [
            f"cb._targets.backend({name!r}).target = cb._targets.target_named('wgsl')"
            for name in devices
        ]
        forced = [
            "from cubelet._passes.analysis.plans import Plan, forcing",
            f"forced = forcing({self.plan})  # run with CUBELET_CACHE=0",
            "forced.__enter__()",
        ]
        compared = "results[0], results[-1]" + ", tame=True" * self.is_tame
        lines = [
            *(planes if self.plane_dim != 32 else []),
            *(forced if self.plan else []),
            *(browsers if self.for_browsers else []),
            f"launch = cb.kernel(kernel, **{self.options}){grid}",
            "results = []",
            f"for device in {('check', *devices)}:",
            *(f"    {name} = {text}" for name, text in self.buffers.items()),
            f"    arguments = [{', '.join(self.arguments.values())}]",
            *([f"    launch.compile(*arguments, target={self.target!r})"] if self.target else []),
            "    try:",
            "        with cb.use(device):",
            "            launch(*arguments)",
            "    except cb.KernelError as error:",
            "        print(device, error.kind, error)",
            f"    results.append(dict({', '.join(f'{name}={name}' for name in self.buffers)}))",
            f"    print(device, difference({compared}) or 'equals check')",
        ]
        source = self.source.replace("import numpy", "import ml_dtypes\nimport numpy", 1)
        return "\n\n".join([source, helpers + "\n", "\n".join(lines) + "\n"])


def mentions(text: str, name: str) -> bool:
    return re.search(rf"\b{name}\b", text) is not None
