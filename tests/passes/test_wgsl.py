"""What the passes for WebGPU make of kernels: as text, and run where there is an adapter."""

import json
import re

import ml_dtypes
import numpy as np
import pytest

import cubelet as cb
from support.values import assert_same, dtype_of

X = np.zeros(64, np.float32)


def export(function, *arguments, cubes=None):
    kernel = cb.kernel(function)
    return (kernel[cubes] if cubes else kernel.over(64)).compile(*arguments, target="wgsl")


def test_the_code_has_the_users_names_and_lines():
    def scale(größe, loop, __ref):
        place = cb.index()
        let = größe[place] * __ref
        größe[place] = let + loop + let

    code = export(scale, X, 1.0, 2.0).code
    assert re.search(r"// test_wgsl.py:\d+: let = größe\[place\] \* __ref\n", code)
    for name in ("größe_0[", "let let_0 =", "let place_0 =", "parameters.loop_0", ".ref_0"):
        assert name in code


@pytest.mark.parametrize("letter", ["\u2028", "\u2029", "\x85", "\v", "\f"])
def test_source_text_cannot_leave_its_comment(letter):
    text = f"def run(x):\n    x[0] = 1  # before{letter}after\n"
    code = cb.from_source(text, "run").over(1).compile(X, target="wgsl").code
    assert letter not in code
    assert all(line.strip().startswith("//") for line in code.splitlines() if "after" in line)


def test_no_vector_is_wider_than_four_and_whole_ones_are_bound_as_such():
    def double(x, y):
        y[cb.index()] = x[cb.index()] * 2

    wide = cb.as_vectors(cb.zeros(64 * 16), 16), cb.as_vectors(cb.zeros(64 * 16), 16)
    code = export(double, *wide).code
    assert set(re.findall(r"vec(\d+)<f32>", code)) == {"4"}
    assert code.count("array<vec4<f32>>") == 2


def test_the_bindings_say_what_to_bind():
    squares = cb.table([n * n for n in range(100)], cb.u32)

    def run(x, y, out, step: cb.i8):
        out[cb.index()] = x[cb.index()] + y[squares[step]]
        print(f"{{{step:3d}}}")

    found = export(run, X.copy(), X[1:], X[:8], 1).bindings
    assert json.loads(json.dumps(found)) == found
    assert [each["binding"] for each in found] == list(range(len(found)))
    arrays = {frozenset(each["arrays"]): each["type"] for each in found if "arrays" in each}
    assert arrays == {frozenset("x"): "read-only-storage", frozenset({"y", "out"}): "storage"}
    by_role = {each["role"]: each for each in found}
    assert by_role["table"]["words"] == [n * n for n in range(100)]
    fields = {field["name"]: field["type"] for field in by_role["parameters"]["fields"]}
    assert fields.items() >= {"step": "i8", "$extent_0": "i32", "y.offset": "u32"}.items()
    last = by_role["reports"]["sites"][-1]
    assert (last["kind"], last["file"]) == ("print", "test_wgsl.py")
    assert last["message"].format(5) == "{  5}\n"


def test_no_parameter_shares_a_name_with_a_field_of_the_launch():
    def run(zero, tag, extent_0, out):
        out[cb.index()] = -zero + tag + extent_0

    names = [field["name"] for field in export(run, 1, 2, 3, X).bindings[0]["fields"]]
    assert len(set(names)) == len(names) and {"tag", "$tag", "zero", "$zero"} <= set(names)


def add_one(x):
    x[cb.index()] += 1


def count(x):
    cb.atomic.add(x, 0, 1)


def publish(x):
    cb.fence()


@pytest.mark.parametrize(
    ("function", "dtype", "named"),
    [
        (add_one, np.float64, "shader-f64"),
        (count, np.int64, "shader-int64-atomic-all-ops"),
        (publish, np.int32, "no fence"),
    ],
)
def test_a_missing_feature_is_named_at_its_line(function, dtype, named):
    with pytest.raises(cb.CompileError, match=named) as caught:
        export(function, np.zeros(64, dtype))
    assert caught.value.line == function.__code__.co_firstlineno + 1


def test_nesting_past_the_limit_of_wgsl_is_refused():
    lines = [f"{' ' * k}if x[{k}] > 0:\n{' ' * k} x[{k}] = {k}" for k in range(1, 70)]
    kernel = cb.from_source("def run(x):\n" + "\n".join(lines), "run")
    with pytest.raises(cb.CompileError, match="nest about 60 deep"):
        kernel.over(1).compile(X, target="wgsl")


def test_only_a_barrier_that_might_diverge_costs_a_vote():
    def run(x, leaves: cb.Const[bool]):
        if leaves and x[cb.UNIT_POS] < 0:
            return
        for _ in range(len(x)):
            x[cb.UNIT_POS] += 1
            cb.sync_cube()

    assert "count_votes" not in export(run, X, False, cubes=(1, 64)).code
    assert export(run, X, True, cubes=(1, 64)).code.count("= count_votes(") == 1


@pytest.mark.parametrize("name", ["u8", "i16", "f16", "bf16", "f32", "i64"])
@pytest.mark.parametrize("shape", [(5003,), (37, 131)], ids=str)
def test_long_launches_write_each_element_and_no_neighbour(device, hardware, name, shape):
    @device.kernel
    def run(x, out):
        place = (cb.index(0), cb.index(1)) if x.ndim == 2 else cb.index()
        out[place] = x[place] + x[place]

    x = np.random.default_rng(0).integers(0, 60, shape).astype(dtype_of(name))
    whole = np.full((*shape[:-1], 2 * shape[-1] + 1), 7, x.dtype)
    run.over(shape)(x, whole[..., 1::2])
    assert_same(whole[..., 1::2], x + x)
    assert (whole[..., ::2] == 7).all()


def test_a_fault_in_a_batch_spares_the_other_units(device):
    @device.kernel
    def run(x, out):
        out[cb.index()] = x[cb.index()] + 1

    out = np.zeros(4096, np.int16)
    with pytest.raises(cb.KernelError, match="out of bounds") as caught:
        run.over(4096)(np.ones(4095, np.int16), out)
    assert caught.value.unit == (4095,)
    assert_same(out[:4095], np.full(4095, 2))


@pytest.mark.parametrize("dtype", [np.uint8, ml_dtypes.bfloat16, np.bool_], ids=str)
def test_narrow_shared_arrays_may_fill_shared_memory(device, hardware, dtype):
    length = 30_000 // np.dtype(dtype).itemsize

    @device.kernel
    def reverse(x):
        cells = cb.shared(length, x.dtype)
        for i in range(cb.UNIT_POS, length, cb.CUBE_DIM):
            cells[i] = x[i]
        cb.sync_cube()
        for i in range(cb.UNIT_POS, length, cb.CUBE_DIM):
            x[i] = cells[length - 1 - i]

    x = np.random.default_rng(0).integers(0, 3, length).astype(dtype)
    expected = x[::-1].copy()
    reverse[1, 256](x)
    assert_same(x, expected)


def test_the_stages_of_two_equal_compilations_are_equal():
    def copy(x, y):
        y[cb.index()] = x[cb.index()]

    assert export(copy, X, X.copy()).stages == export(copy, X, X.copy()).stages
