KERNEL advance(real dt, In<real> v, Out<real> x, int n, int m) {
    int i = X;
    if (i >= n) return;
    for (int k = 0; k < 3; k++) x[i * 3 + k] += dt * v[i * 3 + k];
}

KERNEL advance_elements(real dt, In<real> v, Out<real> x, int n, int m) {
    int i = X;
    if (i < n * m) x[i] += dt * v[i];
}

KERNEL advance_column(real dt, In<real> v, Out<real> x, int n, int m) {
    int i = X;
    if (i < n) x[i] += dt * v[i];
}

KERNEL normalise(In<real> v, Out<real> out, int n) {
    int i = X;
    if (i >= n) return;
    real x = v[3 * i], y = v[3 * i + 1], z = v[3 * i + 2], length = sqrt(x * x + y * y + z * z);
    out[3 * i] = x / length, out[3 * i + 1] = y / length, out[3 * i + 2] = z / length;
}

KERNEL lennard_jones(In<real> x, In<int> neighbours, In<int> counts, real cutoff, Out<real> force,
                     int side, int most) {
    int i = X;
    if (i >= side * side * side) return;
    real fx = 0, fy = 0, fz = 0;
    for (int n = 0; n < counts[i]; n++) {
        int j = neighbours[i * most + n];
        real dx = x[3 * i] - x[3 * j], dy = x[3 * i + 1] - x[3 * j + 1];
        real dz = x[3 * i + 2] - x[3 * j + 2], r2 = dx * dx + dy * dy + dz * dz;
        if (r2 > 0 && r2 < cutoff * cutoff) {
            real s2 = 1 / r2, s6 = s2 * s2 * s2, f = 48 * s2 * s6 * (s6 - real(0.5));
            fx += f * dx, fy += f * dy, fz += f * dz;
        }
    }
    force[3 * i] = fx, force[3 * i + 1] = fy, force[3 * i + 2] = fz;
}

KERNEL face_normals(In<real> vertices, In<int> faces, Out<real> out, int n) {
    int f = X;
    if (f >= n) return;
    const real* a = vertices + 3 * faces[3 * f];
    const real* b = vertices + 3 * faces[3 * f + 1];
    const real* c = vertices + 3 * faces[3 * f + 2];
    real ux = b[0] - a[0], uy = b[1] - a[1], uz = b[2] - a[2];
    real vx = c[0] - a[0], vy = c[1] - a[1], vz = c[2] - a[2];
    out[3 * f] = uy * vz - uz * vy;
    out[3 * f + 1] = uz * vx - ux * vz;
    out[3 * f + 2] = ux * vy - uy * vx;
}
