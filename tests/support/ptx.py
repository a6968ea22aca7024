"""NVIDIA's assembler, as a judge of generated PTX on machines without a GPU."""

import os
import shutil
import subprocess
import tempfile
from pathlib import Path

PTXAS = shutil.which("ptxas")


def assemble(code, architecture):
    """Fail unless `code` is a PTX kernel, and one that ptxas accepts if that is installed."""
    assert ".entry" in code
    if PTXAS is None:
        return
    with tempfile.TemporaryDirectory() as directory:
        source = Path(directory, "kernel.ptx")
        source.write_text(code, encoding="utf-8")
        own = f"{architecture}a" if f".target {architecture}a" in code else architecture
        command = [PTXAS, f"-arch={own}", "-O0", source, "-o", os.devnull]
        result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
