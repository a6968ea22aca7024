"""Seeded nests of control flow, as kernel source and as a lock-step run of one cube in NumPy.

A statement is its source lines and a function `run(state, mask)`. Conditions are the same for a
whole cube or differ between units, so that every mix of the two is nested in every other.
"""

import random
import textwrap
from typing import NamedTuple

import numpy as np

HEADER = """\
import cubelet as cb

@cb.kernel
def nest(x, out, n):
    me, cube = cb.UNIT_POS, cb.CUBE_POS
    a, b, c, d = x[cube, me], me, n, 1
    cells = cb.local(3, int)
"""


class Scope(NamedTuple):
    depth: int = 0
    counters: tuple[str, ...] = ()  # of the enclosing loops
    together: bool = True  # every unit that has not returned gets here, so a barrier is legal
    loop_together: bool = False  # the innermost loop may hold barriers, so its exits are uniform


class Program:
    def __init__(self, seed):
        self.random = random.Random(seed)
        lines, self.body = self.block(Scope(), 6)
        self.source = HEADER + textwrap.indent("\n".join(lines), "    ") + "\n"

    def expected(self, x, n, plane_dim):
        out = np.zeros_like(x)
        for cube, row in enumerate(x):
            me = np.arange(len(row))
            state = {
                "a": row.astype(int),
                "b": me,
                "c": n,
                "d": 1,
                "me": me,
                "cube": cube,
                "n": n,
                "plane_dim": plane_dim,
            }
            state |= {"out": out[cube], "cells": np.zeros((len(row), 3), int), "jumps": [None]}
            self.body(state, np.ones(len(row), bool))
        return out

    def expression(self, scope, uniform):
        names = ["n", "cube", "5"] if uniform else [*"abcdcd", "me", *scope.counters]
        left, right = self.random.choices(names, k=2)
        return f"({left} * {self.random.randint(1, 7)} + {right} + {self.random.randint(0, 9)})"

    def block(self, scope, size):
        statements = [self.statement(scope) for _ in range(size)] + [self.record(scope)]

        def run(state, mask):
            for _, statement in statements:
                mask = statement(state, mask)
            return mask

        return [line for lines, _ in statements for line in lines], run

    def statement(self, scope):
        kinds = [self.assignment, self.assignment, self.plane_sum, self.local]
        kinds += [self.vote] * scope.together + [self.jump] * 2 * (scope.depth > 0)
        kinds += [self.branch, self.loop] * max(0, 3 - scope.depth)
        return self.random.choice(kinds)(scope)

    def _assign(self, text, compute):
        name = self.random.choice("abcd")

        def run(state, mask):
            state[name] = np.where(mask, compute(state, mask) % 97, state[name])
            return mask

        return [f"{name} = {text} % 97"], run

    def assignment(self, scope):
        text = self.expression(scope, self.random.random() < 0.3)
        return self._assign(text, lambda state, mask: eval(text, {}, state))

    def plane_sum(self, scope):
        text = self.expression(scope, False)

        def compute(state, mask):
            plane = state["me"] // state["plane_dim"]
            return np.bincount(plane, eval(text, {}, state) * mask).astype(int)[plane]

        return self._assign(f"cb.plane.sum({text})", compute)

    def vote(self, scope):
        text = f"{self.expression(scope, False)} % 2 == 0"
        count = lambda state, mask: np.sum(eval(text, {}, state) & mask)
        return self._assign(f"cb.sync_count({text})", count)

    def local(self, scope):
        text = f"{self.expression(scope, False)} % 3"

        def run(state, mask):
            state["cells"][state["me"], eval(text, {}, state)] += mask
            return mask

        return [f"cells[{text}] += 1"], run

    def record(self, scope):
        text = "a + 2 * b + 3 * c + 5 * d"

        def run(state, mask):
            new = state["out"] * 3 + eval(text, {}, state) + state["cells"][:, 1]
            state["out"][mask] = new[mask] % 10007
            return mask

        return [f"out[cube, me] = (out[cube, me] * 3 + {text} + cells[1]) % 10007"], run

    def jump(self, scope):
        word = self.random.choice(["return", *["break", "continue"] * 2 * bool(scope.counters)])
        # Under a divergent branch even a uniform condition would split the loop's units.
        if scope.loop_together and not scope.together:
            word = "return"
        uniform = (scope.loop_together and word != "return") or self.random.random() < 0.2
        text = f"{self.expression(scope, uniform)} % {11 if word == 'return' else 3} == 0"

        def run(state, mask):
            leaving = mask & eval(text, {}, state)
            if word != "return":
                state["jumps"][-1][word] |= leaving
            return mask & ~leaving

        return [f"if {text}:", f"    {word}"], run

    def branch(self, scope):
        uniform = self.random.random() < 0.4
        text = f"{self.expression(scope, uniform)} % 5 < 3"
        inner = scope._replace(depth=scope.depth + 1, together=scope.together and uniform)
        (yes_lines, yes), (no_lines, no) = self.block(inner, 2), self.block(inner, 1)

        def run(state, mask):
            condition = np.asarray(eval(text, {}, state))
            return yes(state, mask & condition) | no(state, mask & ~condition)

        return [f"if {text}:", *_indent(yes_lines), "else:", *_indent(no_lines)], run

    def loop(self, scope):
        uniform = self.random.random() < 0.5
        counter, text = f"k{scope.depth}", f"{self.expression(scope, uniform)} % 5"
        together = scope.together and uniform and self.random.random() < 0.6
        inner = Scope(scope.depth + 1, (*scope.counters, counter), together, together)
        lines, body = self.block(inner, 3)

        def run(state, mask):
            limit, done = eval(text, {}, state), np.zeros_like(mask)
            for turn in range(5):
                state[counter] = turn
                done, mask = done | (mask & (turn >= limit)), mask & (turn < limit)
                state["jumps"].append({word: np.zeros_like(mask) for word in ("break", "continue")})
                mask = body(state, mask)
                jumps = state["jumps"].pop()
                done, mask = done | jumps["break"], mask | jumps["continue"]
            return done

        return [f"for {counter} in range({text}):", *_indent(lines)], run


def _indent(lines):
    return ["    " + line for line in lines]
