"""Takes gateways' reports: onto disk at once, and into the evidence when next settling."""

from collections import Counter, defaultdict
from collections.abc import Iterable

import msgspec
from django.db import IntegrityError, transaction

from evaluations import history, live
from evaluations.books import Books
from evaluations.estimate import own_score
from evaluations.evidence import observe_scores
from evaluations.live_breaches import observe_requests
from evaluations.models import ReportBatch
from routeproof_client.reports import Attempt, Batch, Request
from routes.models import Chain

BATCHES_AT_ONCE = 100

decode_batch = msgspec.json.Decoder(Batch).decode


def accept(batch: Batch) -> bool:
    """Returns once the batch is on disk. False means that it already was."""
    try:
        with transaction.atomic():
            ReportBatch.objects.create(
                gateway=batch.gateway, batch_id=batch.batch_id, body=msgspec.json.encode(batch)
            )
    except IntegrityError:
        return False
    return True


def count_reports(books: Books) -> list[Chain]:
    """Call inside `decision`. Returns the chains that had news."""
    waiting = ReportBatch.objects.filter(body__isnull=False).order_by("pk")[:BATCHES_AT_ONCE]
    rows = list(waiting.values_list("pk", "at", "body"))
    by_chain: dict[str, list[Request]] = defaultdict(list)
    for _, _, body in rows:
        for request in decode_batch(body or b"").requests:
            by_chain[request.chain].append(request)
    chains = [books.catalog.chains[name] for name in by_chain if name in books.catalog.chains]
    books.live.load(chain.pk for chain in chains)
    history.add(
        [
            entry
            for chain in chains
            for entry in _count(books, chain, by_chain[chain.name], rows[-1][1].timestamp())
        ]
    )
    if rows:
        ReportBatch.objects.filter(pk__in=[row[0] for row in rows]).update(body=None)
    return chains


def _count(
    books: Books, chain: Chain, requests: list[Request], at: float
) -> Iterable[history.Entry]:
    members = {
        member.route.name: member
        for member in books.coverage.members[chain.name]
        if not member.exclusion and not books.block_in(chain.spec, member.route)
    }
    attempts: dict[str, list[Attempt]] = defaultdict(list)
    scores: dict[tuple[str, str | None], list[float]] = defaultdict(list)
    outcomes = []
    for request in requests:
        known = [attempt for attempt in request.attempts if attempt.route in members]
        outcomes.append([(attempt.route, attempt.outcome) for attempt in known])
        for attempt in known:
            attempts[attempt.route].append(attempt)
        # Rule 8: later hops see only the hard requests, so only first hops are scored.
        if known and (first := known[0]) is request.attempts[0] and first.score is not None:
            scores[first.route, request.segment].append(first.score)

    states = {name: books.live.edit(chain.pk, members[name].route.pk) for name in attempts}
    if chain.spec.kind != "liveness":
        observe_requests(
            {name: state.breaches for name, state in states.items()},
            outcomes,
            at=at,
            tolerated=books.catalog.probing.tolerated_breach_rate,
        )
    for (name, segment), given in scores.items():
        observe_scores(
            states[name].scores, at=at, total=sum(given), count=len(given), segment=segment
        )
    for name, state in states.items():
        member = members[name]
        live.observe_attempts(state, attempts[name], at=at)
        if any(attempt.outcome == "breach" for attempt in attempts[name]):
            books.tracks.edit(member.route.pk, member.suite).suspected_at = at
            books.wake_scheduler()
        yield history.Entry(
            route_id=member.route.pk,
            source=history.live_source(chain.name),
            at=at,
            reasons=Counter(attempt.reason for attempt in attempts[name]),
            score=own_score(state.scores, at) if state.scores.samples else None,
            latency=live.latency(state, chain.spec.latency_budget_ms, at),
        )
