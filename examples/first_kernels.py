"""The two ways to launch a kernel: one unit for each index, or cubes of units that cooperate."""

import numpy as np

import cubelet as cb


@cb.kernel
def saxpy(a: float, x: cb.Array[cb.f32], y: cb.Array[cb.f32]) -> None:
    i = cb.index()
    y[i] += a * x[i]


@cb.kernel
def total(x, out):
    partial = cb.shared(cb.PLANE_COUNT, float)
    s = 0.0
    for i in range(cb.ABSOLUTE_POS, len(x), cb.CUBE_COUNT * cb.CUBE_DIM):
        s += x[i]
    s = cb.plane.sum(s)
    if cb.UNIT_POS_IN_PLANE == 0:
        partial[cb.PLANE_POS] = s
    cb.sync_cube()
    if cb.UNIT_POS == 0:
        cb.atomic.add(out, 0, sum(partial))


x, y = np.ones(1000, np.float32), np.zeros(1000, np.float32)
saxpy.over(len(x))(2.0, x, y)
total[8, 256](x, y)  # adds the sum of x to y[0]
print(y[0], y[-1])
