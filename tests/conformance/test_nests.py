"""Generated nests of branches, loops, jumps, plane operations and barriers."""

import numpy as np
import pytest

from support.cases import count_units
from support.programs import Program
from support.sampling import seeds
from support.values import assert_same, random_integers


@pytest.mark.parametrize("seed", seeds(20))
def test_a_nest_matches_its_lock_step_run(device, seed):
    program, dim = Program(seed), (7, 33, (5, 7), 64)[seed % 4]
    kernel = device.from_source(program.source, "nest")
    for n in (1, 8):
        x = random_integers((6, count_units(dim)), seed=n)
        out = np.zeros_like(x)
        kernel[6, dim](x, out, n)
        assert_same(out, program.expected(x, n, device.target.plane_dim), program.source)
