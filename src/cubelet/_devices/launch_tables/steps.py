"""The steps that launch tables are made of. Each function writes the LLVM code that runs one.

A step's operands are words of the table. Those named `source` or `into` are numbers of registers,
and the first registers are the launch's slots. The code calls only the stable ABI of CPython 3.12,
all of which 3.11 exports too.
"""

from __future__ import annotations

import functools
from collections.abc import Callable

from cubelet._devices.launch_tables.words import WORD_BYTES, Int64, Variable, WordWriter
from cubelet._devices.short_axes import FEWEST_ROWS, LONGEST_ROW
from cubelet._devices.view import MAX_ALIGNMENT, SAFE_REACH
from cubelet._native import jit

MISSED, LAUNCHED = "missed", "launched"
"""The labels at which a table ends: when a guard fails, and after the launch."""

TYPE_OFFSET = object.__basicsize__ - WORD_BYTES
"""Where a Python object points to its class: in the last word of its header."""

_F32_INFINITY, _F64_INFINITY = 0xFF << 23, 0x7FF << 52


class StepWriter(WordWriter):
    """Writes the code of steps, which share the registers of one launch."""

    registers: Int64
    held: Variable
    """The top of the stack of Python references, which are released when the table ends."""

    def require(self, condition: Int64) -> None:
        self.leave_unless(condition, MISSED)

    def require_no_error(self) -> None:
        self.require(self.invoke("PyErr_Occurred").equals(0))

    def finish(self) -> None:
        self.jump(LAUNCHED)
        self.start(self.fresh("unreached"))

    def finish_unless(self, condition: Int64) -> None:
        self.leave_unless(condition, LAUNCHED)

    def hold(self, reference: Int64) -> Int64:
        self.require(reference)
        place = self.held.get()
        place[0] = reference
        self.held.set(place.at(1))
        return reference

    def count_tasks(self, rank: Int64, gang: Int64, gang_axis: Int64) -> Int64:
        """The number of gangs that cover the extents, which are the first `rank` registers."""
        tasks = Variable(self, 1)
        with self.repeat(rank) as axis:
            width = (axis.equals(gang_axis) | axis.equals(gang_axis + rank)).choose(gang, 1)
            tasks.set(tasks.get() * ((self.registers[axis] + width - 1) // width))
        return tasks.get()


STEPS: list[Callable[..., None]] = []


def step(function: Callable[..., None]) -> Callable[..., None]:
    STEPS.append(function)
    return function


# Fetching


@step
def put(m: StepWriter, into: Int64, value: Int64) -> None:
    m.registers[into] = value


@step
def copy(m: StepWriter, into: Int64, source: Int64) -> None:
    m.registers[into] = m.registers[source]


@step
def peek(m: StepWriter, into: Int64, source: Int64, offset: Int64, count: Int64) -> None:
    """Load `count` words, starting `offset` bytes after the address in a register."""
    with m.repeat(count) as index:
        m.registers[into + index] = (m.registers[source] + offset)[index]


@step
def item(m: StepWriter, into: Int64, source: Int64, index: Int64) -> None:
    m.registers[into] = found = m.invoke("PyTuple_GetItem", m.registers[source], index)
    m.require(found)


@step
def look_up(m: StepWriter, into: Int64, source: Int64, key: Int64, is_present: Int64) -> None:
    m.registers[into] = found = m.invoke("PyDict_GetItemWithError", m.registers[source], key)
    m.require(found.differs(0).equals(is_present))


@step
def attribute(m: StepWriter, into: Int64, source: Int64, name: Int64) -> None:
    m.registers[into] = m.hold(m.invoke("PyObject_GetAttr", m.registers[source], name))


@step
def call(m: StepWriter, into: Int64, function: Int64, source: Int64) -> None:
    """Call a Python function with one argument, or with none if the register holds zero."""
    arguments, count = m.registers.at(source), m.registers[source].differs(0)
    m.registers[into] = m.hold(m.invoke("PyObject_Vectorcall", function, arguments, count, 0))


@step
def tuple_of(m: StepWriter, into: Int64, source: Int64) -> None:
    m.registers[into] = single = m.hold(m.invoke("PyTuple_New", 1))
    m.invoke("Py_IncRef", m.registers[source], result="void")
    m.invoke("PyTuple_SetItem", single, 0, m.registers[source], result="i32")


@step
def describe_tensor(m: StepWriter, into: Int64, source: Int64, function: Int64) -> None:
    """Fill six registers with a `DLTensor`, whose byte offset is then added to its address."""
    tensor = m.registers.at(into)
    m.require(m.invoke(function, m.registers[source], tensor, result="i32").equals(0))
    m.require(tensor[0])
    tensor[0] += tensor[5]


# Guards


@step
def has_bits(m: StepWriter, source: Int64, mask: Int64, bits: Int64) -> None:
    m.require((m.registers[source] & mask).equals(bits))


@step
def has_type(m: StepWriter, source: Int64, kind: Int64) -> None:
    m.require((m.registers[source] + TYPE_OFFSET)[0].equals(kind))


@step
def fits_in(
    m: StepWriter,
    source: Int64,
    bounds: Int64,
    inner: Int64,
    storage: Int64,
    address: Int64,
    size: Int64,
) -> None:
    """Check that the bytes of the tensor at `source` lie in its storage, by a `StoragePath`."""
    fields = m.registers[source][inner][storage]
    m.require(fields)
    m.require(fields[address])
    m.require(m.registers[bounds + 1] - fields[address] <= fields[size])


@step
def has_length(m: StepWriter, source: Int64, length: Int64) -> None:
    m.require(m.invoke("PyObject_Size", m.registers[source]).equals(length))


@step
def equals(m: StepWriter, source: Int64, other: Int64) -> None:
    is_equal = 2  # Py_EQ
    found = m.invoke("PyObject_RichCompareBool", m.registers[source], other, is_equal, result="i32")
    m.require(found > 0)


@step
def integer(m: StepWriter, into: Int64, source: Int64, low: Int64, high: Int64) -> None:
    m.registers[into] = value = m.invoke("PyLong_AsLongLong", m.registers[source])
    m.require_no_error()
    m.require(value.within(low, high))


@step
def integers(m: StepWriter, into: Int64, source: Int64, count: Int64) -> None:
    """Convert all the items of a tuple of ints."""
    m.require(m.invoke("PyTuple_Size", m.registers[source]).equals(count))
    with m.repeat(count) as index:
        found = m.invoke("PyTuple_GetItem", m.registers[source], index)
        m.registers[into + index] = m.invoke("PyLong_AsLongLong", found)
    m.require_no_error()


@step
def at_most(m: StepWriter, source: Int64, limit: Int64) -> None:
    m.require(m.registers[source] <= limit)


@step
def ends_short(m: StepWriter, rank: Int64, short: Int64, expected: Int64) -> None:
    """Check whether the last extent is at most `short` while the one before it is longer."""
    is_short = (m.registers[rank - 1] <= short) & (m.registers[rank - 2] > short)
    m.require(is_short.equals(expected))


@step
def short_axes(
    m: StepWriter, source: Int64, rank: Int64, strides: Int64, unit_axis: Int64, expected: Int64
) -> None:
    """Check which of `rank` lengths, and of the `strides` strides after them, are short.

    `expected` has a bit for each position that `short_positions` gives.
    """
    slots, size, found = m.registers.at(source), Variable(m, 1), Variable(m, 0)
    row, one = Variable(m, 1), Int64(m, "1")
    with m.repeat(rank) as count:
        axis = rank - count - 1
        with m.when((size.get() <= LONGEST_ROW) & (axis < strides) & axis.differs(unit_axis)):
            is_short = slots[rank + axis].within(-LONGEST_ROW, LONGEST_ROW)
            found.set(found.get() | is_short << rank + axis)
        size.set(size.get() * slots[axis])
        with m.when((size.get() <= LONGEST_ROW) & axis.differs(0)):
            row.set(size.get())
            found.set(found.get() | one << axis)
    m.require((size.get() >= row.get() * FEWEST_ROWS).choose(found.get(), 0).equals(expected))


@step
def real(m: StepWriter, into: Int64, source: Int64, is_single: Int64) -> None:
    """Convert a float. It misses on overflow, and on a NaN, whose bits a conversion may change."""
    m.registers[into] = bits = m.invoke("PyFloat_AsDouble", m.registers[source], result="double")
    m.require_no_error()
    magnitude = bits & (2**63 - 1)
    m.require(magnitude <= _F64_INFINITY)
    with m.when(is_single):
        rounded = m.raw(f"fptrunc double {m.raw(f'bitcast i64 {bits} to double')} to float")
        single = m.word(f"zext i32 {m.raw(f'bitcast float {rounded} to i32')} to i64")
        m.require((single & (2**31 - 1)).differs(_F32_INFINITY) | magnitude.equals(_F64_INFINITY))
        m.registers[into] = single


@step
def array(
    m: StepWriter,
    into: Int64,
    source: Int64,
    rank: Int64,
    size_shift: Int64,
    stride_shift: Int64,
    unit_axis: Int64,
    alignment: Int64,
    lanes: Int64,
) -> None:
    """Check an array's slots against its form, and turn their strides into elements.

    An element has `1 << size_shift` bytes. `stride_shift` is the same for strides in bytes, and
    zero for those in elements. The array may be neither empty nor large enough to affect `int`.
    Two registers get the bounds of its bytes.
    """
    slots = m.registers.at(source)
    low, high, count = Variable(m, 0), Variable(m, 1), Variable(m, 1)
    last_unit_axis, bits = Variable(m, -1), Variable(m, slots[0])
    with m.repeat(rank) as axis:
        length, given = slots[axis + 1], slots[axis + rank + 1]
        slots[axis + rank + 1] = stride = given >> stride_shift
        m.require((stride << stride_shift).equals(given))
        m.require(length.within(1, SAFE_REACH) & stride.within(-SAFE_REACH, SAFE_REACH))
        end = (length - 1) * stride
        low.set(low.get() + (end < 0).choose(end, 0))
        high.set(high.get() + (end > 0).choose(end, 0))
        count.set(count.get() * length)
        m.require((count.get() <= SAFE_REACH) & (high.get() - low.get() <= SAFE_REACH))
        last_unit_axis.set(stride.equals(1).choose(axis, last_unit_axis.get()))
        bits.set(bits.get() | axis.equals(unit_axis).choose(0, stride << size_shift))
    m.require(last_unit_axis.get().equals(unit_axis))
    size = Int64(m, "1") << size_shift
    partly = (bits.get() & (size - 1)).choose(1, size)
    m.require((bits.get() & (MAX_ALIGNMENT - 1)).choose(partly, MAX_ALIGNMENT).equals(alignment))
    with m.when(lanes):
        m.require((slots[rank] % lanes).equals(0))
    m.registers[into] = slots[0] + (low.get() << size_shift)
    m.registers[into + 1] = slots[0] + (high.get() << size_shift)


@step
def overlaps(m: StepWriter, source: Int64, other_source: Int64, expected: Int64) -> None:
    first, second = m.registers.at(source), m.registers.at(other_source)
    m.require(((first[0] < second[1]) & (second[0] < first[1])).equals(expected))


# Launching


@step
def launch(m: StepWriter, into: Int64, function: Int64, operands: Int64) -> None:
    """Call the function that `link_launcher` made of a target's last step."""
    m.require(m.invoke(function, m.registers, into, operands))
    m.finish()


def launcher_source(write: Callable[..., None]) -> str:
    """A target's last step as an LLVM function, which returns whether it launched."""
    m = StepWriter()
    m.registers, operands = Int64(m, "%registers"), Int64(m, "%operands")
    count = write.__code__.co_argcount - 2
    write(m, Int64(m, "%into"), *(operands[index] for index in range(count)))
    m.arrive(LAUNCHED)
    m.do("ret i64 1")
    m.start(MISSED)
    m.do("ret i64 0")
    header = f"define i64 @{write.__name__}(i64 %registers, i64 %into, i64 %operands)"
    return "\n".join([*m.declarations.values(), m.function(header)])


@functools.cache
def link_launcher(write: Callable[..., None]) -> int:
    """Compile a target's last step, and give its address.

    It is a function of its own, so the interpreter does not depend on which targets exist.
    """
    name = write.__name__
    linked = jit.link_for_good(f"{write.__module__}.{name}", lambda: launcher_source(write), name)
    return int(linked[name])
