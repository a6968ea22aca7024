"""The `cubelet` command, in real processes."""

import os
import subprocess
import sys
import textwrap
import tomllib
from pathlib import Path

import pytest

import cubelet as cb

KERNELS = """\
import sys
import numpy as np
import cubelet as cb

@cb.kernel
def größe(x, order, target=1.0):
    x[cb.index()] += x[order[cb.index()] + 4] * target

@cb.kernel
def racy(x):
    x[0] = cb.index()

x, order = np.ones(8, np.float32), np.arange(4, dtype=np.int32)
"""


@pytest.fixture
def cubelet(tmp_path):
    """Runs the command. A `script` follows `KERNELS`, in a file whose path is given as "APP"."""
    folder = tmp_path / "mes données"
    folder.mkdir()

    def run(*words, script="", stdout=subprocess.PIPE, **variables):
        (folder / "the app.py").write_text(KERNELS + textwrap.dedent(script), encoding="utf-8")
        words = ["mes données/the app.py" if word == "APP" else word for word in words]
        result = subprocess.run(
            [sys.executable, "-m", "cubelet", *words],
            cwd=tmp_path,
            env=os.environ | variables,
            stdout=stdout,
            stderr=subprocess.PIPE,
            encoding="utf-8",
        )
        assert str(Path(cb.__file__).parent) not in result.stderr
        return result

    run.folder = folder
    return run


def headings(result):
    return [line.split(" ==== ")[1][:-5] for line in result.stdout.splitlines() if " ==== " in line]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ((), "devices"),
        (("check",), "required: SCRIPT"),
        (("check", "no such.py"), "Cannot read the script no such.py: No such file"),
        (("inspect", "--target", "sm_10", "APP"), "no target 'sm_10'"),
        (("inspect", "APP"), "launched no kernel"),
    ],
)
def test_mistakes_are_explained(cubelet, words, message):
    result = cubelet(*words)
    assert (result.returncode, result.stdout) == (2, "")
    assert message in result.stderr


def test_the_version_is_the_projects(cubelet):
    project = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text())["project"]
    result = cubelet("--version")
    assert (result.returncode, result.stdout) == (0, f"cubelet {project['version']}\n")


def test_devices_lists_each_device_or_why_it_is_missing(cubelet):
    result = cubelet("devices", CUDA_VISIBLE_DEVICES="")
    blocks = {block.split(": ")[0]: block for block in result.stdout.split("\n\n")}
    assert result.returncode == 0
    assert {"cpu", "cuda", "webgpu", "check"} <= set(blocks)
    assert "not available\n  The 'cuda' device" in blocks["cuda"]
    for device in cb.devices():
        if device.kind != "cuda":
            assert f"{device.max_shared_bytes:,} bytes" in blocks[device.name]
            assert ("emulates" in blocks[device.name]) == device.is_software


def test_check_runs_a_script_as_python_does(cubelet):
    (cubelet.folder / "neighbour.py").write_text("")
    script = """
        import neighbour, __main__
        größe.over(4)(x, order)
        print(__name__, __main__.x is x, sys.argv, __file__, sys.path[0], x[0])
        sys.exit(7)
    """
    arguments = "--help", "--", "a b"
    result = cubelet("check", "APP", *arguments, script=script)
    command = sys.executable, "mes données/the app.py", *arguments
    plain = subprocess.run(command, cwd=cubelet.folder.parent, capture_output=True, text=True)
    assert (result.returncode, result.stdout) == (plain.returncode, plain.stdout)
    assert result.stderr == (
        "cubelet check: no faults in 1 launch of 1 kernel. The script failed, with status 7.\n"
    )


@pytest.mark.parametrize(
    "script",
    [
        "racy.over(2)(x)",
        "with cb.use('cpu'):\n    racy.over(2)(x)",
        "try:\n    racy.over(2)(x)\nexcept Exception:\n    pass",
        "from concurrent.futures import ThreadPoolExecutor as P\nP().submit(racy.over(2), x)",
    ],
)
def test_check_reports_a_race_once(cubelet, script):
    result = cubelet("check", "APP", script=script)
    assert result.returncode == 1
    assert result.stderr.count("race on") == 1
    assert 'the app.py", line 11, in racy' in result.stderr
    assert result.stderr.endswith("cubelet check: 1 fault in 1 launch of 1 kernel.\n")


def test_check_covers_a_graphs_replay(cubelet):
    script = "y = cb.asarray(x)\nwith cb.capture() as graph:\n    racy.over(2)(y)\ngraph.replay()"
    result = cubelet("check", "APP", script=script)
    assert result.returncode == 1
    assert "race on" in result.stderr and result.stderr.endswith("and 1 graph replay.\n")


def test_check_shows_a_scripts_own_error_and_that_nothing_was_checked(cubelet):
    result = cubelet("check", "APP", script="1 / 0")
    assert result.returncode == 1
    assert "line 14, in <module>" in result.stderr and "ZeroDivisionError" in result.stderr
    assert "no kernel was checked" in result.stderr


def test_inspect_shows_each_compilation_once(cubelet):
    script = """
        for _ in range(5):
            größe.over(4)(x, order, target=2.0)
        größe.over(4)(x.astype(np.float64), order)
        print("result", x[0])
    """
    result = cubelet("inspect", "APP", script=script)
    assert (result.returncode, result.stderr) == (0, "result 11.0\n")
    assert headings(result) == ["größe for cpu: optimised IR", "größe for cpu: remarks"] * 2
    assert "the app.py:7: gather: `x`" in result.stdout


def test_inspect_takes_a_kernel_stages_and_a_target_with_no_device(cubelet):
    script = "größe.over(4)(x, order); racy.over(1)(x)"
    options = "--kernel", "racy", "--target", "sm_90", "--stage", "gang", "--stage", "fma", "--code"
    result = cubelet("inspect", *options, "APP", script=script)
    parts = "after fma", "after gang", "code"
    assert headings(result) == [f"racy for sm_90: {part}" for part in parts]
    assert ".target sm_90" in result.stdout


@pytest.mark.parametrize(
    ("options", "status", "message"),
    [
        (("--kernel", "rasy"), 2, "no kernel called rasy. It launched racy."),
        (("--stage", "fmaa"), 2, "no stage 'fmaa' for cpu. Use all, or one of: frontend, "),
        (("--target", "wgsl"), 1, "Cannot compile racy: "),
    ],
)
def test_inspect_says_what_it_cannot_show(cubelet, options, status, message):
    result = cubelet("inspect", *options, "APP", script="racy.over(1)(np.zeros(1))")
    assert (result.returncode, result.stdout) == (status, "")
    assert message in result.stderr


@pytest.mark.parametrize("words", [("cache",), ("inspect", "APP"), ("check", "APP")])
def test_a_closed_pipe_is_quiet(cubelet, words):
    reader, writer = os.pipe()
    os.close(reader)
    result = cubelet(*words, script="racy.over(1)(x); print(x)", stdout=writer)
    os.close(writer)
    assert (result.returncode, result.stderr) == (141, "")


def test_clearing_the_cache_deletes_only_compiled_code(cubelet):
    root = cubelet.folder / "cache"
    variables = {"CUBELET_CACHE": "1", "CUBELET_CACHE_DIR": str(root)}
    assert cubelet("cache", **variables).stdout == f"{root}\n0 entries, 0 bytes of 128 MiB.\n"
    assert not root.exists()
    entries = {root / "a" / ("a" * 64), root / "0" / ("0" * 64 + "." + "f" * 16)}
    names = "notes.txt", "a" * 64, "a/notes", "a/" + "b" * 64, "tuning/" + "a" * 64, "b/" + "b" * 64
    others = {root / name for name in names[:-1]} | {root / names[-1] / "inside"}
    for path in entries | others:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(bytes(768))
    assert cubelet("cache", **variables).stdout.endswith("\n2 entries, 1.5 KiB of 128 MiB.\n")
    assert cubelet("cache", "--clear", **variables).stdout.endswith("Deleted 2 entries, 1.5 KiB.\n")
    assert {path for path in root.rglob("*") if path.is_file()} == others


def test_a_module_is_checked_as_python_would_run_it(cubelet):
    script = "print(__name__, *sys.argv[1:])\nracy.over(2)(x)"
    (cubelet.folder.parent / "mine.py").write_text(KERNELS + script, encoding="utf-8")
    result = cubelet("check", "-m", "mine", "-x", "y")
    assert (result.returncode, result.stdout) == (1, "__main__ -x y\n")
    assert "1 fault in 1 launch" in result.stderr
    assert "No module named absent" in cubelet("check", "-m", "absent").stderr
