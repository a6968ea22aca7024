"""Softmax in Triton, with one program for each row, autotuned."""

import torch
import triton
import triton.language as tl


@triton.autotune([triton.Config({}, num_warps=warps) for warps in (4, 8, 16)], key=["n"])
@triton.jit
def _rows(x, out, n, BLOCK: tl.constexpr):
    column = tl.arange(0, BLOCK)
    at, inside = tl.program_id(0) * n + column, column < n
    value = tl.load(x + at, mask=inside, other=-float("inf")).to(tl.float32)
    weight = tl.exp(value - tl.max(value, 0))
    tl.store(out + at, (weight / tl.sum(weight, 0)).to(out.dtype.element_ty), mask=inside)


def softmax(x):
    out, (rows, n) = torch.empty_like(x), x.shape
    _rows[(rows,)](x, out, n, BLOCK=triton.next_power_of_2(n))
    return out
