"""Cubelet's own loader of object files, which lets cached kernels run without LLVM."""

import ctypes
import os

import pytest

from cubelet._codegen.llvm import cpuid, toolchain
from cubelet._native import elf
from cubelet._pages import IS_X86_LINUX

pytestmark = pytest.mark.skipif(not IS_X86_LINUX, reason="other hosts use LLVM's linker")

EVERY_RELOCATION = """
@table = private constant [3 x i64] [i64 10, i64 20, i64 30], align 256
@pointers = private constant [2 x ptr] [ptr @double, ptr @labs]
@calls = internal global i64 0
@sum = global i64 1000
declare i64 @labs(i64) nobuiltin

define i64 @double(i64 %x) noinline {
  %y = shl i64 %x, 1
  ret i64 %y
}
define i64 @run(i64 %row, i64 %choice) {
  %cell = getelementptr i64, ptr @table, i64 %row
  %number = load i64, ptr %cell
  %negative = sub i64 0, %number
  %slot = getelementptr ptr, ptr @pointers, i64 %choice
  %function = load ptr, ptr %slot
  %changed = call i64 %function(i64 %negative)
  %size = call i64 @labs(i64 %changed)
  %count = atomicrmw add ptr @calls, i64 1 monotonic
  %step = add i64 %size, %count
  %old = atomicrmw add ptr @sum, i64 %step monotonic
  %new = add i64 %old, %step
  ret i64 %new
}
define ptr @far_address() {
  ret ptr @labs
}
define ptr @table_address() {
  ret ptr @table
}
"""


def load(source, level=2):
    return elf.load(toolchain.assemble(source, toolchain.baseline(), readable=False, level=level))


@pytest.mark.parametrize("level", [0, 2])
def test_constants_variables_and_calls_are_linked(level):
    pages, addresses = load(EVERY_RELOCATION, level)
    run = ctypes.CFUNCTYPE(*[ctypes.c_int64] * 3)(addresses["run"])
    assert [run(2, 0), run(0, 1), run(1, 0)] == [1060, 1071, 1113]
    pointer = ctypes.CFUNCTYPE(ctypes.c_void_p)
    labs = ctypes.cast(ctypes.CDLL(None).labs, ctypes.c_void_p).value
    assert pointer(addresses["far_address"])() == labs
    assert pointer(addresses["table_address"])() % 256 == 0
    pages.close()


def test_a_missing_symbol_is_named():
    with pytest.raises(RuntimeError, match="needs the symbol absent"):
        load("declare void @absent()\ndefine void @run() {\ncall void @absent()\nret void\n}")


def test_the_processor_has_one_identity_on_every_core():
    allowed, found = os.sched_getaffinity(0), set()
    try:
        for core in sorted(allowed)[:2]:
            os.sched_setaffinity(0, {core})
            found.add(cpuid.identity())
    finally:
        os.sched_setaffinity(0, allowed)
    assert len(found) == 1


def test_cached_kernels_run_without_llvm(script, tmp_path):
    source = """
    import sys

    @cb.kernel
    def roots(x):
        x[cb.index()] **= 0.5

    x = np.full(1 << 20, 256.0)
    for _ in range(3):
        roots.over(len(x))(x)
    print(x.min(), x.max(), "llvmlite.binding" in sys.modules)
    """
    variables = {"CUBELET_CACHE": "1", "CUBELET_CACHE_DIR": str(tmp_path), "CUBELET_THREADS": "2"}
    assert script(source, **variables) == "2.0 2.0 True\n"
    assert script(source, **variables) == "2.0 2.0 False\n"
