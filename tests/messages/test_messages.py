"""What each common mistake says. After rewording one, refresh the snapshots and read the diff:

REFRESH_SNAPSHOTS=1 pytest tests/messages
"""

import os
import runpy
from pathlib import Path

import numpy as np
import pytest

import cubelet as cb
from messages.mistakes import MISTAKES

SNAPSHOTS = Path(__file__).with_name("snapshots")


def snapshot(name):
    return SNAPSHOTS / f"{name.lower().replace(' ', '_').replace('-', '_')}.txt"


@pytest.mark.parametrize("name", MISTAKES)
def test_message(name, tmp_path):
    (app := tmp_path / "app.py").write_text(MISTAKES[name], encoding="utf-8")
    x, y = np.ones((2, 8), np.float32)
    with cb.use("cpu"), pytest.raises(cb.Error) as caught:
        runpy.run_path(str(app), {"cb": cb, "np": np, "x": x, "y": y})
    said = f"{caught.typename}: {caught.value}\n".replace(str(app), "app.py")
    if os.environ.get("REFRESH_SNAPSHOTS"):
        snapshot(name).write_text(said, encoding="utf-8")
    assert said == snapshot(name).read_text(encoding="utf-8")


def test_no_snapshot_is_left_over():
    assert set(SNAPSHOTS.iterdir()) == set(map(snapshot, MISTAKES))
