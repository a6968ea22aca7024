"""Loads object files into this process with LLVM's JIT linker."""

from __future__ import annotations

import ctypes
import functools
import itertools
import re
import weakref
from collections.abc import Callable, Sequence
from typing import Any

from cubelet import _cache
from cubelet._codegen.llvm import toolchain
from cubelet._codegen.llvm.binding import llvm
from cubelet._locks import compiling

_numbers = itertools.count()
_dropped: list[Any] = []
"""Code to unload at the next link. A finalizer must not call LLVM, since a fork would not wait."""


@functools.cache
def _jit() -> Any:
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    return llvm.create_lljit_compiler(use_jit_link=_baseline().has_jit_link)


def _baseline() -> toolchain.Processor:
    """This process's architecture, with no optional instructions."""
    return toolchain.Processor(llvm.get_process_triple(), "", "")


def link(code: bytes, names: Sequence[str], owner: object) -> list[int]:
    """Load an object file for as long as `owner` lives, and give its functions' addresses."""
    with compiling:
        while _dropped:
            _dropped.pop().close()
        linked = _link(llvm.JITLibraryBuilder().add_object_img(code), *names)
        weakref.finalize(owner, _dropped.append, linked).atexit = False
    return [int(linked[name]) for name in names]


def _link(library: Any, *exports: str) -> Any:
    for name in exports:
        library.export_symbol(name)
    return library.add_current_process().link(_jit(), f"cubelet.{next(_numbers)}")


def link_for_good(name: str, source: Callable[[], str], *exports: str, level: int = 2) -> Any:
    """Load a part of the runtime, which calls CPython's C functions and is never unloaded."""

    def build() -> tuple[bytes, list[str]]:
        text = source()
        imports = re.findall(r"^declare .*@(_?Py\w+)", text, re.MULTILINE)
        return toolchain.assemble(text, processor, readable=False, level=level), imports

    with compiling:
        processor = _baseline()
        code, imports = _cache.cached(lambda: repr((name, processor)).encode(), build)
        library = llvm.JITLibraryBuilder().add_object_img(code)
        for symbol in imports:
            address = ctypes.cast(ctypes.pythonapi[symbol], ctypes.c_void_p).value
            library.import_symbol(symbol, address)
        linked = _link(library, *exports)
        linked.detach()
    return linked
