"""One step from news to chains: count it, block on it, and publish what it changes."""

from collections.abc import Sequence

from django.db import connection
from django.utils import timezone

from evaluations import outages
from evaluations.assessing import republish
from evaluations.blocking import block_on_probes, block_on_reports
from evaluations.books import Books
from evaluations.counting import count_finished
from evaluations.health import Health
from evaluations.models import Job, Probe, ReportBatch, Schedule
from evaluations.reporting import count_reports
from routes import audit, blocklist, pins
from routes.models import Block, Pin, Served
from routes.pulse import decision
from routes.tables import first_row

_NEWS = " OR ".join(
    f"EXISTS (SELECT 1 FROM {model._meta.db_table} WHERE {condition})"
    for model, condition in (
        (Job, f"state = '{Job.DONE}'"),
        (ReportBatch, "body IS NOT NULL"),
        (Served, "review_at <= %(now)s"),
        (Block, "lifted_at IS NULL AND expires_at <= %(now)s"),
        (Pin, "lifted_at IS NULL AND expires_at <= %(now)s"),
    )
)
_PROBES_DUE = f"NOT EXISTS (SELECT 1 FROM {Schedule._meta.db_table} WHERE wake_at > %(now)s)"


def has_news(*, or_probes_due: bool = False) -> bool:
    """Asked several times a second, so it is one plain query."""
    now = connection.ops.adapt_datetimefield_value(timezone.now())
    condition = f"{_PROBES_DUE} OR {_NEWS}" if or_probes_due else _NEWS
    return bool(first_row(f"SELECT 1 WHERE {condition}", now=now))


def settle() -> None:
    """Safe to call from any process at any time."""
    with decision():
        books = Books()
        settle_in(books)
        books.save()


def settle_in(books: Books) -> None:
    freed = [block.route.name for block in blocklist.lift_expired()]
    due = {pin.chain_id for pin in pins.lift_expired()}
    expired = bool(freed or due)
    due.update(Served.objects.filter(review_at__lte=books.moment).values_list("pk", flat=True))

    was_down = _down(books) if Job.objects.filter(state=Job.DONE).exists() else set()
    probes = count_finished(books)
    moved = _judge_outages(books, was_down) if probes else []
    blocked = block_on_probes(books, {probe.suite for probe in probes})
    for chain in count_reports(books):
        blocked += block_on_reports(books, chain)
        due.add(chain.pk)
    if probes or freed or blocked:
        books.wake_scheduler()

    news = [*freed, *blocked, *moved, *_routes_of(books, probes)]
    due.update(chain.pk for chain in books.catalog.chains_with(*news))
    cause = "A block or pin expired." if expired else "The evidence changed."
    if blocked:
        cause = f"Blocked for breaking the contract: {', '.join(blocked)}."
    republish(books, [chain for chain in books.catalog.chains.values() if chain.pk in due], cause)


def outlook(books: Books) -> outages.Outlook:
    """Applies rule 7 to the health of every route that is being probed."""
    providers: dict[str, list[Health]] = {}
    for route, suite in books.subjects():
        track = books.tracks.read(route.pk, suite)
        if track.health.failures:
            books.tracks.edit(route.pk, suite)
        providers.setdefault(route.spec.provider, []).append(track.health)
    return outages.judge(providers)


def _routes_of(books: Books, probes: Sequence[Probe]) -> set[str]:
    return {books.routes_by_id[p.route_id].name for p in probes if p.route_id in books.routes_by_id}


def _down(books: Books) -> set[str]:
    return {r.name for r, suite in books.subjects() if books.tracks.read(r.pk, suite).health.down}


def _judge_outages(books: Books, was_down: set[str]) -> list[str]:
    """Returns the routes whose standing the judgement may have changed."""
    tracks = [(route, books.tracks.read(route.pk, suite)) for route, suite in books.subjects()]
    doubted = [route.name for route, track in tracks if track.health.doubtful]
    blind = outlook(books).blind
    if blind != bool(books.schedule.blind_since):
        books.schedule.blind_since = books.moment if blind else None
        action = "prober.blind" if blind else "prober.sighted"
        reason = "Most providers fail together, so rankings are held." if blind else ""
        audit.record(action, "prober", actor=audit.SYSTEM, reason=reason)

    details = {route.name: track.health.detail for route, track in tracks if track.health.down}
    moved = sorted(was_down ^ details.keys())
    for name in moved:
        down = name in details
        audit.record(
            "route.down" if down else "route.up",
            name,
            actor=audit.SYSTEM,
            reason=details.get(name, "Two probes in a row got through."),
            before={"down": not down},
            after={"down": down},
        )
    return [*moved, *doubted]
