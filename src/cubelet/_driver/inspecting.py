"""Compiles IR to text for `.compile` and `cubelet inspect`. A launch never imports this."""

from __future__ import annotations

from collections.abc import Callable

from cubelet._compiled import CompiledKernel
from cubelet._compiler.pipeline import Pipeline
from cubelet._ir.nodes import Kernel
from cubelet._ir.printer import format_kernel
from cubelet._ir.verifier import verify
from cubelet._passes.analysis.remarks import remarks, stated_remarks, uneven_loops
from cubelet._stack import on_roomy_stack
from cubelet._stopwatch import phase, recorded
from cubelet._target import Target
from cubelet._targets import platform


class _RecordingPipeline(Pipeline):
    """Verifies the IR after each stage, and keeps its text and the remarks on it."""

    stages: dict[str, str]

    def __init__(self, kernel: Kernel, target: Target) -> None:
        super().__init__(kernel, target)
        self.stages, self.remarks = {}, stated_remarks(kernel)

    def stage(self, name: str, *passes: Callable[[Kernel], None]) -> None:
        super().stage(name, *passes)
        with phase("verifying and printing"):
            verify(self.kernel, allow_literals="constants" not in (name, *self.stages))
            self.stages[name] = format_kernel(self.kernel)
            if name == "hoist":
                self.remarks |= uneven_loops(self.kernel)
            if name in ("early_checks", "cleanup"):
                self.remarks |= remarks(self.kernel, is_ganged=name == "cleanup")


def inspect(kernel: Kernel, target: Target) -> CompiledKernel:
    """Compile IR to text, verifying and keeping every stage. The passes change the IR."""
    pipeline, compiler = _RecordingPipeline(kernel, target), platform(target.kind)
    built = on_roomy_stack(lambda: compiler.compile(pipeline))
    return CompiledKernel(
        built.code,
        pipeline.stages,
        built.ir,
        () if compiler.finds_bugs else tuple(sorted(pipeline.remarks)),
        built.bindings,
        built.workgroup_size,
        _name=kernel.name,
        _target=target,
        _code_name=compiler.code_name,
        _seconds=recorded(),
    )
