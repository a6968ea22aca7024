"""What the `precision` pass widens, where it narrows, and which groups it holds in f32."""

import numpy as np
import pytest

import cubelet as cb
from support.ir import carried_floats, conversions, instructions, result_types
from support.stages import stage
from support.values import HALVES, MODES, dtype_of

WIDEN, NARROW = ("f16", "f32"), ("f32", "f16")


def after(function, mode="chain", name="f16", at="precision"):
    x, out = np.zeros((2, 64), dtype_of(name))
    return stage(at, function, x, out, 9, precision=mode, checked=False)


def live_conversions(function):
    return conversions(after(function, at="simplify"))


def chain(x, out, n):
    a, b = x[0], x[1]
    out[0] = max(a * a + b, a) / cb.sqrt(b)


@pytest.mark.parametrize("mode", MODES[1:])
@pytest.mark.parametrize("name", HALVES)
def test_a_chain_widens_each_input_once_and_narrows_at_the_store(name, mode):
    text = after(chain, mode, name)
    assert result_types(text, "mul", "add", "max", "sqrt", "div") == ["f32"] * 5
    assert conversions(text) == [(name, "f32"), (name, "f32"), ("f32", name)]


def test_per_operation_leaves_basic_arithmetic_in_16_bits():
    assert result_types(after(chain, "per_operation"), "mul", "add") == ["f16", "f16"]


@pytest.mark.parametrize("mode", MODES)
def test_other_types_are_left_alone(mode):
    assert after(chain, mode, "f32") == after(chain, mode, "f32", at="frontend")


def test_a_copy_converts_nothing():
    def kernel(x, out, n):
        out[0] = x[n]

    assert live_conversions(kernel) == []


def test_two_users_share_one_narrowing():
    def kernel(x, out, n):
        t = x[0] * x[1]
        out[0], out[1], out[2] = t, t, t + t

    assert live_conversions(kernel).count(NARROW) == 2


def test_an_input_is_widened_at_its_definition_and_not_in_the_loop():
    def kernel(x, out, n):
        scale = x[0]
        for k in range(n):
            out[k] = x[k] * scale

    text = after(kernel)
    assert conversions(text, in_loop=False) == [WIDEN]
    assert conversions(text, in_loop=True) == [WIDEN, NARROW]


def test_a_scalar_broadcasts_into_a_wide_vector():
    def kernel(x, out, n):
        cb.as_vectors(out, 4)[0] = cb.as_vectors(x, 4)[0] * (x[4] + x[5])

    text = after(kernel)
    assert result_types(text, "splat")[-1] == result_types(text, "mul")[-1] == "f32x4"
    assert NARROW not in conversions(text) and ("f32x4", "f16x4") in conversions(text)


def test_an_integer_goes_straight_to_f32():
    def kernel(x, out, n):
        out[0] = x[0] * cb.index()

    assert sorted(conversions(after(kernel))) == [WIDEN, NARROW, ("i32", "f32")]
    assert ("i32", "f16") in conversions(after(kernel, "per_operation"))


def test_a_composite_rounds_once_under_per_operation():
    def kernel(x, out, n):
        out[0] = cb.magnitude(cb.as_vectors(x, 4)[0])

    text = after(kernel, "per_operation")
    assert result_types(text, "reduce", "sqrt") == ["f32", "f32"]
    assert [to for _, to in conversions(text)].count("f16") == 1


def test_lines_and_flags_are_kept():
    x, first = np.zeros(64, np.float16), chain.__code__.co_firstlineno
    text = stage("precision", chain, x, x.copy(), 9, fast_math=True)
    (product,) = instructions(text, "mul")
    assert product.line == first + 2 and set(product.flags) == {"contract", "fast"}
    assert all(each.line for each in instructions(text, "cast"))


def total(x, out, n):
    s = x[0]
    for k in range(n):
        s += x[k]
    out[0] = s


def test_a_chain_narrows_what_a_loop_carries():
    text = after(total)
    assert carried_floats(text) == ["f16"] and NARROW in conversions(text, in_loop=True)


def test_an_accumulator_converts_only_outside_its_loop():
    text = after(total, "accumulators")
    assert carried_floats(text) == ["f32"]
    assert conversions(text, in_loop=True) == [WIDEN]  # of the loaded element
    assert conversions(text, in_loop=False) == [WIDEN, NARROW]


def test_a_merge_is_wide_only_under_accumulators():
    def kernel(x, out, n):
        t = x[0]
        if n > 0:
            t = t * t
        out[0] = t

    assert result_types(after(kernel), "if") == ["f16"]
    assert result_types(after(kernel, "accumulators"), "if") == ["f32"]


def test_a_group_is_held_as_a_whole_and_apart_from_others():
    def kernel(x, out, n):
        a, b, last = x[0], x[1], x[2]
        for k in range(n):
            if k % 3:
                a = a * a
            a, b, last = b, a, x[k]
        out[0], out[1], out[2] = a, b, last

    assert sorted(carried_floats(after(kernel, "accumulators"))) == ["f32", "f32"]

    def delayed(x, out, n):
        s, previous = x[0], x[1]
        for k in range(n):
            out[k] = previous
            s, previous = s * s, x[k]
        out[0] = s

    assert sorted(carried_floats(after(delayed, "accumulators"))) == ["f16", "f32"]


def test_an_unrounded_value_is_held_whatever_it_costs():
    def kernel(x, out, n):
        t = x[0] * x[1]
        for k in range(n):
            out[k] = t
            t = x[k]

    assert carried_floats(after(kernel, "accumulators")) == ["f32"]


def only_stored(x, out, n):
    previous = x[0]
    for k in range(n):
        out[k] = previous
        previous = x[k]


def widened_anyway(x, out, n):
    previous = x[0]
    for k in range(n):
        current = x[k]
        out[k] = current - previous
        previous = current


def cheaper_only_outside(x, out, n):
    a, b = x[0], x[1]
    out[0] = a * b
    for k in range(n):
        out[k] = a
        a, b = b, a
    out[1] = a * b


def tied_inside_and_stored(x, out, n):
    a, b = x[0], x[1]
    for _ in range(n):
        a, b = b, a
    out[0], out[1] = a, b


def tied_inside_and_computed(x, out, n):
    a, b = x[0], x[1]
    out[0] = a * b
    for _ in range(n):
        a, b = b, a
    out[1] = a - b


@pytest.mark.parametrize(
    ("kernel", "held"),
    [
        (only_stored, "f16"),
        (widened_anyway, "f32"),
        (cheaper_only_outside, "f16"),
        (tied_inside_and_stored, "f16"),
        (tied_inside_and_computed, "f32"),
    ],
)
def test_a_group_of_rounded_values_is_held_if_that_saves_conversions(kernel, held):
    assert set(carried_floats(after(kernel, "accumulators"))) == {held}


def test_the_five_passes_run_in_order_and_print_the_same_each_time():
    x = np.zeros(64, np.float16)
    first, second = (
        cb.kernel(total, precision="accumulators").over(1).compile(x, x, 9, target="cpu").stages
        for _ in range(2)
    )
    five = ["precision", "constants", "fma", "predicates", "unroll"]
    assert [name for name in first if name in five] == five
    assert list(first)[:4] == ["frontend", *five[:3]]
    assert first == second
