"""Attention with an online softmax, as in FlashAttention, so that the scores are never stored.

In the kernels, `reach` is the last key that the first query sees, or None without a causal mask.
`group` is the number of query heads that share one head of keys.
"""

from __future__ import annotations

import math
import numbers
from typing import Any

import cubelet as cb
from cubelet.ops import _tiling
from cubelet.ops._arrays import FLOATS, Array, Result, ceil_div, unravel, view
from cubelet.ops._hardware import Blocking, hardware_of
from cubelet.ops._keywords import Unsupported, also_takes

_WIDEST = 256
_MOST_PLANES = 8


@also_takes(
    query="q",
    key="k",
    value="v",
    is_causal="causal",
    attn_mask=Unsupported("attention takes no attn_mask. Its only mask is causal=True.", (None,)),
    dropout_p=Unsupported("attention has no dropout, so dropout_p must be 0.", (0,)),
    enable_gqa=Unsupported("enable_gqa must be True or False.", (True, False)),
)
def attention(
    q: Any,
    k: Any,
    v: Any,
    causal: bool = False,
    *,
    is_causal: bool = False,
    scale: float | None = None,
    out: Any = None,
) -> Any:
    """`softmax(scale * q @ k.mT) @ v` for arrays of `(batch, heads, length, width)`.

    Leading axes may be left out. `k` and `v` may have fewer heads than `q`, each serving a run of
    its heads. `scale` defaults to `1 / sqrt(width)`. With `causal`, the last query sees every key
    and each earlier query one fewer. With PyTorch's `is_causal`, the first query sees one key and
    each later query one more. A query that sees no key gives zeros.
    """
    queries, keys, values = view(q, "q"), view(k, "k"), view(v, "v")
    device = cb.device_for(q=queries, k=keys, v=values)
    if getattr(causal, "ndim", 0) or getattr(is_causal, "ndim", 0):
        raise cb.LaunchError("causal must be True or False. attention takes no other mask.")
    _check(queries, keys, values, scale)
    shape = (*queries.shape[:-1], values.shape[-1])
    result = Result(q, shape, queries.dtype, out, [queries, keys, values])
    if result.array.size:
        lead, arrays = (1,) * (4 - queries.ndim), (queries, keys, values, result.array)
        queries, keys, values, target = (x.reshape(lead + x.shape) if lead else x for x in arrays)
        factor = max(queries.shape[-1], 1) ** -0.5 if scale is None else float(scale)
        if is_causal:
            # On a square the two causal masks agree. Any later queries see every key.
            side = min(queries.shape[2], keys.shape[2])
            square = [x[:, :, :side] for x in (queries, keys, values, target)]
            _run(device, square, factor, True)
            queries, target = queries[:, :, side:], target[:, :, side:]
        _run(device, [queries, keys, values, target], factor, bool(causal))
    return result.finish()


def _run(device: cb.Device, arrays: list[Array], scale: float, causal: bool) -> None:
    q, k, v, out = arrays
    (batch, heads, length, _), shared = q.shape, k.shape[1]
    if length == 1 and heads > shared and 2 * batch * shared >= device.processors:
        # The heads that share keys become the rows of one block.
        q, out = (x.reshape(batch, shared, heads // shared, x.shape[-1]) for x in (q, out))
    if length:
        _attend(q, k, v, out, scale * math.log2(math.e), causal and length > 1)


def _check(q: Array, k: Array, v: Array, scale: Any) -> None:
    shapes = f"Their shapes are {q.shape}, {k.shape} and {v.shape}."
    if not (2 <= q.ndim <= 4 and q.ndim == k.ndim == v.ndim):
        raise cb.LaunchError(
            f"q, k and v need the same last 2 to 4 of (batch, heads, length, width). {shapes}"
        )
    if not (q.dtype == k.dtype == v.dtype and q.dtype.name in FLOATS):
        raise cb.LaunchError(
            "q, k and v must have one type of f16, bf16, f32 and f64, not "
            f"{q.dtype}, {k.dtype} and {v.dtype}."
        )
    if k.shape[:-1] != v.shape[:-1]:
        raise cb.LaunchError(f"Of q, k and v, the last two may differ only in width. {shapes}")
    if q.shape[-1] != k.shape[-1] or q.shape[:-3] != k.shape[:-3]:
        raise cb.LaunchError(f"Of q, k and v, the first two need one batch and width. {shapes}")
    if q.ndim > 2 and q.shape[-3] and (not k.shape[-3] or q.shape[-3] % k.shape[-3]):
        raise cb.LaunchError(
            f"The {q.shape[-3]} heads of q must be a multiple of the {k.shape[-3]} of k and v."
        )
    if (width := max(q.shape[-1], v.shape[-1])) > _WIDEST:
        raise cb.LaunchError(f"A head's width can be at most {_WIDEST}, not {width}.")
    if scale is not None and not (isinstance(scale, numbers.Real) and math.isfinite(scale)):
        raise cb.LaunchError(f"scale must be a finite number, not {scale!r}.")


def _widths(q: Array, v: Array) -> tuple[int, int]:
    """The widths of the heads, padded for tiles."""
    return max(ceil_div(q.shape[-1], 32), 1) * 32, ceil_div(v.shape[-1], 32) * 32


def _candidates(q: Array, k: Array, v: Array, out: Array, scale: float, causal: bool) -> Any:
    """A blocking of None selects the kernel that gives each query a cube."""
    device, length, size = cb.device_for(out), q.shape[2], q.dtype.itemsize
    width, value_width = _widths(q, v)
    on_cores = _tiling.uses_tensor_cores(device, q.dtype)
    hardware = hardware_of(device)
    table = hardware.tensor_blockings if on_cores else hardware.blockings
    found = next((table[widest] for widest in table if value_width <= widest), ())
    if on_cores:
        found = tuple(each for each in found if length > 64 or each.rows <= 64)
    elif length <= hardware.most_single_queries:
        found = ()

    def fits(each: Blocking) -> bool:
        cells = each.rows * width + each.stages * each.keys * (width + value_width)
        weights = 0 if on_cores else each.rows * each.keys * max(size, 4)
        held = max(size, device.capabilities.min_shared_element_bytes)
        return bool(cells * held + weights + 2048 <= device.max_shared_bytes)

    return [{"blocking": each} for each in found if fits(each)] or [{"blocking": None}]


def _key(q: Array, k: Array, v: Array, out: Array, scale: float, causal: bool) -> Any:
    counts = q.shape[0] * q.shape[1], q.shape[2], k.shape[2]
    return (*_widths(q, v), *[max(count - 1, 0).bit_length() for count in counts])


@cb.autotune(_candidates, key=_key, on_demand=True)
def _attend(
    q: Array,
    k: Array,
    v: Array,
    out: Array,
    scale: float,
    causal: cb.Const[bool],
    *,
    blocking: Blocking | None,
) -> None:
    """`scale` includes the factor `log2(e)`, since the kernels use `exp2`."""
    device, (batch, heads, length, _) = cb.device_for(out), q.shape
    total, widths = _tiling.total_type(q.dtype), _widths(q, v)
    reach = k.shape[2] - length if causal else None
    cubes = batch * heads * ceil_div(length, blocking.rows if blocking else 1)
    count, group = _tiling.grid(device, cubes), heads // k.shape[1]
    if blocking is None:
        units = device.plane_dim * (1 if device.capabilities.units_are_lanes else _MOST_PLANES)
        _attend_query[count, units](q, k, v, out, scale, reach, group, cubes, widths, total)
        return
    kernel = _attend_block_fast_math if q.dtype.itemsize == 2 else _attend_block
    launch = kernel[count, blocking.units]
    launch(q, _tiling.swapped(k), v, out, scale, reach, group, cubes, widths, total, blocking)


@cb.kernel
def _attend_block(
    q: Any,
    k: Any,
    v: Any,
    out: Any,
    scale: float,
    reach: int | None,
    group: int,
    cubes: int,
    widths: cb.Const[tuple[int, int]],
    total_type: cb.Const[Any],
    blocking: cb.Const[Blocking],
) -> None:
    """A cube takes a block of queries and loops over the keys. `k` is transposed here."""
    if cubes <= cb.CUBE_POS:
        return
    (rows, keys, stages, _), (width, value_width) = blocking, widths
    blocks, end = ceil_div(q.shape[2], rows), v.shape[2]
    batch, head, block = unravel(cb.CUBE_POS, (*q.shape[:2], blocks))
    top, source = (blocks - 1 - block) * rows, head // group  # the longest causal rows go first
    seen_by_all = end if reach is None else cb.clamp(top + reach + 1, 0, end)
    seen_by_any = end if reach is None else cb.clamp(top + reach + rows, 0, end)
    steps = ceil_div(seen_by_any, keys)

    first = cb.pipeline((q, (rows, width)), stages=1)
    cb.copy_async(first, (batch, head, top, 0))
    start = _tiling.stream(((k, (width, keys)), (v, (keys, value_width))), stages)
    take, advance = start(
        steps, lambda step: ((batch, source, 0, step * keys), (batch, source, step * keys, 0))
    )
    (q_tile,) = first.wait()

    def zeros(columns: int) -> Any:
        return cb.matrix.fill((rows, columns), 0, total_type)

    # Tensor cores are so quick that each instruction for a score counts. There, most steps have no
    # mask, and the scale is applied inside the multiply-add that subtracts a row's maximum.
    is_fused = bool(cb.target().capabilities.tensor_core_types) and q.dtype.itemsize == 2
    late: Any
    early, late = _split_scale(total_type(scale)) if is_fused else (scale, None)

    def attend(step: Any, state: Any, is_masked: bool) -> Any:
        def masked(score: Any, i: Any, j: Any) -> Any:
            last = end - 1 if reach is None else min(top + i + reach, end - 1)
            return score * early if j <= last - step * keys else -math.inf

        highest, total, result = state
        k_tile, v_tile = take(step)
        advance(step)
        scores = cb.matrix.mma(q_tile, k_tile, zeros(keys))
        if is_masked:
            scores = scores.map(masked, *scores.indices())
        best = scores.row_max()
        factors = best.map(late) if is_fused else 1
        higher = highest.map(cb.maximum, best * factors)
        weights = scores.map(lambda x, factor, peak: cb.exp2(x * factor - peak), factors, higher)
        shrink = (highest - higher).map(cb.exp2)
        total = total * shrink + weights.row_sum()
        return higher, total, cb.matrix.mma(weights.cast(v.dtype), v_tile, result * shrink)

    state, unmasked = (zeros(1) + _lowest(total_type), zeros(1), zeros(value_width)), 0
    if is_fused:
        unmasked = seen_by_all // keys if scale > 0 else 0  # only the mask applies the sign
        for step in range(unmasked):
            state = attend(step, state, False)
    for step in range(unmasked, steps):
        state = attend(step, state, True)
    _, total, result = state
    (result * total.map(_reciprocal)).store(out, (batch, head, top, 0))


_attend_block_fast_math = _attend_block.with_options(fast_math=True)


def _split_scale(scale: Any) -> tuple[Any, Any]:
    """The scale's sign, and a function from a row's best score to the row's positive factor.

    After a fused multiply-add, the exponent of the best score is the rounding error of its product.
    For a huge score, the exponential of that would overflow or underflow. Only the best score and
    its equals then have any weight, so the factor becomes a power of two, whose products are
    exact. It is rounded up, which keeps the order of scores from different steps.
    """
    real = type(scale)
    size = abs(scale) if scale else real(1)
    power, huge = math.ldexp(real(1), math.frexp(size)[1]), 2**24 / size
    sign = real(1 if scale > 0 else -1 if scale < 0 else 0)
    return sign, lambda best: power if abs(best) >= huge else size


def _reciprocal(total: Any) -> Any:
    return 0 if total == 0 else 1 / total


@cb.kernel
def _attend_query(
    q: Any,
    k: Any,
    v: Any,
    out: Any,
    scale: float,
    reach: int | None,
    group: int,
    cubes: int,
    widths: cb.Const[tuple[int, int]],
    total_type: cb.Const[Any],
) -> None:
    """A cube takes one query. Its planes share the keys, and a plane's units share the width."""
    if cubes <= cb.CUBE_POS:
        return
    lane, planes = cb.UNIT_POS_IN_PLANE, min(cb.PLANE_COUNT, _MOST_PLANES)
    batch, head, row = unravel(cb.CUBE_POS, q.shape[:3])
    keys, values = k[batch, head // group], v[batch, head // group]
    end = len(keys) if reach is None else row + reach + 1

    def spread(line: Any, width: int) -> Any:
        spots = [lane + start for start in range(0, width, cb.PLANE_DIM)]
        return [total_type(line[spot]) if spot < len(line) else 0 for spot in spots]

    query = spread(q[batch, head, row], widths[0])
    highest, total = total_type(_lowest(total_type)), total_type(0)
    result = [total_type(0)] * ceil_div(widths[1], cb.PLANE_DIM)
    for first in range(
        cb.PLANE_POS * cb.PLANE_DIM, end if planes > cb.PLANE_POS else 0, planes * cb.PLANE_DIM
    ):
        count, score = min(end - first, cb.PLANE_DIM), total_type(-math.inf)
        for j in range(count):
            pairs = zip(query, spread(keys[first + j], widths[0]), strict=True)
            dot = cb.plane.sum(sum([x * y for x, y in pairs]))
            score = dot * scale if lane == j else score
        higher = cb.maximum(highest, cb.plane.max(score))
        weight, shrink = cb.exp2(score - higher), cb.exp2(highest - higher)
        highest, total = higher, total * shrink + cb.plane.sum(weight)
        result = [each * shrink for each in result]
        for j in range(count):
            share, line = cb.plane.broadcast(weight, j), spread(values[first + j], widths[1])
            result = [each + share * x for each, x in zip(result, line, strict=True)]

    parts = cb.shared((planes, len(result) * cb.PLANE_DIM), total_type)
    peaks, totals = cb.shared(planes, total_type), cb.shared(planes, total_type)
    if planes > cb.PLANE_POS:
        for n, each in enumerate(result):
            parts[cb.PLANE_POS, n * cb.PLANE_DIM + lane] = each
        if lane == 0:
            peaks[cb.PLANE_POS], totals[cb.PLANE_POS] = highest, total
    cb.sync_cube()
    highest = max(peaks)
    shares = [cb.exp2(peaks[n] - highest) for n in range(planes)]
    inverse = _reciprocal(sum([shares[n] * totals[n] for n in range(planes)]))
    for column in range(cb.UNIT_POS, out.shape[3], cb.CUBE_DIM):
        weighted = sum([shares[n] * parts[n, column] for n in range(planes)])
        out[batch, head, row, column] = weighted * inverse


def _lowest(total_type: Any) -> float:
    """The initial maximum of a row. Minus infinity would give NaN until a key is seen."""
    return -1.7e308 if total_type == cb.f64 else -3e38
