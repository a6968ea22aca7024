"""Layers of neural networks, as in Liger, with a unit or a cube for each row."""

import math

import numpy as np

import cubelet as cb
from benchmarks.natural.case import Case, Launch, prange, real


def cube_sum(value):
    partial = cb.shared(cb.PLANE_COUNT, float)
    partial[cb.PLANE_POS] = cb.plane.sum(value)
    cb.sync_cube()
    return sum(partial)


def cube_max(value):
    partial = cb.shared(cb.PLANE_COUNT, float)
    partial[cb.PLANE_POS] = cb.plane.max(value)
    cb.sync_cube()
    return max(partial)


@cb.kernel
def cross_entropy(logits, targets, losses, gradient):
    row, n = cb.CUBE_POS, logits.shape[1]
    peak = -math.inf
    for j in range(cb.UNIT_POS, n, cb.CUBE_DIM):
        peak = max(peak, float(logits[row, j]))
    peak = cube_max(peak)
    total = 0.0
    for j in range(cb.UNIT_POS, n, cb.CUBE_DIM):
        total += math.exp(float(logits[row, j]) - peak)
    normaliser, target = peak + math.log(cube_sum(total)), targets[row]
    if cb.UNIT_POS == 0:
        losses[row] = normaliser - float(logits[row, target])
    for j in range(cb.UNIT_POS, n, cb.CUBE_DIM):
        p = math.exp(float(logits[row, j]) - normaliser)
        gradient[row, j] = p - 1 if j == target else p


def cross_entropy_loops(logits, targets, losses, gradient):
    for row in prange(len(logits)):
        peak, total = real(-1e30), real(0)
        for j in range(logits.shape[1]):
            peak = max(peak, logits[row, j])
        for j in range(logits.shape[1]):
            total += math.exp(logits[row, j] - peak)
        normaliser = peak + math.log(total)
        losses[row] = normaliser - logits[row, targets[row]]
        for j in range(logits.shape[1]):
            gradient[row, j] = math.exp(logits[row, j] - normaliser)
        gradient[row, targets[row]] -= real(1)


def from_bf16(bits):
    return np.uint32(np.uint32(bits) << 16).view(np.float32)


def to_bf16(value):
    bits = np.float32(value).view(np.uint32)
    return np.uint16((bits + 0x7FFF + (bits >> 16 & 1)) >> 16)


def cross_entropy_bf16_loops(logits, targets, losses, gradient):
    for row in prange(len(logits)):
        peak, total, target = real(-1e30), real(0), targets[row]
        for j in range(logits.shape[1]):
            peak = max(peak, from_bf16(logits[row, j]))
        for j in range(logits.shape[1]):
            total += math.exp(from_bf16(logits[row, j]) - peak)
        normaliser = peak + math.log(total)
        losses[row] = normaliser - from_bf16(logits[row, target])
        for j in range(logits.shape[1]):
            p = math.exp(from_bf16(logits[row, j]) - normaliser)
            gradient[row, j] = to_bf16(p - real(1) if j == target else p)


@cb.kernel
def rms_norm(x, weight, out):
    row, n = cb.CUBE_POS, x.shape[1]
    total = 0.0
    for j in range(cb.UNIT_POS, n, cb.CUBE_DIM):
        total += x[row, j] ** 2
    scale = 1 / math.sqrt(cube_sum(total) / n + 1e-6)
    for j in range(cb.UNIT_POS, n, cb.CUBE_DIM):
        out[row, j] = x[row, j] * scale * weight[j]


def rms_norm_loops(x, weight, out):
    n = x.shape[1]
    for row in prange(len(x)):
        total = real(0)
        for j in range(n):
            total += x[row, j] * x[row, j]
        scale = real(1) / math.sqrt(total / real(n) + real(1e-6))
        for j in range(n):
            out[row, j] = x[row, j] * scale * weight[j]


@cb.kernel
def softmax_cubes(x, out):
    row, n = cb.CUBE_POS, x.shape[1]
    peak = -math.inf
    for j in range(cb.UNIT_POS, n, cb.CUBE_DIM):
        peak = max(peak, x[row, j])
    peak = cube_max(peak)
    total = 0.0
    for j in range(cb.UNIT_POS, n, cb.CUBE_DIM):
        total += math.exp(x[row, j] - peak)
    total = cube_sum(total)
    for j in range(cb.UNIT_POS, n, cb.CUBE_DIM):
        out[row, j] = math.exp(x[row, j] - peak) / total


@cb.kernel
def softmax_rows(x, out):
    row = cb.index()
    peak = max(x[row])
    total = 0.0
    for j in range(x.shape[1]):
        out[row, j] = math.exp(x[row, j] - peak)
        total += out[row, j]
    for j in range(x.shape[1]):
        out[row, j] /= total


def softmax_loops(x, out):
    for row in prange(len(x)):
        peak, total = x[row, 0], real(0)
        for j in range(x.shape[1]):
            peak = max(peak, x[row, j])
        for j in range(x.shape[1]):
            out[row, j] = math.exp(x[row, j] - peak)
            total += out[row, j]
        for j in range(x.shape[1]):
            out[row, j] /= total


@cb.kernel
def layer_norm_rows(x, weight, bias, out):
    row, n = cb.index(), x.shape[1]
    mean = sum(x[row]) / n
    variance = sum((value - mean) ** 2 for value in x[row]) / n
    scale = 1 / math.sqrt(variance + 1e-5)
    for j in range(n):
        out[row, j] = (x[row, j] - mean) * scale * weight[j] + bias[j]


def layer_norm_loops(x, weight, bias, out):
    n = x.shape[1]
    for row in prange(len(x)):
        total, squares = real(0), real(0)
        for j in range(n):
            total += x[row, j]
        mean = total / real(n)
        for j in range(n):
            squares += (x[row, j] - mean) * (x[row, j] - mean)
        scale = real(1) / math.sqrt(squares / real(n) + real(1e-5))
        for j in range(n):
            out[row, j] = (x[row, j] - mean) * scale * weight[j] + bias[j]


@cb.kernel
def swiglu(gate, up, out):
    i, j = cb.index(0), cb.index(1)
    out[i, j] = gate[i, j] / (1 + math.exp(-gate[i, j])) * up[i, j]


def swiglu_loops(gate, up, out):
    for i in prange(len(gate)):
        for j in range(gate.shape[1]):
            out[i, j] = gate[i, j] / (real(1) + math.exp(-gate[i, j])) * up[i, j]


@cb.kernel
def rotary(x, cos, sin, out):
    token, head, k = cb.index(0), cb.index(1), cb.index(2)
    even, odd = x[token, head, 2 * k], x[token, head, 2 * k + 1]
    out[token, head, 2 * k] = even * cos[token, k] - odd * sin[token, k]
    out[token, head, 2 * k + 1] = even * sin[token, k] + odd * cos[token, k]


def rotary_loops(x, cos, sin, out):
    for token in prange(len(x)):
        for head in range(x.shape[1]):
            for k in range(cos.shape[1]):
                even, odd = x[token, head, 2 * k], x[token, head, 2 * k + 1]
                out[token, head, 2 * k] = even * cos[token, k] - odd * sin[token, k]
                out[token, head, 2 * k + 1] = even * sin[token, k] + odd * cos[token, k]


def vocabulary(data, rows, n):
    losses = data.zeros(rows, dtype=np.float64 if data.dtype == np.float64 else np.float32)
    arrays = data.normal(rows, n), data.integers(n, rows), losses, data.zeros(rows, n)
    return Launch(arrays, cubes=(rows, 512))


def heads(data, tokens, count, pairs):
    angles = data.uniform(tokens, pairs, high=6)
    x, out = data.normal(tokens, count, 2 * pairs), data.zeros(tokens, count, 2 * pairs)
    return Launch((x, np.cos(angles), np.sin(angles), out), over=(tokens, count, pairs))


CASES = [
    Case(
        "cross_entropy_bf16",
        cross_entropy,
        cross_entropy_bf16_loops,
        vocabulary,
        cpu=(8, 128_256),
        cuda=(2048, 128_256),
        tiny=(2, 600),
        outputs=2,
        dtypes=("bf16",),
        triton="cross_entropy",
    ),
    Case(
        "cross_entropy",
        cross_entropy,
        cross_entropy_loops,
        vocabulary,
        cpu=(16, 50_257),
        cuda=(1000, 50_257),
        tiny=(2, 600),
        outputs=2,
        triton="cross_entropy",
    ),
    Case(
        "rms_norm",
        rms_norm,
        rms_norm_loops,
        lambda data, n, m: Launch(
            (data.normal(n, m), data.normal(m), data.zeros(n, m)), cubes=(n, 256)
        ),
        cpu=(600, 3072),
        cuda=(10_000, 3072),
        tiny=(2, 300),
        triton="rms_norm",
    ),
    Case(
        "softmax_cubes",
        softmax_cubes,
        softmax_loops,
        lambda data, n, m: Launch((data.normal(n, m), data.zeros(n, m)), cubes=(n, 128)),
        cpu=(400, 2000),
        cuda=(15_000, 2000),
        tiny=(2, 300),
        triton="softmax",
    ),
    Case(
        "softmax_rows",
        softmax_rows,
        softmax_loops,
        lambda data, n, m: Launch((data.normal(n, m), data.zeros(n, m)), over=n),
        cpu=(3000, 200),
        cuda=(100_000, 200),
        tiny=(37, 21),
    ),
    Case(
        "layer_norm_rows",
        layer_norm_rows,
        layer_norm_loops,
        lambda data, n, m: Launch(
            (data.normal(n, m), data.normal(m), data.normal(m), data.zeros(n, m)), over=n
        ),
        cpu=(2000, 768),
        cuda=(30_000, 768),
        tiny=(37, 21),
    ),
    Case(
        "swiglu",
        swiglu,
        swiglu_loops,
        lambda data, n, m: Launch(
            (data.normal(n, m), data.normal(n, m), data.zeros(n, m)), over=(n, m)
        ),
        cpu=(100, 11_008),
        cuda=(2000, 11_008),
        tiny=(3, 37),
    ),
    Case(
        "rotary",
        rotary,
        rotary_loops,
        heads,
        cpu=(1000, 12, 64),
        cuda=(8000, 32, 64),
        tiny=(3, 2, 19),
    ),
]
