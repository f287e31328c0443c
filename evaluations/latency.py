"""Rule 3: the latency figures that are held against a budget."""

import math
from collections.abc import Iterable

MIN_SAMPLES = 5


def percentiles(samples: Iterable[tuple[float, int]]) -> tuple[int | None, int | None]:
    """The p50 and p95 of (milliseconds, how many) pairs. The p95 is never the one slowest reply."""
    ordered = sorted(samples)
    total = sum(count for _, count in ordered)
    if not total:
        return None, None
    p50 = _nth(ordered, math.ceil(total / 2))
    if total < MIN_SAMPLES:
        return p50, None
    return p50, _nth(ordered, min(math.ceil(0.95 * total), total - 1))


def _nth(ordered: list[tuple[float, int]], place: int) -> int:
    for milliseconds, count in ordered:
        if (place := place - count) <= 0:
            return round(milliseconds)
    raise ValueError("There are not that many samples.")
