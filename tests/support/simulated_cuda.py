"""Runs the IR that CUDA's stages leave on wave64's simulator, so that they can be tested anywhere.

A thread holds one unit in place of a gang, and there are no tensor cores.
"""

from contextlib import contextmanager
from unittest import mock

import numpy as np

from cubelet import _targets
from cubelet._codegen.program import Program
from cubelet._ir import machine, ops
from cubelet._ir.verifier import verify
from cubelet._target import Target
from cubelet._targets.cuda import compiler, statements
from cubelet._targets.interface import Artifact
from support import wave64
from support.wave64 import device

NAME = "simulated"
TARGET = Target(NAME, NAME, max_shared_bytes=64 * 1024, plane_dim=64, compute_capability=75)


class Simulator(device.Simulator):
    def operation(self, op, mask, operands):
        batch = self.batch
        if op.code is statements.active_mask:
            return batch.from_planes(device.ballot(op, batch.by_plane(mask), True))
        if op.code is statements.prefetch:
            return None
        if op.code is machine.pin:
            return operands[0]
        if op.code is ops.unit_position and not self.has_cubes:
            found = batch.launch.unit_position(batch.numbers, 0)
        elif op.code is statements.block_register:
            axis = "xy".index(op.detail[-1])
            sizes = np.full(1, batch.launch.cube_dim[axis])
            found = (
                sizes if op.detail[0] == "n" else batch.launch.unit_position(batch.numbers, axis)
            )
        else:
            return super().operation(op, mask, operands)
        return found.astype(op.result.type.dtype)


class Simulation(device.Simulation):
    simulator = Simulator

    def __init__(self, kernel, lowered):
        for op in kernel.walk():
            op.code = device.HARDWARE.get(op.code, op.code)
        self.kernel = kernel
        sizes = {
            "threads": lowered.threads,
            "fewest_blocks": lowered.fewest_blocks,
            "tile": lowered.tile,
        }
        self.program = Program("", "", b"", kernel.cube_dim, 1, (), kernel.axis, **sizes)

    def shape(self, extents):
        if self.kernel.cube_dim:
            return super().shape(extents)
        blocks, columns, rows = self.program.blocks(extents)
        return (blocks, 1, 1), (columns, rows, 1)


class Backend(device.Wave64Backend):
    def load(self, program, address_slots):
        return Simulation(*program)


class Platform(wave64.Wave64Platform):
    kind = NAME

    def open(self, name, number):
        return None if number else Backend(TARGET)

    def compile(self, pipeline):
        with mock.patch.object(compiler, "width_for_cuda", lambda _: 1):
            lowered = compiler.lower(pipeline)
        verify(pipeline.kernel)
        text = pipeline.text_after("instructions")
        return Artifact((pipeline.kernel, lowered), text, pipeline.text_after("hoist"))


PLATFORM = Platform()


@contextmanager
def registered():
    with mock.patch.dict(_targets.REGISTRY, {NAME: __name__}):
        yield
    _targets.opened.pop(NAME, None)
    _targets.platform.cache_clear()
