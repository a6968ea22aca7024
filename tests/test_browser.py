"""The exported page in headless Chromium, and proof that Dawn refuses what browsers refuse."""

import base64
import io
import runpy
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import cubelet as cb
from support import dawn, tools

EXAMPLE = Path(__file__).parents[1] / "examples" / "browser.py"
example = runpy.run_path(str(EXAMPLE))
in_chromium, in_dawn = tools.needs("chromium"), tools.needs("dawn")

OFFLINE = ["--disable-quic", "--disable-background-networking", "--disable-component-update"]
# Chromium's own software adapter, so that no driver is needed.
SOFTWARE = ["--enable-unsafe-webgpu", "--use-webgpu-adapter=swiftshader"]
SETTLED = "document.querySelector('#status').textContent !== 'Starting.'"


@pytest.fixture
def visit(tmp_path):
    """Opens HTML as a file, and gives the tab once it shows a frame or a problem."""

    @contextmanager
    def opened(html, query="", prelude=""):
        from playwright.sync_api import sync_playwright

        (path := tmp_path / "page.html").write_text(html, encoding="utf-8")
        errors, requests = [], []
        with sync_playwright() as playwright:
            browser = playwright.chromium.launch(
                executable_path=tools.CHROMIUM, args=OFFLINE + SOFTWARE
            )
            tab = browser.new_page()
            tab.set_default_timeout(120_000)
            tab.on("pageerror", lambda error: errors.append(error))
            tab.on("request", lambda request: requests.append(request.url))
            if prelude:
                tab.add_init_script(prelude)
            tab.goto(path.as_uri() + query)
            tab.wait_for_function(SETTLED)
            yield tab
            browser.close()
        assert not errors
        assert requests == [path.as_uri() + query], "the page is not self-contained"

    return opened


def shown(tab):
    """The canvas as bytes of red, green, blue and alpha."""
    assert tab.text_content("#problem") == ""
    address = tab.evaluate("document.querySelector('canvas').toDataURL()")
    image = Image.open(io.BytesIO(base64.b64decode(address.partition(",")[2])))
    return np.asarray(image.convert("RGBA"))


def on_cpu(kernel, time, height, width):
    pixels = np.zeros((height, width), np.uint32)
    with cb.use("cpu"):
        kernel.over(pixels.shape)(time, pixels)
    return pixels.view(np.uint8).reshape(height, width, 4)


@in_chromium
def test_the_example_draws_what_the_cpu_draws(visit, tmp_path):
    subprocess.run([sys.executable, EXAMPLE], cwd=tmp_path, check=True)
    with visit((tmp_path / "julia.html").read_text(encoding="utf-8"), "?time=9") as tab:
        pixels = shown(tab).astype(int)

    def agreement(time):
        expected = on_cpu(example["julia"], time, *pixels.shape[:2])
        return (abs(pixels - expected).max(axis=2) <= 2).mean()

    # WebGPU may round differently, and orbits at the set's edge magnify that.
    assert agreement(9.0) > 0.99
    assert agreement(10.0) < 0.9


@in_chromium
def test_the_page_moves(visit):
    with visit(example["page"](example["julia"], 60, 96)) as tab:
        first = shown(tab)
        canvas = "document.querySelector('canvas').toDataURL()"
        tab.wait_for_function(f"before => {canvas} !== before", arg=tab.evaluate(canvas))
        assert not np.array_equal(shown(tab), first)


@in_chromium
def test_integers_and_tables_are_exact_at_an_odd_size(visit):
    palette = cb.table(np.random.default_rng(0).integers(0, 1 << 24, 251), cb.u32)

    @cb.kernel
    def weave(time, pixels):
        row, column = cb.index(0), cb.index(1)
        pixels[row, column] = palette[(row * column - int(time)) % 251] | 0xFF000000

    with visit(example["page"](weave, 37, 101), "?time=500") as tab:
        np.testing.assert_array_equal(shown(tab), on_cpu(weave, 500.0, 37, 101))


@in_chromium
def test_a_fault_is_shown_as_the_cpu_words_it(visit):
    @cb.kernel
    def astray(time, pixels):
        row, column = cb.index(0), cb.index(1)
        pixels[row, column - (9 if (row, column) == (3, 5) else 0)] = 0xFFFFFFFF

    with pytest.raises(cb.KernelError) as caught:
        on_cpu(astray, 0.0, 8, 16)
    with visit(example["page"](astray, 8, 16)) as tab:
        problem = tab.inner_text("#problem")
    place, _, message = problem.partition(f", line {caught.value.line}: ")
    assert place.endswith("test_browser.py")
    assert message.endswith("in unit (3, 5)") and caught.value.message.startswith(message)


@in_chromium
def test_the_users_text_stays_text(visit):
    @cb.kernel
    def größe(time, pixels):
        row, column = cb.index(0), cb.index(1)
        pixels[row, column] = 0xFF0000FF  # </script><b>bold</b> <!-- EXPORTED_KERNEL ` ${x} \
        assert (row, column) != (1, 2), f"</script><b>{{é}} $& {time + row} {cb.i8(-row)}</b>"

    with visit(example["page"](größe, 4, 4), "?time=0.5") as tab:
        assert tab.title() == "größe"
        assert "</script><b>{é} $& 1.5 -1</b>" in tab.inner_text("#problem")
        assert "</script><b>bold</b> <!-- EXPORTED_KERNEL" in tab.text_content("pre")
        assert tab.locator("b").count() == 0


@in_chromium
@pytest.mark.parametrize(
    "prelude",
    [
        "delete Navigator.prototype.gpu; delete globalThis.GPUBufferUsage",
        "navigator.gpu.requestAdapter = async () => null",
    ],
    ids=["no WebGPU", "no adapter"],
)
def test_the_page_says_when_webgpu_is_missing(visit, prelude):
    with visit(example["page"](example["julia"]), prelude=prelude) as tab:
        assert tab.inner_text("#problem").startswith("WebGPU is not available")
        assert tab.is_visible("#problem") and tab.is_hidden("canvas")


@in_dawn
def test_dawn_judges_the_code_and_its_layout(judge):
    code = """
        @group(0) @binding(0) var<storage, read_write> x: array<u32>;
        @compute @workgroup_size(64)
        fn main(@builtin(local_invocation_index) unit: u32) { x[unit] = 1; workgroupBarrier(); }
    """
    layout = [{"binding": 0, "type": "storage"}]
    with pytest.raises(AssertionError, match="uniform control flow"):
        judge.judge(code.replace("x[unit] = 1;", "if unit > 0 { return; }"), layout)
    with pytest.raises(AssertionError, match="ReadOnlyStorage"):
        judge.judge(code, [{"binding": 0, "type": "read-only-storage"}])
    assert judge.judge(code, layout)[1] == dawn.ACCEPTED
    assert judge.judge(code.replace("(64)", "(60000)"), layout)[1] == dawn.PAST_A_LIMIT
