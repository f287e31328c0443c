"""Counts finished probes into the evidence and the history. Call inside `decision`."""

from collections.abc import Sequence

import msgspec

from evaluations import abilities, health, history, spend
from evaluations.books import Books, Track
from evaluations.coverage import CHECKS, PING
from evaluations.estimate import own_score
from evaluations.evidence import Evidence, observe
from evaluations.models import Job, Probe, ProbeTranscript
from evaluations.results import Result
from routeproof_client.verdicts import SCORED
from routes import audit
from routes.models import Route
from routes.standing import Score

BATCH = 500


def count_finished(books: Books) -> list[Probe]:
    """A job is deleted in the transaction that counts it, so it counts exactly once."""
    jobs = list(Job.objects.filter(state=Job.DONE).order_by("pk")[:BATCH])
    if not jobs:
        return []
    finished = [(job, msgspec.json.decode(job.result or b"", type=Result)) for job in jobs]
    finished.sort(key=lambda pair: pair[1].at)
    probes = count(books, finished)
    Job.objects.filter(pk__in=[job.pk for job in jobs]).delete()
    return probes


def count(books: Books, finished: Sequence[tuple[Job, Result]]) -> list[Probe]:
    routes = books.routes_by_id
    books.load(routes[job.route_id] for job, _ in finished if job.route_id in routes)
    probes, entries = [], []
    for job, result in finished:
        assert job.started_at
        started, route = job.started_at.timestamp(), routes.get(job.route_id)
        score, latency = None, health.NO_LATENCY
        if route and job.suite == CHECKS:
            _count_check(books, route, job.case, result, started)
        elif route and _is_evidence(books, route, job, started):
            track = books.tracks.edit(route.pk, job.suite)
            score = _count_probe(books, route, track, job, result, started)
            latency = health.latency(track.health, None)
        _charge(books, job, result)
        probes.append(_probe(job, result, score))
        entries.append(
            history.Entry(
                route_id=job.route_id,
                source=job.suite,
                at=result.at,
                reasons={result.verdict.reason: 1},
                score=score,
                latency=latency,
                input_tokens=result.input_tokens,
                output_tokens=result.output_tokens,
                cost_usd=result.cost_usd,
            )
        )
    Probe.objects.bulk_create(probes)
    ProbeTranscript.objects.bulk_create(
        ProbeTranscript(probe=probe, data=job.transcript)
        for probe, (job, _) in zip(probes, finished, strict=True)
        if job.transcript
    )
    history.add(entries)
    return probes


def _is_evidence(books: Books, route: Route, job: Job, started: float) -> bool:
    """A hand test of a blocked route is kept and shown, but the route starts neutral anyway."""
    since = max(books.tracks.read(route.pk, job.suite).since, books.abilities.read(route.pk).since)
    return started >= since and (job.suite == PING or not books.blocked_from(job.suite, route))


def _count_probe(
    books: Books, route: Route, track: Track, job: Job, result: Result, started: float
) -> Score | None:
    verdict = result.verdict
    health.observe(
        track.health,
        verdict,
        started=started,
        at=result.at,
        latency_ms=result.latency_ms,
        retry_after_s=result.retry_after_s,
    )
    observe(
        track.evidence,
        at=result.at,
        started=started,
        case=job.case,
        outcome=verdict.outcome,
        segment=result.segment,
        tolerated=books.catalog.probing.tolerated_breach_rate,
    )
    if result.cost_usd or verdict.outcome in SCORED:
        track.cost_usd = max(result.cost_usd, 0.98 * (track.cost_usd or 0.0))

    if job.suite != PING:  # A hollow route passes pings, so they can vouch for neither mode.
        able = books.abilities.edit(route.pk)
        before = able.refuted
        abilities.observe_probe(
            able, verdict, at=result.at, streamed=result.streamed, owed_calls=result.owed_calls
        )
        _note_refutations(books, route, before)
    return own_score(track.evidence, result.at) if verdict.outcome in SCORED else None


def _count_check(books: Books, route: Route, name: str, result: Result, started: float) -> None:
    able = books.abilities.edit(route.pk)
    if started >= able.since:
        before = able.refuted
        abilities.observe_check(able, name, result.verdict, at=result.at)
        _note_refutations(books, route, before)


def _note_refutations(books: Books, route: Route, before: frozenset[str]) -> None:
    able = books.abilities.read(route.pk)
    for name in sorted(before ^ able.refuted):
        refuted = name not in before
        audit.record(
            "route.capability_refuted" if refuted else "route.capability_restored",
            route.name,
            actor=audit.SYSTEM,
            reason=able[name].detail if refuted else "It passed two checks in a row.",
            before={name: "declared" if refuted else "refuted"},
            after={name: able[name].state},
        )
    if "streaming" in able.refuted - before:
        # Failing an optional capability never blocks, so what streaming broke is struck out.
        for key, track in books.tracks.group(route.pk).items():
            if track.evidence.test.breaches:
                books.tracks.edit(*key)
                track.evidence, track.since = Evidence(), books.now


def _charge(books: Books, job: Job, result: Result) -> None:
    spend.charge(books.ledger, job.purpose, result.cost_usd)
    if job.purpose != spend.HAND:
        books.schedule.probed_at, books.schedule.waiting_since = books.moment, None
    if job.purpose != spend.HAND and result.verdict.outcome in SCORED:
        spend.note_cost(books.ledger, result.cost_usd)


def _probe(job: Job, result: Result, score: Score | None) -> Probe:
    assert job.started_at
    return Probe(
        route_id=job.route_id,
        suite=job.suite,
        case=job.case,
        purpose=job.purpose,
        run=job.run,
        at=job.started_at,
        outcome=result.verdict.outcome,
        reason=result.verdict.reason,
        detail=audit.storable(result.verdict.detail),
        streamed=result.streamed,
        latency_ms=result.latency_ms,
        input_tokens=result.input_tokens,
        output_tokens=result.output_tokens,
        estimated=result.estimated,
        cost_usd=result.cost_usd,
        quality=score.quality if score else None,
        low=score.low if score else None,
        high=score.high if score else None,
    )
