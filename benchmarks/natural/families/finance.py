"""Option prices: math functions and random numbers."""

import math

import numpy as np

import cubelet as cb
from benchmarks.natural.case import Case, Launch, prange, real
from cubelet import ops


def normal_cdf(x):
    return 0.5 * (1 + math.erf(x / math.sqrt(2)))


@cb.kernel
def black_scholes(spot, strike, years, rate, volatility, call, put):
    i = cb.index()
    spread = volatility * math.sqrt(years[i])
    d1 = (math.log(spot[i] / strike[i]) + (rate + volatility**2 / 2) * years[i]) / spread
    discounted = strike[i] * math.exp(-rate * years[i])
    call[i] = spot[i] * normal_cdf(d1) - discounted * normal_cdf(d1 - spread)
    put[i] = call[i] - spot[i] + discounted


def black_scholes_loops(spot, strike, years, rate, volatility, call, put):
    half, root = real(0.5), real(math.sqrt(0.5))
    for i in prange(len(spot)):
        spread = volatility * math.sqrt(years[i])
        drift = (rate + half * volatility * volatility) * years[i]
        d1 = (math.log(spot[i] / strike[i]) + drift) / spread
        discounted = strike[i] * math.exp(-rate * years[i])
        first = half + half * math.erf(d1 * root)
        second = half + half * math.erf((d1 - spread) * root)
        call[i] = spot[i] * first - discounted * second
        put[i] = call[i] - spot[i] + discounted


@cb.kernel
def monte_carlo(seed, steps, drift, volatility, payoff):
    """An Asian option. The peers draw the same numbers, from all words of each Philox block."""
    path = cb.index()
    random = ops.Random(seed, path)
    price, total = 100.0, 0.0
    for _ in range(steps):
        z, random = random.normal(dtype=payoff.dtype)
        price *= math.exp(drift + volatility * z)
        total += price
    payoff[path] = max(total / steps - 100, 0.0)


def philox(seed, counter, stream):
    low, half = np.uint64(0xFFFFFFFF), np.uint64(32)
    a, b, c, d = np.uint64(counter), np.uint64(0), np.uint64(stream), np.uint64(0)
    k0, k1 = np.uint64(seed), np.uint64(0)
    for _ in range(10):
        p, q = a * np.uint64(0xD2511F53), c * np.uint64(0xCD9E8D57)
        a, b, c, d = q >> half ^ b ^ k0, q & low, p >> half ^ d ^ k1, p & low
        k0, k1 = (k0 + np.uint64(0x9E3779B9)) & low, (k1 + np.uint64(0xBB67AE85)) & low
    return np.int64(a), np.int64(b), np.int64(c), np.int64(d)


def fraction(words, k, wide):
    """Number `k` of a block's four, or of its two if they are wide."""
    if wide:
        return real(words[2 * k]) * real(2.0**-32) + real(words[2 * k + 1]) * real(2.0**-64)
    return real(words[k]) * real(2.0**-32)


def monte_carlo_loops(seed, steps, drift, volatility, payoff):
    wide = payoff.itemsize == 8
    count, least = (2, real(2.0**-65)) if wide else (4, real(2.0**-33))
    for path in prange(len(payoff)):
        price, total = real(100), real(0)
        for block in range(steps // count):
            words = philox(seed, block, path)
            for k in range(0, count, 2):
                radius = math.sqrt(real(-2) * math.log(fraction(words, k, wide) + least))
                angle = fraction(words, k + 1, wide) * real(2 * math.pi)
                price *= math.exp(drift + volatility * radius * math.cos(angle))
                total += price
                price *= math.exp(drift + volatility * radius * math.sin(angle))
                total += price
        payoff[path] = max(total / real(steps) - real(100), real(0))


@cb.kernel
def binomial_tree(spot, up, out):
    i = cb.index()
    values = cb.local(65, out.dtype)
    price = spot[i] / up**64
    for k in range(65):
        values[k] = max(price - 100, 0.0)
        price *= up * up
    for level in range(64, 0, -1):
        for k in range(level):
            values[k] = 0.499 * values[k] + 0.5 * values[k + 1]
    out[i] = values[0]


def binomial_tree_loops(spot, up, out):
    for i in prange(len(spot)):
        values = np.empty(65, real)
        price = spot[i] / real(up**64)
        for k in range(65):
            values[k] = max(price - real(100), real(0))
            price *= up * up
        for level in range(64, 0, -1):
            for k in range(level):
                values[k] = real(0.499) * values[k] + real(0.5) * values[k + 1]
        out[i] = values[0]


def options(data, n):
    prices = [data.uniform(n, low=50, high=150) for _ in range(2)]
    years = data.uniform(n, low=0.25, high=5)
    return Launch((*prices, years, 0.02, 0.3, data.zeros(n), data.zeros(n)), over=n)


CASES = [
    Case(
        "black_scholes",
        black_scholes,
        black_scholes_loops,
        options,
        cpu=(150_000,),
        cuda=(12_000_000,),
        tiny=(77,),
        outputs=2,
    ),
    Case(
        "monte_carlo",
        monte_carlo,
        monte_carlo_loops,
        lambda data, n, steps: Launch((7, steps, 1e-4, 0.02, data.zeros(n)), over=n),
        cpu=(3000, 100),
        cuda=(500_000, 100),
        tiny=(19, 8),
        slack=10,
    ),
    Case(
        "binomial_tree",
        binomial_tree,
        binomial_tree_loops,
        lambda data, n: Launch((data.uniform(n, low=80, high=120), 1.02, data.zeros(n)), over=n),
        cpu=(3000,),
        cuda=(200_000,),
        tiny=(3,),
        slack=10,
    ),
]
