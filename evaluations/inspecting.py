"""Read-only answers about one chain or route, for commands, the API and pages alike."""

from msgspec import Struct

from evaluations.abilities import PLAIN
from evaluations.assessing import assess, service_of
from evaluations.books import Books
from evaluations.estimate import own_score
from routes import comparison
from routes.explaining import Explanation, explain, explain_status
from routes.models import Pin, Route, Served
from routes.ranking import Ranking
from routes.standing import Score, Service
from routes.validation import Invalid


class PinReport(Struct, frozen=True):
    routes: list[str]
    actor: str
    reason: str
    expires_at: str


class ChainReport(Struct, frozen=True, kw_only=True):
    chain: str
    version: int
    status: str
    summary: str
    pin: PinReport | None
    routes: list[Explanation]


class SuiteReport(Struct, frozen=True, kw_only=True):
    suite: str
    score: Score
    service: Service
    trouble: str  # The reason for the last verdict, where that was not scored.
    detail: str


class RouteReport(Struct, frozen=True, kw_only=True):
    route: str
    blocked: bool
    suites: list[SuiteReport]
    capabilities: dict[str, str]  # Each one that it declares: declared, verified or refuted.
    only_mode: str | None  # `plain` or `streamed`, where just one of them works.


def chain_reports(books: Books, names: list[str]) -> list[ChainReport]:
    """With no names, every chain."""
    chains = [books.catalog.chain(name) for name in names or books.catalog.chains]
    versions = dict(Served.objects.values_list("chain_id", "version"))
    pins = {
        pin.chain_id: PinReport(pin.routes, pin.actor, pin.reason, pin.expires_at.isoformat())
        for pin in Pin.active()
        if pin.expires_at
    }
    return [
        ChainReport(
            chain=chain.name,
            version=versions[chain.pk],
            status=ranking.chain.status,
            summary=explain_status(ranking.chain),
            pin=pins.get(chain.pk),
            routes=explain(ranking, now=books.now),
        )
        for chain, ranking in zip(chains, assess(books, chains).values(), strict=True)
    ]


def ranking_of(books: Books, name: str) -> Ranking:
    return assess(books, [books.catalog.chain(name)])[name]


def compare(
    ranking: Ranking, *, alpha: float = comparison.ALPHA, reference_ms: float | None = None
) -> list[comparison.Ranking]:
    """Our order, then the latency rules'. Those know no blocklist, so blocked routes take part."""
    latency = {name: c.standing.service.p50_ms for name, c in ranking.candidates.items()}
    rows = [
        (name, round(c.standing.score.quality, 4), latency[name])
        for name, c in ranking.candidates.items()
        if not c.standing.service.down and (not c.exclusion or c.exclusion[0] == "blocked")
    ]
    ours = [
        comparison.Placing(hop.route, hop.quality, hop.quality, latency[hop.route])
        for hop in ranking.chain.hops
    ]
    try:
        theirs = comparison.compare(
            rows,
            alpha=alpha,
            reference_ms=ranking.spec.latency_budget_ms if reference_ms is None else reference_ms,
        )
    except ValueError as error:
        raise Invalid(("", str(error))) from None
    return [comparison.ranking("routeproof", "quality, with latency as a budget", ours), *theirs]


def route_report(books: Books, route: Route) -> RouteReport:
    able = books.abilities.read(route.pk)
    only = "plain" if "streaming" in able.refuted else "streamed" if PLAIN in able.refuted else None
    return RouteReport(
        route=route.name,
        blocked=route.pk in books.blocks,
        suites=[
            SuiteReport(
                suite=suite,
                score=own_score(track.evidence, books.now),
                service=service_of(track, able.refuted),
                trouble=track.health.reason,
                detail=track.health.detail,
            )
            for (_, suite), track in sorted(books.tracks.group(route.pk).items())
            if track.health.answered or track.health.reason
        ],
        capabilities={name: able[name].state for name in books.coverage.capabilities(route)},
        only_mode=only,
    )
