"""The package as users get it. Dependencies come from this environment, so no network is needed."""

import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

pytest.importorskip("hatchling", reason="building the package needs the dev extra")

ROOT = Path(__file__).parents[1]
PIP = sys.executable, "-m", "pip"
OFFLINE = "--no-index", "--no-deps", "--no-build-isolation", "--no-cache-dir"


def run(*command, cwd, **variables):
    # Inside a git hook, these would point git at the real repository.
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")}
    result = subprocess.run(
        command, cwd=cwd, env=inherited | variables, capture_output=True, text=True
    )
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def install_and_run_example(requirement, directory):
    site = directory / "site"
    run(*PIP, "install", *OFFLINE, "--target", site, requirement, cwd=directory)
    example = shutil.copy(ROOT / "examples" / "first_kernels.py", directory)
    script = f"import runpy; print(runpy.run_path({example!r})['cb'].__file__)"
    printed = run(sys.executable, "-c", script, cwd=directory, PYTHONPATH=str(site))
    assert printed.splitlines() == ["1002.0 2.0", str(site / "cubelet" / "__init__.py")]
    printed = run(site / "bin" / "cubelet", "check", example, cwd=directory, PYTHONPATH=str(site))
    assert printed == "1002.0 2.0\n"


def test_from_a_wheel(tmp_path):
    run(*PIP, "wheel", *OFFLINE, ROOT, cwd=tmp_path)
    (wheel,) = tmp_path.glob("cubelet-*-py3-none-any.whl")
    with zipfile.ZipFile(wheel) as archive:
        names = archive.namelist()
    assert "cubelet/py.typed" in names
    assert all(name.startswith("cubelet") for name in names)
    install_and_run_example(wheel, tmp_path)


@pytest.mark.skipif(not shutil.which("git"), reason="git is not installed")
def test_from_a_git_url(tmp_path):
    # A repository of the files as they are now, whether or not they are committed.
    repository = tmp_path / "repository"
    shutil.copytree(ROOT / "src", repository / "src")
    for name in ("pyproject.toml", "README.md", "LICENSE", ".gitignore"):
        shutil.copy(ROOT / name, repository)
    git = "git", "-c", "user.name=test", "-c", "user.email=test@example.invalid"
    for command in (["init"], ["add", "."], ["commit", "--no-gpg-sign", "-m", "Snapshot"]):
        run(*git, *command, cwd=repository)
    install_and_run_example(f"git+{repository.as_uri()}", tmp_path)
