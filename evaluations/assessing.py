"""Hands `routes` each route's standing in a chain, and has the result published."""

import math
from collections.abc import Collection
from datetime import UTC, datetime

from evaluations import health, live
from evaluations.books import Books, Track
from evaluations.coverage import Member
from evaluations.estimate import score_chain
from evaluations.evidence import MAX_SEGMENTS, Evidence
from routes.models import Chain, Pin, Served
from routes.publishing import publish
from routes.ranking import Candidate, Ranking, rank
from routes.requirements import Exclusion, unmet
from routes.specs import ChainSpec
from routes.standing import Service, Standing

WITNESS_GRACE_S = 60
REVIEW_S = 1800  # Evidence fades, so even a chain with no news is looked at this often.


def assess(books: Books, chains: Collection[Chain]) -> dict[str, Ranking]:
    """Each chain's ranking on the evidence as it stands. This writes nothing."""
    rows = Served.objects.filter(chain__in=chains).values_list("chain_id", "orders")
    return _assess_all(books, chains, dict(rows))


def republish(books: Books, chains: Collection[Chain], cause: str) -> None:
    """Call inside `decision`."""
    if not chains:
        return
    served = Served.objects.in_bulk([chain.pk for chain in chains])
    rankings = _assess_all(books, chains, {pk: row.orders for pk, row in served.items()})
    for chain in chains:
        lapses = [
            live.next_lapse(state, books.now) for state in books.live.group(chain.pk).values()
        ]
        times = [books.now + REVIEW_S, _unwitnessed_from(books, chain), *lapses]
        review_at = datetime.fromtimestamp(min(at for at in times if at > books.now), UTC)
        row = served.get(chain.pk) or Served(chain_id=chain.pk)
        publish(row, rankings[chain.name], cause=cause, review_at=review_at)


def service_of(track: Track, refuted: frozenset[str], budget_ms: int | None = None) -> Service:
    """From probes alone."""
    p50, p95 = health.latency(track.health, budget_ms)
    answered = track.health.answered
    return Service(
        p50_ms=p50,
        p95_ms=p95,
        availability=answered.count("1") / len(answered) if answered else None,
        down=track.health.down,
        refuted=refuted,
    )


def _assess_all(
    books: Books, chains: Collection[Chain], previous: dict[int, dict[str, list[str]]]
) -> dict[str, Ranking]:
    books.load(member.route for chain in chains for member in books.coverage.members[chain.name])
    books.live.load(chain.pk for chain in chains)
    pins = dict(Pin.active().values_list("chain_id", "routes"))
    return {
        chain.name: _assess(books, chain, previous.get(chain.pk, {}), pins.get(chain.pk, []))
        for chain in chains
    }


def _assess(
    books: Books, chain: Chain, previous: dict[str, list[str]], pinned: list[str]
) -> Ranking:
    spec, members = chain.spec, books.coverage.members[chain.name]
    reported = books.live.group(chain.pk)
    evidence: dict[str, Evidence] = {}
    services: dict[str, Service] = {}
    exclusions: dict[str, Exclusion | None] = {}
    for member in members:
        route = member.route
        track, seen = books.tracks.read(route.pk, member.suite), reported.get((chain.pk, route.pk))
        service = service_of(track, books.abilities.read(route.pk).refuted, spec.latency_budget_ms)
        if seen:
            service = _with_reports(service, track, seen, spec.latency_budget_ms, books.now)
        services[route.name] = service
        exclusions[route.name] = _exclusion(books, spec, member, service)
        if spec.rank_by == "reports":  # Rule 8: one source of quality.
            evidence[route.name] = seen.scores if seen else Evidence()
        else:
            on_suite = member.suite == spec.suite or spec.kind == "liveness"
            evidence[route.name] = track.evidence if on_suite else Evidence()

    pool = [name for name, exclusion in exclusions.items() if not exclusion]
    scores = score_chain(
        evidence, now=books.now, pool=pool, segments=_segments(books, spec, evidence)
    )
    candidates = {
        route.name: Candidate(
            route.spec,
            books.catalog.provider_of(route).spec,
            Standing(scores[route.name], services[route.name]),
            exclusions[route.name],
        )
        for route in (member.route for member in members)
    }
    prefer = _preferences(spec, candidates)
    return rank(
        spec,
        candidates,
        previous=previous,
        pinned=pinned,
        prefer=prefer,
        breaching=_unwitnessed_from(books, chain) <= books.now,
    )


def _unwitnessed_from(books: Books, chain: Chain) -> float:
    """Rule 6: from when the chain is degraded. A tripped route that had a witness is blocked."""
    if chain.spec.kind == "liveness":
        return math.inf
    tests, reported = [], books.live.group(chain.pk)
    for member in books.coverage.members[chain.name]:
        if member.exclusion or books.block_in(chain.spec, member.route):
            continue
        seen = reported.get((chain.pk, member.route.pk))
        if seen and seen.breaches.tripped and seen.fresh_slots(books.now):
            return 0
        evidence = books.tracks.read(member.route.pk, member.suite).evidence
        tests += [evidence.test] if evidence.samples else []
    since = min((test.suspect_since or 0 for test in tests if test.tripped), default=math.inf)
    # While some route looks sound, it is about to be asked, and will most likely bear witness.
    return since + WITNESS_GRACE_S * any(not test.level for test in tests)


def _exclusion(
    books: Books, chain: ChainSpec, member: Member, service: Service
) -> Exclusion | None:
    if block := books.block_in(chain, member.route):
        by = "automatically" if block.automatic else f"by {block.actor}"
        return "blocked", f"Blocked {by}: {block.reason}"
    if member.exclusion or not service.refuted:
        return member.exclusion
    provider = books.catalog.provider_of(member.route).spec
    return unmet(chain, provider, member.route.spec, service.refuted)


def _with_reports(
    probed: Service, track: Track, seen: live.Live, budget_ms: int | None, now: float
) -> Service:
    """Real turns are longer than probes, so the higher latency counts."""
    p50, p95 = live.latency(seen, budget_ms, now)
    slots = seen.fresh_slots(now)
    answered = track.health.answered.count("1") + sum(slot.answered for slot in slots)
    attempts = len(track.health.answered) + sum(slot.answered + slot.failed for slot in slots)
    return Service(
        p50_ms=_higher(probed.p50_ms, p50),
        p95_ms=_higher(probed.p95_ms, p95),
        availability=answered / attempts if attempts else None,
        down=probed.down and not live.vouches(seen, track.health.failing_since, now),
        refuted=probed.refuted,
    )


def _higher(*figures: int | None) -> int | None:
    return max((figure for figure in figures if figure is not None), default=None)


def _segments(books: Books, chain: ChainSpec, evidence: dict[str, Evidence]) -> list[str]:
    if chain.rank_by == "reports":
        tags = {tag for one in evidence.values() for tag in one.segments}
        return sorted(tags)[:MAX_SEGMENTS]
    cases = books.coverage.cases.get(chain.suite, {}).values()
    return sorted({case.segment for case in cases if case.segment})


def _preferences(chain: ChainSpec, candidates: dict[str, Candidate]) -> dict[str, float] | None:
    if chain.prefer == "price":
        from evaluations.probing.prices import estimate_cost

        return {name: estimate_cost(c.route, c.provider) for name, c in candidates.items()}
    return {name: float(place) for place, name in enumerate(chain.prefer or ())} or None
