"""The size of the processor's last level of cache."""

from __future__ import annotations

import functools
import os

_PROCESSORS = "/sys/devices/system/cpu"


@functools.cache
def last_level_bytes() -> int:
    """The sum over all the machine's level 3 caches, or 0 where the system does not tell."""

    def read(name: str) -> str:
        with open(f"{_PROCESSORS}/cpu0/cache/index3/{name}", encoding="ascii") as file:
            return file.read().strip()

    try:
        size = int(read("size").removesuffix("K")) << 10
        sharers = int(read("shared_cpu_map").replace(",", ""), 16).bit_count()
    except (OSError, ValueError):
        return 0
    return size * max(1, (os.cpu_count() or 1) // max(sharers, 1))
