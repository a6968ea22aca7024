"""Runs LLVM: optimises the emitter's text, and makes an object file or assembly of it."""

from __future__ import annotations

import ctypes
import functools
import sys
from typing import Any, NamedTuple

from cubelet import _cache
from cubelet._codegen.llvm import cpuid
from cubelet._locks import compiling, unforked
from cubelet._pages import IS_X86_LINUX
from cubelet._stopwatch import phase

_PR_SVE_GET_VL, _PR_SVE_VL_LEN_MASK = 51, 0xFFFF


class Processor(NamedTuple):
    """A CPU or a GPU as LLVM names it, and what its instruction set offers."""

    triple: str
    name: str
    features: str
    sve_bits: int = 0
    """The length of SVE's registers, which the operating system chooses; 0 without SVE."""

    def has(self, feature: str) -> bool:
        return f"+{feature}" in self.features.split(",")

    @property
    def register_bits(self) -> int:
        if self.is_arm:
            return max(self.sve_bits, 128)
        return 512 if self.has("avx512bw") else 256 if self.has("avx") else 128

    @property
    def vector_registers(self) -> int:
        return 32 if self.is_arm or self.has("avx512bw") else 16

    @property
    def mask_bits(self) -> int:
        """The bits in one lane of a mask. LLVM uses SVE's predicates only for scalable vectors."""
        return 1 if self.has("avx512bw") else 32

    def has_masked_access(self, element_bytes: int) -> bool:
        if self.is_arm:
            # Where SVE is no wider than NEON, LLVM uses NEON, which has no masks.
            return self.sve_bits > 128
        return self.has("avx2" if element_bytes >= 4 else "avx512bw")

    @property
    def has_fast_gathers(self) -> bool:
        """Whether a gather instruction beats a load for each lane.

        That holds for Intel's servers from Sapphire Rapids on, which AVX512-FP16 identifies. AMD's
        gathers are microcode, and those of earlier Intel cores are slowed by the fix for Downfall.
        """
        return self.has("avx512fp16") and not self.name.startswith("znver")

    @property
    def has_fma(self) -> bool:
        return self.is_arm or self.has("fma")

    @property
    def has_rounding(self) -> bool:
        """Whether it rounds floats to whole numbers without the C library."""
        return self.is_arm or self.has("sse4.1")

    @property
    def converts_f16(self) -> bool:
        return self.is_arm or self.has("f16c")

    @property
    def newton_steps(self) -> int:
        """The Newton steps that refine the hardware's 1/sqrt (8 bits on Arm, 12 on x86) to f32."""
        return 2 if self.is_arm else 1

    @property
    def vector_attribute(self) -> str:
        """The function attribute without which LLVM leaves the widest registers unused."""
        if self.sve_bits:
            return f"vscale_range({self.sve_bits // 128},{self.sve_bits // 128})"
        return '"min-legal-vector-width"="512"'

    @property
    def is_arm(self) -> bool:
        return self.triple.startswith(("aarch64", "arm64"))

    @property
    def is_gpu(self) -> bool:
        return self.triple.startswith("nvptx")

    @property
    def has_jit_link(self) -> bool:
        """Whether llvmlite offers LLVM's newer linker, which keeps code and constants together."""
        return "windows" not in self.triple


def host() -> Processor:
    """The processor that CPU kernels are compiled for."""
    return _detected()


def baseline() -> Processor:
    """This process's architecture, with no optional instructions."""
    return Processor(_detected().triple, "", "")


@functools.cache
def _llvm() -> Any:
    """The import is slow, and cached code does not need it. Call this before taking `compiling`."""
    with unforked():
        from cubelet._codegen.llvm.binding import llvm

    return llvm


@functools.cache
def _detected() -> Processor:
    return _cache.cached(cpuid.identity, _ask_llvm) if IS_X86_LINUX else _ask_llvm()


def _ask_llvm() -> Processor:
    llvm = _llvm()
    with compiling:
        triple, name = llvm.get_process_triple(), llvm.get_host_cpu_name()
        features = llvm.get_host_cpu_features()
    sve_bits = 0
    if triple.startswith("aarch64") and sys.platform == "linux":
        # LLVM reads /proc/cpuinfo, which lacks the length. The call fails where SVE is off.
        answer = ctypes.CDLL(None).prctl(_PR_SVE_GET_VL)
        sve_bits = 8 * (max(answer, 0) & _PR_SVE_VL_LEN_MASK)
        features["sve"] = sve_bits > 0
    return Processor(triple, name, features.flatten(), sve_bits)


def assemble(
    text: str,
    processor: Processor,
    *,
    readable: bool,
    full_pipeline: bool = True,
    level: int = 2,
) -> bytes:
    """Compile LLVM IR to assembly if `readable` or for a GPU, and else to an object file.

    Without `full_pipeline`, code for a GPU gets a few clean-up passes in place of LLVM's `-O2`.
    `level` is the code generator's. At 0 it is about four times as quick, and its code is longer.
    """
    llvm = _llvm()
    with phase("LLVM"), compiling:
        machine = _machine(processor, level)
        # A context of its own, because a context keeps every type and constant that it has seen.
        with llvm.create_context() as context, llvm.parse_assembly(text, context) as module:
            module.triple, module.data_layout = machine.triple, str(machine.target_data)
            module.verify()
            _optimise(module, machine, processor, full_pipeline)
            if readable or processor.is_gpu:
                return str(machine.emit_assembly(module)).encode()
            return bytes(machine.emit_object(module))


@functools.cache
def _machine(processor: Processor, level: int = 2) -> Any:
    llvm = _llvm()
    llvm.initialize_all_targets()
    llvm.initialize_all_asmprinters()
    triple, reloc, codemodel = processor.triple, "pic", "small"
    if not processor.has_jit_link:
        # The older linker is reliable only with ELF, and may put sections over 2 GiB apart.
        triple, reloc, codemodel = f"{triple}-elf", "static", "large"
    return llvm.Target.from_triple(triple).create_target_machine(
        processor.name, processor.features, opt=level, reloc=reloc, codemodel=codemodel, jit=True
    )


def _optimise(module: Any, machine: Any, processor: Processor, full_pipeline: bool) -> None:
    llvm = _llvm()
    tuning = llvm.create_pipeline_tuning_options(speed_level=2)
    tuning.loop_vectorization = tuning.slp_vectorization = tuning.loop_interleaving = False
    builder = llvm.create_pass_builder(machine, tuning)
    if processor.is_gpu and full_pipeline:
        passes = builder.getModulePassManager()
    elif processor.is_gpu:
        passes = llvm.create_new_module_pass_manager()
        passes.add_always_inliner_pass()
        passes.add_sroa_pass()
        passes.add_simplify_cfg_pass()
        passes.add_instruction_combine_pass()
        passes.add_simplify_cfg_pass()
    else:
        # Our own passes did the rest, and `instcombine` or `newgvn` would narrow masks to i1.
        passes = llvm.create_new_module_pass_manager()
        passes.add_sroa_pass()
        passes.add_sccp_pass()
        passes.add_jump_threading_pass()  # so that a check and the accesses it guards test once
        passes.add_simplify_cfg_pass()
    passes.run(module, builder)
