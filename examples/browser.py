"""Export an animated kernel to one page that runs it on the GPU of any browser with WebGPU.

python examples/browser.py [julia.html]
"""

import json
import sys
from pathlib import Path

import numpy as np

import cubelet as cb

STEPS = 200


@cb.kernel(fast_math=True)
def julia(time: float, pixels: cb.Array[cb.u32]) -> None:
    row, column = cb.index(0), cb.index(1)
    height, width = pixels.shape
    pixel = 2.3 / height
    x, y = (column + 0.5 - width / 2) * pixel, (height / 2 - row - 0.5) * pixel

    # Julia sets are richest at the edge of the Mandelbrot set, so c follows its main cardioid.
    swing = abs((time / 30 + 0.4) % 2 - 1)
    u, v = cb.normalize(cb.vector(-1.0, 0.1 + 1.4 * swing))
    cx, cy = 0.515 * u - 0.25 * (u * u - v * v), 0.515 * v - 0.5 * u * v

    steps = STEPS
    for step in range(STEPS):
        x, y = x * x - y * y + cx, 2 * x * y + cy
        if (square := x * x + y * y) > 256:
            steps = step + 4 - cb.log2(cb.log2(square))
            break
    pixels[row, column] = colour(steps, time)


def colour(steps, time):
    """Dark where points escape at once, then round a wheel of hues. Red is the lowest byte."""
    hue = 1.5 * cb.log(1.0 + steps) + 0.25 * time + cb.vector(2.4, 1.6, 0.7)
    light = 1 - cb.exp(-steps * steps / 300)
    red, green, blue = cb.u32(255 * (0.03 + 0.97 * light) * (0.55 + 0.45 * cb.cos(hue)))
    return red | green << 8 | blue << 16 | 0xFF000000


def page(kernel, height=600, width=960):
    """HTML that animates a kernel of `time` and `pixels`, with a unit for each pixel."""
    pixels = np.empty((height, width), np.uint32)
    compiled = kernel.over(pixels.shape).compile(0.0, pixels, target="wgsl")
    exported = {
        "name": kernel.__name__,
        "height": height,
        "width": width,
        "code": compiled.code,
        "workgroupSize": compiled.workgroup_size,
        "bindings": compiled.bindings,
    }
    template = Path(__file__).with_suffix(".html").read_text(encoding="utf-8")
    # The code quotes the kernel's source, where a "</script>" would end the element.
    return template.replace("EXPORTED_KERNEL", json.dumps(exported).replace("<", "\\u003c"))


if __name__ == "__main__":
    path = Path(sys.argv[1] if len(sys.argv) > 1 else "julia.html")
    path.write_text(page(julia), encoding="utf-8")
    print(f"Open {path.resolve().as_uri()}")
