KERNEL jacobi_1d(In<real> u, Out<real> out, int n) {
    int i = X;
    if (i > 0 && i < n - 1) out[i] = real(0.33333) * (u[i - 1] + u[i] + u[i + 1]);
}

__device__ real average(const real* u, int at, int m) {
    return real(0.2) * (u[at] + u[at - 1] + u[at + 1] + u[at - m] + u[at + m]);
}

KERNEL jacobi_2d(In<real> u, Out<real> out, int n, int m) {
    int i = Y, j = X;
    if (i > 0 && i < n - 1 && j > 0 && j < m - 1) out[i * m + j] = average(u, i * m + j, m);
}

KERNEL jacobi_interior(In<real> u, Out<real> out, int n, int m) {
    int i = Y + 1, j = X + 1;
    if (i < n - 1 && j < m - 1) out[i * m + j] = average(u, i * m + j, m);
}

KERNEL jacobi_rows(In<real> u, Out<real> out, int n, int m) {
    int i = X + 1;
    if (i >= n - 1) return;
    for (int j = 1; j < m - 1; j++) out[i * m + j] = average(u, i * m + j, m);
}

KERNEL heat_3d(In<real> u, Out<real> out, int n, int m, int depth) {
    int i = Z + 1, j = Y + 1, k = X + 1;
    if (i >= n - 1 || j >= m - 1 || k >= depth - 1) return;
    int at = (i * m + j) * depth + k, plane = m * depth;
    out[at] = real(0.125) * (u[at + plane] - 2 * u[at] + u[at - plane]) +
              real(0.125) * (u[at + depth] - 2 * u[at] + u[at - depth]) +
              real(0.125) * (u[at + 1] - 2 * u[at] + u[at - 1]) + u[at];
}

__device__ real limited(real flux, real slope) { return flux * slope > 0 ? 0 : flux; }

KERNEL horizontal_diffusion(In<real> u, In<real> coefficient, Out<real> out, int n, int m,
                            int levels) {
    int i = Z, j = Y, k = X;
    if (i >= n || j >= m || k >= levels) return;
    int di = (m + 4) * levels, dj = levels, at = (i + 2) * di + (j + 2) * dj + k;
    auto laplacian = [=](int p) {
        return 4 * u[p] - (u[p + di] + u[p - di] + u[p + dj] + u[p - dj]);
    };
    real centre = laplacian(at), here = u[at];
    real east = limited(laplacian(at + di) - centre, u[at + di] - here);
    real west = limited(centre - laplacian(at - di), here - u[at - di]);
    real north = limited(laplacian(at + dj) - centre, u[at + dj] - here);
    real south = limited(centre - laplacian(at - dj), here - u[at - dj]);
    int to = (i * m + j) * levels + k;
    out[to] = here - coefficient[to] * (east - west + north - south);
}

KERNEL fdtd_2d(In<real> hz, Out<real> ex, Out<real> ey, int n, int m) {
    int i = Y, j = X, at = i * m + j;
    if (i >= n || j >= m) return;
    if (i > 0) ey[at] -= real(0.5) * (hz[at] - hz[at - m]);
    if (j > 0) ex[at] -= real(0.5) * (hz[at] - hz[at - 1]);
}

KERNEL hotspot(In<real> t, In<real> power, Out<real> out, int n, int m) {
    int i = Y, j = X;
    if (i >= n || j >= m) return;
    real here = t[i * m + j];
    real vertical = t[max(i - 1, 0) * m + j] + t[min(i + 1, n - 1) * m + j];
    real horizontal = t[i * m + max(j - 1, 0)] + t[i * m + min(j + 1, m - 1)];
    real flow = real(0.1) * (vertical - 2 * here) + real(0.2) * (horizontal - 2 * here) +
                real(0.01) * (80 - here);
    out[i * m + j] = here + real(0.5) * (power[i * m + j] + flow);
}

KERNEL srad(In<real> image, real speckle, Out<real> out, int n, int m) {
    int i = Y, j = X;
    if (i >= n || j >= m) return;
    real here = image[i * m + j];
    real north = image[(i + n - 1) % n * m + j] - here, south = image[(i + 1) % n * m + j] - here;
    real west = image[i * m + (j + m - 1) % m] - here, east = image[i * m + (j + 1) % m] - here;
    real gradient = (north * north + south * south + west * west + east * east) / (here * here);
    real curvature = (north + south + west + east) / here, below = 1 + real(0.25) * curvature;
    real q = (real(0.5) * gradient - curvature * curvature / 16) / (below * below);
    real c = 1 / (1 + (q - speckle) / (speckle * (1 + speckle)));
    out[i * m + j] = fmin(fmax(c, real(0)), real(1));
}
