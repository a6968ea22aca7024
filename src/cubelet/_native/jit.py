"""Links object files into this process, and unloads them when they are no longer used."""

from __future__ import annotations

import re
import weakref
from collections.abc import Callable, Sequence
from typing import Any

from cubelet import _cache
from cubelet._codegen.llvm import toolchain
from cubelet._locks import compiling, unforked
from cubelet._native import elf
from cubelet._pages import IS_X86_LINUX

_dropped: list[Any] = []
"""Code to unload at the next link. A finalizer must not call LLVM, since a fork would not wait."""


def link(code: bytes, names: Sequence[str], owner: object) -> list[int]:
    """Load an object file for as long as `owner` lives, and give its functions' addresses."""
    with compiling:
        while _dropped:
            _dropped.pop().close()
    library, addresses = _link(code, names)
    weakref.finalize(owner, _dropped.append, library).atexit = False
    return [addresses[name] for name in names]


def link_for_good(
    name: str, source: Callable[[], str], *exports: str, level: int = 2
) -> dict[str, int]:
    """Load a part of the runtime, which calls CPython's C functions and is never unloaded."""

    def build() -> tuple[bytes, list[str]]:
        with unforked():
            text = source()
        imports = re.findall(r"^declare .*@(_?Py\w+)", text, re.MULTILINE)
        return toolchain.assemble(text, processor, readable=False, level=level), imports

    processor = toolchain.baseline()
    code, imports = _cache.cached(lambda: repr((name, processor)).encode(), build)
    return _link(code, exports, imports, is_kept=True)[1]


def _link(
    code: bytes, exports: Sequence[str], imports: Sequence[str] = (), is_kept: bool = False
) -> tuple[Any, dict[str, int]]:
    """Give something whose `close` unloads the code, and the addresses of `exports`."""
    if IS_X86_LINUX:
        return elf.load(code)
    with unforked():
        from cubelet._native import orc

    has_jit_link = toolchain.baseline().has_jit_link
    with compiling:
        library, addresses = orc.load(code, exports, imports, has_jit_link)
        if is_kept:
            library.detach()
    return library, addresses
