"""The demo, on photographs as people have them. It checks its own results against SciPy."""

import runpy
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import ExifTags, Image
from skimage import data

DEMO = Path(__file__).parents[1] / "examples" / "photo.py"
CAT = data.chelsea()[90:143, 130:201]
GREY = np.asarray(Image.fromarray(CAT).convert("L"))


@pytest.fixture(scope="module")
def main():
    return runpy.run_path(str(DEMO))["main"]


@pytest.fixture
def demo(main, monkeypatch, tmp_path):
    """Run the demo and give the three panels that it wrote."""

    def run(*arguments):
        monkeypatch.chdir(tmp_path)
        monkeypatch.setattr(sys, "argv", ["photo.py", *map(str, arguments)])
        main()
        return np.hsplit(np.asarray(Image.open("demo.png"), int), 3)

    return run


def test_the_bundled_photograph(demo, capsys):
    photo, edges, equalised = demo()
    assert photo.shape == (512, 512)
    assert np.median(edges) < 50 and abs(np.median(equalised) - 128) < 10
    printed = capsys.readouterr().out
    assert "match" in printed and printed.count(" ms") == 2


@pytest.mark.parametrize("mode", ["L", "LA", "RGB", "RGBA", "P", "CMYK"])
def test_any_colour_mode_gives_the_same_picture(demo, tmp_path, mode):
    path = tmp_path / "größe 1.tiff"
    Image.fromarray(GREY if mode == "P" else CAT).convert(mode).save(path)
    assert abs(demo(path)[0] - GREY).max() <= 1


@pytest.mark.parametrize(("dtype", "suffix"), [("<u2", "png"), (">u2", "tiff"), ("f4", "tiff")])
def test_deep_grey_is_scaled_not_clipped(demo, tmp_path, dtype, suffix):
    Image.fromarray((GREY * 257.0).astype(dtype)).save(tmp_path / f"deep.{suffix}")
    assert abs(demo(f"deep.{suffix}")[0] - GREY / GREY.max() * 255).max() <= 1


def test_transparency_shows_white(demo, tmp_path):
    Image.new("RGBA", (5, 4), (9, 9, 9, 0)).save(tmp_path / "clear.png")
    assert (demo("clear.png")[0] == 255).all()


def test_a_camera_held_sideways(demo, tmp_path):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    Image.fromarray(np.rot90(CAT)).save(tmp_path / "phone.jpg", exif=exif, quality=98)
    assert abs(demo("phone.jpg")[0] - GREY).mean() < 2


@pytest.mark.parametrize("shape", [(1, 1), (1, 300), (257, 2), (17, 33)], ids=str)
def test_any_size(demo, tmp_path, shape):
    picture = data.camera()[: shape[0], : shape[1]]
    Image.fromarray(picture).save(tmp_path / "odd.png")
    assert np.array_equal(demo("odd.png")[0], picture)


@pytest.mark.parametrize("name", ["missing.png", "text.png", "cut.png", "folder"])
def test_a_bad_file_is_named(demo, tmp_path, name):
    (tmp_path / "text.png").write_text("no picture")
    (tmp_path / "folder").mkdir()
    Image.fromarray(CAT).save(tmp_path / "whole.png")
    (tmp_path / "cut.png").write_bytes((tmp_path / "whole.png").read_bytes()[:2000])
    with pytest.raises(SystemExit, match=f"Cannot read {name}"):
        demo(name)
    assert not (tmp_path / "demo.png").exists()
