"""Prints the IR as text. The text depends only on the IR's structure, never on object identity."""

from __future__ import annotations

import hashlib

from cubelet._ir import types
from cubelet._ir.calls import Function, called_functions
from cubelet._ir.nodes import (
    Buffer,
    Constant,
    Flag,
    Kernel,
    Label,
    Op,
    Region,
    Space,
    Undefined,
    Value,
)
from cubelet._ir.reports import Fault, Message

_FLAGS = {bit: name.lower() for name, bit in vars(Flag).items() if name.isupper()}


def format_kernel(kernel: Kernel) -> str:
    return _Printer().kernel(kernel)


class _Printer:
    def __init__(self) -> None:
        self.names: dict[object, str] = {}
        self.counts: dict[str, int] = {}
        self.lines: list[str] = []

    def kernel(self, kernel: Kernel) -> str:
        launch = f"cubes of {kernel.cube_dim}" if kernel.cube_dim else f"over {kernel.rank} axes"
        gang = f", gangs of {kernel.gang}" if kernel.gang > 1 else ""
        self.lines.append(f"kernel {kernel.name}, {launch}{gang}:")
        owned = [buffer for buffer in kernel.buffers() if buffer.space is not Space.GLOBAL]
        for each in (*kernel.parameters, *owned):
            text = self.buffer(each) if isinstance(each, Buffer) else self.define(each)
            self.lines.append(f"  {text}")
        self.lines.append("body:")
        self.region(kernel.body, "  ")
        for function in called_functions(kernel):
            inputs = ", ".join(map(self.define, function.inputs))
            self.lines.append(f"function {self.name(function, '$', function.name)}({inputs}):")
            self.region(function.body, "  ")
        return "\n".join(self.lines) + "\n"

    def buffer(self, buffer: Buffer) -> str:
        text = f"{self.name(buffer, '@', buffer.name)}: {buffer.space.value} {buffer.element}"
        if buffer.space is Space.GLOBAL:
            return f"{text}[] align {buffer.alignment} step {buffer.step} group {buffer.group}"
        digest = f" {hashlib.sha256(buffer.data).hexdigest()}" if buffer.data else ""
        return f"{text}[{buffer.length}]{digest}"

    def name(self, thing: object, sigil: str, hint: str) -> str:
        if thing not in self.names:
            stem = sigil + hint
            count = self.counts[stem] = self.counts.get(stem, -1) + 1
            self.names[thing] = (
                f"{stem}{count}" if not hint else f"{stem}.{count}" if count else stem
            )
        return self.names[thing]

    def define(self, value: Value) -> str:
        return f"{self.name(value, '%', value.name)}: {value.type}"

    def use(self, value: Value) -> str:
        if isinstance(value, Constant):
            bare = value.type is types.literal or value.type is types.boolean
            return repr(value.value) if bare else f"{value.type}({value.value!r})"
        return "undefined" if isinstance(value, Undefined) else self.name(value, "%", value.name)

    def region(self, region: Region, indent: str) -> None:
        for op in region.ops:
            self.op(op, indent)

    def op(self, op: Op, indent: str) -> None:
        words = [op.code.name]
        if isinstance(op.detail, Buffer):
            words.append(self.name(op.detail, "@", op.detail.name))
        elif isinstance(op.detail, Value):
            words.append(f"<{self.use(op.detail)}>")
        elif isinstance(op.detail, Function):
            words.append(self.name(op.detail, "$", op.detail.name))
        elif isinstance(op.detail, Label):
            words.append(self.name(op.detail, "^", ""))
        elif isinstance(op.detail, Fault):
            words.append(f"<{op.detail.kind} {op.detail.message.template()!r}>")
        elif isinstance(op.detail, Message):
            words.append(f"<{op.detail.template()!r}>")
        elif op.detail is not None:
            words.append(f"<{op.detail!r}>")
        if op.operands:
            words.append(", ".join(map(self.use, op.operands)))
        if op.regions and op.regions[0].parameters:
            words.append("as " + ", ".join(map(self.define, op.regions[0].parameters)))
        words += [f"[{name}]" for bit, name in _FLAGS.items() if op.flags & bit]
        if op.results:
            words.insert(0, ", ".join(map(self.define, op.results)) + " =")
        line = f"  # line {op.location.line}" if op.location else ""
        self.lines.append(indent + " ".join(words) + (":" if op.regions else "") + line)
        for number, region in enumerate(op.regions):
            if number:
                self.lines.append(f"{indent}else:")
            self.region(region, indent + "  ")
