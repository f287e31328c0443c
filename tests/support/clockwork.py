"""The real scheduler, database and probes over HTTP, in this process and on a simulated clock."""

import time
import uuid
from contextlib import contextmanager
from datetime import UTC, datetime

import msgspec
import time_machine

from controlplane.config import applying
from controlplane.config.document import Document
from controlplane.polls.rendering import Edition, read_query
from evaluations import hand_tests, reporting
from evaluations.books import Books
from evaluations.inspecting import chain_reports
from evaluations.models import Probe, Schedule
from evaluations.running import run_job
from evaluations.scheduling import tick
from evaluations.settling import settle
from routeproof_client.reports import Batch
from routeproof_client.verdicts import OUTCOME_OF
from routes.models import Block, Served
from tests.support.server import config_for

USUAL = {"per_route_per_hour": 12, "daily_usd": 1_000}


@contextmanager
def clockwork(simulator):
    with time_machine.travel(datetime(2030, 1, 7, 0, 30, tzinfo=UTC)) as clock:
        yield Clockwork(simulator, clock)


class Clockwork:
    def __init__(self, simulator, clock):
        self.simulator, self.clock = simulator, clock

    def set_up(self, routes, *, probing=USUAL, **parts):
        config = config_for(self.simulator, routes, probing=probing, **parts)
        self.apply(config)
        return config

    def apply(self, config, **options):
        document = Document.read(config)
        for suite in document.suites:
            self.simulator.learn(suite)
        return applying.apply(document, actor="test", **options)

    def run(self, seconds, *, until=lambda: False, probe_s=1):
        """Each round of probes takes `probe_s`. Returns how long it ran for."""
        started = time.time()
        while (left := started + seconds - time.time()) > 0:
            jobs = tick()
            done = until()
            for job in jobs:
                run_job(job)
            if done:
                return time.time() - started
            idle = Schedule.objects.get().wake_at.timestamp() - time.time()
            self.clock.shift(probe_s if jobs else max(0.05, min(idle, left)))
        settle()
        return time.time() - started

    def test_by_hand(self, *routes, suite=None, times=1):
        probes = []
        for _ in range(times):
            test = hand_tests.start(routes=routes, suite=suite, actor="test", local=True)
            probes += hand_tests.run_here(test)
        return probes

    def report(self, requests, *, chain="main", **extra):
        """Each request is a list of attempts."""
        body = [{"chain": chain, "attempts": attempts, **extra} for attempts in requests]
        batch = {"batch_id": uuid.uuid4().hex, "gateway": "test", "requests": body}
        reporting.accept(msgspec.convert(batch, Batch))
        settle()

    def chain(self, name="main", query=""):
        served = Served.objects.get(chain__name=name)
        edition = Edition(served.version, served.digest, served.document)
        return edition.chosen(read_query(query)[0])

    def hops(self, name="main", query=""):
        return [hop.route for hop in self.chain(name, query).hops]

    def skips(self, name="main", query=""):
        return {skip.route: skip.reason for skip in self.chain(name, query).skipped}

    def explained(self, name="main"):
        return {row.route: row for row in chain_reports(Books(), [name])[0].routes}

    def blocked(self):
        return set(Block.active().values_list("route__name", flat=True))

    def probes(self, route, **filters):
        return Probe.objects.filter(route__name=route, **filters).count()


def attempt(route, reason="ok", **fields):
    return {"route": route, "outcome": OUTCOME_OF[reason], "reason": reason, **fields}
