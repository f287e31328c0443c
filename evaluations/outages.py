"""Rule 7: tells a route that is down from a prober that is cut off."""

from collections.abc import Mapping, Sequence

from msgspec import Struct

from evaluations.health import DOWN_AFTER, Health, blame


class Outlook(Struct, frozen=True):
    blind: bool  # Most providers are failing together.
    unheard: list[str]  # Providers to probe now, to learn whether the fault is ours.


def judge(providers: Mapping[str, Sequence[Health]]) -> Outlook:
    """Takes the health of each provider's probed routes, and marks those that are down."""
    through = {name: max(h.through_at for h in routes) for name, routes in providers.items()}
    open_runs = {
        name: [h for h in routes if h.failures and not h.down] for name, routes in providers.items()
    }
    failing = {
        name
        for name, runs in open_runs.items()
        # A rate limit or an unknown model is the provider speaking, so the path to it works.
        if any(
            h.failing_since > through[name] and h.reason not in ("rate_limited", "unknown_model")
            for h in runs
        )
    }
    working = {
        name: through[name]
        for name, routes in providers.items()
        if name not in failing and any(h.successes and not h.troubles for h in routes)
    }
    runs = [health for runs in open_runs.values() for health in runs]
    if len(failing) > max(1, len(working)):
        for health in runs:
            health.excused = True
        return Outlook(any(health.failures >= DOWN_AFTER for health in runs), [])

    heard_at = max(working.values(), default=None)
    in_doubt = 0.0
    for health in runs:
        if health.silent and heard_at is not None and heard_at < health.failing_since:
            in_doubt = max(in_doubt, health.failing_since if health.failures > 1 else 0.0)
        elif not health.excused:
            blame(health)
        elif (heard_at or 0) > health.failing_since:
            # The prober can see again. Only failures from here on are held against the route.
            health.excused, health.failures, health.doubtful = False, 1, []
    return Outlook(False, [name for name, at in working.items() if at < in_doubt])
