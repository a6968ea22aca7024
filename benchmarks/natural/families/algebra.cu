KERNEL saxpy(real a, In<real> x, Out<real> y, int n) {
    int i = X;
    if (i < n) y[i] += a * x[i];
}

KERNEL triad(real a, In<real> x, In<real> y, Out<real> out, int n) {
    int i = X;
    if (i < n) out[i] = x[i] + a * y[i];
}

KERNEL matmul(In<real> a, In<real> b, Out<real> out, int n, int depth, int m) {
    int i = Y, j = X;
    if (i >= n || j >= m) return;
    real total = 0;
    for (int k = 0; k < depth; k++) total += a[i * depth + k] * b[k * m + j];
    out[i * m + j] = total;
}

KERNEL gemv(In<real> a, In<real> x, Out<real> y, int n, int m) {
    int i = X;
    if (i >= n) return;
    real total = 0;
    for (int j = 0; j < m; j++) total += a[i * m + j] * x[j];
    y[i] = total;
}

KERNEL gemv_transposed(In<real> a, In<real> x, Out<real> y, int n, int m) {
    int j = X;
    if (j >= m) return;
    real total = 0;
    for (int i = 0; i < n; i++) total += a[i * m + j] * x[i];
    y[j] = total;
}

KERNEL syrk(real alpha, real beta, In<real> a, Out<real> c, int n, int depth) {
    int i = Y, j = X;
    if (i >= n || j > i) return;
    c[i * n + j] *= beta;
    for (int k = 0; k < depth; k++) c[i * n + j] += alpha * a[i * depth + k] * a[j * depth + k];
}

KERNEL rank_two_update(In<real> u1, In<real> v1, In<real> u2, In<real> v2, Out<real> a, int n,
                       int m) {
    int i = Y, j = X;
    if (i < n && j < m) a[i * m + j] += u1[i] * v1[j] + u2[i] * v2[j];
}

KERNEL transpose(In<real> a, Out<real> out, int n, int m) {
    int i = Y, j = X;
    if (i < n && j < m) out[j * n + i] = a[i * m + j];
}

KERNEL small_products(In<real> a, In<real> b, Out<real> out, int count, int m) {
    int n = X;
    if (n >= count) return;
    for (int i = 0; i < m; i++)
        for (int j = 0; j < m; j++) {
            real total = 0;
            for (int k = 0; k < m; k++) total += a[(n * m + i) * m + k] * b[(n * m + k) * m + j];
            out[(n * m + i) * m + j] = total;
        }
}
