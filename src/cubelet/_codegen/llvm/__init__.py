"""The LLVM back end: one emitter, with a thin part for the CPU and one for NVPTX."""
