"""Writes the native code that chooses how a round of a launch does its atomics.

Three ways compete: one thread that updates the arrays in place, several threads with private
copies, and several threads with locked instructions. Times are in nanoseconds.
"""

from __future__ import annotations

from cubelet._codegen.program import Locking
from cubelet._devices.launch_tables.words import Int64, Variable, WordWriter
from cubelet._targets.cpu.device.atomic_records import Array, Launch, Plan, Use, array_of, use_of
from cubelet._targets.cpu.device.claims import Claim

_LOCKED_UPDATE = 8
_STARTING_THREADS = 4000
_COPIED_IN_A_NANOSECOND = 5
"""The bytes of a copy that one thread fills and merges."""
_THREADS_AT_FULL_SPEED = 8
"""More threads than this share the memory's bandwidth."""
_SMALL_BYTES = 32 << 10
"""Copies of this size cost less than measuring whether they pay."""
_BYTES_FOR_A_THREAD, _LEAST_BYTES, _MOST_BYTES = 32 << 20, 64 << 20, 512 << 20
"""The limit on the memory of a launch's copies."""
_PARTS_OF_A_SHARE = 32
_MOST_TASKS_AT_FIRST = 512
_NEVER = 1 << 60


def least(first: Int64, second: Int64 | int) -> Int64:
    return (first < second).choose(first, second)


def most(first: Int64, second: Int64 | int) -> Int64:
    return (first > second).choose(first, second)


class Chooser:
    """Sets a launch's `THREAD_COUNT`, `IN_PLACE`, `COPY_BYTES` and `END`, and each `OFFSET`."""

    def __init__(self, m: WordWriter, launch: Int64, tasks: Int64, threads: Int64) -> None:
        self.m, self.launch, self.tasks, self.threads = m, launch, tasks, threads
        self.arrays = launch[Launch.PLAN][Plan.ARRAY_COUNT]
        self.room = Variable(
            m, least(most(threads * _BYTES_FOR_A_THREAD, _LEAST_BYTES), _MOST_BYTES)
        )
        self.measured = Variable(m, 0)
        """The tasks of the last round."""
        self.work = Variable(m, 0)
        """The time that they would have taken on one thread, without locks."""

    def choose(self) -> None:
        m, launch, threads = self.m, self.launch, self.threads
        first, owns = launch[Launch.FIRST], launch[Claim.OWNS]
        locking = launch[Launch.PLAN][Plan.LOCKING]
        size, can_copy_all = Variable(m, 0), Variable(m, 1)
        with m.repeat(self.arrays) as number:
            can_copy = array_of(launch, number)[Array.MERGE].differs(0)
            size.set(size.get() + can_copy * use_of(launch, number)[Use.BYTES])
            can_copy_all.set(can_copy_all.get() & can_copy)
        sample = self.tasks // (threads * _PARTS_OF_A_SHARE)
        # To measure a launch of few tasks on one thread would take much of its time.
        is_obvious = (size.get() <= _SMALL_BYTES) & (can_copy_all.get() | sample.equals(0))
        is_obvious = (is_obvious & (threads > 1)) | locking.differs(int(Locking.BY_COST))
        is_alone = owns & threads.equals(1) & is_obvious.equals(0)
        is_unmeasured = (is_obvious | self.measured.get()).equals(0)

        count = Variable(m, (is_alone | is_unmeasured).choose(1, threads))
        by_cost = (is_obvious | is_alone | is_unmeasured).equals(0)
        left = self.tasks - first
        with m.when(by_cost):
            best, tried, again = Variable(m, _NEVER), Variable(m, threads), m.fresh("again")
            m.arrive(again)
            time = self._arrange(tried.get(), left, is_obvious)
            count.set((time < best.get()).choose(tried.get(), count.get()))
            best.set(least(time, best.get()))
            tried.set(tried.get() >> 1)
            m.leave_unless(tried.get().equals(0), again)
        self._arrange(count.get(), by_cost * left, is_obvious)

        # A round without copies costs little to end, so the next can decide on more evidence.
        is_last = is_obvious | is_alone | launch[Launch.COPY_BYTES].differs(0)
        length = most(first * 4, (count.get() > 1) * threads * _PARTS_OF_A_SHARE)
        length = is_unmeasured.choose(most(least(sample, _MOST_TASKS_AT_FIRST), 1), length)
        launch[Launch.END] = first + is_last.choose(left, least(length, left))

    def measure(self, tasks: Int64, time: Int64) -> None:
        """Learn from a round, whose `UPDATES` have been counted."""
        m, launch = self.m, self.launch
        work = Variable(m, time * launch[Launch.THREAD_COUNT])
        floor = work.get() >> 4
        with m.repeat(self.arrays) as number:
            use = use_of(launch, number)
            was_locked = (use[Use.OFFSET] < 0) & launch[Launch.IN_PLACE].equals(0)
            work.set(work.get() - was_locked * use[Use.UPDATES] * _LOCKED_UPDATE)
        self.work.set(most(work.get(), floor))
        self.measured.set(tasks)

    def _arrange(self, count: Int64, tasks: Int64, copies_all: Int64) -> Int64:
        """Give a copy to each array where that pays. It returns the time that `tasks` will take."""
        m, launch = self.m, self.launch
        owns = launch[Claim.OWNS] & launch[Launch.PLAN][Plan.LOCKING].equals(int(Locking.BY_COST))
        is_alone, spread = owns & count.equals(1), least(count, _THREADS_AT_FULL_SPEED)
        # In sixteenths, and limited so that no product overflows.
        rounds = least(least(tasks, 1 << 50) * 16 // most(self.measured.get(), 1), 1 << 24)
        work = self.work.get() * rounds >> 4
        overhead = (count > 1) * ((work >> 3) // count + _STARTING_THREADS)
        time, size, copies_each = (
            Variable(m, work // count + overhead),
            Variable(m, 0),
            Variable(m, 1),
        )
        with m.repeat(self.arrays) as number:
            array, use = array_of(launch, number), use_of(launch, number)
            span, updates = use[Use.BYTES], use[Use.UPDATES] * rounds >> 4
            # The sample may have missed some updates, so a copy that costs little is always made.
            locked = (updates * _LOCKED_UPDATE + (work >> 5)) // count
            locked_merge = least(span // array[Array.SIZE], updates) * _LOCKED_UPDATE // count
            copied = span * (count - owns) // (spread * _COPIED_IN_A_NANOSECOND)
            copied += owns.choose(0, locked_merge)
            fits = size.get() + span <= self.room.get() // most(count - owns, 1)
            is_copied = array[Array.MERGE].differs(0) & fits & is_alone.equals(0) & (span > 0)
            is_copied &= copies_all | (copied < locked)
            use[Use.OFFSET] = is_copied.choose(size.get(), -1)
            size.set(size.get() + is_copied * span)
            copies_each.set(copies_each.get() & is_copied)
            time.set(time.get() + is_alone.choose(0, is_copied.choose(copied, locked)))
        launch[Launch.THREAD_COUNT], launch[Launch.COPY_BYTES] = count, size.get()
        launch[Launch.IN_PLACE] = is_alone | (owns & copies_each.get())
        return time.get()
