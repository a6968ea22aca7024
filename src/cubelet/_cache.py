"""The disk cache: it keeps the compiler's results under a digest of all that they depend on.

An entry is a checksum and a pickle. It is written under another name and then renamed, so readers
need no lock. Whatever goes wrong with an entry or the directory, the code is compiled instead.
"""

from __future__ import annotations

import contextlib
import functools
import hashlib
import marshal
import os
import pickle
import re
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from typing import Any, TypeVar, cast

import numpy as np

from cubelet import _versions
from cubelet._errors import LaunchError
from cubelet._locks import unforked

MAX_BYTES = 128 << 20
_SHARDS = 16
"""Entries are spread over directories by their first digit, so that a write lists only one."""
_OUR_FILES = re.compile(r"[0-9a-f]{64}(\.[0-9a-f]{16})?")
_CHECKSUM_BYTES = 32
_COARSEST_TICK_NS = 2 * 10**9
PACKAGE = os.path.dirname(__file__)

_is_read = True
_last_check: tuple[int, set[str]] = 0, set()
"""The second at which all sources were last found unchanged, and our modules that were checked."""

Built = TypeVar("Built")


def cached(describe: Callable[[], bytes], build: Callable[[], Built]) -> Built:
    """What `build` gives. `describe` gives all that it depends on, apart from the compiler."""
    if not is_usable():
        return build()
    description = describe()
    if (found := load(description)) is None:
        store(description, found := build())
    return cast(Built, found)


def is_usable() -> bool:
    return is_on() and _compiler_digest() is not None


def load(description: bytes) -> Any:
    """What this compiler stored under a description, or None."""
    compiler = _compiler_digest() if is_on() and _is_read else None
    if compiler is None or (payload := _read(*_place(compiler + description))) is None:
        return None
    return pickle.loads(payload)


def store(description: bytes, value: object) -> None:
    compiler = _compiler_digest() if is_on() else None
    if compiler is not None and _runs_its_sources():
        with contextlib.suppress(OSError):
            _write(*_place(compiler + description), pickle.dumps(value))


def stop_reading() -> None:
    """Make this process compile everything, as is needed to time the compiler."""
    global _is_read
    _is_read = False


def _place(description: bytes) -> tuple[str, str]:
    """The path and the key of an entry."""
    key = hashlib.sha256(description).hexdigest()
    return os.path.join(location(), key[0], key), key


def is_on() -> bool:
    switch = os.environ.get("CUBELET_CACHE", "").strip()
    if switch not in ("", "0", "1"):
        raise LaunchError(
            f"CUBELET_CACHE must be 0 (off) or 1 (on), not {switch!r}. "
            "To move the cache, set CUBELET_CACHE_DIR."
        )
    return switch != "0"


def location() -> str:
    if chosen := os.environ.get("CUBELET_CACHE_DIR"):
        return os.path.expanduser(chosen)
    with unforked():
        import platformdirs

    return platformdirs.user_cache_dir("cubelet", appauthor=False)


def entries(root: str) -> Iterator[str]:
    """The paths of this cache's own files, temporary ones included, and of no other file."""
    for digit in "0123456789abcdef":
        with contextlib.suppress(FileNotFoundError, NotADirectoryError):
            for entry in list(os.scandir(os.path.join(root, digit))):
                is_ours = entry.name.startswith(digit) and _OUR_FILES.fullmatch(entry.name)
                if is_ours and entry.is_file(follow_symlinks=False):
                    yield entry.path


@functools.cache
def _sources() -> list[str]:
    found, folders = [], [PACKAGE]
    for folder in folders:  # which grows meanwhile
        with contextlib.suppress(OSError):
            for entry in os.scandir(folder):
                if entry.name.endswith((".py", ".ll")):
                    found.append(entry.path)
                elif entry.name != "__pycache__" and entry.is_dir(follow_symlinks=False):
                    folders.append(entry.path)
    return sorted(found)


@functools.cache
def _compiler_digest() -> bytes | None:
    """Identifies this compiler, or is None if the files on disk may not be the ones that it runs.

    Reading every source file is slow, so their digest is itself cached, under their sizes and
    timestamps. A new installation of the same files therefore still finds the old entries.
    """
    try:
        stamps = _stamps()
        if __file__ not in _sources() or _sources_have_changed(stamps):
            return None
        path, key = _place(marshal.dumps(("sources", _sources(), stamps), 2))
        if (sources := _read(path, key)) is None:
            sources = _digest_of_sources()
            if _stamps() != stamps:
                return None
            # A second edit within one tick of the file system's clock would keep the timestamps.
            if max(max(each[:2]) for each in stamps) < time.time_ns() - _COARSEST_TICK_NS:
                with contextlib.suppress(OSError):
                    _write(path, key, sources)
        versions = sys.version, np.__version__, _llvm_version()
    except OSError:
        return None
    return hashlib.sha256(sources + repr(versions).encode()).digest()


def _digest_of_sources() -> bytes:
    digest = hashlib.sha256()
    for path in _sources():
        with open(path, "rb", buffering=0) as file:
            text = file.read()
        digest.update(repr((path.removeprefix(PACKAGE), len(text))).encode() + text)
    return digest.digest()


def _llvm_version() -> object:
    """Tells builds of llvmlite apart without loading LLVM, which cached GPU code never needs."""
    with unforked():
        try:
            import llvmlite
        except ImportError:  # compiling says what to install
            return None
    binding = os.scandir(os.path.join(llvmlite.__path__[0], "binding"))
    sizes = [each.stat().st_size for each in binding if "llvmlite" in each.name]
    return llvmlite.__version__, sorted(sizes)


def _stamps(paths: Iterable[str] | None = None) -> list[tuple[int, ...]]:
    """An installer may backdate `st_mtime`, and on Windows `st_ctime` is the time of creation."""
    statuses = map(os.stat, _sources() if paths is None else paths)
    return [(each.st_ctime_ns, each.st_mtime_ns, each.st_size, each.st_ino) for each in statuses]


def _sources_have_changed(stamps: list[tuple[int, ...]]) -> bool:
    """After an upgrade or an edit, this process may hold a mixture of old and new modules."""
    now = time.time_ns()
    return any(_versions.IMPORTED_AT < change <= now for each in stamps for change in each[:2])


def _runs_its_sources() -> bool:
    """Whether this process still runs the compiler that `_compiler_digest` identified."""
    global _last_check
    # Looking at every file would add a tenth to the compilation of a small kernel. So that is done
    # once a second, and in between only the modules that have been imported since are looked at.
    second, modules = int(time.monotonic()), sys.modules.copy()
    names = {name for name in modules if name.startswith("cubelet.")}
    last_second, checked = _last_check
    new = filter(None, (getattr(modules[name], "__file__", None) for name in names - checked))
    try:
        if _sources_have_changed(_stamps(new if second == last_second else None)):
            return False
    except OSError:
        return False
    _last_check = second, names
    return True


def _checksum(key: str, payload: bytes) -> bytes:
    return hashlib.sha256(key.encode() + payload).digest()


def _read(path: str, key: str) -> bytes | None:
    try:
        with open(path, "rb") as file:
            status = os.fstat(file.fileno())
            # An entry is code to run, so it must be one that only this user could have written.
            if os.name == "posix" and (status.st_uid != os.geteuid() or status.st_mode & 0o022):
                return None
            checksum, payload = file.read(_CHECKSUM_BYTES), file.read()
    except OSError:
        return None
    with contextlib.suppress(OSError):
        os.utime(path)  # so that it is the last to be evicted
    return payload if checksum == _checksum(key, payload) else None


def _write(path: str, key: str, payload: bytes) -> None:
    room = MAX_BYTES // _SHARDS - _CHECKSUM_BYTES - len(payload)
    if room < 0:
        return
    shard = os.path.dirname(path)
    for folder in (os.path.dirname(shard), shard):
        os.makedirs(folder, 0o700, exist_ok=True)
    _evict(shard, room)
    temporary = f"{path}.{os.urandom(8).hex()}"
    try:
        with open(temporary, "xb", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
            file.write(_checksum(key, payload) + payload)
        os.replace(temporary, path)
    except BaseException:
        with contextlib.suppress(OSError):  # or this would hide an interrupt
            os.unlink(temporary)
        raise


def _evict(shard: str, room: int) -> None:
    """Delete the least recently used files until the rest take at most `room` bytes."""
    entries = []
    for name in filter(_OUR_FILES.fullmatch, os.listdir(shard)):
        with contextlib.suppress(OSError):  # another process evicts too
            status = os.stat(os.path.join(shard, name))
            entries.append((status.st_mtime_ns, status.st_size, name))
    for _, size, name in sorted(entries, reverse=True):
        room -= size
        if room < 0:
            with contextlib.suppress(OSError):  # Windows deletes no file that is being read
                os.unlink(os.path.join(shard, name))
