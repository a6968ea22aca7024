"""The one lock on compilation."""

import os
import threading

compiling = threading.RLock()
"""Held to compile anything. LLVM takes one caller at a time, and a fork must not catch it busy."""

if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=compiling.acquire,
        after_in_parent=compiling.release,
        after_in_child=compiling.release,
    )
