"""What gateways' reports show of one route in one chain, kept as bounded aggregates."""

import math
from collections.abc import Sequence

from msgspec import Struct, field

from evaluations.evidence import Evidence
from evaluations.health import DOWN_AFTER
from evaluations.latency import percentiles
from evaluations.live_breaches import LiveBreaches
from routeproof_client.reports import Attempt

LASTS_S = 3600
SLOT_S = 600
VOUCHES_S = 300  # How long a live success overrules failing probes.
_BUCKETS_PER_E = 25  # Latencies within about 4% share a bucket.


class Slot(Struct, array_like=True):
    start: float
    answered: int = 0
    failed: int = 0
    untimed_timeouts: int = 0
    buckets: dict[int, tuple[int, float]] = {}  # How many latencies, and their sum.


class Live(Struct):
    breaches: LiveBreaches = field(default_factory=LiveBreaches)
    scores: Evidence = field(default_factory=Evidence)
    slots: list[Slot] = []
    last_at: float = 0.0
    success_at: float = 0.0
    failures: int = 0  # In a row.

    def fresh_slots(self, now: float) -> list[Slot]:
        # All lapse together, so a route that was skipped for them is retried after a full hour.
        return self.slots if now < self.last_at + LASTS_S else []


def observe_attempts(live: Live, attempts: Sequence[Attempt], *, at: float) -> None:
    live.slots = [slot for slot in live.fresh_slots(at) if slot.start > at - LASTS_S]
    if not live.slots or at >= live.slots[-1].start + SLOT_S:
        live.slots.append(Slot(at))
    slot, live.last_at = live.slots[-1], max(live.last_at, at)
    for attempt in attempts:
        milliseconds = attempt.latency_ms
        if attempt.outcome == "inconclusive":
            continue
        if attempt.outcome != "unavailable":
            slot.answered += 1
            live.success_at, live.failures = at, 0
        else:
            slot.failed += 1
            live.failures += 1
            if attempt.reason != "timeout":
                continue
            slot.untimed_timeouts += milliseconds is None
            # It would have taken longer than the budget that it was given.
            milliseconds = milliseconds and milliseconds * 1.25
        if milliseconds is not None:
            bucket = int(math.log1p(milliseconds) * _BUCKETS_PER_E)
            count, total = slot.buckets.get(bucket, (0, 0.0))
            slot.buckets[bucket] = (count + 1, total + milliseconds)


def latency(live: Live, budget_ms: int | None, now: float) -> tuple[int | None, int | None]:
    slots = live.fresh_slots(now)
    timed = [(total / count, count) for slot in slots for count, total in slot.buckets.values()]
    untimed = sum(slot.untimed_timeouts for slot in slots) if budget_ms else 0
    return percentiles([*timed, ((budget_ms or 0) + 1, untimed)])


def vouches(live: Live, failing_since: float, now: float) -> bool:
    """Rule 7: live successes overrule failing probes."""
    return live.success_at > max(failing_since, now - VOUCHES_S) and live.failures < DOWN_AFTER


def next_lapse(live: Live, now: float) -> float:
    times = (live.last_at + LASTS_S, live.success_at + VOUCHES_S)
    return min((at for at in times if at > now), default=math.inf)
