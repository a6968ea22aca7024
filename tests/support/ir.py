"""The printed IR as records, for tests that ask about types and operands."""

import re
from typing import NamedTuple

LINE = re.compile(r" *(?:(%.*?) = )?(\w+)(?: @\S+| <.*>)? ?(.*?)(?: as (.*?))?((?: \[\w+\])*):?")
DEFINITION = re.compile(r"(%[^\s:]+): (\w+)")


class Instruction(NamedTuple):
    name: str
    types: list[str]  # of the results
    operands: list[str]
    operand_types: list[str | None]  # None for a literal or a kernel's parameter
    carried: list[str]  # the types of a loop's parameters
    flags: list[str]
    line: int | None
    in_loop: bool


def instructions(text, *names):
    """The operations of a stage's body, or just those with these names."""
    known, found, loops = dict(DEFINITION.findall(text)), [], []
    for row in text.splitlines():
        code, _, line = row.partition("  # line ")
        depth = len(code) - len(code.lstrip())
        loops = [each for each in loops if each < depth]
        results, name, operands, parameters, flags = LINE.fullmatch(code).groups("")
        operands = operands.split(", ") if operands else []
        constants = [re.match(r"(\w+)\(", operand) for operand in operands]
        instruction = Instruction(
            name,
            [kind for _, kind in DEFINITION.findall(results)],
            operands,
            [c[1] if c else known.get(each) for c, each in zip(constants, operands, strict=True)],
            [kind for _, kind in DEFINITION.findall(parameters)],
            re.findall(r"\w+", flags),
            int(line) if line else None,
            bool(loops),
        )
        if name != "else" and (not names or name in names):
            found.append(instruction)
        if name == "loop":
            loops.append(depth)
    return found


def result_types(text, *names):
    return [kind for each in instructions(text, *names) for kind in each.types]


def conversions(text, in_loop=None):
    """Each cast as `(from, to)`; with `in_loop`, only those inside or outside loops."""
    casts = [each for each in instructions(text, "cast") if in_loop in (None, each.in_loop)]
    return [(each.operand_types[0], each.types[0]) for each in casts]


def carried_floats(text):
    loops = instructions(text, "loop")
    return [kind for each in loops for kind in each.carried if kind.startswith(("f", "bf"))]
