"""The example that prints each numeric pass's before and after."""

import re
import runpy
from pathlib import Path


def test_each_pass_changes_its_kernel(capsys):
    runpy.run_path(str(Path(__file__).parents[1] / "examples" / "passes.py"), run_name="__main__")
    pattern = r"== (\w+): .*?\nbefore:\n(.*?)\nafter:\n(.*?)\n\n"
    sections = re.findall(pattern, capsys.readouterr().out, re.DOTALL)
    new = {"precision": "f32 = mul", "constants": "u8(55)", "fma": "= fma"}
    new |= {"predicates": "= reinterpret", "unroll": "f32x4 = neg"}
    assert [name for name, _, _ in sections] == list(new)
    for name, before, after in sections:
        assert new[name] in after and new[name] not in before
