"""Blur a photograph, find its edges and equalise them: on the GPU if there is one, else the CPU."""

import argparse
import math
import sys
import timeit
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps
from scipy import ndimage
from skimage import data

import cubelet as cb

TILE = 16
WEIGHTS = (1 / 16, 4 / 16, 6 / 16, 4 / 16, 1 / 16)
RADIUS = len(WEIGHTS) // 2
LEVELS = 256


def pixel(image, y, x):
    """Any function is a helper. This one repeats the border."""
    height, width = image.shape
    return image[cb.clamp(y, 0, height - 1), cb.clamp(x, 0, width - 1)]


@cb.kernel
def blur(image, out):
    """Each cube loads a tile and its rim into shared memory, and blurs from there."""
    side = TILE + 2 * RADIUS
    tile = cb.shared((side, side), float)
    top, left = cb.CUBE_POS_Y * TILE - RADIUS, cb.CUBE_POS_X * TILE - RADIUS
    for i in range(cb.UNIT_POS_Y, side, TILE):
        for j in range(cb.UNIT_POS_X, side, TILE):
            tile[i, j] = pixel(image, top + i, left + j)
    cb.sync_cube()

    y, x = cb.ABSOLUTE_POS_Y, cb.ABSOLUTE_POS_X
    if y < out.shape[0] and x < out.shape[1]:
        out[y, x] = sum(
            down * across * tile[cb.UNIT_POS_Y + i, cb.UNIT_POS_X + j]
            for i, down in enumerate(WEIGHTS)
            for j, across in enumerate(WEIGHTS)
        )


@cb.kernel
def sobel(image, edges):
    y, x = cb.index(0), cb.index(1)
    across = down = 0.0
    for k, weight in ((-1, 1), (0, 2), (1, 1)):
        across += weight * (pixel(image, y + k, x + 1) - pixel(image, y + k, x - 1))
        down += weight * (pixel(image, y + 1, x + k) - pixel(image, y - 1, x + k))
    edges[y, x] = min(round(math.sqrt(across**2 + down**2)), LEVELS - 1)


@cb.kernel
def histogram(image, counts):
    """Each cube counts some rows in shared memory, then adds its counts to the whole."""
    own = cb.shared(LEVELS, cb.i32)
    own[cb.UNIT_POS] = 0
    cb.sync_cube()
    for y in range(cb.CUBE_POS, image.shape[0], cb.CUBE_COUNT):
        for x in range(cb.UNIT_POS, image.shape[1], cb.CUBE_DIM):
            cb.atomic.add(own, image[y, x], 1)
    cb.sync_cube()
    cb.atomic.add(counts, cb.UNIT_POS, own[cb.UNIT_POS])


@cb.kernel
def tone_curve(counts, curve):
    """The running total of the counts: a scan in each plane, plus the planes before it."""
    totals = cb.shared(cb.PLANE_COUNT, counts.dtype)
    running = cb.plane.inclusive_sum(counts[cb.UNIT_POS])
    if cb.UNIT_POS_IN_PLANE == cb.PLANE_DIM - 1:
        totals[cb.PLANE_POS] = running
    cb.sync_cube()
    running += sum(totals[: cb.PLANE_POS])
    curve[cb.UNIT_POS] = running * (LEVELS - 1) // sum(totals)


@cb.kernel
def look_up(image, curve, out):
    y, x = cb.index(0), cb.index(1)
    out[y, x] = curve[image[y, x]]


def with_cubelet(photo):
    """Kernels run where their arrays live."""
    (height, width), device = photo.shape, photo.device
    blurred = cb.empty(photo.shape, cb.f32, device=device)
    edges, equalised = (cb.empty(photo.shape, cb.u8, device=device) for _ in range(2))
    counts, curve = (cb.zeros(LEVELS, dtype, device=device) for dtype in (cb.i64, cb.u8))

    blur[(math.ceil(width / TILE), math.ceil(height / TILE)), (TILE, TILE)](photo, blurred)
    sobel.over(photo.shape)(blurred, edges)
    histogram[min(height, 128), LEVELS](edges, counts)
    tone_curve[1, LEVELS](counts, curve)
    look_up.over(photo.shape)(edges, curve, equalised)
    cb.synchronize()
    return blurred, edges, equalised


def with_scipy(photo):
    blurred = photo
    for axis in (0, 1):
        blurred = ndimage.correlate1d(blurred, WEIGHTS, axis, mode="nearest")
    slopes = [ndimage.sobel(blurred, axis, mode="nearest") for axis in (0, 1)]
    edges = np.minimum(np.rint(np.hypot(*slopes)), LEVELS - 1).astype(np.uint8)
    return blurred, edges, equalise(edges)


def equalise(image):
    running = np.bincount(image.ravel(), minlength=LEVELS).cumsum()
    return (running * (LEVELS - 1) // image.size).astype(np.uint8)[image]


def load(path):
    """The photograph's brightness from 0 to 255, upright, with white behind any transparency."""
    image = ImageOps.exif_transpose(Image.open(path)) if path else Image.fromarray(data.astronaut())
    if image.mode.startswith(("I", "F")):  # deep grey, whose white depends on the camera
        grey = np.nan_to_num(np.asarray(image, np.float32), posinf=0).clip(0)
        return grey / (grey.max() or 1) * 255
    white = Image.new("RGBA", image.size, "white")
    return np.asarray(Image.alpha_composite(white, image.convert("RGBA")).convert("F"))


def milliseconds(function, photo):
    return 1000 * min(timeit.repeat(lambda: function(photo), number=1, repeat=3))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("image", nargs="?", help="a photograph (default: scikit-image's astronaut)")
    parser.add_argument("--output", default="demo.png", help="the PNG to write")
    options = parser.parse_args()
    try:
        photo = load(options.image and Path(options.image).expanduser())
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
        sys.exit(f"Cannot read {options.image} as a PNG, JPEG, TIFF or similar image: {error}")

    device = "cuda" if "cuda" in map(str, cb.devices()) else "cpu"
    resident = cb.asarray(photo, device=device)
    blurred, edges, equalised = (each.numpy() for each in with_cubelet(resident))

    # Sums in another order can tip an edge to the next level. Equalisation is exact.
    expected_blurred, expected_edges, _ = with_scipy(photo)
    np.testing.assert_allclose(blurred, expected_blurred, atol=1e-3)
    np.testing.assert_allclose(edges.astype(int), expected_edges, atol=1)
    np.testing.assert_array_equal(equalised, equalise(edges))
    print(f"{photo.shape[1]} x {photo.shape[0]} pixels: the results match SciPy and NumPy")
    print(f"Cubelet on {device}: {milliseconds(with_cubelet, resident):.2f} ms")
    print(f"SciPy and NumPy: {milliseconds(with_scipy, photo):.2f} ms")

    panels = np.hstack([photo.round().astype(np.uint8), edges, equalised])
    try:
        Image.fromarray(panels).save(options.output, "PNG")
    except OSError as error:
        sys.exit(f"Cannot write {options.output}: {error}")
    print(f"Wrote {options.output}: the photograph, its edges, and those equalised")


if __name__ == "__main__":
    main()
