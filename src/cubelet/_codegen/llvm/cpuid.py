"""Identifies an x86-64 processor without LLVM, so that the cache can keep LLVM's view of it.

It runs the `cpuid` instruction, since under an emulator `/proc/cpuinfo` describes the wrong one.
"""

from __future__ import annotations

import contextlib
import ctypes
from ctypes import c_uint32, c_void_p

from cubelet._pages import PAGE_BYTES, Pages

_CODE = bytes.fromhex(  # void cpuid(uint32 leaf, uint32 subleaf, uint32 out[4])
    "53"  # push rbx
    "4989d0"  # mov r8, rdx
    "89f8"  # mov eax, edi
    "89f1"  # mov ecx, esi
    "0fa2"  # cpuid
    "418900"  # mov [r8], eax
    "41895804"  # mov [r8 + 4], ebx
    "41894808"  # mov [r8 + 8], ecx
    "4189500c"  # mov [r8 + 12], edx
    "5b"  # pop rbx
    "c3"  # ret
)
_EXTENDED = 0x8000_0000
_LEAVES = (1, 7, 0xD, 0x14, 0x19, 0x1E, 0x24, 0x29, _EXTENDED + 1, _EXTENDED + 8, _EXTENDED + 0x21)
"""The model and the features. Leaf 0xD also shows which registers the operating system saves."""


def identity() -> bytes:
    with contextlib.closing(Pages(PAGE_BYTES)) as pages:
        pages.fill(_CODE, PAGE_BYTES)
        function = ctypes.PYFUNCTYPE(None, c_uint32, c_uint32, c_void_p)(pages.address)

        def ask(leaf: int, subleaf: int = 0) -> list[int]:
            function(leaf, subleaf, registers := (c_uint32 * 4)())
            if leaf == 1:
                registers[1] = 0  # it numbers the core that this thread is on
            return list(registers)

        firsts = {leaf: ask(leaf) for leaf in (0, _EXTENDED)}
        known = [leaf for leaf in _LEAVES if leaf <= firsts[leaf & _EXTENDED][0]]
        return repr((firsts, [(ask(leaf), ask(leaf, 1)) for leaf in known])).encode()
