"""What each unit counts of a pipeline's copies."""

from __future__ import annotations

from typing import Any

COUNTERS = ISSUED, WAITED, BROKEN, STARTED, COPIER_STALLED, UNIT_STALLED = tuple(range(6))
"""After a fault a pipeline is broken and copies nothing, so `STARTED` may lag `ISSUED`."""


def reset(counters: Any) -> None:
    for counter in COUNTERS:
        counters[counter] = 0
