"""Threads, exhaustion and awkward text. See also tests/runtime, for forks and each device's."""

import gc
import os
import runpy
import sys
import threading
import tracemalloc
from collections import namedtuple
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import cubelet as cb

# For a soak test: LAUNCHES=1000000 pytest -s tests/test_robustness.py -k flat
LAUNCHES = int(os.environ.get("LAUNCHES", 2000))
DEVICES = [str(each) for each in cb.devices()]


@cb.kernel
def add(x, step):
    x[cb.index()] += step


@pytest.mark.parametrize("name", DEVICES)
def test_eight_threads_compile_different_kernels_at_once(name):
    start = threading.Barrier(8)

    def work(number):
        @cb.kernel
        def scale(x):
            x[cb.index()] *= number

        x = np.ones(20_000, np.int32)
        start.wait()
        with cb.use(name):
            scale.over(len(x))(x)
            code = scale.over(len(x)).compile(x, target="sm_90").code
            for _ in range(20):
                add.over(len(x))(x, number)
        return set(x.tolist()), ".entry" in code

    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(work, range(8))) == [({21 * k}, True) for k in range(8)]


def resident_bytes():
    with open("/proc/self/statm") as file:
        return int(file.read().split()[1]) * os.sysconf("SC_PAGE_SIZE")


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
@pytest.mark.parametrize("name", [each for each in DEVICES if each != "check"])
def test_memory_stays_flat_over_many_launches(name):
    def run(count):
        for number in range(count):
            size = 1 + number % 1000
            add.over(size)(cb.zeros(size, cb.i32, device=name), number)
        cb.synchronize()
        gc.collect()
        return resident_bytes(), sys.getallocatedblocks()

    before, after = run(2000), run(LAUNCHES)
    print(f"{LAUNCHES:,} launches on {name}: (bytes, objects) from {before} to {after}")
    assert after[0] - before[0] < 4 * 2**20
    assert after[1] - before[1] < 500


@pytest.mark.parametrize("name", ["cpu", "check"])
def test_a_fault_keeps_no_memory(name):
    def fault():
        with cb.use(name), pytest.raises(cb.KernelError):
            add.over(100_001)(np.zeros(100_000), 1)
        gc.collect()

    fault()
    tracemalloc.start()
    try:
        fault()
        assert tracemalloc.get_traced_memory()[0] < 100_000
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("name", DEVICES)
def test_a_launch_works_after_memory_runs_out(name):
    x = cb.zeros(4, cb.i32, device=name)
    with pytest.raises(cb.Error, match="Out of memory"):
        cb.zeros(2**58, cb.i32, device=name)
    add.over(4)(x, 3)
    assert x.numpy().tolist() == [3] * 4


def test_check_says_when_it_has_no_memory_to_watch_an_array():
    x = np.zeros(1, np.uint8)
    vast = np.lib.stride_tricks.as_strided(x, (2**56,), (1,))  # only its first element is used
    with cb.use("check"):
        with pytest.raises(cb.Error, match="Out of memory on 'check'"):
            add.over(1)(vast, 1)
        add.over(1)(x, 3)
    assert x[0] == 3


TEXTS = [
    "%d %s %n 100% %r1 %%",
    "\"quoted\" 'and' \\ \\22 \\",
    "{} {0} {x!r} }{",
    "one\ntwo\r\n\tthree\0four",
    "; ret void } .entry trap; // /* $0",
    "größe 温度 🙂",
]
NAMES = ["define", "entry", "ret", "i32", "tid", "WARP_SZ", "_", "memset", "main", "self", "größe"]


def test_printed_text_stays_text(device, capsys):
    @device.kernel
    def talk(x, texts: cb.Const):
        for text in texts:
            print(text, x[0], f"{text}{x[0]:%>3}", sep=text, end=text)
        assert x[0] == 0, f"{texts[0]}{texts[2]}{x[0]}"

    with pytest.raises(cb.KernelError) as caught:
        talk.over(1)(np.array([7]), tuple(TEXTS))
    assert capsys.readouterr().out == "".join(f"{t}{t}7{t}{t}%%7{t}" for t in TEXTS)
    assert f"{TEXTS[0]}{TEXTS[2]}7" in caught.value.message


@pytest.mark.parametrize("name", NAMES)
def test_a_targets_keyword_names_a_kernel_and_its_variables(device, name):
    source = f"""
import cubelet as cb
def last({name}):
    return {name}[-1]
def outer(out, n):
    {name} = cb.shared(1, int)
    {name}[0] = n
    cb.sync_cube()
    return last({name})
@cb.kernel
def {name}({name}, {name}_1):
    scratch = cb.local(300, int)
    scratch[{name}_1] = outer({name}, {name}_1)
    {name}[0] = scratch[{name}[0]]
    {name}[{name}_1] = 1
"""
    out = np.array([5], np.int32)
    with pytest.raises(cb.KernelError, match=f"`{name}` of length 1"):
        device.from_source(source, name)[1, 1](**{name: out, f"{name}_1": 5})
    assert out[0] == 5


def test_any_text_names_a_function_a_field_and_a_file(device, tmp_path):
    label = " ".join(TEXTS).replace("\0", "").replace("/", "")
    path = tmp_path / (f"{label}.py" if os.name == "posix" else "%d {}.py")
    path.write_text("def run(pair):\n    pair.label[pair.declare] = 1\n")
    function = runpy.run_path(str(path))["run"]
    function.__name__ = function.__qualname__ = label
    pair = namedtuple("attributes", "label declare")(np.zeros(2), 2)
    with pytest.raises(cb.KernelError, match="out of bounds") as caught:
        device.kernel(function).over(1)(pair)
    assert (caught.value.file, caught.value.line) == (str(path), 2)
