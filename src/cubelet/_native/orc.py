"""Loads object files with ORC, LLVM's JIT linker. The caller must hold `compiling`."""

from __future__ import annotations

import ctypes
import functools
import itertools
from collections.abc import Sequence
from typing import Any

from cubelet._codegen.llvm.binding import llvm

_numbers = itertools.count()


@functools.cache
def _linker(has_jit_link: bool) -> Any:
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    return llvm.create_lljit_compiler(use_jit_link=has_jit_link)


def load(
    code: bytes, exports: Sequence[str], imports: Sequence[str], has_jit_link: bool
) -> tuple[Any, dict[str, int]]:
    """Give the library and the addresses of `exports`. `imports` are CPython's C functions."""
    library = llvm.JITLibraryBuilder().add_object_img(code)
    for name in imports:
        library.import_symbol(name, ctypes.cast(ctypes.pythonapi[name], ctypes.c_void_p).value)
    for name in exports:
        library.export_symbol(name)
    linked = library.add_current_process().link(_linker(has_jit_link), f"cubelet.{next(_numbers)}")
    return linked, {name: int(linked[name]) for name in exports}
