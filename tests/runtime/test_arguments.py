"""What a launch accepts, what it refuses, and what makes it compile again."""

import dataclasses
import enum
import functools
import traceback
import typing
from typing import NamedTuple, TypeVar

import ml_dtypes
import numpy as np
import pytest

import cubelet as cb

T = TypeVar("T")


def store(out, value):
    out[0] = value


def copy(source, out):
    out[cb.index()] = source[cb.index()]


def annotated(annotation):
    def run(out, value):
        out[0] = value

    run.__annotations__["value"] = annotation
    return cb.kernel(run).over(1)


@pytest.mark.parametrize(
    ("annotation", "value", "expected"),
    [
        (int, np.uint8(200), 200),
        (int, True, 1),
        (int, 2**40, 2**40),
        (int, 3.0, 3),
        (float, 3, 3),
        (float, 0.1, 0.1),
        (bool, 1, 1),
        (cb.i8, -128, -128),
        (cb.u64, 2**64 - 1, 2.0**64),
        (cb.f32, 0.1, np.float32(0.1)),
        (cb.f32, -np.inf, -np.inf),
        (np.int16, np.int64(-5), -5),
        (int | None, 7, 7),
        (int | float, 2.5, 2.5),
        (cb.Const[int], np.int64(4), 4),
    ],
)
def test_a_scalar_converts_to_its_annotation(annotation, value, expected):
    out = np.zeros(1)
    annotated(annotation)(out, value)
    assert out[0] == expected


@pytest.mark.parametrize(
    ("annotation", "value", "message"),
    [
        (int, 2.5, "must be an integer"),
        (int, np.nan, "must be an integer"),
        (int, 2**63, "does not fit"),
        (int, "1", "must be a number"),
        (int, None, "must be a number"),
        (float, 10**400, "does not fit"),
        (float, 1e300, "does not fit in f32"),
        (float, np.zeros(2), "must be a number"),
        (bool, 2, "does not fit"),
        (cb.u8, 256, "from 0 to 255"),
        (cb.u32, -1, "does not fit"),
        (cb.f16, 1e6, "does not fit"),
        (cb.f8e4m3fn, 500.0, "up to 448"),
        (cb.f4e2m1fn, np.nan, "does not fit"),
        (cb.Array, 1, "must be an array"),
        (cb.Array, [1], "np.asarray"),
        (cb.Array[cb.f32], np.zeros(2), "array of f32, not of f64"),
        (cb.Array[int], np.zeros(2), "i32 or i64"),
        (cb.Array[cb.f32] | None, np.zeros(2), "array of f32"),
        (cb.Const, [1], "immutable"),
        (cb.Const[str], 1, "of type str"),
        (tuple[int, int], (1,), "2 items"),
        (tuple[cb.u8, ...], (1, 300), r"value\[1\]"),
    ],
    ids=lambda each: type(each).__name__,
)
def test_an_argument_that_does_not_fit_is_named(annotation, value, message):
    out = np.zeros(1, np.float32)
    with pytest.raises(cb.LaunchError, match=message) as caught:
        annotated(annotation)(out, value)
    assert "run's argument value" in str(caught.value)
    assert out[0] == 0


@dataclasses.dataclass
class Mutable:
    a: int


@pytest.mark.parametrize(
    ("value", "message"),
    [
        ([1, 2], "np.asarray"),
        ({}, "dict"),
        (1j, "complex"),
        (Mutable(1), "frozen=True"),
        (np.zeros(2, np.complex64), "complex64"),
        (np.zeros(2, object), "object"),
        (np.zeros(2, np.dtype(np.float32).newbyteorder()), "byte order"),
        (np.ma.zeros(2), "mask"),
        (cb.as_vectors(np.zeros(6), 4), "vectors of 4"),
        (cb.as_vectors(np.zeros(()), 1), "vectors of 1"),
    ],
    ids=lambda each: type(each).__name__,
)
def test_values_that_no_kernel_takes(value, message):
    with pytest.raises(cb.LaunchError, match=message):
        cb.kernel(store).over(1)(np.zeros(1), value)


def test_arguments_that_do_not_bind():
    launch, out = cb.kernel(store).over(1), np.zeros(1)
    for arguments, keywords in [((out,), {}), ((out, 1, 2), {}), ((out, 1), {"other": 1})]:
        with pytest.raises(cb.LaunchError, match=r"store\(out, value\)"):
            launch(*arguments, **keywords)


def test_a_type_variable_ties_arrays_and_scalars():
    @cb.kernel
    def add(step: T, x: cb.Array[T], y: cb.Array[T]):
        y[0] = (x[0] + step) // 2

    x, y = np.array([200], np.uint8), np.zeros(1, np.uint8)
    add.over(1)(100, x, y)
    assert y[0] == (300 - 256) // 2
    with pytest.raises(cb.LaunchError, match="step is 300"):
        add.over(1)(300, x, y)
    with pytest.raises(cb.LaunchError, match="has made T u8"):
        add.over(1)(1, x, y.astype(np.int8))


class Line(NamedTuple):
    slope: "cb.u8"
    points: cb.Array[cb.i32]


@dataclasses.dataclass(frozen=True)
class Scene:
    line: Line
    shifts: tuple
    repeats: cb.Const[int] = 2


def test_structs_nest_and_their_fields_are_checked():
    @cb.kernel
    def draw(scene, out):
        for k in cb.unroll(range(scene.repeats)):
            out[k] = scene.line.slope * scene.line.points[k] + scene.shifts[k]

    points, out = np.array([3, 4], np.int32), np.zeros(2, np.int32)
    draw.over(1)(Scene(Line(2, points), (10, 20)), out)
    assert out.tolist() == [16, 28]
    with pytest.raises(cb.LaunchError, match=r"scene\.line\.slope is -1"):
        draw.over(1)(Scene(Line(-1, points), (10, 20)), out)


def test_int_is_as_wide_as_the_launch_needs():
    @cb.kernel
    def square(out, n, other):
        out[0] = n * n

    out, huge = np.zeros(1, np.int64), np.broadcast_to(np.int8(0), 2**31)
    for other, expected in [(0, 0), (2**31, 2**32), (huge, 2**32), (huge[1:], 0)]:
        square.over(1)(out, 2**16, other)
        assert out[0] == expected
    square.with_options(int_bits=64).over(1)(out, 2**16, 0)
    assert out[0] == 2**32
    narrow = square.with_options(int_bits=32)
    for count, other in [(1, 2**31), (1, huge), (2**31, 0)]:
        with pytest.raises(cb.LaunchError, match="int_bits=32"):
            narrow.over(count)(out, 1, other)


def test_float_is_f64_only_beside_f64():
    @cb.kernel
    def survives(out, tiny, other):
        out[0] = 1.0 + tiny > 1.0

    out = np.zeros(1, bool)
    for other, expected in [(0.0, False), (np.float64(0), False), (np.zeros(1), True)]:
        survives.over(1)(out, 1e-12, other)
        assert out[0] == expected
    survives.with_options(float_bits=32).over(1)(out, 1e-12, np.zeros(1))
    assert not out[0]
    survives.with_options(float_bits=64).over(1)(out, 1e-12, None)
    assert out[0]


def test_sizes_and_values_do_not_recompile(builds):
    @cb.kernel
    def fill(out, value):
        out[cb.index()] = value

    for size in (1, 2, 17, 1000, 100_001):
        out = cb.empty(size, cb.i32)
        fill.over(size)(out, size)
        fill.with_options(checked=True).over(size)(out, size)
        assert (out.numpy() == size).all()
    assert len(builds) == 1


def test_constants_are_keyed_by_type_and_bits(builds):
    class Level(enum.IntEnum):
        ONE = 1

    @cb.kernel
    def measure(out, value: cb.Const):
        out[0] = cb.comptime(len(repr(value)))

    values = [1, 1.0, True, Level.ONE, np.int8(1), 0.0, -0.0, (1,), (1.0,), "1", None]
    out = np.zeros(1, np.int32)
    for value in values * 2:
        measure.over(1)(out, value)
        assert out[0] == len(repr(value))
    for _ in range(2):
        measure.over(1)(out, float("nan"))
    assert len(builds) == len(values) + 1


def test_a_fresh_function_compiles_again_only_if_it_differs(builds):
    @cb.kernel
    def apply(out, function):
        out[0] = function(10)

    def adder(step):
        return lambda x: x + step

    out = np.zeros(1, np.int32)
    for step in (1, 2, 1, 2):
        apply.over(1)(out, adder(step))
        assert out[0] == 10 + step
        apply.over(1)(out, functools.partial(max, step * 7))
        assert out[0] == max(10, step * 7)
    assert len(builds) == 4


def test_rebinding_a_capture_recompiles(builds):
    @cb.kernel
    def run(out):
        out[0] = level

    out = np.zeros(1, np.int32)
    for level in (1, 1, 2, 2):
        run.over(1)(out)
        assert out[0] == level
    assert len(builds) == 2


def test_only_overlap_with_an_output_is_told_apart(builds):
    @cb.kernel
    def run(p, q, r, out):
        p[0] = 1
        out[0] = q[0] + r[0]

    a, b, c, out = (cb.zeros(4, cb.i32) for _ in range(4))
    for q, r, expected, count in [(b, c, 0, 1), (b, b, 0, 1), (a, c, 1, 2), (a, a, 2, 3)]:
        run.over(1)(a, q, r, out)
        assert (int(out[0]), len(builds)) == (expected, count)


def test_a_read_only_array_is_an_input_only():
    @cb.kernel
    def peek(source, out):
        out[0] = cb.atomic.load(source, 0)

    frozen, out = np.frombuffer(np.int32(5).tobytes(), np.int32), np.zeros(1, np.int32)
    peek.over(1)(frozen, out)
    assert out[0] == 5
    with pytest.raises(cb.LaunchError, match="out is read-only"):
        peek.over(1)(out, frozen)


def test_unaligned_arrays_work_except_with_atomics():
    @cb.kernel
    def count(out):
        cb.atomic.add(out, 0, 1)

    packed = np.zeros(40, [("tag", np.uint8), ("value", np.int32)])
    shifted = np.zeros(161, np.uint8)[1:].view(np.int32)
    for out in (packed["value"], shifted):
        cb.kernel(copy).over(40)(np.arange(40, dtype=np.int32), out)
        assert out.tolist() == list(range(40))
        with pytest.raises(cb.LaunchError, match="multiples of 4 bytes"):
            count.over(1)(out)
    assert not packed["tag"].any()


@pytest.mark.parametrize("dtype", [bool, np.uint16, np.float16, ml_dtypes.bfloat16, np.float64])
def test_sized_scalars_keep_their_bits(dtype):
    out = np.zeros(1, dtype)
    value = np.array(3.14159).astype(dtype)[()]
    cb.kernel(store).over(1)(out, value)
    assert out.tobytes() == value.tobytes()


@pytest.mark.parametrize(
    "options", [{"check": False}, {"checked": 0}, {"int_bits": 16}, {"precision": "high"}]
)
def test_options_are_checked(options):
    (name,) = options
    with pytest.raises(cb.CompileError, match=name):
        cb.kernel(**options)
    with pytest.raises(cb.CompileError, match=name):
        cb.kernel(store).with_options(**options)


@pytest.mark.parametrize(
    ("misuse", "message"),
    [
        (lambda k: k(np.zeros(1), 1), r"store\.over"),
        (lambda k: k[4], "cube_count, cube_dim"),
        (lambda k: k[1, 0], "from 1 to 1024"),
        (lambda k: k[2**31, 1], "at most 2,147,483,647"),
        (lambda k: k[10 / 2, 1], "//"),
        (lambda k: k.over(np.zeros(3)), "not an array"),
        (lambda k: k.over((2**40, 2**40)), r"2\*\*62"),
        (lambda k: k.over(1).compile(np.zeros(1), 1, target="sm_50"), "sm_75"),
    ],
)
def test_launch_shapes_are_checked(misuse, message):
    with pytest.raises(cb.LaunchError, match=message):
        misuse(cb.kernel(store))


def test_a_compile_error_shows_only_the_users_frames():
    @cb.kernel
    def broken(out):
        out[0] = missing  # noqa: F821

    for attempt in (broken.over(1), broken.over(1).compile):
        with pytest.raises(cb.CompileError, match="missing") as caught:
            attempt(np.zeros(1))
        assert {frame.filename for frame in traceback.extract_tb(caught.tb)} == {__file__}
        assert "".join(traceback.format_exception(caught.value)).count("Traceback") == 1


def test_a_later_array_gives_its_type_to_an_optional_scalar():
    T = typing.TypeVar("T")

    @cb.kernel
    def scale(a: T | None, x: cb.Array[T]):
        x[0] *= a

    with pytest.raises(cb.LaunchError, match="does not fit in i8"):
        scale.over(1)(300, np.ones(1, np.int8))
