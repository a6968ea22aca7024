"""Links machine code into this process."""

from __future__ import annotations

import ctypes
import functools
import itertools
import re
from collections.abc import Callable
from typing import Any

import llvmlite.binding as llvm

from cubelet._codegen.llvm import toolchain
from cubelet._devices import cache
from cubelet._locks import compiling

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


def link_for_good(name: str, source: Callable[[], str], *exports: str) -> Any:
    """Load a part of the runtime, which calls CPython's C functions and is never unloaded."""
    processor = toolchain.Processor(llvm.get_process_triple(), "", "")

    def build() -> tuple[bytes, list[str]]:
        text = source()
        imports = re.findall(r"^declare .*@(_?Py\w+)", text, re.MULTILINE)
        return toolchain.assemble(text, processor, readable=False), imports

    with compiling:
        code, imports = cache.cached(lambda: repr((name, processor)).encode(), build)
        library = llvm.JITLibraryBuilder().add_object_img(code)
        for symbol in imports:
            address = ctypes.cast(ctypes.pythonapi[symbol], ctypes.c_void_p).value
            library.import_symbol(symbol, address)
        linked = link(library, *exports)
        linked.detach()
    return linked
