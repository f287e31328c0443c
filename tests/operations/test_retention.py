import time
from datetime import timedelta

from django.contrib.sessions.models import Session
from django.utils import timezone

from controlplane import housekeeping
from controlplane.demo.simulator import Behaviour
from controlplane.models import Delivery, Gateway
from evaluations import retention
from evaluations.models import Probe, ProbeTranscript, ReportBatch, Rollup
from routes.models import Block, Event, Route, Served, Snapshot
from tests.operations.support import probe_count, sql
from tests.support.clockwork import attempt
from tests.support.server import config_for
from tests.support.waiting import until


def test_a_running_server_deletes_what_has_expired(either_site, simulator):
    site = either_site
    site.apply(config_for(simulator, ["a"], probing={"per_route_per_hour": 0}))
    site.run("probe")
    sql(site, "UPDATE evaluations_probe SET at = '2001-01-01 00:00:00' WHERE id > 2")
    assert probe_count(site) > 2
    site.serve()
    until(lambda: probe_count(site) == 2)
    assert sql(site, "SELECT COUNT(*) FROM evaluations_probetranscript") == [(2,)]


def test_passes_go_first_then_failures_then_charts_and_a_blocks_evidence_never(world, simulator):
    simulator.set("hollow", Behaviour(fault="no_tool_call"))
    simulator.set("fair", Behaviour(pass_rate=0.7))
    world.set_up(["good", "fair", "hollow"])
    world.run(3_600)
    world.report([[attempt("good")]])
    evidence = Block.objects.get().evidence
    exhibits = {*evidence["probes"], *evidence["witness_probes"]}
    events, began = Event.objects.count(), time.time()

    def left_after(days):
        world.clock.move_to(began + days * 86_400)
        housekeeping.sweep()
        transcripts = ProbeTranscript.objects.exclude(probe__in=exhibits)
        return {
            *Probe.objects.exclude(pk__in=exhibits).values_list("outcome", flat=True),
            *(f"{t.probe.outcome} transcript" for t in transcripts),
            *(f"{r.source} {r.span}" for r in Rollup.objects.all()),
            *("batch id" for _ in ReportBatch.objects.all()),
        }

    left = left_after(0)
    for days, gone in [
        (0.6, {"pass transcript"}),
        (1.1, {"batch id"}),
        (2.1, {"pass"}),
        (29, set()),
        (31, {name for name in left if name.startswith(("wrong", "breach"))}),
        (36, {"live:main 3600"}),
        (395, set()),
    ]:
        assert gone <= left
        left -= gone
        assert left_after(days) == left, days
    assert {"tool-contract 3600", "live:main 86400"} <= left
    assert left_after(398) == set()
    assert set(ProbeTranscript.objects.values_list("pk", flat=True)) == exhibits
    assert Event.objects.count() == events


def test_a_route_that_fails_for_ever_and_a_chain_that_never_settles_are_bounded(world):
    world.set_up(["a", "b"])
    now, (a, b) = timezone.now(), Route.current()
    Probe.objects.bulk_create(
        Probe(route=route, outcome="unavailable", at=now - timedelta(minutes=age))
        for route, count in ((a, 2_200), (b, 10))
        for age in range(count)
    )
    served = Served.objects.get()
    Snapshot.objects.bulk_create(Snapshot(chain=served.chain, version=n) for n in range(2, 701))
    Served.objects.update(version=700)

    housekeeping.sweep()

    assert (world.probes("a"), world.probes("b")) == (retention.FAILURES_A_ROUTE, 10)
    assert world.probes("a", at=now) == 1
    assert sorted(Snapshot.objects.values_list("version", flat=True)) == list(range(201, 701))


def test_silent_gateways_old_alerts_and_ended_sessions_go_and_uncounted_reports_stay(world):
    now = timezone.now()
    for name, age in (("new", timedelta(days=-1)), ("old", timedelta(days=100))):
        Gateway.objects.create(name=name, chain="main", last_poll_at=now - age)
        Delivery.objects.create(channel=name, at=now - age)
        Session.objects.create(session_key=name, expire_date=now - age)
    ReportBatch.objects.create(at=now - timedelta(days=100), body=b"{}")

    housekeeping.sweep()

    kept = Gateway.objects.get().name, Delivery.objects.get().channel, Session.objects.get().pk
    assert kept == ("new", "new", "new")
    assert ReportBatch.objects.exists()
