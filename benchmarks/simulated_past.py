"""Fills a database with a config and a simulated past: probes, reports, gateways and incidents."""

import json
from collections.abc import Iterator
from datetime import timedelta
from random import Random
from typing import Any

import msgspec
from django.db.models import F
from django.utils import timezone
from msgspec.structs import replace

from benchmarks import bulk
from benchmarks.datasets import SEGMENTS, SMALL_CHAIN_ROUTES, Size, route_name
from benchmarks.simulated_probes import ROLLUP_COLUMNS, ProbeHistory
from controlplane import accounts
from controlplane.config import applying
from controlplane.config.document import Document
from controlplane.models import Gateway
from evaluations import controls, history, live, reporting, retention
from evaluations.assessing import republish
from evaluations.blocking import block_on_probes
from evaluations.books import Books
from evaluations.models import Probe, ProbeTranscript, Rollup
from evaluations.planner import Account, Allowance
from evaluations.settling import has_news, settle
from routeproof_client.chain import Chain, decode, encode
from routeproof_client.reports import Attempt, Batch, Request
from routes import audit
from routes.models import Block, Event, Served, Snapshot
from routes.pulse import decision
from routes.specs import BUILT_IN_SUITE

ACTOR = "simulation"
CAUSE = "Simulated history."
LIVE_HOPS = (2_000, 60, 4)  # Attempts an hour at each of a chain's first hops.
EVENTS_A_ROUTE_A_DAY = 0.5


def fill(size: Size, config: dict[str, Any]) -> dict[str, int]:
    bulk.hurry()
    applying.apply(Document.read(config), actor=ACTOR)
    with decision():
        books = Books()
        ProbeHistory(books).write(size.days)
        _stagger(books)
        block_on_probes(books, [BUILT_IN_SUITE])
        republish(books, list(books.catalog.chains.values()), CAUSE)
        books.save()
    rng = Random(1)
    with decision():
        books = Books()
        chains = {row.chain_id: decode(row.document) for row in Served.objects.all()}
        bulk.insert(Rollup, ROLLUP_COLUMNS, _live_rollups(books, chains, size.days, rng))
        _add_snapshots(chains, size.days)
        Event.objects.bulk_create(_events(size, list(chains.values()), rng))
        _add_live_latencies(books, chains, rng)
        books.save()
    _report(list(chains.values()), rng)
    _add_incidents(size)
    _add_gateways(size.gateways)
    bulk.age()
    models = {
        "probes": Probe,
        "transcripts": ProbeTranscript,
        "rollups": Rollup,
        "snapshots": Snapshot,
        "events": Event,
        "blocks": Block,
        "gateways": Gateway,
    }
    return {name: model._default_manager.count() for name, model in models.items()}


def issue_gateway_tokens(count: int, prefix: str) -> list[str]:
    with decision():
        return [
            accounts.create_token(name=f"{prefix}-{number:04}", role="gateway", actor=ACTOR)[1]
            for number in range(count)
        ]


def _stagger(books: Books) -> None:
    """As in steady use, each route is part of the way to its next probe."""
    rng = Random(1)
    due = {f"{route.pk}/{suite}": Account(due=rng.random()) for route, suite in books.subjects()}
    books.schedule.allowance = msgspec.json.encode(Allowance(accounts=due)).decode()


def _live_rollups(
    books: Books, chains: dict[int, Chain], days: int, rng: Random
) -> Iterator[tuple[Any, ...]]:
    hops = [
        (
            books.catalog.routes[hop.route].pk,
            history.live_source(chain.chain),
            count,
            hop.latency_ms,
        )
        for chain in chains.values()
        for hop, count in zip(chain.hops, LIVE_HOPS, strict=False)
    ]
    hourly_days = min(days, retention.LIVE_HOURS.days)
    for span, kept_days in ((Rollup.DAY, days), (Rollup.HOUR, hourly_days)):
        last = int(books.now // span * span)
        for start in map(bulk.stamp, range(last - kept_days * 86_400, last, span)):
            for route, source, hourly, p95 in hops:
                count = int(hourly * span / 3600 * (0.5 + rng.random()))
                reasons = json.dumps({"ok": count, "rate_limited": 1 + count // 50})
                total, p95 = count + 1 + count // 50, p95 or 1_000
                yield (
                    *(route, source, span, start, reasons, total, None, None, None),
                    *(p95 * 2 // 3, p95, 0, 0, 0.0),
                )


def _add_snapshots(chains: dict[int, Chain], days: int) -> None:
    """One a day before those that were really published, with the first two hops trading places."""
    Snapshot.objects.update(version=F("version") + days)
    now = timezone.now()
    for pk, chain in chains.items():
        orders = [chain.hops, (*chain.hops[1::-1], *chain.hops[2:])]
        Snapshot.objects.bulk_create(
            Snapshot(
                chain_id=pk,
                version=day + 1,
                at=now - timedelta(days=days - day),
                status=chain.status,
                first_hop=orders[day % 2][0].route,
                cause=CAUSE,
                document=encode(replace(chain, version=day + 1, hops=orders[day % 2])).decode(),
            )
            for day in range(days)
        )
        document = encode(replace(chain, version=chain.version + days)).decode()
        Served.objects.filter(pk=pk).update(version=chain.version + days, document=document)
        Snapshot.objects.filter(chain_id=pk, version=chain.version + days).update(document=document)


def _events(size: Size, chains: list[Chain], rng: Random) -> Iterator[Event]:
    count, now = int(size.routes * size.days * EVENTS_A_ROUTE_A_DAY), timezone.now()
    for number in range(count):
        if number % 3 == 0:
            chain, route = rng.choice(chains), route_name(rng.randrange(size.routes))
            action, subject = "chain.leader_changed", chain.chain
            before, after = (
                {"first_hop": hop.route, "version": version}
                for version, hop in enumerate(chain.hops[:2], 1)
            )
        else:
            down = number % 3 == 1
            action, subject = "route.down" if down else "route.up", route
            before, after = {"down": not down}, {"down": down}
        event = audit.event(
            action, subject, actor=audit.SYSTEM, reason=CAUSE, before=before, after=after
        )
        event.at = now - timedelta(days=size.days * (1 - number / count))
        yield event


def _attempt(route: str, p95_ms: int | None, rng: Random) -> Attempt:
    return Attempt(route, "pass", "ok", (p95_ms or 1_000) * rng.lognormvariate(-0.7, 0.4))


def _add_live_latencies(books: Books, chains: dict[int, Chain], rng: Random) -> None:
    """The last hour, which is as much as a live record holds."""
    books.live.load(chains)
    for pk, chain in chains.items():
        for hop, hourly in zip(chain.hops, LIVE_HOPS, strict=False):
            state = books.live.edit(pk, books.catalog.routes[hop.route].pk)
            for ago in range(live.LASTS_S - live.SLOT_S, 0, -live.SLOT_S):
                attempts = [
                    _attempt(hop.route, hop.latency_ms, rng) for _ in range(hourly // 6 + 1)
                ]
                live.observe_attempts(state, attempts, at=books.now - ago)


def _report(chains: list[Chain], rng: Random) -> None:
    for chain in chains:
        requests = []
        for turn in range(200):
            hop = chain.hops[0 if turn % 4 else rng.randrange(min(8, len(chain.hops)))]
            attempt = _attempt(hop.route, hop.latency_ms, rng)
            attempt.score = rng.betavariate(8, 1)
            requests.append(Request(chain.chain, [attempt], chain.version, rng.choice(SEGMENTS)))
        reporting.accept(Batch(f"simulated-{chain.chain}", "gateway-0000", requests))
    while has_news():
        settle()


def _add_incidents(size: Size) -> None:
    for number in range(SMALL_CHAIN_ROUTES, size.routes, 120):
        controls.block(route=route_name(number), reason="A simulated incident.", actor=ACTOR)
    controls.block(route=route_name(size.routes - 1), reason="A simulated incident.", actor=ACTOR)
    controls.unblock(route=route_name(size.routes - 1), reason="It is over.", actor=ACTOR)


def _add_gateways(count: int) -> None:
    """Each has its own token, and holds three chains."""
    issue_gateway_tokens(count, "gateway")
    served, now = list(Served.objects.values_list("chain__name", "version")), timezone.now()
    Gateway.objects.bulk_create(
        Gateway(
            name=f"gateway-{number:04}",
            chain=chain,
            client="simulated",
            version=version - (number % 97 == 96),
            last_poll_at=now - timedelta(seconds=number % 30),
        )
        for number in range(count)
        for chain, version in (served[(3 * number + n) % len(served)] for n in range(3))
    )
