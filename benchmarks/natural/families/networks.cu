struct bf16 {
    unsigned short bits;
    __device__ bf16(float value) {
        unsigned word = __float_as_uint(value);
        bits = (word + 0x7fff + (word >> 16 & 1)) >> 16;
    }
    __device__ operator float() const { return __uint_as_float(unsigned(bits) << 16); }
};

template <class T>
__device__ void cross_entropy_row(const T* logits, int target, real* loss, T* gradient, int n) {
    real peak = real(-1e30), total = 0;
    for (int j = threadIdx.x; j < n; j += blockDim.x) peak = fmax(peak, real(logits[j]));
    peak = block_max(peak);
    for (int j = threadIdx.x; j < n; j += blockDim.x) total += exp(real(logits[j]) - peak);
    real normaliser = peak + log(block_sum(total));
    if (threadIdx.x == 0) *loss = normaliser - real(logits[target]);
    for (int j = threadIdx.x; j < n; j += blockDim.x) {
        real p = exp(real(logits[j]) - normaliser);
        gradient[j] = T(j == target ? p - 1 : p);
    }
}

KERNEL cross_entropy(In<real> logits, In<int> targets, Out<real> losses, Out<real> gradient,
                     int rows, int n) {
    int row = blockIdx.x;
    cross_entropy_row(logits + row * n, targets[row], losses + row, gradient + row * n, n);
}

KERNEL cross_entropy_bf16(In<bf16> logits, In<int> targets, Out<real> losses, Out<bf16> gradient,
                          int rows, int n) {
    int row = blockIdx.x;
    cross_entropy_row(logits + row * n, targets[row], losses + row, gradient + row * n, n);
}

KERNEL rms_norm(In<real> x, In<real> weight, Out<real> out, int rows, int n) {
    x += blockIdx.x * n, out += blockIdx.x * n;
    real total = 0;
    for (int j = threadIdx.x; j < n; j += blockDim.x) total += x[j] * x[j];
    real scale = 1 / sqrt(block_sum(total) / n + real(1e-6));
    for (int j = threadIdx.x; j < n; j += blockDim.x) out[j] = x[j] * scale * weight[j];
}

KERNEL softmax_cubes(In<real> x, Out<real> out, int rows, int n) {
    x += blockIdx.x * n, out += blockIdx.x * n;
    real peak = real(-1e30), total = 0;
    for (int j = threadIdx.x; j < n; j += blockDim.x) peak = fmax(peak, x[j]);
    peak = block_max(peak);
    for (int j = threadIdx.x; j < n; j += blockDim.x) total += exp(x[j] - peak);
    total = block_sum(total);
    for (int j = threadIdx.x; j < n; j += blockDim.x) out[j] = exp(x[j] - peak) / total;
}

KERNEL softmax_rows(In<real> x, Out<real> out, int rows, int n) {
    if (X >= rows) return;
    x += X * n, out += X * n;
    real peak = x[0], total = 0;
    for (int j = 1; j < n; j++) peak = fmax(peak, x[j]);
    for (int j = 0; j < n; j++) total += out[j] = exp(x[j] - peak);
    for (int j = 0; j < n; j++) out[j] /= total;
}

KERNEL layer_norm_rows(In<real> x, In<real> weight, In<real> bias, Out<real> out, int rows, int n) {
    if (X >= rows) return;
    x += X * n, out += X * n;
    real mean = 0, squares = 0;
    for (int j = 0; j < n; j++) mean += x[j];
    mean /= n;
    for (int j = 0; j < n; j++) squares += (x[j] - mean) * (x[j] - mean);
    real scale = 1 / sqrt(squares / n + real(1e-5));
    for (int j = 0; j < n; j++) out[j] = (x[j] - mean) * scale * weight[j] + bias[j];
}

KERNEL swiglu(In<real> gate, In<real> up, Out<real> out, int n, int m) {
    int at = Y * m + X;
    if (Y < n && X < m) out[at] = gate[at] / (1 + exp(-gate[at])) * up[at];
}

KERNEL rotary(In<real> x, In<real> cosine, In<real> sine, Out<real> out, int tokens, int heads,
              int pairs) {
    int token = Z, head = Y, k = X;
    if (token >= tokens || head >= heads || k >= pairs) return;
    int at = 2 * ((token * heads + head) * pairs + k);
    real even = x[at], odd = x[at + 1], c = cosine[token * pairs + k], s = sine[token * pairs + k];
    out[at] = even * c - odd * s;
    out[at + 1] = even * s + odd * c;
}
