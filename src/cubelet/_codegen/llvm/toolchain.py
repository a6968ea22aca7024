"""Runs LLVM: optimises the emitter's text, and makes an object file or assembly of it."""

from __future__ import annotations

import functools
from dataclasses import dataclass
from typing import Any

import llvmlite.binding as llvm

from cubelet._locks import compiling


@dataclass(frozen=True, slots=True)
class Processor:
    """A machine, in LLVM's terms."""

    triple: str
    name: str
    features: str

    def has(self, feature: str) -> bool:
        return f"+{feature}" in self.features.split(",")

    @property
    def register_bits(self) -> int:
        return 512 if self.has("avx512bw") else 256 if self.has("avx") else 128

    @property
    def is_arm(self) -> bool:
        return self.triple.startswith(("aarch64", "arm64"))

    @property
    def is_gpu(self) -> bool:
        return self.triple.startswith("nvptx")


@functools.cache
def host() -> Processor:
    with compiling:
        features = llvm.get_host_cpu_features().flatten()
        return Processor(llvm.get_process_triple(), llvm.get_host_cpu_name(), features)


def nvidia(compute_capability: int, has_assembly: bool = False) -> Processor:
    """Inline PTX may use all that its GPU has, which on Hopper takes `sm_90a`."""
    # The oldest PTX that has all we use, since a driver refuses PTX newer than itself.
    version = 87 if compute_capability > 90 else 84 if has_assembly else 81
    name = f"sm_{compute_capability}" + "a" * (has_assembly and compute_capability == 90)
    return Processor("nvptx64-nvidia-cuda", name, f"+ptx{version}")


def assemble(text: str, processor: Processor, *, readable: bool) -> bytes:
    """Assembly if `readable` or for a GPU, and otherwise an object file."""
    with compiling:
        machine = _machine(processor)
        # A context of its own, because a context keeps every type and constant that it has seen.
        with llvm.parse_assembly(text, llvm.create_context()) as module:
            module.triple, module.data_layout = processor.triple, str(machine.target_data)
            module.verify()
            _optimise(module, machine, processor)
            if readable or processor.is_gpu:
                return str(machine.emit_assembly(module)).encode()
            return bytes(machine.emit_object(module))


@functools.cache
def _machine(processor: Processor) -> Any:
    llvm.initialize_all_targets()
    llvm.initialize_all_asmprinters()
    target = llvm.Target.from_triple(processor.triple)
    return target.create_target_machine(
        processor.name, processor.features, opt=2, reloc="pic", codemodel="small", jit=True
    )


def _optimise(module: Any, machine: Any, processor: Processor) -> None:
    tuning = llvm.create_pipeline_tuning_options(speed_level=2)
    tuning.loop_vectorization = tuning.slp_vectorization = tuning.loop_interleaving = False
    builder = llvm.create_pass_builder(machine, tuning)
    if processor.is_gpu:
        passes = builder.getModulePassManager()
    else:
        # Our own passes did the rest, and `instcombine` or `newgvn` would narrow masks to i1.
        passes = llvm.create_new_module_pass_manager()
        passes.add_sroa_pass()
        passes.add_sccp_pass()
        passes.add_simplify_cfg_pass()
    passes.run(module, builder)
