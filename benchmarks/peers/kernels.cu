// The kernels of benchmarks/kernels.py in CUDA C. Matrices are square and in C order.

#define TILE 16

extern "C" {

__global__ void add(const float* a, const float* b, float* out, long long n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) out[i] = a[i] + b[i];
}

__global__ void stencil(const float* __restrict__ u, float* __restrict__ out, int n) {
    int i = blockIdx.y * blockDim.y + threadIdx.y + 1;
    int j = blockIdx.x * blockDim.x + threadIdx.x + 1;
    if (i >= n - 1 || j >= n - 1) return;
    int at = i * n + j;
    out[at] = 0.2f * (u[at] + u[at - n] + u[at + n] + u[at - 1] + u[at + 1]);
}

__global__ void nbody(const float* __restrict__ positions, const float* __restrict__ masses,
                      float* __restrict__ out, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= n) return;
    float x = positions[3 * i], y = positions[3 * i + 1], z = positions[3 * i + 2];
    float ax = 0.0f, ay = 0.0f, az = 0.0f;
    for (int j = 0; j < n; j++) {
        float dx = positions[3 * j] - x;
        float dy = positions[3 * j + 1] - y;
        float dz = positions[3 * j + 2] - z;
        float inverse = 1.0f / sqrtf(dx * dx + dy * dy + dz * dz + 0.01f);
        float pull = masses[j] * inverse * inverse * inverse;
        ax += dx * pull;
        ay += dy * pull;
        az += dz * pull;
    }
    out[3 * i] = ax;
    out[3 * i + 1] = ay;
    out[3 * i + 2] = az;
}

__global__ void mandelbrot(int limit, int* __restrict__ out, int n) {
    int row = blockIdx.y * blockDim.y + threadIdx.y;
    int column = blockIdx.x * blockDim.x + threadIdx.x;
    if (row >= n || column >= n) return;
    float real = -2.0f + 3.0f * column / n, imaginary = -1.5f + 3.0f * row / n;
    float x = 0.0f, y = 0.0f;
    int count = 0;
    while (count < limit && x * x + y * y <= 4.0f) {
        float next = x * x - y * y + real;
        y = 2.0f * x * y + imaginary;
        x = next;
        count++;
    }
    out[row * n + column] = count;
}

__global__ void histogram(const unsigned char* __restrict__ x, int* __restrict__ out, int n) {
    __shared__ int counts[256];
    counts[threadIdx.x] = 0;
    __syncthreads();
    int stride = gridDim.x * blockDim.x;
    for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += stride)
        atomicAdd(&counts[x[i]], 1);
    __syncthreads();
    atomicAdd(&out[threadIdx.x], counts[threadIdx.x]);
}

__global__ void matmul(const float* __restrict__ a, const float* __restrict__ b,
                       float* __restrict__ out, int n) {
    __shared__ float left[TILE][TILE], right[TILE][TILE];
    int x = threadIdx.x, y = threadIdx.y;
    int row = blockIdx.y * TILE + y, column = blockIdx.x * TILE + x;
    float product = 0.0f;
    for (int start = 0; start < n; start += TILE) {
        left[y][x] = a[row * n + start + x];
        right[y][x] = b[(start + y) * n + column];
        __syncthreads();
        for (int k = 0; k < TILE; k++) product += left[y][k] * right[k][x];
        __syncthreads();
    }
    out[row * n + column] = product;
}

}
