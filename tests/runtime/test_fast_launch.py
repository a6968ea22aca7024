"""The fast path accepts only what the general path would run with the same code and no error."""

import dataclasses
import enum
import gc
import math
import sys
import types
import weakref
from typing import NamedTuple, TypeVar

import numpy as np
import pytest
from numpy.lib.stride_tricks import as_strided

import cubelet as cb
from cubelet._devices.view import SAFE_REACH
from cubelet._runtime.kernels import kernel as kernels
from cubelet._runtime.kernels.specialisation import Specialisation

T = TypeVar("T")
OFFSET = 1
settings = types.SimpleNamespace(factor=1)


@pytest.fixture
def compare(monkeypatch, general):
    """Build a launch table from each case alone, and try all the others on it.

    A case allocates new memory, and gives two functions: one reads the result, and one launches.
    The pairs of cases (model, accepted) are returned.
    """
    chosen, launch = [], Specialisation.prepare

    def attempt(case):
        read, run = case()
        chosen.clear()
        general.clear()
        try:
            run()
        except cb.Error as error:
            return type(error), str(error)
        return read()

    def spied(*given):
        chosen.append(launch(*given))
        return chosen[-1]

    monkeypatch.setattr(Specialisation, "prepare", spied)
    monkeypatch.setattr(kernels, "_TABLE_INTERVAL", math.inf)

    def check(kernel, cases):
        monkeypatch.setattr(kernels, "_TABLE_LAUNCHES", ())
        expected = {name: (attempt(case), chosen[:]) for name, case in cases.items()}
        accepted = set()
        for model, example in cases.items():
            kernel._tables, kernel._fast_launch = [], kernels._decline
            monkeypatch.setattr(kernels, "_TABLE_LAUNCHES", range(2**62))
            attempt(example)
            monkeypatch.setattr(kernels, "_TABLE_LAUNCHES", ())
            for name, case in cases.items():
                assert attempt(case) == expected[name][0], (model, name)
                if not general:
                    assert expected[name][1] == expected[model][1], (model, name)
                    accepted.add((model, name))
        return accepted

    return check


def aligned(dtype, count=256):
    array = np.asarray(cb.empty(count, dtype))
    array[:] = np.arange(count) % 100
    return array


def read_only(array):
    array.flags.writeable = False
    return array


def copier():
    @cb.kernel
    def copy(source, out):
        if source.size > 0:
            out[0] = cb.f32(source[(0,) * source.ndim])
            out[1] = cb.f32(source[tuple(length - 1 for length in source.shape)])

    return copy


VIEWS = {
    "plain": lambda x: x[:16],
    "longer": lambda x: x[4:40],
    "one": lambda x: x[:1],
    "shifted": lambda x: x[1:17],
    "every other": lambda x: x[:32:2],
    "every third": lambda x: x[:32:3],
    "every fourth": lambda x: x[:32:4],
    "empty": lambda x: x[:0],
    "0-d": lambda x: x[4, ...],
    "matrix": lambda x: x[:32].reshape(4, 8),
    "taller": lambda x: x[:64].reshape(16, 4),
    "odd rows": lambda x: x[:15].reshape(5, 3),
    "transposed": lambda x: x[:32].reshape(4, 8).T,
    "column": lambda x: x[:4].reshape(4, 1),
}


def test_short_rows(compare):
    copy = copier()
    views = {
        "points": lambda x: x[:768].reshape(-1, 3),
        "more points": lambda x: x[:6000].reshape(-1, 3),
        "few points": lambda x: x[:765].reshape(-1, 3),
        "long rows": lambda x: x[:33792].reshape(-1, 33),
        "padded": lambda x: x[:5120].reshape(-1, 5)[:, :3],
        "sliced": lambda x: x[:33792].reshape(-1, 33)[:, :3],
        "matrices": lambda x: x[:9216].reshape(-1, 3, 3),
        "image": lambda x: x[:9216].reshape(-1, 48, 3)[:, :47],
        "column": lambda x: x[:3072:3],
        "short column": lambda x: x[:765:3],
        "sparse column": lambda x: x[:33792:33],
    }

    def case(select):
        def make():
            source, out = select(aligned(np.float32, 34000)), aligned(np.float32, 2)
            return out.tolist, lambda: copy.over(1)(source, out)

        return make

    accepted = compare(copy, {name: case(select) for name, select in views.items()})
    alike = [{"points", "more points"}, {"few points", "long rows"}]
    alike += [{"short column", "sparse column"}, *({name} for name in views)]
    assert accepted == {(model, name) for names in alike for model in names for name in names}


@pytest.mark.parametrize("library", ["numpy", "cubelet", "torch", "cupy"])
@pytest.mark.parametrize(
    "place", [str(each) for each in cb.devices() if each.kind in ("cpu", "cuda")]
)
def test_arrays_of_each_library(compare, library, place):
    if library == ("cupy" if place == "cpu" else "numpy"):
        pytest.skip(f"{library} has no arrays on {place}")
    module = pytest.importorskip(library)
    if library == "torch" and place != "cpu" and not module.cuda.is_available():
        pytest.skip("needs PyTorch with CUDA")
    copy = copier()

    def move(array):
        if library == "torch":
            return module.from_numpy(array).to(place)
        return cb.asarray(array, place) if library == "cubelet" else module.asarray(array)

    def case(select, dtype=np.float32, is_in_place=False):
        def make():
            x = move(aligned(dtype))
            out = x[:2] if is_in_place else move(aligned(np.float32, 2))
            source = select(x)
            return lambda: cb.asarray(out).numpy().tolist(), lambda: copy.over(1)(source, out)

        return make

    views = dict(list(VIEWS.items())[:9]) if library == "cubelet" else VIEWS
    cases = {name: case(select) for name, select in views.items()}
    cases["i32"] = case(VIEWS["plain"], np.int32)
    cases["f64"] = case(VIEWS["plain"], np.float64)
    cases["in place"] = case(VIEWS["plain"], is_in_place=True)
    cases["last shared"] = case(lambda x: x[1:9], is_in_place=True)
    cases["adjacent"] = case(lambda x: x[2:9], is_in_place=True)
    cases["on the host"] = case(lambda x: aligned(np.float32))
    if library == "torch":
        cases["negated"] = case(lambda x: module._neg_view(x[:16]))
        cases["sparse"] = case(lambda x: x[:16].cpu().to_sparse())
        cases["meta"] = case(lambda x: x[:16].to("meta"))
    accepted = compare(copy, cases)
    assert {("plain", "longer"), ("every other", "every third"), ("0-d", "0-d")} <= accepted
    assert {("in place", "in place"), ("shifted", "adjacent")} <= accepted


def test_arrays_that_only_numpy_makes(compare):
    copy = copier()

    def case(select=VIEWS["plain"], result=lambda x: x):
        def make():
            source, out = select(aligned(np.float32)), result(aligned(np.float32, 2))
            return out.tolist, lambda: copy.over(1)(source, out)

        return make

    def spanning(elements):
        return case(lambda x: as_strided(x, (1, 4), (4 * elements, 4)))

    accepted = compare(
        copy,
        {
            "plain": case(),
            "read-only input": case(read_only),
            "read-only output": case(result=read_only),
            "reversed": case(lambda x: x[::-1]),
            "shifted": case(lambda x: x[1:]),
            "unaligned": case(lambda x: x.view(np.uint8)[1:65].view(np.float32)[:1]),
            "odd stride": case(lambda x: as_strided(x, (1,), (6,))),
            "broadcast": case(lambda x: np.broadcast_to(x[4:5], 9)),
            "huge broadcast": case(lambda x: np.broadcast_to(x[4:5], 2**31)),
            "square": case(lambda x: np.broadcast_to(x[4:5], (9, 9))),
            "huge square": case(lambda x: np.broadcast_to(x[4:5], (2**16, 2**15))),
            "near": spanning(4),
            "far": spanning(2**31),
            "swapped": case(lambda x: x.view(">f4")),
            "masked": case(np.ma.array),
            "list": case(lambda x: x.tolist()),
        },
    )
    assert {("plain", "read-only input"), ("reversed", "reversed")} <= accepted
    assert {("unaligned", "unaligned"), ("near", "near"), ("square", "square")} <= accepted


def test_a_span_near_the_limit_of_int(compare):
    @cb.kernel
    def first(source, out):
        out[0] = source[0, 1]

    def case(span):
        def make():
            # Just below the source, since any later address may fall within its span.
            out, rest = np.split(aligned(np.float32), [4])
            source = as_strided(rest, (2, 4), (4 * (span - 4), 4))
            return out.tolist, lambda: first.over(1)(source, out)

        return make

    spans = [8, 9, SAFE_REACH, SAFE_REACH + 1, 2**31 - 1, 2**31]
    assert (9, SAFE_REACH) in compare(first, {span: case(span) for span in spans})


class Colour(enum.IntEnum):
    RED = 1
    BLUE = 2


NUMBERS = [
    *(0, 1, -1, 255, 256, 2**31 - 1, 2**31, -(2**31), -(2**31) - 1, 2**63 - 1, 2**63),
    *(2**60 + 2**36 + 1, 10**400, True, False),
    *(0.0, -0.0, 1.0, 2.5, 7e4, 3.4028235e38, 3.4028236e38, math.inf, math.nan),
    *(np.float32(1.5), np.float32(-2), np.float64(0.1), np.float16(3), np.int8(-3), np.int8(4)),
    *(np.uint64(5), np.uint64(2**63), np.True_, np.False_, Colour.RED, Colour.BLUE),
]


@pytest.mark.parametrize(
    "annotation", [object, int, float, bool, cb.u8, cb.u64, cb.f16, cb.f32, cb.f64, T, "union"]
)
def test_scalars(compare, annotation):
    annotation = cb.u8 | cb.i64 if annotation == "union" else annotation

    @cb.kernel
    def store(out: cb.Array[T], value: annotation):
        out[0] = cb.f32(value)

    def case(value):
        def make():
            out = np.zeros(1, np.float32)
            return out.tobytes, lambda: store.over(1)(out, value)

        return make

    assert ("0", "1") in compare(store, {repr(value)[:30]: case(value) for value in NUMBERS})


@dataclasses.dataclass(frozen=True)
class Scale:
    by: float


class Pair(NamedTuple):
    first: int
    second: int


def test_constants(compare):
    @cb.kernel
    def store(out, value: cb.Const):
        out[0] = cb.comptime(sum(repr(value).encode()))

    def case(make_value):
        def make():
            out = np.zeros(1, np.int32)
            return out.tolist, lambda: store.over(1)(out, make_value())

        return make

    texts = """1 1.0 True 0.0 -0.0 int("9"*9) None "a" b"a" (1,2) (1,2.0) (1,2,3) Pair(1,2) [1]
        Scale(1) Scale(1.0) Colour.RED np.int8(1) np.dtype("f4") np.dtype("i4") cb.f32 range(3)"""
    cases = {text: case(lambda text=text: eval(text)) for text in texts.split()}
    assert compare(store, cases) == {(text, text) for text in cases if text != "[1]"}


def test_ways_to_pass_arguments(compare):
    @cb.kernel
    def store(out, value=5, *rest, scale=Scale(2.0)):
        out[0] = value * scale.by
        for each in rest:
            out[0] += each

    def case(text):
        def make():
            out = np.zeros(1, np.float32)
            names = {"run": store.over(1), "out": out}
            return out.tolist, lambda: eval(f"run({text})", globals(), names)

        return make

    texts = """out out,1 out,2 out,value=3 value=4,out=out out,1,2 out,1,3 out,1,2,3 out,wrong=3
        out,scale=Scale(3.0) out,scale=Scale(4.0) out,scale=Scale(4) out,1,value=2 value=1"""
    accepted = compare(store, {text: case(text) for text in texts.split()})
    assert {("out", "out"), ("out,value=3",) * 2, ("out,1,2", "out,1,3")} <= accepted
    assert ("out,scale=Scale(3.0)", "out,scale=Scale(4.0)") in accepted


def test_tuples_and_vectors(compare):
    @cb.kernel
    def store(out, pair, x):
        out[0] = pair[0] - pair[-1] + len(x)

    def case(text):
        def make():
            out, x = np.zeros(1, np.float32), aligned(np.float32)
            names = {"run": store.over(1), "out": out, "x": x, "lanes": cb.as_vectors}
            return out.tolist, lambda: eval(f"run(out, {text})", globals(), names)

        return make

    texts = """(1,2),x (4,3),x (1,2,3),x (1,2.5),x Pair(1,2),x Pair(7,2),x [1,2],x
        (1,2),lanes(x,4) (1,2),lanes(x[:8],4) (1,2),lanes(x[:7],4) (1,2),lanes(x,2)"""
    accepted = compare(store, {text: case(text) for text in texts.split()})
    assert {("(1,2),x", "(4,3),x"), ("Pair(1,2),x", "Pair(7,2),x")} <= accepted
    assert ("(1,2),lanes(x,4)", "(1,2),lanes(x[:8],4)") in accepted


def test_shapes_of_launches(compare):
    @cb.kernel
    def count(out):
        cb.atomic.add(out, 0, 1)

    def case(text):
        def make():
            out = aligned(np.int32, 1)
            return out.tolist, lambda: eval(f"count{text}(out)", {"count": count, "out": out})

        return make

    texts = """.over(1) .over(77) .over(100000) .over(0) .over(()) .over((3,41)) .over((41,3))
        .over((41,4)) .over((41,5)) .over((4,4)) .over((5,4))
        .over((3,0)) .over((2,3,4)) [1,8] [5,8] [(2,3,4),8] [0,8] [5,(4,2)] [5,9]"""
    accepted = compare(count, {text: case(text) for text in texts.split()})
    assert {(".over(1)", ".over(100000)"), (".over((5,4))", ".over((41,3))")} <= accepted
    assert {("[1,8]", "[(2,3,4),8]"), (".over(())", ".over(())")} <= accepted


@pytest.mark.parametrize("order", "CF")
def test_a_short_last_axis_is_a_specialisation_of_its_own(builds, order):
    @cb.kernel
    def number(out):
        row, column = cb.index(0), cb.index(1)
        out[row, column] += row * 100 + column

    for shapes, count in [([(37, 3), (5, 4), (90, 2)], 1), ([(37, 5), (4, 3), (2, 90)], 2)]:
        for rows, columns in shapes * 2:
            out = aligned(np.int32, 101 * 101).reshape((101, 101), order=order)[:rows, :columns]
            expected = out + np.arange(rows)[:, None] * 100 + np.arange(columns)
            number.over(out.shape)(out)
            np.testing.assert_array_equal(out, expected)
        assert len(builds) == count
    assert sorted(each.key.axis for each in number._specialisations.values()) == [-2, -1]


def test_a_launch_too_large_for_a_pinned_int_is_refused():
    @cb.kernel(int_bits=32)
    def nothing():
        pass

    for _ in range(3):
        nothing.over(5)()
    with pytest.raises(cb.LaunchError, match="int_bits=32"):
        nothing.over(2**31)()


def test_what_a_kernel_captured_is_checked(general, monkeypatch):
    step = 10

    @cb.kernel
    def store(out):
        out[0] = abs(OFFSET + step) * settings.factor

    def result():
        """Of the first launch after a change, once later ones take the fast path again."""
        outs = np.zeros((3, 4), np.int32)
        general.clear()
        for out in outs:
            store.over(1)(out)
        assert len(general) == 2
        (value,) = set(outs[:, 0].tolist())
        return value

    assert result() == 11
    monkeypatch.setitem(globals(), "OFFSET", 2)
    assert result() == 12
    step = 20
    assert result() == 22
    monkeypatch.setattr(settings, "factor", 3)
    assert result() == 66
    monkeypatch.setitem(globals(), "abs", lambda value: -value)
    assert result() == -66


def test_a_function_argument_whose_closure_changes():
    @cb.kernel
    def store(out, function):
        out[0] = function()

    def make(value):
        return lambda: value

    out, first, second = np.zeros(1, np.int32), make(1), make(1)
    for function in (first, second, second):
        store.over(1)(out, function)
    second.__closure__[0].cell_contents = 2
    store.over(1)(out, second)
    assert out[0] == 2


def test_the_choice_of_device_is_checked(monkeypatch):
    @cb.kernel
    def where(out):
        out[0] = cb.target().kind == "check"

    def is_checked():
        out = np.zeros(1, bool)
        for _ in range(3):
            where.over(1)(out)
        return out[0]

    assert not is_checked()
    with cb.use("check"):
        assert is_checked()
    monkeypatch.setenv("CUBELET_DEVICE", "check")
    assert is_checked()
    with cb.use("cpu"):
        assert not is_checked()
    assert is_checked()


def test_alternating_specialisations_all_keep_their_tables(general):
    copy, out = copier(), aligned(np.float32, 2)
    sources = [aligned(dtype) for dtype in (np.float32, np.int32, np.uint8, np.float64)]
    for source in sources * 10:
        copy.over(1)(source, out)
    assert len(general) == 2 * len(sources)


def test_faults_and_prints_come_from_repeated_launches(general, capsys):
    @cb.kernel
    def fill(x):
        x[cb.index()] = 1

    @cb.kernel
    def talk(number):
        print(number)

    x = np.zeros(4)
    for number in range(3):
        fill.over(4)(x)
        talk.over(1)(number)
    general.clear()
    with pytest.raises(cb.KernelError) as caught:
        fill.over(5)(x)
    assert (caught.value.index, general) == ((4,), [])
    assert capsys.readouterr().out == "0\n1\n2\n"


def test_the_fast_path_keeps_and_leaks_no_argument():
    @cb.kernel
    def store(out, scale, function):
        out[0] = function(scale.by)

    x = np.zeros(1)
    arguments = cb.asarray(x), Scale(1e10), lambda value: value
    watched = (*arguments, arguments[0]._view, arguments[1].by)
    for _ in range(3):
        store.over(1)(*arguments)
    before = list(map(sys.getrefcount, watched))
    for _ in range(100):
        store.over(1)(*arguments)
    assert list(map(sys.getrefcount, watched)) == before
    memory = weakref.ref(x)
    del x, arguments, watched
    gc.collect()
    assert memory() is None


@pytest.mark.parametrize("interrupt", [KeyboardInterrupt, TimeoutError])
def test_an_interrupt_during_a_guard_is_not_lost(interrupt):
    pending = []

    class Interrupted(Scale):
        def __getattribute__(self, name):
            if pending:
                raise pending.pop()
            return super().__getattribute__(name)

    @cb.kernel
    def store(out, scale):
        out[0] = scale.by

    out, scale = np.zeros(1), Interrupted(1.0)
    for _ in range(3):
        store.over(1)(out, scale)
    pending.append(interrupt)
    with pytest.raises(interrupt):
        store.over(1)(out, scale)


@pytest.mark.skipif(sys.platform == "win32", reason="needs fork and an interval timer")
def test_a_repeated_launch_hears_signals_also_after_a_fork(script):
    source = """
    import os, signal

    @cb.kernel
    def spin(x, rounds):
        state = cb.u32(cb.index())
        for _ in range(rounds):
            state = (state ^ (state >> 7)) * 1664525 + 1
        x[0] = state

    def interrupt():
        x = np.zeros(1, np.uint32)
        signal.signal(signal.SIGALRM, signal.default_int_handler)
        for _ in range(3):
            spin.over(10_000)(x, 1)
        signal.setitimer(signal.ITIMER_REAL, 0.05)
        try:
            spin.over(2**30)(x, 100_000)
        except KeyboardInterrupt:
            print("stopped", flush=True)

    interrupt()
    if not os.fork():
        interrupt()
        os._exit(0)
    os.wait()
    """
    assert script(source, CUBELET_THREADS="2") == "stopped\nstopped\n"
