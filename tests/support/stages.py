"""Read a kernel's IR at a stage of the pipeline."""

import re

import cubelet as cb


def stage(name, function, *arguments, cubes=None, over=64, target="cpu", **options):
    kernel = cb.kernel(**options)(function)
    launch = kernel[cubes] if cubes else kernel.over(over)
    compiled = launch.compile(*arguments, target=target)
    return compiled.code if name == "code" else compiled.stages[name].split("body:\n")[1]


def operations(text):
    """The name of each operation, in order."""
    return re.findall(r"^ *(?:%.* = )?(?!else:)(\w+)", text, re.MULTILINE)


def inside(text, construct):
    """The lines nested in the first operation with this name, up to any `else`."""
    lines = text.splitlines()
    start = next(k for k, line in enumerate(lines) if operations(line) == [construct])
    depth = len(lines[start]) - len(lines[start].lstrip())
    nested = []
    for line in lines[start + 1 :]:
        if len(line) - len(line.lstrip()) <= depth:
            break
        nested.append(line)
    return "\n".join(nested)
