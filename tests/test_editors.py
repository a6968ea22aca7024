"""What editors and type checkers see. `make test` also runs both checkers on the examples."""

import ast
import functools
import importlib
import importlib.util
import inspect
import itertools
import re
import subprocess
import sys
from pathlib import Path

import pytest

import cubelet as cb
from cubelet._compiled import CompiledKernel
from cubelet._lang.dtypes import Sized
from cubelet._passes.analysis.remarks import Remark
from cubelet._target import Target
from support import typed_kernels

PACKAGE = Path(cb.__file__).parent
MODULES = ["cubelet", "cubelet._lang.atomic", "cubelet._lang.plane"]
MODULES += [f"cubelet.{path.stem}" for path in PACKAGE.glob("[!_]*") if path.name != "py.typed"]
RETURNED = CompiledKernel, Remark, Target
"""Users meet these without naming them."""

MISTAKES = """
cb.sqroot(1.0)  # wrong
cb.shared(4)  # wrong
cb.kernel(precision="exact")  # wrong
cb.UNIT_POS + "1"  # wrong
cb.zeros(4).shap  # wrong
arithmetic.over(1.5)  # wrong
"""


@functools.cache
def tree_of(module):
    return ast.parse(Path(importlib.util.find_spec(module).origin).read_text(encoding="utf-8"))


def definitions(body):
    """Each name that statements define, with its last node and the docstring that editors show."""
    found = {}
    for node, following in itertools.pairwise([*body, None]):
        if isinstance(node, ast.FunctionDef | ast.ClassDef):
            found[node.name] = node, ast.get_docstring(node)
        elif isinstance(node, ast.Assign | ast.AnnAssign):
            target = node.targets[0] if isinstance(node, ast.Assign) else node.target
            text = isinstance(following, ast.Expr) and getattr(following.value, "value", None)
            found[ast.unparse(target)] = node, text if isinstance(text, str) else None
        elif isinstance(node, ast.If):
            found |= definitions(node.body)
    return found


def resolve(module, name):
    """Follow imports in the source, as an editor does."""
    body = tree_of(module).body
    if found := definitions(body).get(name):
        return found
    imports = [node for node in ast.walk(tree_of(module)) if isinstance(node, ast.ImportFrom)]
    for wanted, node in itertools.product((name, "*"), imports):
        if any(alias.name == wanted for alias in node.names):
            if inspect.ismodule(value := getattr(importlib.import_module(node.module), name)):
                return tree_of(value.__name__), ast.get_docstring(tree_of(value.__name__))
            return resolve(node.module, name)
    raise AssertionError(f"An editor cannot find {module}.{name}.")


def problems(name, node, docstring):
    if not docstring:
        yield f"{name} has no docstring"
    if isinstance(node, ast.FunctionDef):
        parameters = [each for each in ast.walk(node.args) if isinstance(each, ast.arg)]
        untyped = {each.arg for each in parameters if not each.annotation} - {"self", "cls"}
        if untyped or not node.returns:
            yield f"{name} lacks annotations"
    if isinstance(node, ast.ClassDef):
        members = definitions(node.body)
        if "__init__" in members:
            assigned = definitions(members["__init__"][0].body).items()
            members = {key[5:]: each for key, each in assigned if key[:5] == "self."} | members
        for member, found in members.items():
            if not member.startswith("_"):
                yield from problems(f"{name}.{member}", *found)


@pytest.mark.parametrize("module", MODULES)
def test_every_public_name_has_a_signature_and_a_docstring(module):
    own = definitions(tree_of(module).body)
    if module == "cubelet":
        names = cb.__all__
    elif "__all__" in own:
        names = ast.literal_eval(own["__all__"][0].value)
    else:
        names = [name for name, (node, _) in own.items() if isinstance(node, ast.FunctionDef)]
    assert names and ast.get_docstring(tree_of(module))
    assert not [each for name in names for each in problems(name, *resolve(module, name))]


@pytest.mark.parametrize("kind", RETURNED)
def test_what_is_returned_is_documented_too(kind):
    assert not list(problems(kind.__name__, *resolve(kind.__module__, kind.__name__)))


def test_help_finds_the_same_at_run_time():
    for module in (cb, cb.plane, cb.atomic):
        for name, value in vars(module).items():
            if not name.startswith("_") and (inspect.isfunction(value) or inspect.isclass(value)):
                assert value.__doc__, name


def test_the_stub_of_the_sized_types_has_their_docstrings():
    stub = definitions(ast.parse((PACKAGE / "_lang" / "sized.pyi").read_text()).body)
    shown = {name: text for name, (_, text) in stub.items() if not name.startswith("_")}
    assert shown == {kind.__name__: kind.__doc__ for kind in Sized.__subclasses__()}


def test_the_typed_kernels_run():
    typed_kernels.main()


@pytest.mark.parametrize(
    "checker",
    [("mypy", "--strict"), ("pyright", "--pythonpath", sys.executable)],
    ids=["mypy", "pyright"],
)
def test_a_checker_objects_only_to_mistakes(checker, tmp_path):
    pytest.importorskip(checker[0])
    text = Path(typed_kernels.__file__).read_text(encoding="utf-8") + MISTAKES
    (tmp_path / "kernels.py").write_text(text, encoding="utf-8")
    command = sys.executable, "-m", *checker, "kernels.py"
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    reported = set(map(int, re.findall(r"kernels\.py:(\d+)", result.stdout)))
    wrong = {number for number, line in enumerate(text.splitlines(), 1) if "# wrong" in line}
    assert reported == wrong, result.stdout + result.stderr
