"""A random number generator for one unit, which draws a sequence from its own stream of Philox."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from typing import Any

import cubelet as cb
from cubelet.ops._philox import LANES, philox

_NO_WORD = cb.u32(0)
# Taylor series in r * r, of (sin(r) / r - 1) / r**2 and of (cos(r) - 1) / r**2.
_SINE = tuple((-1) ** k / math.factorial(2 * k + 1) for k in range(1, 9))
_COSINE = tuple((-1) ** k / math.factorial(2 * k) for k in range(1, 9))


@dataclass(frozen=True)
class Random:
    """In a kernel, a generator for one unit: `value, random = random.normal()`.

    `seed` and `stream` are integers of up to 64 bits. Give each unit a stream of its own, such as
    its index. The generator never changes, so each method gives a number and the next generator.
    """

    seed: Any
    """The same seed and stream give the same numbers on every device."""
    stream: Any = 0
    """Generators with different streams are independent."""
    _block: Any = cb.u64(0)  # noqa: RUF009
    _words: Any = (_NO_WORD,) * LANES
    _left: Any = 0
    # The second number of a Gaussian pair, as bits, since not every device has f64.
    _spare: Any = (_NO_WORD, _NO_WORD)
    _spare_words: Any = 0

    def uniform(self, low: Any = 0.0, high: Any = 1.0, dtype: Any = cb.f32) -> tuple[Any, Random]:
        """A number from `low` up to `high`, and the next generator."""
        wide = _widened(dtype)
        bits = 53 if dtype == cb.f64 else 24 if dtype == cb.f32 else 11 if dtype == cb.f16 else 8
        words, following = self._take(_words_in(wide))
        (word,) = _joined(words, wide)
        fraction = wide(word >> 32 * len(words) - bits) * 2.0**-bits
        return dtype(cb.fma(fraction, wide(high) - wide(low), wide(low))), following

    def normal(self, loc: Any = 0.0, scale: Any = 1.0, dtype: Any = cb.f32) -> tuple[Any, Random]:
        """A Gaussian number with mean `loc` and deviation `scale`, and the next generator."""
        wide = _widened(dtype)
        count = _words_in(wide)
        if self._spare_words == count:
            value = cb.reinterpret(_joined(self._spare[:count], wide)[0], wide)
            following = replace(self, _spare_words=0)
        else:
            words, following = self._take(2 * count)
            value, second = _gaussian_pair(_joined(words, wide), wide)
            if wide == cb.f64:
                bits = cb.reinterpret(second, cb.u64)
                spare = cb.u32(bits >> 32), cb.u32(bits)
            else:
                spare = cb.reinterpret(second, cb.u32), _NO_WORD
            following = replace(following, _spare=spare, _spare_words=count)
        return dtype(cb.fma(value, wide(scale), wide(loc))), following

    def integers(self, low: Any, high: Any = None, dtype: Any = int) -> tuple[Any, Random]:
        """An integer in `range(low, high)`, or in `range(low)`, and the next generator."""
        if high is None:
            low, high = 0, low
        assert low < high, "the range of integers is empty"
        words, following = self._take(2)
        step = cb.mul_hi(_joined(words, cb.f64)[0], cb.u64(high) - cb.u64(low))
        return dtype(cb.u64(low) + step), following

    def bernoulli(self, p: Any = 0.5) -> tuple[Any, Random]:
        """True with probability `p`, and the next generator."""
        fraction, following = self.uniform()
        return fraction < cb.f32(p), following

    def _take(self, count: int) -> tuple[Any, Random]:
        """The next words of the block, or of a new one if too few are left."""
        block, words, left = self._block, self._words, self._left
        if left < count:
            block, words, left = block + 1, philox(self.seed, block, self.stream), LANES
        rest = (*words[count:], *words[LANES - count :])
        return words[:count], replace(self, _block=block, _words=rest, _left=left - count)


def _widened(dtype: Any) -> Any:
    assert dtype in (cb.f64, cb.f32, cb.f16, cb.bf16), "dtype must be f16, bf16, f32 or f64"
    return cb.f64 if dtype == cb.f64 else cb.f32


def _words_in(wide: Any) -> int:
    return 2 if wide == cb.f64 else 1


def _joined(words: Any, wide: Any) -> Any:
    """Unsigned integers as wide as the float type, high word first."""
    if wide == cb.f32:
        return words
    return [cb.u64(words[k]) << 32 | words[k + 1] for k in range(0, len(words), 2)]


def _gaussian_pair(integers: Any, wide: Any) -> Any:
    """The Box-Muller transform, with the second integer as a fraction of a turn.

    The angle's top bits give its quadrant exactly, so it needs none of the range reduction that
    makes up half of `cb.sin` and `cb.cos`.
    """
    first, second = integers
    bits, signed = (64, cb.i64) if wide == cb.f64 else (32, cb.i32)
    radius = cb.sqrt(-2 * cb.log(cb.fma(wide(first), 2.0**-bits, 2.0 ** -(bits + 1))))
    r = wide(signed(second << 2)) * (math.pi / 2 * 2.0**-bits)
    square, terms = r * r, bits // 8
    sine = cb.fma(r * square, _polynomial(square, _SINE[:terms]), r)
    cosine = cb.fma(square, _polynomial(square, _COSINE[:terms]), 1.0)
    nearest = second + (1 << bits - 3)
    is_turned = signed(nearest << 1) < 0
    radius = cb.select(signed(nearest) < 0, -radius, radius)
    return radius * cb.select(is_turned, -sine, cosine), radius * cb.select(is_turned, cosine, sine)


def _polynomial(x: Any, coefficients: tuple[float, ...]) -> Any:
    total = coefficients[-1]
    for coefficient in coefficients[-2::-1]:
        total = cb.fma(total, x, coefficient)
    return total
