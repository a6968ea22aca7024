"""The disk cache: never stale, bounded, private, and harmless when it is damaged."""

import enum
import os
import stat
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import numpy as np
import pytest

import cubelet as cb
from cubelet import _cache
from cubelet._codegen.llvm import toolchain
from cubelet._driver.fingerprint import fingerprint
from cubelet._ir import types
from cubelet._ir.nodes import Constant, Parameter

sources_have_changed = _cache._sources_have_changed  # which a fixture replaces

SOURCE = """
import cubelet as cb
SCALE = 2
TABLE = cb.table([1, 2, 3])
def helper(value):
    return value + 1
HELPERS = (helper,)
def make(step):
    def run(x):
        i = cb.index()
        assert x[i] >= 0, "negative"
        x[i] = HELPERS[0](x[i]) * SCALE + step + TABLE[i % 3]
    return run
run = make(10)
"""

SCRIPT = """
import sys

UNUSED = "cubelet._passes.optimise", "cubelet._frontend.python", "cubelet._ir.ops"

@cb.kernel
def add(x, step: cb.Const):
    x[cb.index()] += step

x = np.zeros(100_000, np.int32)
for step in (1, 2, 3) * 3:
    add.over(len(x))(x, step)
print(set(x.tolist()), any(name.startswith(UNUSED) for name in sys.modules))
"""


@pytest.fixture(autouse=True)
def directory(tmp_path, monkeypatch):
    monkeypatch.setenv("CUBELET_CACHE", "1")
    monkeypatch.setenv("CUBELET_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setattr(_cache, "_sources_have_changed", lambda stamps: False)
    _cache._compiler_digest.cache_clear()
    yield tmp_path / "cache"
    _cache._compiler_digest.cache_clear()


@pytest.fixture
def launch(tmp_path):
    """Runs a module's kernel as a new process would: from its file, with nothing in memory."""

    def run(source=SOURCE, x=None, **options):
        path, names = tmp_path / "module.py", {}
        path.write_text(source)
        exec(compile(source, str(path), "exec"), names)
        x = np.asarray(cb.zeros(3, cb.i32)) if x is None else x
        cb.kernel(**options)(names["run"]).over(3)(x)
        return x.tolist()

    return run


def entries(directory):
    """All but the one that holds the digest of Cubelet's sources, and nothing else."""
    return sorted(path for path in directory.glob("*/*") if path.stat().st_size != 64)


def test_the_same_kernel_is_compiled_once(launch, builds):
    assert launch() == launch() == [13, 14, 15]
    assert builds == ["run"]


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("SCALE = 2", "SCALE = 30", [41, 42, 43]),
        ("make(10)", "make(200)", [203, 204, 205]),
        ("value + 1", "value + 20", [51, 52, 53]),
        ("[1, 2, 3]", "[1, 2, 40]", [13, 14, 52]),
    ],
)
def test_a_change_outside_the_kernel_is_seen(launch, old, new, expected):
    launch()
    assert launch(SOURCE.replace(old, new)) == expected


def test_the_key_tells_apart_values_that_python_finds_equal_or_names_alike():
    old, new = (enum.IntEnum("Size", {"TILE": size}).TILE for size in (8, 16))
    values = [1, 1.0, True, 0.0, -0.0, np.int8(1), np.int64(1), np.int64(2), "1", b"1", old, new]
    keys = [fingerprint(Constant(value, types.literal)) for value in values]
    assert len(set(keys)) == len(values)
    facts = [{}, {"is_length": True}, {"multiple": 4}]
    assert len({fingerprint(Parameter(types.i32, "n", **fact)) for fact in facts}) == len(facts)


def test_a_fault_has_the_current_message_line_and_text(launch, builds):
    def fault(source):
        with pytest.raises(cb.KernelError) as caught:
            launch(source, np.asarray(cb.asarray(np.full(4, -1, np.int32))))
        return caught.value

    first, again = fault(SOURCE), fault(SOURCE)
    assert (str(again), len(builds)) == (str(first), 1)
    assert "below zero" in str(fault(SOURCE.replace("negative", "below zero")))
    assert fault("\n" + SOURCE).line == first.line + 1
    assert "# why" in str(fault(SOURCE.replace('"negative"', '"negative"  # why')))


def test_options_layouts_processors_and_compilers_have_their_own_entries(
    launch, builds, monkeypatch
):
    x = np.asarray(cb.zeros(8, cb.i32))
    launch()
    launch(fast_math=True)
    launch(x=x[1:])
    launch(x=x[::2])
    other = toolchain.host()._replace(name="")
    monkeypatch.setattr(toolchain, "host", lambda: other)
    launch()
    fewer = _cache._sources()[:-1]
    monkeypatch.setattr(_cache, "_sources", lambda: fewer)
    _cache._compiler_digest.cache_clear()
    launch()
    assert len(builds) == 6


def test_a_process_older_than_the_sources_leaves_the_cache_alone(script, directory):
    source = """
    from cubelet import _cache
    _cache._versions.IMPORTED_AT = 0
    print(_cache.cached(bytes, lambda: "built"))
    """
    assert script(source) == "built\n"
    assert not directory.exists()


@pytest.mark.parametrize("stamp", ["st_ctime_ns", "st_mtime_ns"])
def test_either_timestamp_gives_an_edit_away(monkeypatch, stamp):
    """On Windows an edit leaves `st_ctime` alone, and an installer may backdate `st_mtime`."""
    status = SimpleNamespace(st_ctime_ns=1, st_mtime_ns=1, st_size=1, st_ino=1)
    monkeypatch.setattr(_cache, "os", SimpleNamespace(stat=lambda path: status))
    monkeypatch.setattr(_cache, "_sources", lambda: ["compiler.py"])
    assert not sources_have_changed(_cache._stamps())
    setattr(status, stamp, _cache._versions.IMPORTED_AT + 1)
    assert sources_have_changed(_cache._stamps())


def test_the_sources_are_read_again_only_when_their_timestamps_change(tmp_path, monkeypatch):
    source, reads, read = tmp_path / "compiler.py", [], _cache._digest_of_sources
    monkeypatch.setattr(_cache, "_sources", lambda: [_cache.__file__, str(source)])
    monkeypatch.setattr(_cache, "_digest_of_sources", lambda: reads.append(1) or read())

    def digest():
        _cache._compiler_digest.cache_clear()
        return _cache._compiler_digest()

    source.write_text("one")
    monkeypatch.setattr(_cache, "_COARSEST_TICK_NS", 10**18)  # so an edit might not show
    first = digest()
    monkeypatch.setattr(_cache, "_COARSEST_TICK_NS", -(10**18))
    assert [digest(), digest(), len(reads)] == [first, first, 2]
    source.write_text("three")
    assert digest() != first
    source.write_text("one")
    os.utime(source, (1, 1))
    assert digest() == first


def test_an_entry_that_is_being_read_does_not_stop_a_write(directory, monkeypatch):
    """Windows neither deletes nor replaces an open file."""
    monkeypatch.setattr(_cache, "MAX_BYTES", 1500 * _cache._SHARDS)
    old, new = (directory / "a" / ("a" * 63 + digit) for digit in "01")
    _cache._write(str(old), old.name, bytes(1000))
    with old.open("rb"):
        _cache._write(str(new), new.name, bytes(1000))
    assert _cache._read(str(new), new.name) == bytes(1000)


@pytest.mark.parametrize(
    "damage",
    [
        lambda data: b"",
        lambda data: data[: len(data) // 2],
        lambda data: data[:100] + bytes([data[100] ^ 1]) + data[101:],
    ],
)
def test_a_damaged_entry_is_replaced(launch, builds, directory, damage):
    launch()
    for entry in entries(directory):
        entry.write_bytes(damage(entry.read_bytes()))
    assert launch() == launch() == [13, 14, 15]
    assert len(builds) == 2


def test_an_entry_under_another_name_is_not_used(directory):
    for name in (b"first", b"second"):
        _cache.cached(lambda: name, lambda: name)
    one, other = entries(directory)
    one.write_bytes(other.read_bytes())
    for name in (b"first", b"second"):
        assert _cache.cached(lambda: name, lambda: name) == name


def test_a_directory_that_cannot_be_written_costs_a_compilation(launch, builds, directory):
    directory.write_text("a file, which even the superuser cannot put entries in")
    assert launch() == launch() == [13, 14, 15]
    assert len(builds) == 2


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX permissions")
def test_entries_are_private_and_others_are_not_trusted(launch, builds, directory):
    launch()
    for entry in entries(directory):
        modes = [stat.S_IMODE(path.stat().st_mode) for path in (directory, entry.parent, entry)]
        assert modes == [0o700, 0o700, 0o600]
        entry.chmod(0o666)
    launch()
    assert len(builds) == 2


def test_the_least_recently_used_entries_are_evicted(directory, monkeypatch):
    monkeypatch.setattr(_cache, "MAX_BYTES", 64_000)
    _cache.cached(lambda: b"favourite", lambda: "first")
    stranger = entries(directory)[0].with_name("notes.txt")
    stranger.write_text("mine")
    for number in range(200):
        for entry in entries(directory):  # as if time passed, however coarse the clock
            os.utime(entry, (0, entry.stat().st_mtime - 10))
        assert _cache.cached(lambda: b"favourite", lambda: "again") == "first"
        _cache.cached(lambda: bytes(number), lambda: bytes(1000))
    _cache.cached(lambda: b"huge", lambda: bytes(100_000))
    assert 32_000 < sum(entry.stat().st_size for entry in entries(directory)) <= 64_000
    assert stranger.exists()


def test_it_can_be_turned_off(launch, builds, directory, monkeypatch):
    monkeypatch.setenv("CUBELET_CACHE", "0")
    launch()
    assert not directory.exists()
    monkeypatch.setenv("CUBELET_CACHE", "/some/place")
    with pytest.raises(cb.LaunchError, match="CUBELET_CACHE_DIR"):
        launch()


def test_eight_processes_fill_it_at_once_and_a_hit_imports_no_compiler(script, directory):
    with ThreadPoolExecutor(8) as pool:
        printed = list(pool.map(lambda _: script(SCRIPT), range(8)))
    assert all(text.startswith("{18}") for text in printed)
    assert script(SCRIPT) == "{18} False\n"
    before = entries(directory)
    script(SCRIPT)
    assert entries(directory) == before
