"""Writes the functions that send a fault or a printed line to the host (see `program.py`)."""

from __future__ import annotations

from collections.abc import Sequence

from cubelet._codegen.llvm.writer import Term, Writer
from cubelet._codegen.program import Word
from cubelet._ir import types
from cubelet._ir.types import Type


def as_bits(w: Writer, value: Term) -> Term:
    """A scalar's bits in a u32, or in a u64 if it needs one."""
    if not value.type.is_bool:
        value = w.convert("bitcast", value, value.type.unsigned)
    return value if value.type.size >= 4 else w.convert("zext", value, types.u32)


def recorder(
    name: str, given: Sequence[Type], is_fault: bool, convention: str, inlining: str
) -> str:
    """Define a function that stores each value in a word. Sharing it keeps checks small."""
    w, count = Writer(), len(given)
    words = [w.term(type, f"%word{number}") for number, type in enumerate(given)]

    def at(pointer: str, index: object) -> str:
        return f"ptr {w.raw(f'getelementptr i64, {pointer}, i64 {index}')}"

    def read(word: Word, spelling: str) -> str:
        pointer = at("ptr %reports", word.value)
        return f"{spelling} {w.raw(f'load {spelling}, {pointer}')}"

    def add_length(word: Word) -> Term:
        pointer = at("ptr %reports", word.value)
        return w.value(types.u64, f"atomicrmw add {pointer}, i64 {count} monotonic")

    def copy(start: str) -> None:
        for number, word in enumerate(words):
            w.do(f"store volatile {w.resize(word, types.u64)}, {at(start, number)}, align 8")

    def record_fault() -> None:
        ready = read(Word.FAULT_ADDRESS, "ptr")
        copy(at(ready, 1))
        w.do("fence seq_cst")
        w.do(f"store volatile i64 1, {ready}, align 8")

    def claim() -> None:
        pair = w.raw(f"cmpxchg {claimed}, i64 0, i64 1 monotonic monotonic")
        w.branch(f"i1 {w.raw(f'extractvalue {{i64, i1}} {pair}, 1')}", record_fault)

    def drop() -> None:
        add_length(Word.LOG_DROPPED)

    if is_fault:
        claimed = at("ptr %reports", Word.CLAIMED.value)
        state = w.value(types.u64, f"load atomic i64, {claimed} monotonic, align 8")
        w.branch(w.compare("icmp eq", state, 0), claim)
    else:
        start = add_length(Word.LOG_USED)
        end = w.binary("add", start, count)
        fits = w.raw(f"icmp uge {read(Word.LOG_CAPACITY, 'i64')}, {end.name}")
        w.branch(f"i1 {fits}", lambda: copy(at(read(Word.LOG_ADDRESS, "ptr"), start.name)), drop)
    w.do("ret void")
    parameters = ", ".join(["ptr %reports", *map(str, words)])
    return w.function(
        f"define internal {convention} void @{name}({parameters}) {inlining} nounwind"
    )
