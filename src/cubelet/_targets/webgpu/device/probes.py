"""Small shaders that find out what an adapter really does."""

from __future__ import annotations

from typing import Any

import numpy as np
import wgpu
from numpy.typing import NDArray

from cubelet._targets.webgpu.device.adapters import is_software
from cubelet._targets.webgpu.wgsl.shader import Shader

_NVIDIA = 0x10DE
_UNITS = 128
_ITERATIONS = 70_000
_SCRATCH_BYTES = 32
"""The largest item of a binding is four f64."""

_PLANES = f"""
@group(0) @binding(0) var<storage, read_write> words: array<u32>;

@compute @workgroup_size({_UNITS})
fn main(
    @builtin(local_invocation_index) unit: u32,
    @builtin(subgroup_invocation_id) position: u32,
    @builtin(subgroup_size) size: u32,
) {{
    words[unit] = size;
    words[{_UNITS} + unit] = position;
    words[{2 * _UNITS} + unit] = subgroupAdd(unit);
}}
"""

# The loop ends on a value that no optimiser can foresee.
_LOOP = """
@group(0) @binding(0) var<storage, read_write> words: array<u32>;

@compute @workgroup_size(1)
fn main() {
    var count = 0u;
    for (var state = words[0]; state != words[1]; state = state * 5u + 1u) {
        count += 1u;
    }
    words[0] = count;
}
"""


def plane_dim(device: Any) -> int:
    """The size of the subgroups if they can serve as planes, and otherwise 1."""
    if not {"subgroup", "subgroup-barrier"} <= device.features or not has_one_size(device.adapter):
        return 1
    sizes, positions, sums = _run(device, _PLANES, [0] * 3 * _UNITS).reshape(3, _UNITS)
    size, units = int(sizes[0]), np.arange(_UNITS)
    is_regular = (
        size in (2, 4, 8, 16, 32, 64)
        and (sizes == size).all()
        and (positions == units % size).all()
        and (sums == units.reshape(-1, size).sum(axis=1).repeat(size)).all()
    )
    return size if is_regular else 1


def has_one_size(adapter: Any) -> bool:
    """Whether all shaders get the probe's subgroups. Intel's and AMD's drivers choose for each.

    The range of sizes in `adapter.info` is the same for every adapter, so this goes by vendor.
    """
    info = adapter.info
    is_apple = info["backend_type"] == "Metal" and info["device"].startswith("Apple")
    return is_apple or info["vendor_id"] == _NVIDIA or is_software(adapter)


def finishes_long_loops(device: Any) -> bool:
    """Older versions of lavapipe leave any loop after 65,535 iterations, and say nothing."""
    last_state = (pow(5, _ITERATIONS, 1 << 34) - 1) // 4
    return int(_run(device, _LOOP, [0, last_state])[0]) == _ITERATIONS


def is_dispatched(device: Any, shader: Shader, pipeline: Any, layout: Any) -> bool:
    """Whether the driver really runs this pipeline, tried on scratch buffers.

    Metal's limit on a workgroup falls as a shader takes more registers. wgpu neither tells that
    limit nor reports the dispatches that Metal drops for passing it (gfx-rs/wgpu#9176).
    """
    flag = next((field for field in shader.fields if field.role == "probe"), None)
    if flag is None:
        return True
    usage = wgpu.BufferUsage
    parameters = bytearray(shader.parameter_bytes)
    parameters[flag.offset] = 1
    buffers = [
        device.create_buffer_with_data(data=parameters, usage=usage.UNIFORM)
        if binding.role == "parameters"
        else device.create_buffer(size=_SCRATCH_BYTES, usage=usage.STORAGE | usage.COPY_SRC)
        for binding in shader.bindings
    ]
    entries = [{"binding": number, "resource": each} for number, each in enumerate(buffers)]
    group = device.create_bind_group(layout=layout, entries=entries)
    return bool(_dispatch(device, pipeline, group, (0,), buffers[flag.source]).any())


def _run(device: Any, code: str, words: list[int]) -> NDArray[np.uint32]:
    usage = wgpu.BufferUsage.STORAGE | wgpu.BufferUsage.COPY_SRC
    buffer = device.create_buffer_with_data(data=np.array(words, np.uint32), usage=usage)
    stage = {"module": device.create_shader_module(code=code), "entry_point": "main"}
    pipeline = device.create_compute_pipeline(layout="auto", compute=stage)
    group = device.create_bind_group(
        layout=pipeline.get_bind_group_layout(0), entries=[{"binding": 0, "resource": buffer}]
    )
    return _dispatch(device, pipeline, group, (), buffer)


def _dispatch(
    device: Any, pipeline: Any, group: Any, offsets: tuple[int, ...], buffer: Any
) -> NDArray[np.uint32]:
    """Run one workgroup, and give the words that `buffer` then holds."""
    encoder = device.create_command_encoder()
    compute = encoder.begin_compute_pass()
    compute.set_pipeline(pipeline)
    compute.set_bind_group(0, group, offsets)
    compute.dispatch_workgroups(1)
    compute.end()
    device.queue.submit([encoder.finish()])
    return np.frombuffer(device.queue.read_buffer(buffer), np.uint32)
