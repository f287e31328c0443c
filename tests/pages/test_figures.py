"""What the pages show, how much they read to show it, and what they let people download."""

import csv
import io
import os
import subprocess
import sys
from datetime import timedelta

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from controlplane.demo.simulator import Behaviour
from controlplane.models import Gateway
from controlplane.pages.history import LINE_POINTS, RANGES
from evaluations import controls
from evaluations.models import Probe
from routes import audit
from routes.catalog import catalog
from routes.models import Event
from tests.pages.reading import Html, session
from tests.support.clockwork import attempt
from tests.support.server import ROOT, config_for

LISTS = [
    *("/", "/chains/main", "/chains/main?range=30d", "/chains/main/playground"),
    *("/chains/main/comparison", "/chains/main/versions", "/routes", "/routes?sort=worst"),
    *("/routes/r0", "/routes/r0?range=7d", "/routes/r0/block", "/probes", "/blocklist"),
    *("/gateways", "/spend", "/audit", "/config", "/providers/sim", "/chains/main/edit"),
]


def rows_of(response):
    return list(csv.DictReader(io.StringIO(response.getvalue().decode("utf-8-sig"), newline="")))


def test_no_page_makes_more_queries_for_more_rows(world, signed_in):
    admin = signed_in("admin")

    def queries_with(count):
        config = config_for(world.simulator, [f"r{n}" for n in range(count)])
        config["chains"] += [{"name": f"c{n}"} for n in range(count)]
        world.apply(config)
        world.run(3)
        for n in range(1, count, 2):
            controls.block(route=f"r{n}", reason="A drill.", actor="test")
            Gateway.objects.update_or_create(name=f"g{n}", chain="main", last_poll_at=None)
        counts = {}
        for address in LISTS:
            admin.get(address)
            with CaptureQueriesContext(connection) as queries:
                assert admin.get(address).status_code == 200
            counts[address] = len(queries)
        return counts

    assert queries_with(2) == queries_with(12)


def test_every_range_draws_the_routes_own_figures(world, signed_in):
    world.simulator.set("flaky", Behaviour(pass_rate=0.5, fault="wrong_arguments"))
    world.set_up(["good", "flaky"], chain={"latency_budget_ms": 4_000})
    world.run(600)
    probes = Probe.objects.filter(route__name="flaky", suite="tool-contract")
    last = probes.exclude(quality=None).latest("pk")
    viewer = signed_in("viewer")
    for name in RANGES:
        figures = Html(viewer.get(f"/routes/flaky?range={name}")).figures
        high, low, quality = (trace["y"][-1] for trace in figures["quality"]["data"])
        assert (low, quality, high) == pytest.approx((last.low, last.quality, last.high), abs=1e-3)
        failures = sum(sum(trace["y"]) for trace in figures["failures"]["data"])
        assert failures == probes.exclude(outcome="pass").count() > 0
        assert figures["latency"]["layout"]["shapes"][0]["y0"] == 4_000
        lines = Html(viewer.get(f"/chains/main?range={name}")).figures["over-time"]["data"]
        assert {"good", "flaky"} <= {line["name"] for line in lines}


def test_a_busy_routes_line_is_thinned_and_ends_on_its_last_score(world, signed_in):
    world.set_up(["good"])
    now, route = timezone.now(), catalog().route("good")
    Probe.objects.bulk_create(
        Probe(
            route=route,
            suite="tool-contract",
            outcome="pass",
            reason="ok",
            at=now - timedelta(seconds=3_000 - n),
            quality=n / 3_000,
            low=0,
            high=1,
        )
        for n in range(3_001)
    )
    line = Html(signed_in("viewer").get("/routes/good?range=1h")).figures["quality"]["data"][-1]
    assert 100 < len(line["y"]) <= LINE_POINTS + 1
    assert line["y"][-1] == 1


def test_a_chain_ranked_by_reports_is_drawn_from_them(world, signed_in):
    world.set_up(["good"], chain={"rank_by": "reports"})
    world.report([[attempt("good", latency_ms=700, score=0.3)]] * 40)
    viewer = signed_in("viewer")
    [line] = Html(viewer.get("/chains/main")).figures["over-time"]["data"]
    assert line["y"][-1] == pytest.approx(0.3, abs=0.05)
    assert "quality" in Html(viewer.get("/routes/good?source=live:main")).figures


def test_the_playground_shows_what_a_gateway_would_get(world, signed_in):
    world.set_up(["plain", {"name": "seeing", "capabilities": ["tools", "vision"]}])
    viewer = signed_in("viewer")
    page = viewer.get("/chains/main/playground?require=vision&budget_ms=")
    assert Html(page).all("tr", **{"class": "first"})[0]["id"] == "route-seeing"
    assert "missing capability" in page.text
    assert "nowhere to send" in viewer.get("/chains/main/playground?context_tokens=9").text
    assert viewer.get("/chains/main/playground?budget_ms=fast").status_code == 400


def test_the_audit_log_pages_through_events_of_one_instant_without_loss(world, signed_in):
    at, viewer = timezone.now(), signed_in("viewer")
    Event.objects.bulk_create(Event(at=at, action="route.x", subject="s") for _ in range(120))
    seen, address = [], "?kind=route"
    while address:
        page = Html(viewer.get(f"/audit{address}"))
        seen += [row["id"] for row in page.all("tr") if "id" in row]
        address = next((a["href"] for a in page.all("a") if a["text"] == "Older"), None)
    assert len(seen) == len(set(seen)) == 120


@pytest.mark.parametrize("value", ["", "-1", "9" * 30, "²", "nan", "%ff", "%27", "%00"])
def test_no_query_breaks_a_page(world, signed_in, value):
    world.set_up(["r0"])
    admin = signed_in("admin")
    names = "page before range q show state sort route outcome case source block chain alpha"
    names += " reference_ms budget_ms segment require provider kind subject actor version"
    query = "&".join(f"{name}={value}" for name in names.split())
    for address in [*LISTS, "/probes.csv", "/audit.csv", "/spend.csv", "/chains/main/pin"]:
        assert admin.get(f"{address.split('?')[0]}?{query}").status_code in (200, 400, 404), address


@pytest.mark.parametrize("start", ["=", "+", "-", "@", "\t=", "\r=", " =", "＝", "a;=", "a\n@"])
def test_no_csv_cell_can_become_a_formula(world, signed_in, start):
    audit.record("route.blocked", "r", actor=f"{start}1+1", reason=f"{start}1+1")
    [row] = rows_of(signed_in("viewer").get("/audit.csv"))
    for cell in (row["actor"], row["reason"]):
        assert cell.replace("'", "") == f"{start}1+1"
        for part in cell.replace(";", "\n").splitlines():
            assert not part.lstrip().startswith(("=", "+", "-", "@", "＝"))


def test_downloads_hold_the_history(world, signed_in):
    world.set_up([{"name": "good", "price": {"input": 1, "output": 1}}])
    world.run(600)
    viewer, count = signed_in("viewer"), Probe.objects.count()
    assert len(rows_of(viewer.get("/probes.csv?route=good"))) == count > 0
    for address in ("/routes/good/history.csv", "/chains/main/history.csv", "/spend.csv"):
        assert sum(int(row["count"]) for row in rows_of(viewer.get(address))) == count


def test_the_snippets_to_connect_a_gateway_run_as_they_stand(site, simulator):
    config = config_for(simulator, ["good"], probing={"per_route_per_hour": 0})
    config["providers"][0]["api_key_env"] = "SIM_KEY"
    site.apply(config)
    site.serve()
    page = Html(session(site, "viewer").get("/chains/main/connect"))
    env = os.environ | {
        "ROUTEPROOF_URL": site.url,
        "ROUTEPROOF_TOKEN": site.token("gateway"),
        "ROUTEPROOF_CACHE_DIR": str(site.folder / "cache"),
        "PYTHONPATH": str(ROOT / "client"),
        "SIM_KEY": "sk-simulated",
    }

    def run(program, name):
        command = [program, "-c", page.all("pre", id=name)[0]["text"]]
        return subprocess.run(command, env=env, check=True, capture_output=True, text=True).stdout

    assert '"route":"good"' in run("sh", "rest")
    assert "model_list" in run("sh", "export")
    assert "simulated reply" in run(sys.executable, "python")
    assert (
        page.all("pre", id="litellm")[0]["text"] in (ROOT / "docs/gateways/litellm.md").read_text()
    )


def test_the_overview_shows_a_pin_and_that_probes_are_off(world, signed_in):
    world.set_up(["a", "b"])
    viewer, signs = signed_in("viewer"), (">pinned<", "Scheduled probes are off")
    assert not any(sign in viewer.get("/").text for sign in signs)
    signed_in("operator").post("/chains/main/pin", {"reason": "A drill."})
    world.apply({"probing": {"per_route_per_hour": 0}})
    assert all(sign in viewer.get("/").text for sign in signs)


def test_a_test_by_hand_with_breaches_does_not_invite_an_unblock(world, signed_in):
    world.simulator.set("hollow", Behaviour(fault="no_tool_call"))
    world.set_up(["hollow"])
    controls.block(route="hollow", reason="A drill.", actor="test")
    run = world.test_by_hand("hollow")[0].run
    shown = signed_in("operator").get(f"/tests/{run}").text
    assert "It broke the contract in" in shown
    assert "Unblock anyway" in shown
