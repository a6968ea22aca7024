"""The row kernels in Triton, with one program for each row."""

from functools import partial

import torch
import triton
import triton.language as tl


@triton.jit
def _cross_entropy(logits, targets, losses, gradient, n, WIDE: tl.constexpr, BLOCK: tl.constexpr):
    row = tl.program_id(0)
    logits += row.to(tl.int64) * n
    gradient += row.to(tl.int64) * n
    peak, total = tl.full((), -1e30, WIDE), tl.full((), 0, WIDE)
    for start in range(0, n, BLOCK):
        j = start + tl.arange(0, BLOCK)
        x = tl.load(logits + j, mask=j < n, other=-1e30).to(WIDE)
        higher = tl.maximum(peak, tl.max(x, 0))
        total = total * tl.exp(peak - higher) + tl.sum(tl.exp(x - higher), 0)
        peak = higher
    normaliser, target = peak + tl.log(total), tl.load(targets + row)
    tl.store(losses + row, normaliser - tl.load(logits + target).to(WIDE))
    for start in range(0, n, BLOCK):
        j = start + tl.arange(0, BLOCK)
        p = tl.exp(tl.load(logits + j, mask=j < n).to(WIDE) - normaliser)
        p = tl.where(j == target, p - 1, p)
        tl.store(gradient + j, p.to(gradient.dtype.element_ty), mask=j < n)


@triton.jit
def _rms_norm(x, weight, out, n, BLOCK: tl.constexpr):
    j = tl.arange(0, BLOCK)
    at = tl.program_id(0) * n + j
    value = tl.load(x + at, mask=j < n, other=0)
    scale = 1 / tl.sqrt(tl.sum(value * value, 0) / n + tl.full((), 1e-6, value.dtype))
    tl.store(out + at, value * scale * tl.load(weight + j, mask=j < n), mask=j < n)


@triton.jit
def _softmax(x, out, n, BLOCK: tl.constexpr):
    j = tl.arange(0, BLOCK)
    at = tl.program_id(0) * n + j
    value = tl.load(x + at, mask=j < n, other=-1e30)
    weight = tl.exp(value - tl.max(value, 0))
    tl.store(out + at, weight / tl.sum(weight, 0), mask=j < n)


def cross_entropy(warps, logits, *others):
    rows, n = logits.shape
    wide = tl.float64 if logits.dtype == torch.float64 else tl.float32
    _cross_entropy[(rows,)](logits, *others, n, WIDE=wide, BLOCK=warps * 512, num_warps=warps)


def whole_rows(kernel, warps, x, *others):
    rows, n = x.shape
    kernel[(rows,)](x, *others, n, BLOCK=triton.next_power_of_2(n), num_warps=warps)


LAUNCHERS = {
    "cross_entropy": (cross_entropy, (8, 32)),
    "rms_norm": (partial(whole_rows, _rms_norm), (4, 16)),
    "softmax": (partial(whole_rows, _softmax), (4, 16)),
}


def peers(name):
    launcher, choices = LAUNCHERS[name]
    return {f"Triton {warps} warps": partial(launcher, warps) for warps in choices}
