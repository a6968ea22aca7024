"""Folding, value numbering, dead-code removal and hoisting: what each rewrites and must leave."""

import numpy as np

import cubelet as cb
from support.stages import inside, operations, stage


def floats():
    return np.zeros(64, np.float32)


def integers():
    return np.zeros(64, np.int32)


def optimised(function, *arguments, **options):
    return stage("hoist", function, *arguments, checked=False, **options)


def test_integer_identities_fold():
    def kernel(x):
        v = x[cb.index()]
        x[cb.index()] = ((v + 0) * 1 + 3 - 3) | 0

    assert operations(optimised(kernel, integers())) == ["index", "load", "store", "yield"]


def test_float_identities_that_change_bits_stay():
    def kernel(x):
        v = x[cb.index()]
        x[cb.index()] = (v + 0.0) * 0.0

    assert {"add", "mul"} <= set(operations(optimised(kernel, floats())))


def test_typed_constants_fold_with_wrapping():
    def kernel(x):
        x[0] = cb.u8(200) + cb.u8(100)

    assert "i32(44)" in optimised(kernel, integers())


def test_floor_division_by_a_power_of_two_is_a_shift():
    def kernel(x):
        x[0] = x[1] // 8 + x[2] % 8

    names = operations(optimised(kernel, integers()))
    assert {"shift_right", "and"} <= set(names) and not {"floor_div", "floor_mod"} & set(names)


def test_a_repeated_load_is_reused_unless_memory_may_have_changed():
    def kernel(p, q, out):
        first = p[0]
        q[0] = 2
        out[0] = first + p[0]

    same = integers()
    assert operations(optimised(kernel, integers(), integers(), integers())).count("load") == 1
    assert operations(optimised(kernel, same, same, integers())).count("load") == 2


def test_a_barrier_ends_the_reuse_of_loads():
    def kernel(x):
        first = x[0]
        cb.sync_cube()
        x[cb.UNIT_POS] = first + x[0]

    assert operations(optimised(kernel, integers(), cubes=(1, 64))).count("load") == 2


def test_a_loop_that_nothing_needs_is_removed():
    def kernel(x, n):
        unused = 0.0
        for k in range(n):
            unused += x[k]
        x[0] = 1

    assert operations(optimised(kernel, floats(), 5)) == ["store", "yield"]


def test_invariant_work_leaves_its_loop():
    def kernel(x, scale, out, n):
        for k in range(n):
            out[k] = x[k] + scale[0] / 3

    body = operations(inside(optimised(kernel, floats(), floats(), floats(), 5), "loop"))
    assert "div" not in body and body.count("load") == 1


def test_a_load_stays_in_a_loop_that_writes_its_array():
    def kernel(x, n):
        for k in range(n):
            x[k] = x[0] + 1

    assert "load" in operations(inside(optimised(kernel, floats(), 5), "loop"))


def test_a_conditional_load_stays_under_its_condition():
    def kernel(x, out, n, far):
        for k in range(n):
            if k == far:
                out[k] = x[far]

    text = optimised(kernel, floats(), floats(), 5, 10**9)
    assert "load" in operations(inside(inside(text, "loop"), "if"))
