"""Rule 6 for gateways' reports: whether a route's live breaches are its own fault.

Live breaches come in clusters (one conversation, one bad minute), so the sequential test steps
once for each group of attempts, and no one group can move it far.
"""

from collections.abc import Iterable, Mapping, MutableMapping, Sequence

from msgspec import Struct

from evaluations.breaches import Finding
from evaluations.evidence import TOLERATED

GROUP = 20
SLACK = 0.09  # A group counts against a route when it breaches this much more than is tolerated.
MAX_STEP = 4.0
THRESHOLD = 25.0
WITNESS_PASSES = 20
CLEARLY_LESS = 3

Request = Sequence[tuple[str, str]]  # The (route, outcome) of each attempt at one request.


class Testimony(Struct, array_like=True):
    """What another route did with the requests that this one breached."""

    passes: int = 0
    breaches: int = 0


class LiveBreaches(Struct):
    """One route in one chain."""

    level: float = 0.0
    tripped: bool = False
    group_attempts: int = 0
    group_breaches: int = 0
    since: float | None = None  # The fields from here on cover the present run of breaches.
    attempts: int = 0
    breaches: int = 0
    others: dict[str, Testimony] = {}


def observe_requests(
    states: MutableMapping[str, LiveBreaches],
    requests: Iterable[Request],
    *,
    at: float,
    tolerated: float = TOLERATED,
) -> None:
    """Adds one chain's requests, in order. A route with no state in `states` is given one."""
    for request in requests:
        for route, outcome in request:
            if outcome not in ("pass", "breach", "wrong"):
                continue
            state = states.get(route) or states.setdefault(route, LiveBreaches())
            state.attempts += 1
            state.group_attempts += 1
            if outcome == "breach":
                _add_breach(state, route, request, at)
            if state.group_attempts == GROUP:
                _close_group(state, tolerated)


def review_live(states: Mapping[str, LiveBreaches]) -> dict[str, Finding]:
    """Takes the unblocked routes of one chain, and has an entry for each one that has tripped."""
    return {
        route: Finding(
            witness=_witness(state, states),
            breaches=state.breaches,
            attempts=state.attempts,
            since=state.since,
        )
        for route, state in states.items()
        if state.tripped and state.since is not None
    }


def _add_breach(state: LiveBreaches, route: str, request: Request, at: float) -> None:
    state.breaches += 1
    state.group_breaches += 1
    if state.since is None:
        state.since = at
    for other, outcome in request:
        if other != route and outcome in ("pass", "breach"):
            testimony = state.others.setdefault(other, Testimony())
            testimony.passes += outcome == "pass"
            testimony.breaches += outcome == "breach"


def _close_group(state: LiveBreaches, tolerated: float) -> None:
    step = min(MAX_STEP, state.group_breaches - GROUP * (tolerated + SLACK))
    state.level = min(max(0.0, state.level + step), THRESHOLD)
    state.tripped = state.level >= (THRESHOLD / 2 if state.tripped else THRESHOLD)
    state.group_attempts = state.group_breaches = 0
    if not state.level:
        state.since, state.attempts, state.breaches, state.others = None, 0, 0, {}


def _witness(state: LiveBreaches, states: Mapping[str, LiveBreaches]) -> str | None:
    rate = state.breaches / state.attempts
    for other, seen in state.others.items():
        clearly_less = seen.breaches * CLEARLY_LESS < rate * (seen.passes + seen.breaches)
        if other in states and seen.passes >= WITNESS_PASSES and clearly_less:
            return other
    return None
