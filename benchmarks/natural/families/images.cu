KERNEL greyscale(In<u8> image, Out<real> out, int n, int m) {
    if (Y >= n || X >= m) return;
    const u8* pixel = image + 3 * (Y * m + X);
    out[Y * m + X] = real(0.299) * pixel[0] + real(0.587) * pixel[1] + real(0.114) * pixel[2];
}

KERNEL white_balance(In<u8> image, In<real> gains, Out<u8> out, int n, int m) {
    if (Y >= n || X >= m) return;
    int at = 3 * (Y * m + X);
    for (int c = 0; c < 3; c++) out[at + c] = u8(fmin(image[at + c] * gains[c], real(255)));
}

KERNEL convolve(In<real> image, In<real> weights, Out<real> out, int n, int m, int side) {
    int y = Y, x = X;
    if (y >= n || x >= m) return;
    real total = 0;
    for (int dy = 0; dy < side; dy++)
        for (int dx = 0; dx < side; dx++)
            total += weights[dy * side + dx] * image[(y + dy) * (m + side - 1) + x + dx];
    out[y * m + x] = total;
}

KERNEL box_blur(In<real> image, Out<real> out, int n, int m) {
    int y = Y, x = X, count = 0;
    if (y >= n || x >= m) return;
    real total = 0;
    for (int v = y - 2; v < y + 3; v++)
        for (int u = x - 2; u < x + 3; u++)
            if (v >= 0 && v < n && u >= 0 && u < m) total += image[v * m + u], count++;
    out[y * m + x] = total / count;
}

KERNEL advect(In<real> field, In<real> velocity, Out<real> out, int n, int m) {
    int y = Y, x = X, at = y * m + x;
    if (y >= n || x >= m) return;
    real v = fmin(fmax(y - velocity[2 * at], real(0)), n - real(1.5));
    real u = fmin(fmax(x - velocity[2 * at + 1], real(0)), m - real(1.5));
    int i = int(v), j = int(u);
    const real* corner = field + i * m + j;
    real top = corner[0] + (u - j) * (corner[1] - corner[0]);
    real bottom = corner[m] + (u - j) * (corner[m + 1] - corner[m]);
    out[at] = top + (v - i) * (bottom - top);
}

KERNEL ray_march(In<real> spheres, Out<real> depth, int n, int m, int count) {
    int y = Y, x = X;
    if (y >= n || x >= m) return;
    real dx = real(x) / m - real(0.5), dy = real(0.5) - real(y) / n;
    real dz = 1 / sqrt(dx * dx + dy * dy + 1), t = 0;
    dx *= dz, dy *= dz;
    for (int step = 0; step < 64; step++) {
        real distance = t * dy + 1;
        for (const real* s = spheres; s < spheres + 4 * count; s += 4) {
            real px = t * dx - s[0], py = t * dy - s[1], pz = t * dz - s[2];
            distance = fmin(distance, sqrt(px * px + py * py + pz * pz) - s[3]);
        }
        t += distance;
        if (distance < real(1e-3) || t > 20) break;
    }
    depth[y * m + x] = t;
}
