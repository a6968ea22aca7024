"""Vector values: every operation at every type, lanes, and the operations across them."""

import numpy as np
import pytest

import cubelet as cb
from support import planes
from support.columns import check_columns
from support.formats import rounded, saturated, widened
from support.latitude import fewer_lanes
from support.reference import float_table, fold, integer_functions, maximum, minimum, tabulate
from support.values import (
    INTEGERS,
    assert_same,
    awkward_inputs,
    dtype_of,
    random_integers,
    random_values,
)


@pytest.mark.parametrize(
    ("name", "width"), list(zip(INTEGERS, (4, 3, 4, 2, 17, 8, 1, 3), strict=True))
)
def test_integer_operations_apply_to_each_lane(device, name, width):
    inputs, width = awkward_inputs(name, 300), fewer_lanes(device, width)
    table = tabulate(integer_functions(name), **inputs)
    a = inputs["a"]
    table |= {f"cb.{to}(a)": a.astype(dtype_of(to)) for to in ("i8", "u64", "f32")}
    check_columns(device, inputs, table.items(), width=width, divergent=name[0] == "i")


@pytest.mark.parametrize(("name", "width"), [("f32", 4), ("f32", 5), ("f64", 3)])
def test_float_operations_apply_to_each_lane(device, name, width):
    inputs = awkward_inputs(name, 300)
    a = inputs["a"]
    table = float_table(**inputs) | {f"cb.{to}(a)": saturated(a, to) for to in ("u8", "i32", "i64")}
    with np.errstate(all="ignore"):
        table |= {"cb.f32(a)": a.astype(np.float32), "cb.f64(a)": widened(a), "bool(a)": a != 0}
    check_columns(device, inputs, table.items(), width=width, divergent=width % 2 == 1)


def test_bool_lanes(device):
    inputs = awkward_inputs("bool", 101)
    a, b = inputs.values()
    table = {"a & b": a & b, "a | b": a | b, "a ^ b": a ^ b, "~a": ~a, "a == b": a == b}
    table |= {"a + b": a.astype(np.int32) + b, "cb.select(a, 2.5, -1)": np.where(a, 2.5, -1)}
    table |= {"a.sum()": np.repeat(a.reshape(-1, 5).sum(1), 5)}
    check_columns(device, inputs, table.items(), width=5)


def test_math_and_scalars_broadcast(device):
    @device.kernel
    def run(x, y, scale, vectors, scalars):
        def compute(a, b):
            return cb.exp(a) * scale + cb.atan2(a, b) - (2 - b) % a + a ** cb.index() + cb.erf(a)

        i = cb.index()
        vectors[i] = compute(x[i], y[i])
        for k in range(3):
            scalars[i, k] = compute(x[i][k], y[i])

    x = np.random.default_rng(0).uniform(-2, 2, (4, 63)).astype(np.float32)
    vectors, scalars = np.zeros(63, np.float32), np.ones((21, 3), np.float32)
    run.over(21)(cb.as_vectors(x[0], 3), x[1], 1.5, cb.as_vectors(vectors, 3), scalars)
    assert_same(vectors, scalars.ravel())


@pytest.mark.parametrize(
    ("name", "width"),
    [
        ("f32", 1),
        ("f32", 7),
        ("f32", 64),
        ("f64", 6),
        ("f16", 11),
        ("bf16", 4),
        ("i8", 5),
        ("u64", 3),
    ],
)
def test_reductions_fold_the_upper_half_onto_the_lower(device, name, width):
    width = fewer_lanes(device, width)
    generator, dtype = np.random.default_rng(width), dtype_of(name)
    if name in INTEGERS:
        given = random_integers((2, 37, width), -99, 99).astype(dtype)
        (a, b), least, most = given, np.minimum, np.maximum
    else:
        given = generator.normal(size=(2, 37, width)).astype(dtype)
        given[0, 3, -1], given[0, 4, ::2], given[0, 4, 1::2] = np.nan, 0.0, -0.0
        (a, b), least, most = widened(given, np.result_type(dtype, np.float32)), minimum, maximum
    with np.errstate(all="ignore"):
        table = {"a.sum()": fold(np.add, a), "a.prod()": fold(np.multiply, a)}
        table |= {"a.min()": fold(least, a), "a.max()": fold(most, a)}
        table |= {
            "(a > 1).any()": fold(np.logical_or, a > 1),
            "a.all()": fold(np.logical_and, a != 0),
        }
        table |= {"cb.dot(a, b)": fold(np.add, a * b), "len(a)": np.int32(width)}
        if name not in INTEGERS:
            length = np.sqrt(fold(np.add, a * a))
            table |= {"cb.magnitude(a)": length, "cb.normalize(a)": a / length}
    table = {text: np.broadcast_to(values, a.shape).ravel() for text, values in table.items()}
    if dtype.itemsize == 2:
        table = {t: rounded(v, name) if v.dtype == np.float32 else v for t, v in table.items()}
    inputs = {"a": given[0].ravel(), "b": given[1].ravel()}
    # WebGPU promises the order only without contraction.
    options = {"precision": "per_operation", "contract": not device.is_webgpu}
    check_columns(device, inputs, table.items(), width=width, **options)


@pytest.mark.parametrize("name", ["u8", "f16", "f64"])
def test_lanes_are_read_and_assigned_in_a_copy(device, name):
    @device.kernel
    def run(x, lanes, out):
        i = cb.index()
        v = x[i]
        w = v
        w[lanes[i]] = v[lanes[0]]
        w[-1] += v[lanes[i]]
        for k in range(lanes[i]):
            if w[k] > 20:
                w[k] = w[k + 1]
        out[0, i], out[1, i], out[2, i] = v, w, cb.vector(*v[3:], 1, i, v[0])

    x, lanes = random_integers((19, 5), 0, 50, dtype_of(name)), random_integers(19, 0, 5)
    out = np.zeros((3, 95), x.dtype)
    run.over(19)(cb.as_vectors(x.ravel(), 5), lanes, cb.as_vectors(out, 5))
    for i, (v, lane) in enumerate(zip(x, lanes, strict=True)):
        w = v.copy()
        w[lane] = v[lanes[0]]
        w[-1] += v[lane]
        for k in range(lane):
            w[k] = w[k + 1] if w[k] > 20 else w[k]
        assert_same(out.reshape(3, 19, 5)[:, i], [v, w, [*v[3:], 1, i, v[0]]])


def test_a_lane_out_of_range_reads_zero_and_drops_the_write(device):
    @device.kernel
    def run(lanes, out):
        i = cb.index()
        v = cb.vector(1, 2, 3)
        v[lanes[i]] = 9
        out[i] = cb.vector(*v, v[lanes[i]])

    out = np.zeros((4, 4), np.int32)
    with pytest.raises(cb.KernelError) as caught:
        run.over(4)(np.array([0, 3, -1, 2]), cb.as_vectors(out.ravel(), 4))
    assert caught.value.kind == "bounds"
    assert_same(out, [[9, 2, 3, 9], [1, 2, 3, 0], [1, 2, 3, 0], [1, 2, 9, 9]])


def test_division_by_zero_spoils_only_its_lane(device):
    @device.kernel
    def run(x):
        x[0] = 12 // x[0]

    x = np.array([3, 0, -5], np.int32)
    with pytest.raises(cb.KernelError) as caught:
        run.over(1)(cb.as_vectors(x, 3))
    assert caught.value.kind == "zero_division"
    assert_same(x, [4, 0, -3])


def test_reinterpreting_changes_the_number_of_lanes(device):
    @device.kernel
    def run(words, octets, halves, pairs, totals):
        i = cb.index()
        octets[i] = cb.reinterpret(words[i], cb.u8)
        halves[i] = cb.reinterpret(words[i], cb.f16)
        pairs[i] = cb.reinterpret(words[i], cb.u64)
        totals[i] = cb.reinterpret(cb.reinterpret(words[i][1], cb.u8) + 1, cb.u32)

    words = random_integers(6 * 11, 0, 2**32, np.uint32)
    views = [np.zeros_like(words).view(dtype) for dtype in (np.uint8, np.float16, np.uint64)]
    totals = np.zeros(11, np.uint32)
    run.over(11)(*(cb.as_vectors(x, 24 // x.itemsize) for x in (words, *views)), totals)
    for view in views:
        assert_same(view, words.view(view.dtype))
    assert_same(totals, (words[1::6].copy().view(np.uint8) + 1).view(np.uint32))


def test_vectors_cross_barriers_and_planes(device):
    @device.kernel
    def run(x, out):
        me = cb.UNIT_POS
        tile = cb.as_vectors(cb.shared(cb.CUBE_DIM * 3, x.dtype), 3)
        v = x[me]
        tile[me] = v
        cb.sync_cube()
        out[0, me] = tile[cb.CUBE_DIM - 1 - me] - v
        if me % 5:
            out[1, me] = cb.plane.shuffle_down(v, 1)
            out[2, me] = cb.plane.sum(v)

    x, out = random_integers((45, 3), dtype=np.float32), np.zeros((3, 135), np.float32)
    run[1, 45](cb.as_vectors(x.ravel(), 3), cb.as_vectors(out, 3))
    present, out = np.tile(np.arange(45) % 5 > 0, (3, 1)), out.reshape(3, 45, 3)
    assert_same(out[0], x[::-1] - x)
    assert_same(
        out[1].T,
        planes.apply(planes.shuffle(lambda lane: lane + 1), x.T, present, device.target.plane_dim),
    )
    assert_same(
        out[2].T, planes.apply(planes.reduction(np.add), x.T, present, device.target.plane_dim)
    )


@pytest.mark.parametrize(("name", "width"), [("f8e5m2", 3), ("bool", 5), ("bf16", 16)])
def test_narrow_lanes_are_carried_and_shared_unchanged(device, name, width):
    @device.kernel
    def run(x, out):
        me = cb.UNIT_POS
        tile = cb.as_vectors(cb.shared(7 * width, x.dtype), width)
        v = x[0]
        for k in range(me + 1):
            if k % 2:
                v = x[k]
        tile[me] = v
        cb.sync_cube()
        out[me] = tile[6 - me]

    x = random_values(name, 7 * width)
    out = np.zeros_like(x)
    run[1, 7](cb.as_vectors(x, width), cb.as_vectors(out, width))
    assert_same(out, x.reshape(7, width)[[5, 5, 3, 3, 1, 1, 0]].ravel())


def assign_a_lane(v):
    v[0] = 1
    return v


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda a: cb.splat(a, 65), "1 to 64 lanes"),
        (lambda a: cb.vector(), "1 to 64 lanes"),
        (lambda a: cb.splat(a, int(a)), "width"),
        (lambda a: cb.splat(a, 2) + cb.splat(a, 3), "2 and 3 lanes"),
        (lambda a: cb.splat(a, 2)[2], "lane"),
        (lambda a: assign_a_lane(cb.splat(a, 2)), "parameter"),
        (lambda a: 1 if cb.splat(a, 2) > 0 else 2, r"any\(\)"),
        (lambda a: cb.reinterpret(cb.splat(a, 3), cb.f64), "12 bytes"),
    ],
)
def test_mistakes_are_refused(mistake, message):
    @cb.kernel
    def run(x):
        mistake(x[0])

    with pytest.raises(cb.CompileError, match=message):
        run.over(1)(np.ones(1, np.float32))


@pytest.mark.parametrize("name", ["i8", "i16", "i32", "u32", "i64"])
def test_extremes_of_negated_lanes(device, name):
    """NVIDIA's compilers drop a negation when they join two of these operations into one."""

    @device.kernel
    def run(x, out):
        i = cb.index()
        out[i, 0], out[i, 1] = (-x[i]).min(), (-x[i]).max()
        out[i, 2] = min(-abs(x[i][0]), x[i][1], -x[i][2], ~x[i][3], abs(x[i][4]))
        out[i, 3] = max(x[i][0] * ~out.dtype(0), x[i][1] - x[i][2], -x[i][3], -x[i][4])

    x = np.random.default_rng(0).integers(-(2**63), 2**63, (500, 12)).astype(dtype_of(name))
    out = np.zeros((500, 4), x.dtype)
    run.over(500)(cb.as_vectors(x.ravel(), 12), out)
    a, b, c, d, e = x.T[:5]
    mixed = np.min([-abs(a), b, -c, ~d, abs(e)], 0), np.max([-a, b - c, -d, -e], 0)
    assert_same(out.T, np.stack([(-x).min(1), (-x).max(1), *mixed]))
