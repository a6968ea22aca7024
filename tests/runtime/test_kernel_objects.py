"""Kernels among the rest of a Python program: decorators, copies and imports."""

import copy
import functools
import pickle
import subprocess
import sys

import numpy as np
import pytest

import cubelet as cb


@cb.kernel
def total(out, *terms, **named: float):
    out[0] = sum(terms) + named["half"] / 2


def test_keywords_are_collected():
    out = np.zeros(1)
    total.over(1)(out, 1, 2, half=5)
    assert out[0] == 5.5
    with pytest.raises(cb.LaunchError, match="argument half must be a number"):
        total.over(1)(out, half="5")


def test_annotations_apply_through_a_decorator():
    def twice(function):
        @functools.wraps(function)
        def wrapper(*arguments, **keywords):
            function(*arguments, **keywords)
            function(*arguments, **keywords)

        return wrapper

    @cb.kernel
    @twice
    def add(out: cb.Array[cb.f64], n: cb.Const[int]):
        out[0] += len(cb.local(n, int))

    out = np.zeros(1)
    add.over(1)(out, 3)
    add.over(1)(out, n=4)
    assert out[0] == 14
    with pytest.raises(cb.LaunchError, match="array of f64"):
        add.over(1)(np.zeros(1, np.int32), 3)


def test_a_kernel_is_copied_and_pickled_like_a_function():
    assert copy.deepcopy([total])[0] is total
    assert pickle.loads(pickle.dumps(total)) is total


def test_ordinary_dtypes_do_not_import_ml_dtypes():
    program = """
import sys, numpy as np, cubelet as cb
@cb.kernel
def scale(x, a: cb.f32):
    x[0] = cb.sqrt(a) * 0.1
scale.over(1)(np.zeros(1, np.float32), 2)
print("ml_dtypes" in sys.modules, np.dtype(cb.bf16))
"""
    output = subprocess.check_output([sys.executable, "-c", program], text=True)
    assert output.split() == ["False", "bfloat16"]
