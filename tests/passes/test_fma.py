"""Which products the `fma` pass fuses, and which it must leave."""

import numpy as np
import pytest

import cubelet as cb
from support.ir import instructions, result_types
from support.stages import stage
from support.values import dtype_of


def after(function, name="f32", **options):
    def kernel(x, out):
        a, b, c, d = x[0], x[1], x[2], x[3]
        out[0] = function(a, b, c, d)

    return stage("fma", kernel, *np.zeros((2, 64), dtype_of(name)), checked=False, **options)


def arithmetic(text):
    return [
        each.name for each in instructions(text, "add", "sub", "mul", "fma") if "f" in each.types[0]
    ]


def fused_operands(text):
    """The operands of the one `fma`, as the kernel's names with any negations."""
    negations = {}
    for row in text.splitlines():
        if " = neg " in row:
            negations[row.split(":")[0].strip()] = row.split(" = neg ")[1].split()[0]

    def spell(operand):
        if operand not in negations:
            return operand[1:]
        inner = spell(negations[operand])
        return inner[1:] if inner[0] == "-" else f"-{inner}"

    (fma,) = instructions(text, "fma")
    left, right, addend = map(spell, fma.operands)
    sign = "-" * ((left + right).count("-") % 2)
    return sign + (left + right).replace("-", ""), addend


@pytest.mark.parametrize(
    ("function", "expected"),
    [
        (lambda a, b, c, d: a * b + c, ("ab", "c")),
        (lambda a, b, c, d: c + a * b, ("ab", "c")),
        (lambda a, b, c, d: a * b - c, ("ab", "-c")),
        (lambda a, b, c, d: c - a * b, ("-ab", "c")),
        (lambda a, b, c, d: -(a * b) + c, ("-ab", "c")),
        (lambda a, b, c, d: -(a * b) - c, ("-ab", "-c")),
        (lambda a, b, c, d: c - -(a * b), ("ab", "c")),
    ],
)
def test_each_form_becomes_one_fma(function, expected):
    text = after(function)
    assert arithmetic(text) == ["fma"] and fused_operands(text) == expected


def test_the_left_product_fuses_if_both_could():
    text = after(lambda a, b, c, d: a * b + c * d)
    assert arithmetic(text) == ["mul", "fma"] and fused_operands(text)[0] == "ab"


def test_the_right_product_fuses_if_the_left_has_another_use():
    text = after(lambda a, b, c, d: ((p := a * b) + c * d) / p)
    assert fused_operands(text)[0] == "cd"


def test_uses_are_counted_as_written():
    assert arithmetic(after(lambda a, b, c, d: (a * b + c) / (a * b + d))) == ["fma", "fma"]


def in_a_loop(a, b, c, d):
    product = a * b
    while c < d:
        c += product
    return c


def all_in_a_loop(a, b, c, d):
    while c < d:
        if c > 0:
            c += a * b
    return c


@pytest.mark.parametrize(
    "function",
    [
        lambda a, b, c, d: ((p := a * b) + c) / p,
        lambda a, b, c, d: (p := a * b) + p,
        lambda a, b, c, d: ((p := -(a * b)) + c) / p,
        lambda a, b, c, d: cb.f64(a * b) + cb.f64(c),
        lambda a, b, c, d: cb.f32(a * b) + c,
        lambda a, b, c, d: cb.dot(cb.vector(a, b), cb.vector(c, d)) + c,
        lambda a, b, c, d: int(a) * int(b) + int(c),
        in_a_loop,
    ],
)
def test_what_must_not_fuse(function):
    text = after(function)
    assert instructions(text, "mul") and not instructions(text, "fma")


def test_nested_regions_doubles_and_vectors_fuse():
    assert [each.in_loop for each in instructions(after(all_in_a_loop, "f64"), "fma")] == [True]
    text = after(lambda a, b, c, d: (cb.splat(a, 40) * b + c).sum())
    assert result_types(text, "fma") == ["f32x40"]


def test_the_options_decide():
    def function(a, b, c, d):
        return a * b + c

    assert arithmetic(after(function, contract=False)) == ["mul", "add"]
    assert arithmetic(after(function, "f16", precision="per_operation")) == ["mul", "add"]
    assert result_types(after(function, "f16"), "fma") == ["f32"]
    assert arithmetic(after(lambda a, b, c, d: cb.fma(a, b, c), contract=False)) == ["fma"]
    (fma,) = instructions(after(function, fast_math=True), "fma")
    assert "fast" in fma.flags and fma.line == function.__code__.co_firstlineno + 1
