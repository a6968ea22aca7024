"""The IR operations that only the CPU target has."""

from cubelet._ir import types
from cubelet._ir.nodes import Buffer, Constant
from cubelet._ir.opcode import Effect, Opcode, Role

LINE_BYTES = 64
FIRST = Constant(0, types.i64)
"""The offset of a local variable. LLVM keeps one in a register only if its offset needs no cast."""
"""The size of a cache line."""

prefetch = Opcode("prefetch", (Role.INDEX,), None, Effect.REPORT, detail=Buffer)
"""A hint that the buffer will be read at this offset. Any offset is safe."""
prefetch_near = Opcode("prefetch_near", (Role.INDEX,), None, Effect.REPORT, detail=Buffer)
"""The same, but into the first level of cache."""
streaming_store = Opcode(
    "streaming_store", (Role.INDEX, Role.ELEMENT), None, Effect.WRITE, detail=Buffer
)
"""A non-temporal store of whole cache lines, whose address must be aligned to one."""
stream_stores = Opcode("stream_stores", (Role.BOOL,), None, Effect.REPORT)
"""Asks that the rest of its region use non-temporal stores for outputs, if the flag is true."""
