"""The thread pool, and what a launch on it reports."""

import gc
import os
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import cubelet as cb
from cubelet._devices import records
from cubelet._native import jit

posix = pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork and signals")

COUNT = """
    @cb.kernel
    def count(x):
        x[cb.index()] += 1

    def check(size):
        x = np.zeros(size, np.int32)
        count.over(size)(x)
        assert (x == 1).all()
"""


@pytest.mark.parametrize("threads", ["1", "3", "16"])
def test_each_task_runs_once_and_may_wait_for_earlier_ones(script, threads):
    source = """
    for size in [1, 2, 1000, 65_537, 3_000_001] * 20:
        check(size)

    @cb.kernel
    def chain(totals):
        before = 0
        while cb.CUBE_POS > 0 and before == 0:
            before = cb.atomic.load(totals, cb.CUBE_POS - 1)
        cb.atomic.store(totals, cb.CUBE_POS, before + 1)

    totals = np.zeros(300, np.int32)
    chain[300, 1](totals)
    print(totals[-1], cb.device("cpu").processors)
    """
    assert script(COUNT + source, CUBELET_THREADS=threads) == f"300 {threads}\n"


def test_cubes_run_at_the_same_time_with_the_gil_released(script):
    source = """
    import threading

    @cb.kernel
    def meet(flags):
        cb.atomic.add(flags, 0, 1)
        while cb.atomic.load(flags, 1) == 0:
            pass

    flags = np.zeros(2, np.int32)
    thread = threading.Thread(target=meet[4, 1], args=(flags,))
    thread.start()
    while flags[0] < 4:
        assert thread.is_alive()
    flags[1] = 1
    thread.join()
    print(flags[0])
    """
    assert script(source, CUBELET_THREADS="4") == "4\n"


@pytest.mark.parametrize("threads", ["0", "many", "1e9", "99999"])
def test_a_bad_thread_count_is_refused(script, threads):
    source = """
    try:
        cb.device("cpu")
    except cb.LaunchError as error:
        print(error)
    """
    assert "CUBELET_THREADS must be" in script(source, CUBELET_THREADS=threads)


def test_threads_compile_once_and_get_their_own_faults(builds):
    @cb.kernel
    def reverse(x, out, stray):
        tile = cb.shared(64, x.dtype)
        tile[cb.UNIT_POS] = x[cb.ABSOLUTE_POS + stray]
        cb.sync_cube()
        out[cb.ABSOLUTE_POS] = tile[63 - cb.UNIT_POS]

    def work(number):
        x = cb.asarray(np.arange(64 * 500) + number)
        for _ in range(30):
            out = cb.empty(x.shape, x.dtype)
            reverse[500, 64](x, out, 0)
            assert (out.numpy().reshape(-1, 64)[:, ::-1].ravel() == x.numpy()).all()
            with pytest.raises(cb.KernelError) as caught:
                reverse[500, 64](x[: len(x) - 4 * number], out, 1 - 4 * number)
            assert caught.value.shape == (len(x) - 4 * number,)

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(work, range(8)))
    assert len(builds) == 1


@posix
def test_a_forked_child_launches_and_compiles(script):
    source = """
    import os
    check(1_000_000)
    if not os.fork():
        check(1_000_000)
        x = np.zeros(1_000_000)
        count.over(len(x))(x)
        os._exit(int(x.sum() != len(x)))
    print(os.wait()[1])
    check(1_000_000)
    """
    assert script(COUNT + source, CUBELET_THREADS="3") == "0\n"


@posix
def test_ctrl_c_stops_a_long_launch(script):
    source = """
    import os, signal, threading

    @cb.kernel
    def endless(x):
        cb.atomic.add(x, 0, 1)

    def interrupt():
        while not x[0]:
            pass
        os.kill(os.getpid(), signal.SIGINT)

    signal.signal(signal.SIGINT, signal.default_int_handler)
    x = np.zeros(1, np.int64)
    threading.Thread(target=interrupt, daemon=True).start()
    try:
        endless[(2**30, 2**20), 1](x)
    except KeyboardInterrupt:
        stopped_at = x[0]
        check(1_000_000)
        print(x[0] == stopped_at)
    """
    assert script(COUNT + source, CUBELET_THREADS="3") == "True\n"


def test_the_interpreter_exits_during_a_launch(script):
    source = """
    import threading

    @cb.kernel
    def endless(x):
        cb.atomic.add(x, 0, 1)

    x = np.zeros(1, np.int64)
    thread = threading.Thread(target=endless[(2**30, 2**20), 1], args=(x,), daemon=True)
    thread.start()
    while not x[0]:
        assert thread.is_alive()
    print("leaving")
    """
    assert script(source, CUBELET_THREADS="3") == "leaving\n"


def test_code_is_unloaded_after_its_kernel_and_arguments_are_not_kept(monkeypatch):
    libraries, link = [], jit._link
    monkeypatch.setattr(
        jit, "_link", lambda *given, **more: libraries.append(link(*given, **more)) or libraries[-1]
    )

    @cb.kernel
    def run(x):
        x[0] = 1

    x = np.zeros(1)
    run.over(1)(x)
    argument = weakref.ref(x)
    del x
    assert argument() is None
    other = cb.kernel(run.__wrapped__)
    other.over(1)(np.zeros(1))
    del run
    gc.collect()
    other.over(1)(np.zeros(1, np.int32))
    assert [library.closed for library, _ in libraries] == [True, False, False]


def test_printing_too_much_says_so(capsys, monkeypatch):
    @cb.kernel
    def talk():
        print("unit", cb.index())

    monkeypatch.setattr(records, "LOG_WORDS", 31)
    talk.over(100)()
    printed = capsys.readouterr()
    assert len(set(printed.out.splitlines())) == 10
    assert "after 10 lines" in printed.err and "dropped" in printed.err


def test_a_frame_of_many_pages_on_new_threads(script):
    """Windows grows a stack by one page at a time, so such a frame must touch each in turn."""
    source = """
    def through_memory(value, at):
        own = cb.local(1024, cb.i32)
        own[at] = value
        return own[1023 - at] + own[at] + 1

    @cb.kernel
    def run(x):
        total = 0
        for _ in cb.unroll(range(15)):
            total = through_memory(total, x[cb.CUBE_POS])
        x[cb.CUBE_POS] = total

    x = np.zeros(5000, np.int32)
    run[len(x), 1](x)
    print(set(x.tolist()))
    """
    assert script(source, CUBELET_THREADS="3") == "{15}\n"
