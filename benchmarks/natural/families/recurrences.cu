KERNEL pathfinder(In<real> wall, In<real> previous, Out<real> out, int n) {
    int j = X;
    if (j >= n) return;
    real best = previous[j];
    if (j > 0) best = fmin(best, previous[j - 1]);
    if (j < n - 1) best = fmin(best, previous[j + 1]);
    out[j] = wall[j] + best;
}

KERNEL floyd_warshall(int k, Out<real> distance, int n) {
    int i = Y, j = X;
    if (i >= n || j >= n) return;
    real through = distance[i * n + k] + distance[k * n + j];
    if (through < distance[i * n + j]) distance[i * n + j] = through;
}

KERNEL tridiagonal(In<real> lower, In<real> diagonal, In<real> upper, In<real> right,
                   Out<real> scratch, Out<real> x, int count, int n) {
    if (X >= count) return;
    int first = X * n;
    scratch[first] = upper[first] / diagonal[first];
    x[first] = right[first] / diagonal[first];
    for (int i = first + 1; i < first + n; i++) {
        real pivot = 1 / (diagonal[i] - lower[i] * scratch[i - 1]);
        scratch[i] = upper[i] * pivot;
        x[i] = (right[i] - lower[i] * x[i - 1]) * pivot;
    }
    for (int i = first + n - 2; i >= first; i--) x[i] -= scratch[i] * x[i + 1];
}

KERNEL moving_average(real rate, In<real> x, Out<real> out, int n, int m) {
    int row = X;
    if (row >= n) return;
    real mean = 0;
    for (int t = 0; t < m; t++) {
        mean += rate * (x[row * m + t] - mean);
        out[row * m + t] = mean;
    }
}

KERNEL one_unit_map(In<real> x, In<real> y, Out<real> out, int n) {
    if (X > 0) return;
    for (int i = 0; i < n; i++) out[i] = 2 * x[i] + y[i] * y[i];
}

KERNEL one_unit_scan(In<real> x, Out<real> out, int n) {
    if (X > 0) return;
    real total = 0;
    for (int i = 0; i < n; i++) out[i] = total += x[i];
}
