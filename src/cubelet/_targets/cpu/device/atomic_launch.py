"""The native code that launches a kernel with global atomics, in place of the pool's `run`.

The launch runs in *rounds*. Each claims the arrays, chooses which to privatise, runs a range of
tasks on the pool, and merges the copies. A first short round measures the kernel where the choice
is not obvious. A deadline ends a long round, so that the host sees progress.
"""

from __future__ import annotations

import ctypes
import functools
from collections.abc import Sequence
from typing import Any

from cubelet._codegen.program import COPY_ALIGNMENT, Locking, Program
from cubelet._devices.launch_tables.words import WORD_BYTES, Int64, Variable, WordWriter
from cubelet._native import float_mode, jit
from cubelet._targets.cpu.device import claims, pool
from cubelet._targets.cpu.device.atomic_costs import Chooser, least, most
from cubelet._targets.cpu.device.atomic_records import (
    LAUNCH_WORDS,
    Array,
    Launch,
    Plan,
    Use,
    array_of,
    thread_of,
    use_of,
)
from cubelet._targets.cpu.device.claims import Claim, Shared

_SHORTEST_ROUND_NANOSECONDS = 200_000_000
_MERGED_IN_A_TASK = 8 << 10
_MERGED_BY_ONE_THREAD = 128 << 10
_OUT_OF_MEMORY, _INTERRUPTED = 1, 2
"""The results of the pool's `share`."""
_WORKER_COUNT, _THREAD_NUMBER = 4, 7
"""Words of the pool's `Pool` and `Watch`."""
_TASK_PARAMETERS = "launch", "first", "end", "scratch", "reports", "watch"


def plan_for(program: Program, pool_plan: Sequence[int], functions: Sequence[int]) -> Any:
    """The words of a `Plan`. `functions` has `fill` and `merge` for each array that has copies."""
    native, addresses = pool.native(), iter(functions)
    words = [*pool_plan, native.share_address, native.now_address, ctypes.addressof(claims.shared)]
    words += [program.locking, program.slot_count, len(program.atomic_arrays)]
    for array in program.atomic_arrays:
        words += [array.slot, array.rank, array.step, array.size]
        words += [next(addresses) if array.has_copies else 0 for _ in range(2)]
    return (ctypes.c_uint64 * len(words))(*words)


@functools.cache
def run_address() -> int:
    return int(jit.link_for_good("atomic launch", _source, "run_atomics", level=0)["run_atomics"])


def release_memory() -> None:
    """Free the spare block. A launch that is running keeps its own."""
    if claims.shared[Shared.SPARE_BLOCK]:
        linked = jit.link_for_good("atomic launch", _source, "release", level=0)
        ctypes.CFUNCTYPE(None, ctypes.c_void_p)(linked["release"])(claims.shared)


def _source() -> str:
    m = WordWriter()

    def function(header: str, write: Any, *names: str, last: str = "") -> str:
        parameters = ", ".join(f"i64 %{name}" for name in names) + last
        words = [Int64(m, f"%{name}") for name in names]
        return m.separate_function(f"define {header}({parameters})", lambda: write(m, *words))

    inputs = "pool", "plan", "slots", "tasks", "reports"
    functions = [
        function("i32 @run_atomics", _run, *inputs, last=", i32 %flags"),
        function("internal void @run_tasks", _run_tasks, *_TASK_PARAMETERS),
        function("internal void @merge_blocks", _merge_blocks, *_TASK_PARAMETERS),
        function("void @release", _release, "words"),
    ]
    return "\n".join([*m.declarations.values(), *functions, float_mode.definitions()])


def _run(
    m: WordWriter, workers: Int64, plan: Int64, slots: Int64, tasks: Int64, reports: Int64
) -> None:
    flags, threads = m.word("zext i32 %flags to i64"), Variable(m, 1)
    with m.when(workers):
        threads.set(least(workers[_WORKER_COUNT] + 1, most(tasks, 1)))
    launch = _new_launch(m, plan, slots, threads.get())
    mode, python = m.word("call i64 @enter_default_mode()"), m.invoke("PyEval_SaveThread")
    listener = (flags & pool.HANDLES_SIGNALS).choose(python, 0)
    may_own = (flags & pool.HAS_PRIVATE_ARRAYS).differs(0)
    may_own &= plan[Plan.LOCKING].differs(int(Locking.ALWAYS))
    chooser, words = Chooser(m, launch, tasks, threads.get()), plan[Plan.SHARED_WORDS]
    status, block, began = Variable(m, 0), Variable(m, 0), m.invoke(plan[Plan.NOW])

    m.arrive("round")
    m.leave_unless(status.get().equals(0) & (launch[Launch.FIRST] < tasks), "finished")
    now = m.invoke(plan[Plan.NOW])
    # A kernel that may wait is never cut short, since a task may be waiting for a later one.
    is_whole = plan[Plan.LOCKING].equals(int(Locking.ALWAYS))
    deadline = now + _SHORTEST_ROUND_NANOSECONDS + ((now - began) >> 2)
    launch[Launch.DEADLINE] = is_whole.choose(2**63 - 1, deadline)
    status.set(claims.make(m, words, launch, may_own, listener) * _INTERRUPTED)
    with m.when(status.get().equals(0)):
        m.arrive("choose")
        chooser.choose()
        has_room = _reserve(m, launch, block)
        chooser.room.set(has_room * chooser.room.get())
        m.leave_unless(has_room, "choose")
        with m.repeat(launch[Launch.THREAD_COUNT]) as number:
            thread_of(launch, number)[0] = 0
        first, started = launch[Launch.FIRST], m.invoke(plan[Plan.NOW])
        launch[Launch.ENTRY] = m.word("ptrtoint ptr @run_tasks to i64")
        for word in ("SCRATCH_BYTES", "GRAIN", "BATCH"):
            launch[Launch[word]] = plan[Plan[word]]
        status.set(_share(m, launch, workers, launch[Launch.THREAD_COUNT], reports, listener))
        reached, time = launch[Launch.FIRST], m.invoke(plan[Plan.NOW]) - started
        _finish_round(m, launch, workers, threads.get())
        chooser.measure(reached - first, time)
        launch[Launch.FIRST] = reached
    claims.drop(m, words, launch)
    m.jump("round")

    m.start("finished")
    with m.when(block.get()):
        _free(m, claims.exchange(m, words.at(Shared.SPARE_BLOCK), block.get()))
    _free(m, launch)
    m.invoke("PyEval_RestoreThread", python, result="void")
    m.do(f"call void @restore_mode(i64 {mode})")
    m.do(f"ret i32 {m.raw(f'trunc i64 {status.get() & _OUT_OF_MEMORY} to i32')}")
    m.start("no_memory")
    m.do(f"ret i32 {_OUT_OF_MEMORY}")


def _new_launch(m: WordWriter, plan: Int64, slots: Int64, threads: Int64) -> Int64:
    arrays = plan[Plan.ARRAY_COUNT]
    thread_words = plan[Plan.SLOT_COUNT] + arrays * 2 + 1
    size = (threads * thread_words + arrays * (2 + len(Use)) + LAUNCH_WORDS) * WORD_BYTES
    launch = m.invoke("PyMem_RawMalloc", size)
    m.leave_unless(launch, "no_memory")
    launch[Claim.THREAD] = m.invoke("PyThread_get_thread_ident") & (ctypes.c_ulong(-1).value)
    launch[Claim.DEADLINE], launch[Claim.SPAN_COUNT] = launch.at(Launch.DEADLINE), arrays
    launch[Claim.SPANS] = spans = launch.at(LAUNCH_WORDS)
    launch[Launch.USES] = uses = spans.at(arrays * 2)
    launch[Launch.THREADS], launch[Launch.THREAD_WORDS] = uses.at(arrays * len(Use)), thread_words
    launch[Launch.PLAN], launch[Launch.SLOTS], launch[Launch.FIRST] = plan, slots, 0
    with m.repeat(arrays) as number:
        array, use = array_of(launch, number), use_of(launch, number)
        own, rank = slots.at(array[Array.SLOT]), array[Array.RANK]
        low, high = Variable(m, own[0]), Variable(m, own[0] + array[Array.SIZE])
        is_filled = Variable(m, 1)
        with m.repeat(rank) as axis:
            reach = (own[axis + 1] - 1) * own[axis + rank + 1] * array[Array.STEP]
            low.set(low.get() + least(reach, 0))
            high.set(high.get() + most(reach, 0))
            is_filled.set(is_filled.get() & (own[axis + 1] > 0))
        first, end = low.get() * is_filled.get(), high.get() * is_filled.get()
        spans[number * 2], spans[number * 2 + 1] = first, end
        use[Use.START] = start = first & -COPY_ALIGNMENT
        use[Use.BYTES], use[Use.UPDATES] = _rounded_up(end) - start, 0
    return launch


def _rounded_up(address: Int64) -> Int64:
    return (address + (COPY_ALIGNMENT - 1)) & -COPY_ALIGNMENT


def _free(m: WordWriter, address: Int64) -> None:
    m.invoke("PyMem_RawFree", address, result="void")


def _release(m: WordWriter, words: Int64) -> None:
    _free(m, claims.exchange(m, words.at(Shared.SPARE_BLOCK), 0))
    m.do("ret void")


def _reserve(m: WordWriter, launch: Int64, block: Variable) -> Int64:
    """Find memory for the copies, and tell whether there is any. A block starts with its size."""
    size = (launch[Launch.THREAD_COUNT] - launch[Launch.IN_PLACE]) * launch[Launch.COPY_BYTES]
    with m.when(size):
        with m.when(block.get().equals(0)):
            words = launch[Launch.PLAN][Plan.SHARED_WORDS]
            block.set(claims.exchange(m, words.at(Shared.SPARE_BLOCK), 0))
        with m.when(block.get()), m.when(block.get()[0] < size):
            _free(m, block.get())
            block.set(0)
        with m.when(block.get().equals(0)):
            block.set(m.invoke("PyMem_RawMalloc", size + (COPY_ALIGNMENT + WORD_BYTES)))
            with m.when(block.get()):
                block.get()[0] = size
        launch[Launch.COPIES] = _rounded_up(block.get().at(1))
    return size.equals(0) | block.get().differs(0)


def _share(
    m: WordWriter,
    launch: Int64,
    workers: Int64,
    threads: Int64,
    reports: Int64 | int,
    listener: Int64 | int,
) -> Int64:
    launch[Launch.MOST_THREADS] = threads
    plan, tasks = launch.at(Launch.ENTRY), launch.at(Launch.FIRST)
    share, helpers = launch[Launch.PLAN][Plan.SHARE], (threads > 1) * workers
    return m.invoke(share, helpers, plan, launch, tasks, reports, listener)


def _copy_of(launch: Int64, thread: Int64, use: Int64) -> Int64:
    own = (thread - launch[Launch.IN_PLACE]) * launch[Launch.COPY_BYTES]
    return launch[Launch.COPIES] + own + use[Use.OFFSET]


def _run_tasks(m: WordWriter, launch: Int64, first: Int64, end: Int64, *rest: Int64) -> None:
    """Run the kernel on this thread's own slots, which its first tasks of a round set up."""
    plan, thread = launch[Launch.PLAN], rest[-1][_THREAD_NUMBER]
    own, count = thread_of(launch, thread), plan[Plan.SLOT_COUNT]
    slots, is_in_place = own.at(1), thread < launch[Launch.IN_PLACE]
    with m.when(own[0].equals(0)):
        own[0] = 1
        with m.repeat(count) as slot:
            slots[slot] = launch[Launch.SLOTS][slot]
        with m.repeat(plan[Plan.ARRAY_COUNT]) as number:
            array, use = array_of(launch, number), use_of(launch, number)
            has_copy = (use[Use.OFFSET] >= 0) & is_in_place.equals(0)
            slots[count + number * 2], slots[count + number * 2 + 1] = has_copy | is_in_place, 0
            with m.when(has_copy):
                copy = _copy_of(launch, thread, use)
                m.invoke(array[Array.FILL], copy, use[Use.BYTES], result="void")
                slots[array[Array.SLOT]] += copy - use[Use.START]
    m.invoke(plan[Plan.ENTRY], slots, first, end, *rest, result="void")
    m.do("ret void")


def _finish_round(m: WordWriter, launch: Int64, workers: Int64, threads: Int64) -> None:
    """Count each array's updates and merge its copies. Arrays may overlap, so they take turns."""
    plan = launch[Launch.PLAN]
    with m.repeat(plan[Plan.ARRAY_COUNT]) as number:
        use, copies = use_of(launch, number), Variable(m, 0)
        use[Use.UPDATES] = 0
        with m.repeat(launch[Launch.THREAD_COUNT]) as thread:
            own = thread_of(launch, thread)
            with m.when(own[0]):
                use[Use.UPDATES] += own[plan[Plan.SLOT_COUNT] + number * 2 + 2]
                copies.set(copies.get() + (thread >= launch[Launch.IN_PLACE]))
        with m.when((use[Use.OFFSET] >= 0) & (copies.get() > 0)):
            blocks = (use[Use.BYTES] + (_MERGED_IN_A_TASK - 1)) // _MERGED_IN_A_TASK
            launch[Launch.MERGED], launch[Launch.FIRST], launch[Launch.END] = number, 0, blocks
            launch[Launch.ENTRY] = m.word("ptrtoint ptr @merge_blocks to i64")
            launch[Launch.SCRATCH_BYTES], launch[Launch.GRAIN] = 0, 1
            with m.when(use[Use.BYTES] * copies.get() > _MERGED_BY_ONE_THREAD):
                _share(m, launch, workers, threads, 0, 0)
            # This also does what a deadline left.
            arguments = launch, launch[Launch.FIRST], blocks, 0, 0, 0
            m.do(f"call void @merge_blocks({', '.join(f'i64 {each}' for each in arguments)})")


def _merge_blocks(m: WordWriter, launch: Int64, first: Int64, end: Int64, *_: Int64) -> None:
    """For each block, merge the other copies into the first, and then that into the array."""
    number = launch[Launch.MERGED]
    merge, use = array_of(launch, number)[Array.MERGE], use_of(launch, number)
    with m.repeat(end - first) as index:
        offset, total = (first + index) * _MERGED_IN_A_TASK, Variable(m, 0)
        size = least(use[Use.BYTES] - offset, _MERGED_IN_A_TASK)
        with m.repeat(launch[Launch.THREAD_COUNT]) as thread:
            has_copy = thread_of(launch, thread)[0] & (thread >= launch[Launch.IN_PLACE])
            with m.when(has_copy):
                copy = _copy_of(launch, thread, use) + offset
                with m.when(total.get()):
                    m.invoke(merge, total.get(), copy, size, 0, result="void")
                total.set(total.get().choose(total.get(), copy))
        locks = launch[Claim.OWNS].equals(0)
        m.invoke(merge, use[Use.START] + offset, total.get(), size, locks, result="void")
    m.do("ret void")
