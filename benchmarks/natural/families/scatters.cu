KERNEL weighted_histogram(In<real> x, In<real> weights, Out<real> bins, int n, int m) {
    int i = X;
    if (i < n) atomicAdd(&bins[min(int(x[i] * m), m - 1)], weights[i]);
}

KERNEL particle_to_grid(In<real> x, In<real> mass, Out<real> grid, int n, int m) {
    int p = X;
    if (p >= n) return;
    real u = x[2 * p] * (m - 1), v = x[2 * p + 1] * (m - 1);
    int i = int(u), j = int(v);
    real fu = u - i, fv = v - j;
    atomicAdd(&grid[i * m + j], mass[p] * (1 - fu) * (1 - fv));
    atomicAdd(&grid[i * m + j + 1], mass[p] * (1 - fu) * fv);
    atomicAdd(&grid[(i + 1) * m + j], mass[p] * fu * (1 - fv));
    atomicAdd(&grid[(i + 1) * m + j + 1], mass[p] * fu * fv);
}

KERNEL springs(In<real> x, In<int> ends, In<real> rest, Out<real> force, int n) {
    int s = X;
    if (s >= n) return;
    int a = ends[2 * s], b = ends[2 * s + 1];
    real d[3];
    for (int k = 0; k < 3; k++) d[k] = x[3 * b + k] - x[3 * a + k];
    real length = sqrt(d[0] * d[0] + d[1] * d[1] + d[2] * d[2]) + real(1e-6);
    real pull = 50 * (length - rest[s]) / length;
    for (int k = 0; k < 3; k++) {
        atomicAdd(&force[3 * a + k], pull * d[k]);
        atomicAdd(&force[3 * b + k], -pull * d[k]);
    }
}

KERNEL kmeans_sums(In<real> points, In<int> labels, Out<real> sums, Out<int> counts, int n,
                   int centres, int features) {
    int i = X;
    if (i >= n) return;
    for (int k = 0; k < features; k++)
        atomicAdd(&sums[labels[i] * features + k], points[i * features + k]);
    atomicAdd(&counts[labels[i]], 1);
}

KERNEL grid_stride_dot(In<real> x, In<real> y, Out<real> out, int n) {
    __shared__ real partial[256];
    real total = 0;
    for (int i = X; i < n; i += gridDim.x * blockDim.x) total += x[i] * y[i];
    partial[threadIdx.x] = total;
    __syncthreads();
    for (int step = 128; step > 0; step /= 2) {
        if (threadIdx.x < step) partial[threadIdx.x] += partial[threadIdx.x + step];
        __syncthreads();
    }
    if (threadIdx.x == 0) atomicAdd(out, partial[0]);
}

KERNEL residual(In<real> x, In<real> y, Out<real> out, int n) {
    int i = X;
    if (i < n) atomicAdd(out, (x[i] - y[i]) * (x[i] - y[i]));
}
