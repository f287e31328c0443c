"""Whether and how fast a route answers its probes, and how long to leave it alone when it fails."""

from msgspec import Struct

from evaluations.latency import percentiles
from routeproof_client.verdicts import SCORED, Verdict

DOWN_AFTER = 3
UP_AFTER = 2
LATENCY_SAMPLES = 40
LATENCY_FRESH_S = 2 * 3600  # Older samples go, as long as a quarter of the window is left.
AVAILABILITY_SAMPLES = 50
MAX_RETRY_AFTER_S = 3600
NO_LATENCY: tuple[int | None, int | None] = (None, None)

# With no reply at all, the fault may be the prober's own network.
_SILENT = ("unreachable", "timeout")
_ANSWERED = ("truncated", "content_filter", "grader_failed")


class Sample(Struct, array_like=True, gc=False):
    at: float
    ms: int
    timed_out: bool = False


class Health(Struct, omit_defaults=True):
    latencies: list[Sample] = []
    answered: str = ""  # 1 or 0 for each recent probe.
    down: bool = False
    through_at: float = 0.0  # The start of the last probe that got through.
    successes: int = 0  # These three count runs.
    failures: int = 0
    troubles: int = 0  # Inconclusive verdicts.
    failing_since: float = 0.0
    silent: bool = False  # No probe in this run of failures got any reply.
    excused: bool = False  # This run met an outage of most providers.
    doubtful: list[Sample] = []  # This run's timeouts, until they are known to be the route's.
    reason: str = ""  # The last verdict that was not scored, until one is.
    detail: str = ""
    last_at: float = 0.0
    retry_at: float = 0.0


def observe(
    health: Health,
    verdict: Verdict,
    *,
    started: float,
    at: float,
    latency_ms: int | None,
    retry_after_s: float | None = None,
) -> None:
    scored = verdict.outcome in SCORED
    health.last_at = max(health.last_at, at)
    health.reason, health.detail = ("", "") if scored else (verdict.reason, verdict.detail)
    if scored or verdict.outcome == "inconclusive":
        health.troubles = 0 if scored else health.troubles + 1
    if retry_after_s:
        health.retry_at = max(health.retry_at, at + min(retry_after_s, MAX_RETRY_AFTER_S))

    if scored or verdict.reason in _ANSWERED:
        _got_through(health, started)
        if latency_ms is not None:
            _add_latencies(health, [Sample(at, latency_ms)])
    elif verdict.outcome == "unavailable" or verdict.reason == "unknown_model":
        if not health.failures:
            health.failing_since, health.silent = at, True
        health.failures, health.successes = health.failures + 1, 0
        health.silent &= verdict.reason in _SILENT
        health.answered = f"{health.answered}0"[-AVAILABILITY_SAMPLES:]
        if verdict.reason == "timeout" and not health.down:
            health.doubtful = [
                *health.doubtful[-LATENCY_SAMPLES:],
                Sample(at, latency_ms or 0, True),
            ]


def blame(health: Health) -> None:
    """The present run of failures is the route's own."""
    health.down |= health.failures >= DOWN_AFTER
    _count_timeouts(health)


def latency(health: Health, budget_ms: int | None) -> tuple[int | None, int | None]:
    """The p50 and p95. A timeout counts as over the budget, whatever that is."""
    return percentiles(
        (max(sample.ms, budget_ms or 0) + 1 if sample.timed_out else sample.ms, 1)
        for sample in health.latencies
    )


def ready_at(health: Health, interval_s: float) -> float:
    """When to probe again. `interval_s` is the usual gap between a route's probes."""
    run = health.failures or health.troubles
    if not run:
        return health.retry_at
    # An outage ends by itself, so keep looking. A bad key or request waits for a person.
    longest = 6 if health.troubles >= run else 1
    gaps = min(longest, 2 ** min(run - 1, 10) / 20)
    return max(health.retry_at, health.last_at + gaps * interval_s)


def _got_through(health: Health, started: float) -> None:
    health.through_at = max(health.through_at, started)
    health.answered = f"{health.answered}1"[-AVAILABILITY_SAMPLES:]
    _count_timeouts(health)
    if health.down and health.failures:  # Those timeouts were an outage, and say nothing of speed.
        health.latencies = [
            s for s in health.latencies if not s.timed_out or s.at < health.failing_since
        ]
    health.successes, health.failures, health.excused = health.successes + 1, 0, False
    health.down &= health.successes < UP_AFTER


def _count_timeouts(health: Health) -> None:
    if not health.excused:
        _add_latencies(health, health.doubtful)
    health.doubtful = []


def _add_latencies(health: Health, samples: list[Sample]) -> None:
    kept = [*health.latencies, *samples][-LATENCY_SAMPLES:]
    while len(kept) > LATENCY_SAMPLES // 4 and kept[-1].at - kept[0].at > LATENCY_FRESH_S:
        del kept[0]
    health.latencies = kept
