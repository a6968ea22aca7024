"""Kernels and launches that must be refused, with the place and the cause."""

import re
import traceback
from pathlib import Path
from typing import TypeVar

import numpy as np
import pytest

import cubelet as cb
from support.values import assert_same

PREAMBLE = """\
import numpy as np
import cubelet as cb
WEIGHTS, LOOKUP = [1, 2], np.ones(3)
@cb.kernel
def case(x, byte, long, real, n):
"""

# The line at fault ends in "#". The pattern must be in the message, above the quoted source.
INVALID = {
    "unassigned_after_if": ("if n:\n    v = 1\nx[0] = v #", r"\bv\b"),
    "unassigned_after_loop": ("for k in range(n):\n    pass\nx[0] = k #", r"\bk\b"),
    "undefined_name": ("x[0] = missing #", "missing"),
    "literal_too_large": ("x[0] = byte[0] + 300 #", "300"),
    "negative_literal_with_unsigned": ("x[0] = byte[0] * -1 #", "-1"),
    "u64_with_signed": ("x[0] = long[0] + x[0] #", "u64"),
    "inverted_bool": ("x[0] = ~(n > 0) #", "not"),
    "float_stored_as_integer": ("x[0] = real[0] #", r"int\(|cb\.i32|cast"),
    "float_added_in_place": ("x[0] += 0.5 #", r"int\(|cb\.i32|cast"),
    "float_index": ("x[real[0]] = 1 #", "integer"),
    "float_range": ("for k in range(real[0]): #\n    pass", "integer"),
    "float_shift": ("x[0] = real[0] << 1 #", "f32|integer"),
    "too_many_indices": ("x[0, 0] = 1 #", "1"),
    "captured_list": ("x[0] = WEIGHTS[0] #", "(?is)pass.*(freeze|tuple)"),
    "captured_array": ("real[0] = LOOKUP[0] #", r"(?is)pass.*(freeze|cb\.table)"),
    "run_time_shape": ("cells = cb.local(n, int) #", r"\bn\b.*|Const"),
    "run_time_unroll": ("for k in cb.unroll(range(n)): #\n    pass", "constant|compile"),
    "run_time_comptime": ("x[0] = cb.comptime(n + 1) #", "constant|compile"),
    "unit_under_over": ("x[cb.UNIT_POS] = 1 #", r"\[.*cube"),
    "barrier_under_over": ("cb.sync_cube() #", r"\[.*cube"),
    "plane_under_over": ("x[0] = cb.plane.sum(n) #", r"\[.*cube"),
    "shared_under_over": ("cells = cb.shared(4, int) #", r"\[.*cube"),
    "missing_axis": ("x[cb.index(1)] = 1 #", "ax[ie]s"),
    "byte_atomic": ("cb.atomic.add(byte, 0, 1) #", "16"),
    "local_atomic": ("cb.atomic.add(cb.local(1, int), 0, 1) #", "local|shared"),
    "arrays_of_two_dtypes": ("y = x if n else real #", "f32"),
    "arrays_of_two_spaces": ("y = x if n else cb.local(3, cb.i32) #", "local"),
    "unpacking": ("a, b = n, n, n #", "2|3"),
    "returned_value": ("return n #", "return"),
    "try": ("try: #\n    pass\nfinally:\n    pass", "try"),
    "endless_recursion": ("f = lambda k: f(k - 1) if k else 0 #\nx[0] = f(n)", "(?i)recurs|itself"),
}


@pytest.mark.parametrize("name", INVALID)
def test_an_invalid_kernel_is_refused_at_its_line(device, name):
    body, pattern = INVALID[name]
    source = PREAMBLE + "".join(f"    {line}\n" for line in body.splitlines())
    line, text = next((k, s) for k, s in enumerate(source.splitlines(), 1) if s.endswith("#"))
    arrays = [np.zeros(3, dtype) for dtype in (np.int32, np.uint8, np.uint64, np.float32)]
    with pytest.raises(cb.CompileError) as caught:
        device.from_source(source, "case").over(1)(*arrays, 1)
    assert caught.value.line == line
    assert text.strip() in str(caught.value) and "^" in str(caught.value)
    assert re.search(pattern, caught.value.message), caught.value.message


def test_index_needs_its_own_form_of_launch(device):
    @device.kernel
    def run(x):
        x[cb.index()] = 1

    with pytest.raises(cb.CompileError, match="over"):
        run[1, 4](np.zeros(4))
    with pytest.raises(cb.CompileError, match="axis"):
        run.over((2, 2))(np.zeros(4))


def test_an_error_shows_the_chain_of_helpers_and_no_compiler_frames(device):
    def inner(x):
        return x.nothing

    def outer(x):
        return inner(x) + 1

    @device.kernel
    def run(x):
        x[0] = outer(x)

    with pytest.raises(cb.CompileError) as caught:
        run.over(1)(np.zeros(1))
    error, text = caught.value, str(caught.value)
    assert isinstance(error, cb.Error)
    assert (error.file, error.line) == (__file__, inner.__code__.co_firstlineno + 1)
    assert text.index("= outer(x)") < text.index("inner(x) + 1") < text.index("return x.nothing")
    # Only the launch itself may show.
    shown = "".join(traceback.format_exception(error))
    assert shown.count(str(Path(cb.__file__).parent)) <= 2, shown


T = TypeVar("T")


def typed(source: cb.Array[T], target: cb.Array[T], weights: cb.Array[cb.f32], level: cb.u8):
    target[0] = 1
    cb.atomic.add(weights, 0, source[0] + level)


UNALIGNED = np.zeros(9, np.uint8)[1:].view(np.float32)


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"weights": np.zeros(2)}, ["weights", "f32", "64"]),
        ({"weights": 1.0}, ["weights"]),
        ({"weights": [1.0]}, ["weights", "list"]),
        ({"weights": UNALIGNED}, ["weights", "aligned"]),
        ({"weights": np.broadcast_to(np.float32(0), 2)}, ["weights", "read-only"]),
        ({"source": np.zeros(2, np.int8)}, ["target"]),
        ({"source": np.zeros(2, np.complex64)}, ["source", "complex64"]),
        ({"level": 256}, ["level", "256", "u8"]),
        ({"level": -1}, ["level", "-1"]),
        ({"level": 1.5}, ["level"]),
        ({"extra": 1}, ["extra"]),
    ],
    ids=lambda each: "-".join(each),
)
def test_a_wrong_argument_is_named_and_nothing_runs(device, change, words):
    arguments = {name: np.zeros(2, np.float32) for name in ("source", "target", "weights")}
    with pytest.raises(cb.LaunchError) as caught:
        device.kernel(typed)[1, 1](**arguments | {"level": 1} | change)
    assert isinstance(caught.value, cb.Error)
    assert all(word in str(caught.value) for word in words), caught.value
    assert_same(arguments["target"], 0)


def test_a_wrong_geometry_is_refused(device):
    @device.kernel
    def run(x):
        x[0] = 1

    x = np.zeros(1)
    for count, dim in [(1, 1025), (1, (32, 33))]:
        with pytest.raises(cb.LaunchError, match="1024"):
            run[count, dim](x)
    for count, dim in [(-1, 1), (1.5, 1), ((1, 1, 1, 1), 1), (1, -4)]:
        with pytest.raises(cb.LaunchError):
            run[count, dim](x)
    with pytest.raises(cb.LaunchError, match="-1"):
        run.over(-1)(x)
    assert x[0] == 0
    run.over(1)(x)
    assert x[0] == 1
