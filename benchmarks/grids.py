"""How the kernels are launched, on every device."""

from benchmarks.kernels import TILE


def each_result(kernel, *arguments):
    return kernel.over(tuple(arguments[-1].shape))


def each_row(kernel, *arguments):
    return kernel.over(len(arguments[-1]))


def interior(kernel, u, out):
    return kernel.over((u.shape[0] - 2, u.shape[1] - 2))


def tiles(kernel, a, b, out):
    return kernel[(out.shape[1] // TILE, out.shape[0] // TILE), (TILE, TILE)]


def cubes(count, units):
    return lambda kernel, *arguments: kernel[count, units]
