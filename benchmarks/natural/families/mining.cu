KERNEL kmeans_assign(In<real> points, In<real> centres, Out<int> labels, int n, int count,
                     int features) {
    int i = X, nearest = 0;
    if (i >= n) return;
    real best = real(1e30);
    for (int c = 0; c < count; c++) {
        real distance = 0;
        for (int k = 0; k < features; k++) {
            real difference = points[i * features + k] - centres[c * features + k];
            distance += difference * difference;
        }
        if (distance < best) best = distance, nearest = c;
    }
    labels[i] = nearest;
}

KERNEL pairwise_distances(In<real> a, In<real> b, Out<real> out, int n, int m, int features) {
    int i = Y, j = X;
    if (i >= n || j >= m) return;
    real total = 0;
    for (int k = 0; k < features; k++) {
        real difference = a[i * features + k] - b[j * features + k];
        total += difference * difference;
    }
    out[i * m + j] = sqrt(total);
}

KERNEL interpolate(In<real> knots, In<real> values, In<real> x, Out<real> out, int n, int m) {
    int i = X, low = 0, high = m - 1;
    if (i >= n) return;
    while (high - low > 1) {
        int middle = (low + high) / 2;
        if (knots[middle] <= x[i]) low = middle;
        else high = middle;
    }
    real t = (x[i] - knots[low]) / (knots[high] - knots[low]);
    out[i] = values[low] + t * (values[high] - values[low]);
}

KERNEL row_argmax(In<real> x, Out<int> out, int n, int m) {
    int i = X, best = 0;
    if (i >= n) return;
    for (int j = 1; j < m; j++)
        if (x[i * m + j] > x[i * m + best]) best = j;
    out[i] = best;
}
