// The kernels of benchmarks/kernels.py that use barriers, in OpenCL C. Matrices are square.

#define TILE 16
#define GROUP 256

__kernel __attribute__((reqd_work_group_size(GROUP, 1, 1)))
void tree_sum(__global const float* restrict x, __global float* restrict out, int n) {
    __local float partial[GROUP];
    int unit = get_local_id(0), i = get_global_id(0);
    partial[unit] = i < n ? x[i] : 0.0f;
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int step = GROUP / 2; step > 0; step /= 2) {
        if (unit < step) partial[unit] += partial[unit + step];
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    if (unit == 0) out[get_group_id(0)] = partial[0];
}

__kernel __attribute__((reqd_work_group_size(TILE, TILE, 1)))
void matmul(__global const float* restrict a, __global const float* restrict b,
            __global float* restrict out, int n) {
    __local float left[TILE][TILE], right[TILE][TILE];
    int x = get_local_id(0), y = get_local_id(1);
    int row = get_global_id(1), column = get_global_id(0);
    float product = 0.0f;
    for (int start = 0; start < n; start += TILE) {
        left[y][x] = a[row * n + start + x];
        right[y][x] = b[(start + y) * n + column];
        barrier(CLK_LOCAL_MEM_FENCE);
        for (int k = 0; k < TILE; k++) product += left[y][k] * right[k][x];
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    out[row * n + column] = product;
}
