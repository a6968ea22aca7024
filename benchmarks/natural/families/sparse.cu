KERNEL csr_product(In<int> starts, In<int> columns, In<real> values, In<real> x, Out<real> y,
                   int n) {
    int row = X;
    if (row >= n) return;
    real total = 0;
    for (int k = starts[row]; k < starts[row + 1]; k++) total += values[k] * x[columns[k]];
    y[row] = total;
}

KERNEL csr_times_dense(In<int> starts, In<int> columns, In<real> values, In<real> x, Out<real> y,
                       int n, int m) {
    int row = Y, j = X;
    if (row >= n || j >= m) return;
    real total = 0;
    for (int k = starts[row]; k < starts[row + 1]; k++) total += values[k] * x[columns[k] * m + j];
    y[row * m + j] = total;
}

KERNEL bfs_level(In<int> starts, In<int> edges, In<bool> frontier, In<bool> visited, real depth,
                 Out<real> distance, Out<bool> following, int n) {
    int node = X;
    if (node >= n || !frontier[node]) return;
    for (int k = starts[node]; k < starts[node + 1]; k++) {
        int other = edges[k];
        if (!visited[other]) {
            distance[other] = depth + 1;
            following[other] = true;
        }
    }
}

KERNEL pagerank(In<int> starts, In<int> sources, In<int> degree, In<real> rank, Out<real> out,
                int n) {
    int node = X;
    if (node >= n) return;
    real total = 0;
    for (int k = starts[node]; k < starts[node + 1]; k++)
        total += rank[sources[k]] / degree[sources[k]];
    out[node] = real(0.15) + real(0.85) * total;
}
