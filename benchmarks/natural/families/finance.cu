__device__ real normal_cdf(real x) {
    return real(0.5) * (1 + erf(x * real(0.7071067811865476)));
}

KERNEL black_scholes(In<real> spot, In<real> strike, In<real> years, real rate, real volatility,
                     Out<real> call, Out<real> put, int n) {
    int i = X;
    if (i >= n) return;
    real spread = volatility * sqrt(years[i]);
    real d1 = (log(spot[i] / strike[i]) + (rate + volatility * volatility / 2) * years[i]) / spread;
    real discounted = strike[i] * exp(-rate * years[i]);
    call[i] = spot[i] * normal_cdf(d1) - discounted * normal_cdf(d1 - spread);
    put[i] = call[i] - spot[i] + discounted;
}

__device__ void philox(unsigned seed, unsigned counter, unsigned stream, unsigned* words) {
    unsigned a = counter, b = 0, c = stream, d = 0, k0 = seed, k1 = 0;
    for (int round = 0; round < 10; round++) {
        unsigned long long p = a * 0xD2511F53ull, q = c * 0xCD9E8D57ull;
        a = unsigned(q >> 32) ^ b ^ k0, b = unsigned(q);
        c = unsigned(p >> 32) ^ d ^ k1, d = unsigned(p);
        k0 += 0x9E3779B9u, k1 += 0xBB67AE85u;
    }
    words[0] = a, words[1] = b, words[2] = c, words[3] = d;
}

const int DRAWS = 16 / sizeof(real);  // from each block

__device__ real fraction(const unsigned* words, int k) {
    if (DRAWS == 4) return real(words[k]) * real(0x1p-32);
    return real((unsigned long long)words[2 * k] << 32 | words[2 * k + 1]) * real(0x1p-64);
}

KERNEL monte_carlo(int seed, int steps, real drift, real volatility, Out<real> payoff, int n, int) {
    int path = X;
    if (path >= n) return;
    real price = 100, total = 0;
    for (int block = 0; block < steps / DRAWS; block++) {
        unsigned words[4];
        philox(seed, block, path, words);
        for (int k = 0; k < DRAWS; k += 2) {
            real radius = sqrt(-2 * log(fraction(words, k) + real(DRAWS == 4 ? 0x1p-33 : 0x1p-65)));
            real turns = 2 * fraction(words, k + 1);
            total += price *= exp(drift + volatility * radius * cospi(turns));
            total += price *= exp(drift + volatility * radius * sinpi(turns));
        }
    }
    payoff[path] = fmax(total / steps - 100, real(0));
}

KERNEL binomial_tree(In<real> spot, real up, Out<real> out, int n) {
    int i = X;
    if (i >= n) return;
    real values[65], price = spot[i] / pow(up, real(64));
    for (int k = 0; k < 65; k++) {
        values[k] = fmax(price - 100, real(0));
        price *= up * up;
    }
    for (int level = 64; level > 0; level--)
        for (int k = 0; k < level; k++)
            values[k] = real(0.499) * values[k] + real(0.5) * values[k + 1];
    out[i] = values[0];
}
