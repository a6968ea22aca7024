"""Simulates the wave64 GPU with `check`'s interpreter, which here runs fully lowered IR.

The simulator is as strict as hardware. It lacks the language's division, shifts, reductions and
plane operations, it traps on a bad divisor, it takes a shift's count modulo the width, and it
requires each warp instruction's mask to name exactly the threads that are present.
"""

import dataclasses
import math

import numpy as np

from cubelet._devices.host import HostBackend
from cubelet._devices.protocol import Device
from cubelet._ir import machine, ops
from cubelet._ir.nodes import Value
from cubelet._ir.reports import Field
from cubelet._passes.analysis.effects import PLANE_CODES
from cubelet._passes.legalise.integers import DIVISIONS, SHIFTS
from cubelet._targets.check.device.findings import Findings
from cubelet._targets.check.device.interpreter import Interpreter
from cubelet._targets.check.device.memory import Memory
from cubelet._targets.check.device.progress import find_deciders
from cubelet._targets.check.device.races import Races
from cubelet._targets.check.device.units import Launch, batches
from support.wave64.compiler import threads_in_a_block

ABSENT = {*DIVISIONS, *SHIFTS, *PLANE_CODES, ops.reduce, ops.index, ops.block}
LANES = np.arange(64, dtype=np.uint64)


def trapping(code):
    def evaluate(type, a, b):
        assert np.all(b != 0) and not (type.is_signed and np.any(b == -1)), "the GPU trapped"
        return code.evaluate(type, a, b)

    return dataclasses.replace(code, evaluate=evaluate)


def wrapping(code):
    return dataclasses.replace(code, evaluate=lambda type, a, n: code.apply(type, a, n % type.bits))


HARDWARE = {
    **{code: trapping(code) for code in (machine.divide, machine.remainder)},
    **{code: wrapping(code) for code in (machine.shl, machine.shr)},
}


def ballot(op, present, flags):
    return ((present & flags) << LANES).sum(axis=1, keepdims=True).astype(op.result.type.dtype)


def shuffle(op, present, values, operands):
    """What an absent thread holds is undefined, so it reads as a conspicuous pattern."""
    sources = (np.arange(64) ^ operands if op.detail == "bfly" else operands) % 64
    return np.take_along_axis(np.where(present, values, np.uint32(0xDEADBEEF)), sources, 1)


def reduce(op, present, values):
    function = {ops.add: np.add, ops.min_: np.minimum, ops.max_: np.maximum}[op.detail]
    rows = zip(values, present, strict=True)
    totals = [function.reduce(row[here]) if here.any() else 0 for row, here in rows]
    return np.array(totals, np.int64).astype(values.dtype)[:, None]


WARP_RULES = {
    machine.warp_ballot: ballot,
    machine.warp_shuffle: shuffle,
    machine.warp_reduce: reduce,
}


class Simulator(Interpreter):
    def operation(self, op, mask, operands):
        if op.code not in (*WARP_RULES, machine.warp_sync):
            return super().operation(op, mask, operands)
        batch = self.batch
        active = mask & ~batch.ended
        present, ended, members, *rest = map(batch.by_plane, (active, batch.ended, *operands))
        # As on CUDA, a mask may still name threads that have exited.
        named = (members[:, :, None] >> LANES & 1).astype(bool) & ~ended[:, None, :]
        assert (named == present[:, None, :])[present].all(), f"{op.code} has the wrong mask"
        if op.code is machine.warp_sync:
            return self.memory.races.synchronise(np.flatnonzero(active), batch.groups(True), True)
        return batch.from_planes(WARP_RULES[op.code](op, present, *rest))

    def require(self, op, mask, holds, *fields):
        """After layout, the message's fields are followed by the unit's position."""
        if self.findings.first or not (failing := mask & ~holds).any():
            return
        thread = int(failing.argmax())
        values = self.shown(fields, thread)
        count = sum(isinstance(part, Field) for part in op.detail.message.parts)
        unit, cube = tuple(map(int, values[count:])), None
        if self.has_cubes:
            unit, cube = self.batch.launch.identify(self.batch.first + thread)
        self.findings.first = op.detail.error(values[:count], op.location, unit, cube)

    def run(self, kernel):
        self.has_cubes = kernel.cube_dim is not None
        super().run(kernel)


class Simulation:
    simulator = Simulator

    def __init__(self, kernel):
        for op in kernel.walk():
            assert op.code not in ABSENT and not op.code.expand, f"the GPU has no {op.code}"
            op.code = HARDWARE.get(op.code, op.code)
        self.kernel = kernel

    def entry(self):
        """There is no native entry point."""

    def shape(self, extents):
        """The grid of blocks, and one block."""
        kernel, threads = self.kernel, threads_in_a_block(self.kernel)
        blocks = extents if kernel.cube_dim else (-(-math.prod(extents) // threads), 1, 1)
        return blocks, kernel.cube_dim or (threads, 1, 1)

    def launch(self, slots, extents, views):
        kernel, launch = self.kernel, Launch(*self.shape(extents), plane_dim=64)
        parameters = {
            parameter: np.frombuffer(slots, parameter.type.dtype, 1, 8 * slot)
            for slot, parameter in enumerate(kernel.parameters)
            if isinstance(parameter, Value)
        }
        findings, deciders = Findings(launch), find_deciders(kernel)
        memory = Memory(kernel, views, Races(kernel, findings), findings)
        with np.errstate(all="ignore"):
            for batch in batches(kernel, launch, may_wait=False):
                self.simulator(batch, memory, findings, parameters, deciders).run(kernel)
        if findings.first:
            raise findings.first


class Wave64Backend(HostBackend):
    def __init__(self, target):
        super().__init__()
        self.target = target
        self.device = Device(
            name=target.name,
            kind=target.kind,
            description="a simulated GPU with planes of 64",
            processors=1,
            max_shared_bytes=target.max_shared_bytes,
            max_cube_count=(2**31 - 1,) * 3,
            plane_dim=target.plane_dim,
            capabilities=target.capabilities,
        )

    def load(self, program, address_slots):
        return Simulation(program)
