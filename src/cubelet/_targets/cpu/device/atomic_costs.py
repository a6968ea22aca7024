"""Writes the native code that chooses how a round of a launch does its atomics.

Three ways compete: one thread that updates the arrays in place, several threads with private
copies, and several threads with locked instructions. Times are in nanoseconds.
"""

from __future__ import annotations

from cubelet._codegen.program import Locking
from cubelet._devices.launch_tables.words import Int64, Variable, WordWriter
from cubelet._targets.cpu.device.atomic_records import Array, Launch, Plan, Use, array_of, use_of
from cubelet._targets.cpu.device.claims import Claim

_STARTING_THREADS = 4000
_CACHED_BYTES = 4 << 20
_LOCKED_IN_CACHE, _LOCKED_IN_MEMORY = 8, 40
"""The cost of a locked update. In a large array it includes the misses that no longer overlap."""
_MOST_CONTENTION = 200
"""The most that a launch may add to that, when it finds its locked updates to be slower."""
_COPIED_IN_CACHE, _COPIED_IN_MEMORY = 6, 3
"""The bytes of a copy that one thread fills and merges in a nanosecond."""
_THREADS_AT_FULL_SPEED = 8
"""More threads than this share the memory's bandwidth."""
_SMALL_BYTES = 32 << 10
"""Copies of this size cost less than measuring whether they pay."""
_BYTES_FOR_A_THREAD, _LEAST_BYTES, _MOST_BYTES = 32 << 20, 64 << 20, 512 << 20
"""The limit on the memory of a launch's copies."""
_PARTS_OF_A_SHARE = 64
_MOST_IN_A_SAMPLE = 512


def least(first: Int64, second: Int64 | int) -> Int64:
    return (first < second).choose(first, second)


def most(first: Int64, second: Int64 | int) -> Int64:
    return (first > second).choose(first, second)


class Chooser:
    """Sets a launch's `THREAD_COUNT`, `IN_PLACE`, `COPY_BYTES` and `END`, and each `OFFSET`."""

    def __init__(self, m: WordWriter, launch: Int64, tasks: Int64, threads: Int64) -> None:
        self.m, self.launch, self.tasks, self.threads = m, launch, tasks, threads
        self.arrays = launch[Launch.PLAN][Plan.ARRAY_COUNT]
        room = least(most(threads * _BYTES_FOR_A_THREAD, _LEAST_BYTES), _MOST_BYTES)
        self.room = Variable(m, room)
        self.sample = least(tasks // (threads * _PARTS_OF_A_SHARE), _MOST_IN_A_SAMPLE)
        self.samples_left = Variable(m, (self.sample > 0) + 1)
        """The short rounds on one thread that come first. The first one finds the caches cold."""
        self.measured = Variable(m, 0)
        """The tasks of the last round."""
        self.work = Variable(m, 0)
        """The time that they would have taken on one thread, without locks."""
        self.contention = Variable(m, 0)

    def choose(self) -> None:
        m, launch, threads = self.m, self.launch, self.threads
        first, locking = launch[Launch.FIRST], launch[Launch.PLAN][Plan.LOCKING]
        size, can_copy_all = Variable(m, 0), Variable(m, 1)
        with m.repeat(self.arrays) as number:
            can_copy = array_of(launch, number)[Array.MERGE].differs(0)
            size.set(size.get() + can_copy * use_of(launch, number)[Use.BYTES])
            can_copy_all.set(can_copy_all.get() & can_copy)
        # To measure a launch of few tasks on one thread would take much of its time.
        is_obvious = (size.get() <= _SMALL_BYTES) & (can_copy_all.get() | self.sample.equals(0))
        is_obvious = (is_obvious & (threads > 1)) | locking.differs(int(Locking.BY_COST))
        is_decided = is_obvious | (launch[Claim.OWNS] & threads.equals(1))
        is_sample = is_decided.equals(0) & (self.samples_left.get() > 0)
        by_cost, left = (is_decided | is_sample).equals(0), self.tasks - first

        # Each power of two of threads is tried, and the last arrangement is that of the best.
        best, least_time = Variable(m, is_sample.choose(1, threads)), Variable(m, 2**63 - 1)
        untried, again = Variable(m, by_cost * threads), m.fresh("again")
        m.arrive(again)
        tried = untried.get()
        time = self._arrange(tried.choose(tried, best.get()), by_cost * left, is_obvious)
        best.set((tried.differs(0) & (time < least_time.get())).choose(tried, best.get()))
        least_time.set(least(time, least_time.get()))
        untried.set(tried >> 1)
        m.leave_unless(tried.equals(0), again)

        # A round without copies costs little to end, so the next can decide on more evidence.
        is_last = is_decided | launch[Launch.COPY_BYTES].differs(0)
        length = most(first * 3, (best.get() > 1) * threads * _PARTS_OF_A_SHARE)
        length = is_sample.choose(most(self.sample, 1), length)
        launch[Launch.END] = first + is_last.choose(left, least(length, left))

    def measure(self, tasks: Int64, time: Int64) -> None:
        """Learn from a round, whose `UPDATES` have been counted."""
        m, launch = self.m, self.launch
        locked, locking = Variable(m, 0), Variable(m, 0)
        with m.repeat(self.arrays) as number:
            use = use_of(launch, number)
            updates = ((use[Use.OFFSET] < 0) & launch[Launch.IN_PLACE].equals(0)) * use[Use.UPDATES]
            locked.set(locked.get() + updates)
            locking.set(locking.get() + updates * _locked_cost(use))
        total = time * launch[Launch.THREAD_COUNT]
        expected = self._scaled(self.work.get(), tasks)
        excess = most(total - locking.get() - expected, 0) * self.measured.get().differs(0)
        with m.when(locked.get()):
            self.contention.set(least(excess // locked.get(), _MOST_CONTENTION))
        work = most(total - locking.get() - locked.get() * self.contention.get(), total >> 5)
        was_sample = self.samples_left.get() > 0
        is_second = was_sample & self.measured.get().differs(0)
        self.work.set(is_second.choose(least(work, expected), work))
        self.measured.set(tasks)
        # The system may have paused this thread, so another sample checks a sudden rise.
        is_surprising = (work > expected * 3) & launch[Launch.THREAD_COUNT].equals(1)
        self.samples_left.set(was_sample.choose(self.samples_left.get() - 1, is_surprising))

    def _scaled(self, amount: Int64, tasks: Int64) -> Int64:
        """What an amount in the last round comes to in `tasks`, limited so as not to overflow."""
        sixteenths = least(tasks, 1 << 50) * 16 // most(self.measured.get(), 1)
        return amount * least(sixteenths, 1 << 20) >> 4

    def _arrange(self, count: Int64, tasks: Int64, copies_all: Int64) -> Int64:
        """Give a copy to each array where that pays. It returns the time that `tasks` will take."""
        m, launch = self.m, self.launch
        owns = launch[Claim.OWNS] & launch[Launch.PLAN][Plan.LOCKING].equals(int(Locking.BY_COST))
        is_alone, spread = owns & count.equals(1), least(count, _THREADS_AT_FULL_SPEED)
        work = self._scaled(self.work.get(), tasks)
        # Threads slow each other, by about a quarter.
        time = Variable(m, work // count + (count > 1) * ((work >> 2) // count + _STARTING_THREADS))
        size, copies_each = Variable(m, 0), Variable(m, 1)
        with m.repeat(self.arrays) as number:
            array, use = array_of(launch, number), use_of(launch, number)
            span, updates = use[Use.BYTES], self._scaled(use[Use.UPDATES], tasks)
            # The sample may have missed some updates, so a copy that costs little is always made.
            locked = (updates * (_locked_cost(use) + self.contention.get()) + (work >> 5)) // count
            locked_merge = least(span // array[Array.SIZE], updates) * _LOCKED_IN_CACHE // count
            speed = spread * (span > _CACHED_BYTES).choose(_COPIED_IN_MEMORY, _COPIED_IN_CACHE)
            copied = span * (count - owns) // speed + owns.choose(0, locked_merge)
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


def _locked_cost(use: Int64) -> Int64:
    return (use[Use.BYTES] > _CACHED_BYTES).choose(_LOCKED_IN_MEMORY, _LOCKED_IN_CACHE)
