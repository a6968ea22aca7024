"""The README and docs/: every block of code runs, every link leads somewhere, and none is stale.

A `text` block straight after a `python` block is what that prints.
"""

import ast
import importlib.util
import re
import runpy
import shlex
import subprocess
import sys
import tomllib
import types
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pytest

import cubelet as cb

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
OPTIONAL = {"torch", "jax", "cupy"}
FENCE = re.compile(r"^```(\w*)\n(.*?)^```\n", re.DOTALL | re.MULTILINE)
OUTPUT = re.compile(r"\n```text\n(.*?)^```", re.DOTALL | re.MULTILINE)


class Block(NamedTuple):
    language: str
    code: str
    line: int
    output: str | None


def read(path):
    return path.read_text(encoding="utf-8")


def blocks(page, *languages):
    text = read(page)
    for found in FENCE.finditer(text):
        if not languages or found[1] in languages:
            output = OUTPUT.match(text, found.end())
            line = text.count("\n", 0, found.start()) + 1
            yield Block(found[1], found[2], line, output and output[1])


def pages_with(*languages):
    chosen = [page for page in PAGES if any(blocks(page, *languages))]
    return pytest.mark.parametrize("page", chosen, ids=lambda page: page.name)


def missing_libraries(code):
    imported = {
        alias.name.partition(".")[0]
        for node in ast.parse(code).body
        if isinstance(node, ast.Import)
        for alias in node.names
    }
    return sorted(name for name in imported & OPTIONAL if not importlib.util.find_spec(name))


@pages_with("python")
def test_python_blocks(page, tmp_path, monkeypatch, capsys):
    script = types.ModuleType("app")
    monkeypatch.setitem(sys.modules, "app", script)
    monkeypatch.chdir(tmp_path)
    skipped = []
    for block in blocks(page, "python"):
        if missing := missing_libraries(block.code):
            skipped.append(f"line {block.line} needs {' and '.join(missing)}")
            continue
        file = tmp_path / f"line_{block.line}" / "app.py"
        file.parent.mkdir()
        file.write_text(block.code, encoding="utf-8")
        exec(compile(block.code, str(file), "exec"), vars(script))
        printed = re.sub(r'File "[^"]*app\.py"', 'File "app.py"', capsys.readouterr().out)
        if block.output is not None:
            assert printed.split() == block.output.split(), printed
    if skipped:
        pytest.skip(f"{len(skipped)} of {page.name}'s blocks did not run: {', '.join(skipped)}")


def run(words, directory):
    done = subprocess.run(
        words, cwd=directory, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    )
    assert done.returncode == 0, done.stdout
    return done.stdout


def obey(command, directory):
    """Run a command, or, if it installs or takes minutes, check that what it names exists."""
    words = shlex.split(command, comments=True)
    words = words[: words.index(">")] if ">" in words else words
    words = [str(ROOT / each) if each.startswith("examples/") else each for each in words]
    match words:
        case ["cubelet", *arguments]:
            return run([sys.executable, "-m", "cubelet", *arguments], directory)
        case ["python", "-m", module, *arguments] if module.startswith("benchmarks"):
            usage = run([sys.executable, "-m", module, "--help"], ROOT)
            assert {each for each in arguments if each.startswith("--")} <= set(usage.split())
        case ["python", script] if script.startswith("tools/"):
            runpy.run_path(str(ROOT / script))
        case ["python", *arguments]:
            return run([sys.executable, *arguments], directory)
        case ["make", target]:
            assert re.search(rf"^{target}:", read(ROOT / "Makefile"), re.MULTILINE)
        case ["pip", "install", requirement]:
            path, _, extras = requirement.removesuffix("]").partition("[")
            project = tomllib.loads(read(ROOT / path / "pyproject.toml"))["project"]
            assert set(filter(None, extras.split(","))) <= set(project["optional-dependencies"])
        case _:
            pytest.fail(f"There is no way to check `{command}`.")
    return None


@pages_with("sh", "console")
def test_shell_blocks(page, tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "tools")
    for block in blocks(page, "sh"):
        for command in block.code.splitlines():
            obey(command, tmp_path)
    for block in blocks(page, "console"):
        command, output = block.code.removeprefix("$ ").split("\n", 1)
        assert sorted(obey(command, tmp_path).splitlines()) == sorted(output.splitlines())


@pages_with()
def test_no_block_escapes_for_want_of_a_language(page):
    assert read(page).count("```") == 2 * len(list(blocks(page)))
    assert {block.language for block in blocks(page)} <= {"python", "sh", "console", "text"}


def prose(page):
    return FENCE.sub("", read(page))


def links(page):
    without_code = re.sub(r"`[^`\n]*`", "", prose(page))
    return re.findall(r"\]\(([^)\s]+)\)", without_code)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", each.lower()).replace(" ", "-") for each in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_resolve(page):
    for link in links(page):
        if "://" not in link:
            path, _, anchor = link.partition("#")
            target = page.parent / path if path else page
            assert target.exists(), link
            assert not anchor or anchor in anchors(target), link


def test_the_readme_lists_every_page_and_example():
    wanted = [*PAGES[1:], *(ROOT / "examples").glob("*.py")]
    linked = {link.partition("#")[0] for link in links(PAGES[0])}
    assert {each.relative_to(ROOT).as_posix() for each in wanted} - linked == set()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_name_in_the_text_exists(page):
    for dotted in set(re.findall(r"\bcb\.((?:(?:plane|atomic|matrix|ops)\.)?\w+)", read(page))):
        owner, _, name = dotted.rpartition(".")
        assert hasattr(getattr(cb, owner) if owner else cb, name), dotted


def test_the_api_reference_is_current_and_whole():
    text = read(ROOT / "docs" / "api.md")
    render = runpy.run_path(str(ROOT / "tools" / "api.py"))["render"]
    assert text == render(), "Run `python tools/api.py`."
    for prefix, module in [("cb", cb), ("cb.matrix", cb.matrix), ("ops", cb.ops)]:
        for name in module.__all__:
            assert re.search(rf"^(- \*\*|## )`{prefix}\.{name}[`(]", text, re.MULTILINE), name


def test_the_architecture_names_every_package_and_stage():
    text = read(ROOT / "docs" / "architecture.md")
    for path in (ROOT / "src" / "cubelet").iterdir():
        if (path / "__init__.py").exists():
            assert f"`{path.name}/`" in text
        elif path.suffix == ".py" and path.stem != "__init__":
            assert f"`{path.name}`" in text

    @cb.kernel
    def clear(x):
        x[cb.index()] = 0

    for target in ("cpu", "check", "sm_90", "wgsl"):
        for stage in clear.over(1).compile(np.ones(1, np.float32), target=target).stages:
            assert f"\n| `{stage}`" in text
