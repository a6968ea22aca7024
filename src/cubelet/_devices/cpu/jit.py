"""Links machine code into this process."""

from __future__ import annotations

import functools
import itertools
from typing import Any

import llvmlite.binding as llvm

_numbers = itertools.count()


@functools.cache
def _jit() -> Any:
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    # The older linker may put code and constants over 2 GiB apart, and then aborts the process.
    return llvm.create_lljit_compiler(use_jit_link=True)


def link(library: Any, *exports: str) -> Any:
    """Load a `JITLibraryBuilder`. The result maps names to addresses, and unloads when dropped."""
    for name in exports:
        library.export_symbol(name)
    return library.add_current_process().link(_jit(), f"cubelet.{next(_numbers)}")
