"""The remarks that only NVIDIA's GPUs give. A launch never imports this."""

from __future__ import annotations

from collections.abc import Iterator

from cubelet._ir import ops
from cubelet._ir.nodes import Constant, Kernel, Op, Space, Value
from cubelet._passes.analysis.cost import usual_path
from cubelet._passes.analysis.counters import find_counter
from cubelet._passes.analysis.remarks import Remark
from cubelet._passes.simd.axis import strides_along

_WORD_BYTES = 4
_IN_A_LOOP = (
    "`{name}` moves {size} at a time, since a unit's elements are a stride apart. Loop over "
    "cb.as_vectors({name}, {lanes}) to move 16"
)
_UNALIGNED = (
    "`{name}` moves {size} at a time, since its address or a stride is not a multiple of 16 bytes. "
    "Align or pad the array"
)
_ALONE = (
    "`{name}` moves {size} at a time, since a thread here runs one unit. Give each unit an "
    "element of cb.as_vectors({name}, {lanes})"
)


def narrow_accesses(kernel: Kernel, gang: int) -> set[Remark]:
    """The streams of 8- and 16-bit elements that stay narrower than a word in each thread."""
    causes = dict.fromkeys(_strided(kernel), _IN_A_LOOP)
    if kernel.rank:
        strides = strides_along(kernel, kernel.axis)
        for op in filter(_is_small, usual_path(kernel.body)):
            is_dense = strides.stride(op.operands[0]) == 1
            if is_dense and gang * op.buffer.element.size < _WORD_BYTES:
                causes[op] = _UNALIGNED if op.buffer.alignment < _WORD_BYTES else _ALONE
    return {
        Remark(op.location.file, op.location.line, "narrow", _filled(cause, op))
        for op, cause in causes.items()
        if op.location
    }


def _filled(cause: str, access: Op) -> str:
    size = access.buffer.element.size
    bytes_ = "1 byte" if size == 1 else f"{size} bytes"
    return cause.format(name=access.buffer.name, size=bytes_, lanes=16 // size)


def _is_small(op: Op) -> bool:
    if op.code is not ops.load and op.code is not ops.store:
        return False
    type = op.accessed_type
    return op.buffer.space is Space.GLOBAL and not type.is_vector and type.size < _WORD_BYTES


def _strided(kernel: Kernel) -> Iterator[Op]:
    """The small accesses at the counter of a loop that skips elements, as a cube's loops do."""
    for loop in usual_path(kernel.body) if kernel.cube_dim else ():
        if loop.code is ops.loop and (counter := find_counter(loop)):
            if not (isinstance(counter.step, Constant) and abs(counter.step.value) == 1):
                for op in filter(_is_small, usual_path(loop.regions[0])):
                    if _has_term(op.operands[0], counter.value):
                        yield op


def _has_term(total: Value, term: Value) -> bool:
    if total.source and total.source.code is ops.add:
        return any(_has_term(each, term) for each in total.source.operands)
    return total is term
