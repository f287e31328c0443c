"""Rule 11: a plain sentence for each place and each skip, beside the figures behind it."""

from msgspec import Struct

from routeproof_client.chain import Chain, SkipReason
from routeproof_client.choice import is_over_budget
from routes import ordering
from routes.ranking import Candidate, Ranking
from routes.standing import Score


class Explanation(Struct, frozen=True, kw_only=True):
    route: str
    position: int | None  # None where it is skipped.
    skipped: SkipReason | None
    why: str
    quality: float
    low: float
    high: float
    measured: bool
    samples: int
    recent_passes: int
    recent_probes: int
    evidence_age_s: int | None
    p50_ms: int | None
    p95_ms: int | None
    availability: float | None


def explain(
    ranking: Ranking, *, now: float, chosen: Chain | None = None, segment: str | None = None
) -> list[Explanation]:
    """Hops in order, then skips. `chosen` is the chain as `choose` gave it for some request."""
    chain = chosen or ranking.chain
    segment = segment if segment in chain.segments else None
    names = [hop.route for hop in chain.hops]
    scores = {name: c.standing.score for name, c in ranking.candidates.items()}
    rows: list[tuple[str, int | None, SkipReason | None, str]] = [
        (name, index + 1, None, _placed(ranking, chain, scores, names, index, segment))
        for index, name in enumerate(names)
    ]
    rows += [
        (
            skip.route,
            None,
            skip.reason,
            _skipped(ranking.candidates[skip.route], skip.reason, chain),
        )
        for skip in chain.skipped
    ]
    explanations = []
    for name, position, skipped, why in rows:
        score, service = scores[name], ranking.candidates[name].standing.service
        age = None if score.evidence_at is None else max(0, round(now - score.evidence_at))
        explanations.append(
            Explanation(
                route=name,
                position=position,
                skipped=skipped,
                why=why,
                quality=round(score.segments.get(segment or "", score.quality), 4),
                low=round(score.low, 4),
                high=round(score.high, 4),
                measured=score.measured,
                samples=score.samples,
                recent_passes=score.passes,
                recent_probes=score.recent,
                evidence_age_s=age,
                p50_ms=service.p50_ms,
                p95_ms=service.p95_ms,
                availability=service.availability,
            )
        )
    return explanations


def explain_status(chain: Chain) -> str:
    if chain.status == "empty":
        return "No route can be served, so gateways have nowhere to send requests."
    if chain.breaching:
        return (
            "Routes are breaking the contract, and no other route does clearly better on the same "
            "tasks. Nothing is blocked for it: check the suite and the callers too."
        )
    if chain.status == "degraded":
        return "Every usable route is down or over budget. They are served with long timeouts."
    return "Serving."


def _placed(
    ranking: Ranking,
    chain: Chain,
    scores: dict[str, Score],
    names: list[str],
    index: int,
    segment: str | None,
) -> str:
    name = names[index]
    score, service = scores[name], ranking.candidates[name].standing.service
    if service.down or is_over_budget(service.p95_ms, chain.budget_ms):
        return f"It is {'down' if service.down else 'over budget'}, and served for want of another."
    if name in ranking.pinned:
        return "An operator pinned it here."
    if ranking.spec.kind == "liveness":
        typical = "not known yet" if service.p50_ms is None else f"typically {service.p50_ms:,} ms"
        return f"A liveness chain orders by latency, and this route's is {typical}."
    if not score.samples:
        return "No verdicts yet, so it sits at the middle of the measured routes."

    evidence = _evidence(score)
    if index + 1 < len(names) and scores[behind := names[index + 1]].samples:
        cause = ordering.why_ahead(name, behind, scores, prefer=ranking.prefer, segment=segment)
        if cause == "preferred":
            return f"As good as {behind}, and preferred: {evidence}."
        if cause == "held":
            return f"Keeps its place, as {behind} is not clearly better: {evidence}."
    if index == 0:
        slow = any(skip.hop and skip.hop.rank < chain.hops[0].rank for skip in chain.skipped)
        among = " of the routes that are up and within budget" if slow else ""
        return f"The best quality{among}: {evidence}."
    return f"Next in quality after {names[index - 1]}: {evidence}."


def _skipped(candidate: Candidate, reason: SkipReason, chain: Chain) -> str:
    score, service = candidate.standing.score, candidate.standing.service
    if candidate.exclusion:
        return candidate.exclusion[1]
    if reason == "low_quality":
        return f"Scores under half of the best route, so speed cannot help it: {_evidence(score)}."
    if reason == "over_budget":
        return f"Its p95 of {service.p95_ms:,} ms is over the budget of {chain.budget_ms:,} ms."
    if reason == "down":
        return "Three probes in a row did not get through. It returns when two do."
    if reason == "context":
        return "Its context is not known to be large enough for this request."
    return "It lacks a capability that this request requires."


def _evidence(score: Score) -> str:
    seen = f"passed {score.passes} of its last {score.recent} probes"
    text = seen if score.recent else f"scored on {score.samples:,} live requests"
    return text if score.measured else f"{text}, too few to call it measured"
