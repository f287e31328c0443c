"""From each route's standing to the chain that gateways get. No Django, clock or network."""

import math
from collections.abc import Mapping, Sequence

from msgspec import Struct

from routeproof_client.chain import Chain, Hop, Skip
from routeproof_client.choice import UNBUDGETED_TIMEOUT_MS, choose
from routes import ordering
from routes.requirements import Exclusion, declared
from routes.specs import ChainSpec, ProviderSpec, RouteSpec
from routes.standing import Score, Standing

OVERALL = ""  # The key of the order that is for no segment.
LITTLE_KNOWN = 0.15  # A credible interval wider than this is worth exploring.
LIVENESS_MARGIN = 0.8  # A liveness route keeps its place until another is a fifth faster.


class Candidate(Struct, frozen=True):
    route: RouteSpec
    provider: ProviderSpec
    standing: Standing
    exclusion: Exclusion | None = None  # A block, or a requirement that it does not meet.


class Ranking(Struct, frozen=True, kw_only=True):
    spec: ChainSpec
    candidates: Mapping[str, Candidate]
    chain: Chain  # Its version is 0 until it is published.
    orders: dict[str, list[str]]  # By segment, before any pin.
    pinned: Sequence[str]
    prefer: Mapping[str, float] | None


def rank(
    spec: ChainSpec,
    candidates: Mapping[str, Candidate],
    *,
    previous: Mapping[str, Sequence[str]],
    pinned: Sequence[str] = (),
    prefer: Mapping[str, float] | None = None,
    breaching: bool = False,
) -> Ranking:
    eligible = {name: c for name, c in candidates.items() if not c.exclusion}
    scores = {name: c.standing.score for name, c in eligible.items()}
    if spec.kind == "liveness":
        weak, orders = set(), {OVERALL: _by_latency(eligible, previous.get(OVERALL, ()))}
    else:
        weak = ordering.too_weak(scores)
        strong = {name: score for name, score in scores.items() if name not in weak}
        orders = _by_quality(strong, previous, prefer)
    served = {segment: _under_pin(order, pinned) for segment, order in orders.items()}
    explore = spec.explore if spec.rank_by == "reports" and not pinned else 0.0
    chain = Chain(
        chain=spec.name,
        version=0,
        status="ok",
        kind=spec.kind,
        budget_ms=spec.latency_budget_ms,
        explore=explore,
        breaching=breaching,
        hops=tuple(
            _hop(eligible[name], place, explore > 0)
            for place, name in enumerate(served.pop(OVERALL), 1)
        ),
        segments={segment: tuple(order) for segment, order in served.items()},
        skipped=tuple(
            Skip(name, c.exclusion[0] if c.exclusion else "low_quality")
            for name, c in candidates.items()
            if c.exclusion or name in weak
        ),
    )
    return Ranking(
        spec=spec,
        candidates=candidates,
        chain=choose(chain),
        orders=orders,
        pinned=pinned,
        prefer=prefer,
    )


def _by_quality(
    scores: Mapping[str, Score],
    previous: Mapping[str, Sequence[str]],
    prefer: Mapping[str, float] | None,
) -> dict[str, list[str]]:
    orders = {OVERALL: ordering.order(scores, previous=previous.get(OVERALL, ()), prefer=prefer)}
    for segment in sorted({segment for score in scores.values() for segment in score.segments}):
        weak = ordering.too_weak(scores, segment)
        orders[segment] = ordering.order(
            {name: score for name, score in scores.items() if name not in weak},
            previous=previous.get(segment, orders[OVERALL]),
            prefer=prefer,
            segment=segment,
        )
    return orders


def _by_latency(candidates: Mapping[str, Candidate], previous: Sequence[str]) -> list[str]:
    """Rule 10."""

    def latency(name: str) -> float:
        p50 = candidates[name].standing.service.p50_ms
        return math.inf if p50 is None else p50

    order: list[str] = []
    for name in dict.fromkeys([*previous, *candidates]):
        if name in candidates:
            beaten = (
                i for i, n in enumerate(order) if latency(name) < latency(n) * LIVENESS_MARGIN
            )
            order.insert(next(beaten, len(order)), name)
    return order


def _under_pin(order: list[str], pinned: Sequence[str]) -> list[str]:
    """A pin only reorders, so it cannot bring back a route that was removed."""
    places = {name: place for place, name in enumerate(pinned)}
    return sorted(order, key=lambda name: places.get(name, len(places)))


def _hop(candidate: Candidate, place: int, exploring: bool) -> Hop:
    route, provider = candidate.route, candidate.provider
    score, service = candidate.standing.score, candidate.standing.service
    return Hop(
        route=route.name,
        provider=provider.name,
        protocol=provider.protocol,
        base_url=provider.base_url,
        model=route.model,
        extra_body=route.extra_body,
        timeout_ms=UNBUDGETED_TIMEOUT_MS,
        quality=round(score.quality, 4),
        measured=score.measured,
        latency_ms=service.p95_ms,
        capabilities=tuple(c for c in declared(provider, route) if c not in service.refuted),
        context_tokens=route.context_tokens,
        rank=place,
        down=service.down,
        explore=exploring and (not score.measured or score.high - score.low > LITTLE_KNOWN),
        query=provider.query,
        api_key_header=provider.api_key_header,
        api_key_env=provider.api_key_env,
    )
