"""Loads the object files that LLVM writes for Linux on x86-64.

LLVM's own linker could, but importing it takes longer than all else that a cached kernel needs.
The code is position-independent and of the small code model, which uses only a few relocations.
"""

from __future__ import annotations

import ctypes
import struct
from collections.abc import Iterator
from typing import NamedTuple

from cubelet._pages import PAGE_BYTES, Pages

_SYMBOL_TABLE, _RELOCATIONS, _ZEROS, _UNWINDING = 2, 4, 8, 0x7000_0001
_WRITABLE, _ALLOCATED = 1, 2
_ABSOLUTE_64, _RELATIVE_64 = 1, 24
_RELATIVE_32, _CALL = 2, 4
_THROUGH_POINTER = (9, 41, 42)  # GOTPCREL, and the two forms of it that a linker may relax

_STUB = struct.Struct("<6s2xQ")
"""Each symbol gets a jump through a pointer, and that pointer, since a library may be far away."""
_JUMP = bytes.fromhex("ff2502000000")  # jmp [rip + 2]
_POINTER_OFFSET = 8
_CACHE_LINE = 64


class _Section(NamedTuple):
    kind: int
    flags: int
    offset: int
    size: int
    link: int
    info: int
    alignment: int


def load(code: bytes) -> tuple[Pages, dict[str, int]]:
    """Give the memory, which the caller may close, and the addresses of the object's symbols."""
    table, entry_bytes, count = struct.unpack_from("<40xQ10xHH", code)
    sections = [
        _Section(*struct.unpack_from("<4xIQ8xQQIIQ", code, table + number * entry_bytes))
        for number in range(count)
    ]
    symbols = list(_symbols(code, sections))
    image, starts = bytearray(len(symbols) * _STUB.size), dict[int, int]()
    _append(image, starts, code, sections, _ALLOCATED)
    image += bytes(-len(image) % PAGE_BYTES)
    code_bytes = len(image)
    _append(image, starts, code, sections, _ALLOCATED | _WRITABLE)

    pages = Pages(len(image))
    try:
        addresses = [
            pages.address + starts[section] + value if section in starts else 0
            for _, section, value in symbols
        ]
        for number, (name, section, _) in enumerate(symbols):
            if name and not section:
                addresses[number] = _in_process(name)
            _STUB.pack_into(image, number * _STUB.size, _JUMP, addresses[number])
        for each in sections:
            if each.kind == _RELOCATIONS and each.info in starts:
                entries = code[each.offset : each.offset + each.size]
                _relocate(image, pages.address, starts[each.info], entries, addresses)
        pages.fill(bytes(image), code_bytes)
    except BaseException:
        pages.close()
        raise
    return pages, {name: address for (name, *_), address in zip(symbols, addresses, strict=True)}


def _symbols(code: bytes, sections: list[_Section]) -> Iterator[tuple[str, int, int]]:
    """Each symbol's name, the number of its section (zero if it has none), and its offset there."""
    (table,) = [each for each in sections if each.kind == _SYMBOL_TABLE]
    names, entries = sections[table.link].offset, code[table.offset : table.offset + table.size]
    for name, section, value in struct.iter_unpack("<I2xHQ8x", entries):
        yield code[names + name : code.index(0, names + name)].decode(), section, value


def _append(
    image: bytearray, starts: dict[int, int], code: bytes, sections: list[_Section], flags: int
) -> None:
    """Add the sections with these flags to the image, and note where each starts."""
    for number, each in enumerate(sections):
        if each.flags & (_ALLOCATED | _WRITABLE) == flags and each.kind != _UNWINDING:
            image += bytes(-len(image) % max(each.alignment, _CACHE_LINE))
            starts[number], end = len(image), each.offset + each.size
            image += bytes(each.size) if each.kind == _ZEROS else code[each.offset : end]


def _relocate(
    image: bytearray, base: int, start: int, entries: bytes, addresses: list[int]
) -> None:
    """Patch the section at `start` of an image that will be at the address `base`."""
    for offset, kind, symbol, addend in struct.iter_unpack("<QIIq", entries):
        place, target, stub = start + offset, addresses[symbol] - base, symbol * _STUB.size
        if kind == _ABSOLUTE_64:
            struct.pack_into("<Q", image, place, base + target + addend)
        elif kind == _RELATIVE_64:
            struct.pack_into("<q", image, place, target + addend - place)
        elif kind in _THROUGH_POINTER:
            struct.pack_into("<i", image, place, stub + _POINTER_OFFSET + addend - place)
        elif kind in (_CALL, _RELATIVE_32):
            is_far = kind == _CALL and not 0 <= target < len(image)
            struct.pack_into("<i", image, place, (stub if is_far else target) + addend - place)
        else:
            raise RuntimeError(f"Cannot load machine code that has a relocation of type {kind}.")


def _in_process(name: str) -> int:
    """The address of a function of CPython or the C library."""
    try:
        return ctypes.cast(ctypes.pythonapi[name], ctypes.c_void_p).value or 0
    except AttributeError:
        raise RuntimeError(f"Cannot load machine code that needs the symbol {name}.") from None
