"""Rule 3: the latency figures that are held against a budget."""

import math
from bisect import bisect_left
from collections.abc import Iterable
from itertools import accumulate
from operator import itemgetter

MIN_SAMPLES = 5


def percentiles(samples: Iterable[tuple[float, int]]) -> tuple[int | None, int | None]:
    """The p50 and p95 of (milliseconds, how many) pairs. The p95 is never the one slowest reply."""
    ordered = sorted(samples, key=itemgetter(0))
    so_far = list(accumulate(map(itemgetter(1), ordered)))
    if not (total := so_far[-1] if so_far else 0):
        return None, None

    def nth(place: int) -> int:
        return round(ordered[bisect_left(so_far, place)][0])

    p95 = nth(min(math.ceil(0.95 * total), total - 1)) if total >= MIN_SAMPLES else None
    return nth(math.ceil(total / 2)), p95
