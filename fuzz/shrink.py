"""Makes a failing case smaller, for as long as it keeps failing in the same way."""

from __future__ import annotations

import ast
import time
from collections.abc import Callable, Iterator
from dataclasses import replace

from fuzz.case import Case, mentions


def shrink(case: Case, still_fails: Callable[[Case], bool], seconds: float) -> Case:
    deadline, tried = time.monotonic() + seconds, set()
    for simpler in (_statements, _launches, _expressions, _statements, _expressions):
        place = 0
        while time.monotonic() < deadline:
            # Earlier candidates have already been refused, so carry on from the same place.
            for number, candidate in enumerate(simpler(case)):
                if number < place or (text := repr(candidate)) in tried:
                    continue
                tried.add(text)
                if time.monotonic() >= deadline:
                    return case
                if still_fails(candidate):
                    case, place = candidate, number
                    break
            else:
                break
    return case


def _with_body(case: Case, tree: ast.Module) -> Case:
    body = ast.unparse(tree)
    arguments = {name: text for name, text in case.arguments.items() if mentions(body, name)}
    views = " ".join(arguments.values())
    buffers = {name: text for name, text in case.buffers.items() if mentions(views, name)}
    return replace(case, body=body, arguments=arguments, buffers=buffers)


def _ends_a_loop(node: ast.AST) -> bool:
    """The generator's `while` loops count their iterations in a variable named `fuel`."""
    match node:
        case ast.AugAssign(ast.Name(name)) | ast.If(ast.Compare(ast.Name(name), [ast.GtE()])):
            return name.startswith("fuel")
    return False


def _statements(case: Case) -> Iterator[Case]:
    tree = ast.parse(case.body)
    for node in list(ast.walk(tree)):
        for field in ("body", "orelse"):
            old = getattr(node, field, None)
            if not isinstance(old, list) or _ends_a_loop(node):
                continue
            for place, statement in reversed(list(enumerate(old))):
                if _ends_a_loop(statement) or isinstance(statement, ast.Pass):
                    continue
                parts = [[]]
                if isinstance(statement, ast.If | ast.For | ast.While):
                    parts += filter(None, (statement.body, statement.orelse))
                for part in parts:
                    new = [*old[:place], *part, *old[place + 1 :]]
                    setattr(node, field, new or ([ast.Pass()] if field == "body" else []))
                    yield _with_body(case, tree)
            setattr(node, field, old)


def _smaller(node: ast.expr) -> list[ast.expr]:
    match node:
        case ast.Call(ast.Attribute(_, "fmin"), [_, ast.Attribute(_, "inf")]):
            return []  # without it, the bits of a NaN could be read
        case ast.Call(_, parts) | ast.BoolOp(_, parts):
            return [*parts, ast.Constant(1)]
        case ast.BinOp(left, _, right) | ast.IfExp(_, left, right):
            return [left, right, ast.Constant(1)]
        case ast.UnaryOp(_, operand):
            return [operand]
        case ast.Compare():
            return [ast.Constant(True), ast.Constant(False)]
        case ast.Subscript(ctx=ast.Load()):
            return [ast.Constant(1)]
    return []


def _expressions(case: Case) -> Iterator[Case]:
    tree = ast.parse(case.body)
    for node in list(ast.walk(tree)):
        if isinstance(node, ast.While) or _ends_a_loop(node):
            continue
        for field, old in ast.iter_fields(node):
            for place, child in enumerate(old if isinstance(old, list) else [old]):
                for new in _smaller(child):
                    if isinstance(old, list):
                        setattr(node, field, [*old[:place], new, *old[place + 1 :]])
                    else:
                        setattr(node, field, new)
                    yield _with_body(case, tree)
            setattr(node, field, old)


def _launches(case: Case) -> Iterator[Case]:
    if case.target:
        yield replace(case, target=None)
    for name in ("checked", "int_bits") if case.is_plain else case.options:
        yield replace(case, options={key: case.options[key] for key in case.options if key != name})
    first, *rest = case.grid
    for axis, length in enumerate(first):
        for shorter in sorted({1, (length + 1) // 2} - {length}):
            yield replace(case, grid=((*first[:axis], shorter, *first[axis + 1 :]), *rest))
