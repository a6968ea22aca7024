"""Memory from which machine code can run, on the one platform where Cubelet maps it itself."""

from __future__ import annotations

import ctypes
import functools
import os
import sys
from ctypes import c_int, c_size_t, c_ssize_t, c_void_p

IS_X86_LINUX = sys.platform == "linux" and os.uname().machine == "x86_64" and sys.maxsize > 2**32
PAGE_BYTES = 4096

_READ, _WRITE, _EXECUTE = 1, 2, 4
_PRIVATE_ANONYMOUS = 0x22


@functools.cache
def _libc() -> ctypes.CDLL:
    library = ctypes.CDLL(None, use_errno=True)
    library.mmap.restype = c_ssize_t
    library.mmap.argtypes = c_void_p, c_size_t, c_int, c_int, c_int, c_ssize_t
    library.mprotect.argtypes = c_void_p, c_size_t, c_int
    library.munmap.argtypes = c_void_p, c_size_t
    return library


class Pages:
    """Only `close` frees them. Python's `mmap` would do so at exit, under running threads."""

    def __init__(self, size: int) -> None:
        self._size = size
        self.address = _checked(_libc().mmap(None, size, _READ | _WRITE, _PRIVATE_ANONYMOUS, -1, 0))
        self.closed = False

    def fill(self, contents: bytes, code_bytes: int) -> None:
        """Copy `contents` in. The pages of its first `code_bytes` can then run, but not change."""
        assert len(contents) <= self._size
        ctypes.memmove(self.address, contents, len(contents))
        _checked(_libc().mprotect(self.address, code_bytes, _READ | _EXECUTE))

    def close(self) -> None:
        if not self.closed:
            self.closed = True
            _checked(_libc().munmap(self.address, self._size))


def _checked(result: int) -> int:
    if result == -1:
        number = ctypes.get_errno()
        raise OSError(number, f"Cannot map memory for machine code: {os.strerror(number)}")
    return result
