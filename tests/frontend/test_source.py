"""Wherever a function comes from, the text that is compiled is the text that Python ran."""

import __future__

import importlib.util
import linecache
import subprocess
import sys

import numpy as np
import pytest

import cubelet as cb

PROGRAM = """\
import cubelet as cb
def helper(v):
\treturn v + 1
def factory():
\t@cb.kernel
\tdef größe(out):
\t\tΔt = helper(2)
\t\tout[0] = Δt
\treturn größe
"""


def first(kernel, *arguments):
    out = np.zeros(1, np.int32)
    kernel.over(1)(out, *arguments)
    return out[0]


def imported(path):
    specification = importlib.util.spec_from_file_location(path.stem, path)
    module = importlib.util.module_from_spec(specification)
    specification.loader.exec_module(module)
    return module


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
def test_tabs_line_endings_and_byte_order_marks(tmp_path, newline, encoding):
    path = tmp_path / "program.py"
    path.write_bytes(PROGRAM.replace("\n", newline).encode(encoding))
    assert first(imported(path).factory()) == 3


def test_a_notebook_cell(monkeypatch):
    name = "<cell 7>"
    monkeypatch.setitem(linecache.cache, name, (0, None, PROGRAM.splitlines(True), name))
    namespace = {}
    exec(compile(PROGRAM, name, "exec"), namespace)
    assert first(namespace["factory"]()) == 3


def test_python_dash_c():
    launch = "import numpy\no = numpy.zeros(1)\nfactory().over(1)(o)\nprint(o[0])"
    done = subprocess.run([sys.executable, "-c", PROGRAM + launch], capture_output=True, text=True)
    assert done.stdout == "3.0\n", done.stderr


def test_no_source_names_the_remedy():
    namespace = {}
    exec(PROGRAM, namespace)
    with pytest.raises(cb.CompileError, match=r"cb\.from_source"):
        first(namespace["factory"]())


def test_a_file_edited_after_decoration_keeps_its_meaning(tmp_path):
    path = tmp_path / "program.py"
    path.write_text(PROGRAM, "utf-8")
    kernel = imported(path).factory()
    path.write_text(PROGRAM.replace("v + 1", "v + 100"), "utf-8")
    linecache.checkcache()
    assert first(kernel) == 3


@pytest.mark.parametrize("edit", ["v + 20", "v - 1", "1 + 1"])
def test_a_helper_edited_since_import_is_refused(tmp_path, edit):
    path = tmp_path / "helpers.py"
    path.write_text("def helper(v):\n    return v + 1\n")
    helper = imported(path).helper
    path.write_text(f"def helper(v):\n    return {edit}\n")

    @cb.kernel
    def kernel(out):
        out[0] = helper(2)

    with pytest.raises(cb.CompileError, match="has changed since `helper` was imported"):
        first(kernel)


def test_lambdas_on_one_line_are_told_apart():
    double, add = lambda v: v * 2, lambda v: lambda w: v + w
    add_five = add(5)

    @cb.kernel
    def kernel(out, n):
        out[0] = double(n) * 100 + add_five(n) * 10 + add(1)(n)

    assert first(kernel, 3) == 684


def test_a_postponed_annotation_names_a_local_of_the_factory():
    def factory(element):
        @cb.kernel
        def kernel(out: "cb.Array[element]"):
            out[0] = 1

        return kernel

    assert first(factory(cb.i32)) == 1
    with pytest.raises(cb.LaunchError):
        first(factory(cb.f32))


def test_the_caret_counts_characters():
    kernel = cb.from_source("import cubelet as cb\n@cb.kernel\ndef k(ä):\n ä[0] = ö\n", "k")
    with pytest.raises(cb.CompileError) as caught:
        first(kernel)
    assert str(caught.value).endswith("    ä[0] = ö\n           ^")


def test_a_cell_inherits_postponed_annotations(monkeypatch):
    text = "def fill(x):\n    def same(a: int) -> int:\n        return a\n    x[0] = same(9)\n"
    monkeypatch.setitem(linecache.cache, "<cell>", (0, None, text.splitlines(True), "<cell>"))
    namespace, x = {}, np.zeros(1)
    exec(compile(text, "<cell>", "exec", __future__.annotations.compiler_flag), namespace)
    cb.kernel(namespace["fill"]).over(1)(x)
    assert x[0] == 9


def test_a_timed_cell():
    class Shell:
        def run_cell_magic(self, name, line, cell):
            exec(compile(cell, "<timed exec>", "exec"), namespace)

    namespace, x = {"cb": cb, "get_ipython": Shell}, np.zeros(1)
    cell = "def nine():\n    return 9\n@cb.kernel\ndef fill(x):\n    x[0] = nine()\n"
    exec(f"get_ipython().run_cell_magic('time', '', {cell!r})", namespace)
    namespace["fill"].over(1)(x)
    assert x[0] == 9


def test_lambdas_on_one_line_are_not_guessed_without_columns():
    program = "import cubelet as cb\nf, g = (lambda: 1), (lambda: None)\ncb.kernel(f).over(1)()"
    command = [sys.executable, "-X", "no_debug_ranges", "-c", program]
    assert "several lambdas" in subprocess.run(command, capture_output=True, text=True).stderr


def test_constant_lambdas_on_one_line_are_told_apart():
    functions = (lambda: 1), (lambda: 1.5), (lambda: 2 + 2), (lambda k=7: 5), (lambda: True)

    @cb.kernel
    def fill(x):
        for i, function in enumerate(functions):
            x[i] = function()

    fill.over(1)(x := np.zeros(5))
    assert x.tolist() == [1, 1.5, 4, 5, 1]


def test_from_source_normalises_the_name_as_python_does():
    assert cb.from_source("def \u00b5(): pass", "\u00b5").__name__ == "\u03bc"
    with pytest.raises(cb.CompileError, match="not bytes"):
        cb.from_source(b"def f(): pass", "f")
