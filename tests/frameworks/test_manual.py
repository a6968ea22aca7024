"""The examples in docs/frameworks.md, which check their own results."""

import re
import runpy
from pathlib import Path

import pytest

MANUAL = Path(__file__).parents[2] / "docs" / "frameworks.md"


@pytest.mark.parametrize("library", ["torch", "jax"])
def test_example(library, tmp_path):
    pytest.importorskip(library)
    blocks = re.findall(r"```python\n(.*?)```", MANUAL.read_text(encoding="utf-8"), re.DOTALL)
    (source,) = (each for each in blocks if f"import {library}\n" in each)
    assert "\nassert " in source
    path = tmp_path / "example.py"
    path.write_text(source, encoding="utf-8")
    runpy.run_path(str(path))
