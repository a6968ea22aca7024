// Comes before each family's kernels, after a typedef that makes `real` float or double.

template <class T> using In = const T* __restrict__;
template <class T> using Out = T* __restrict__;
typedef unsigned char u8;

#define KERNEL extern "C" __global__ void
#define X ((int)(blockIdx.x * blockDim.x + threadIdx.x))
#define Y ((int)(blockIdx.y * blockDim.y + threadIdx.y))
#define Z ((int)(blockIdx.z * blockDim.z + threadIdx.z))

// Gives every thread of the block the reduction of their values.
template <class Combine> __device__ real block_reduce(real value, Combine combine) {
    __shared__ real partial[32];
    for (int step = 16; step; step /= 2)
        value = combine(value, __shfl_xor_sync(0xffffffffu, value, step));
    __syncthreads();
    if (threadIdx.x % 32 == 0) partial[threadIdx.x / 32] = value;
    __syncthreads();
    value = partial[0];
    for (int warp = 1; warp < blockDim.x / 32; warp++) value = combine(value, partial[warp]);
    return value;
}

__device__ real block_sum(real value) {
    return block_reduce(value, [](real a, real b) { return a + b; });
}

__device__ real block_max(real value) {
    return block_reduce(value, [](real a, real b) { return fmax(a, b); });
}

