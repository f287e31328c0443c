"""The REST API of one running server."""

import json
import time
from concurrent.futures import ThreadPoolExecutor

import httpx2
import pytest
from drf_spectacular.validation import validate_schema

from controlplane.demo.simulator import Simulator
from tests.support.clockwork import attempt
from tests.support.server import Site, config_for
from tests.support.waiting import until

CURRENT = "/chains/main/current"


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    with Simulator() as simulator, Site(tmp_path_factory.mktemp("site")) as site:
        site.env["SIM_KEY"] = "sk-never-shown"
        site.config = config_for(simulator, ["a", "b"], probing={"per_route_per_hour": 0})
        site.config["providers"][0]["api_key_env"] = "SIM_KEY"
        site.apply(site.config)
        site.serve()
        yield site
        assert "Traceback" not in site.log


@pytest.fixture
def site(served):
    yield served
    served.api.post("/config", params={"prune": True}, json=served.config).raise_for_status()
    for block in served.listed("blocks", active=True):
        served.api.post(f"/routes/{block['route']}/unblock", json={"reason": "Tidy."})


def new_token(site, role, **fields):
    made = site.api.post("/tokens", json={"name": role, "role": role, **fields}).json()
    return site.client(made["token"]), made["id"]


def block(site, route="a"):
    site.api.post(f"/routes/{route}/block", json={"reason": "Testing."}).raise_for_status()


def test_the_chain_has_the_documented_shape_and_no_key(site):
    reply = site.api.get(CURRENT, params={"budget_ms": 4000})
    assert (
        reply.json()["hops"][0].items()
        >= {
            "route": "a",
            "provider": "sim",
            "protocol": "openai-chat",
            "base_url": site.config["providers"][0]["base_url"],
            "model": "a",
            "extra_body": {},
            "timeout_ms": 4000,
            "capabilities": ["tools", "streaming"],
        }.items()
    )
    assert "sk-never-shown" not in reply.text + site.api.get("/config").text


def test_a_block_shows_in_the_very_next_poll(site):
    etag = site.api.get(CURRENT).headers["etag"]
    assert site.api.get(CURRENT, headers={"If-None-Match": f"W/{etag}"}).status_code == 304
    for _ in range(10):
        block(site)
        assert site.chain()["skipped"] == [{"route": "a", "reason": "blocked"}]
        site.api.post("/routes/a/unblock", json={"reason": "Done."}).raise_for_status()
        assert site.chain()["skipped"] == []


def test_a_waiting_poll_is_held_until_another_process_changes_the_chain(site):
    held = {"If-None-Match": site.api.get(CURRENT).headers["etag"]}
    started = time.monotonic()
    assert site.api.get(CURRENT, params={"wait": 0.5}, headers=held).status_code == 304
    assert time.monotonic() - started >= 0.49
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(site.api.get, CURRENT, params={"wait": 60}, headers=held)
        site.run("block", "b", "--reason", "From a shell.")
        assert [hop["route"] for hop in waiting.result(10).json()["hops"]] == ["a"]


def test_revoking_a_token_ends_its_waiting_poll(site):
    gateway, token_id = new_token(site, "gateway")
    held = {"If-None-Match": gateway.get(CURRENT).headers["etag"]}
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(gateway.get, CURRENT, params={"wait": 60}, headers=held)
        time.sleep(0.3)
        site.api.delete(f"/tokens/{token_id}").raise_for_status()
        assert waiting.result(10).status_code == 401
    assert gateway.get(CURRENT).status_code == 401


def test_a_token_expires_on_time_even_in_a_waiting_poll(site):
    gateway, _ = new_token(site, "gateway", expires_in="2s")
    held = {"If-None-Match": gateway.get(CURRENT).headers["etag"]}
    assert gateway.get(CURRENT, params={"wait": 60}, headers=held, timeout=15).status_code == 401


def test_a_large_chain_is_compressed(site):
    routes = [{"name": f"r{n}", "provider": "sim", "model": "m"} for n in range(40)]
    site.api.post("/config", json={"routes": routes}).raise_for_status()
    reply = site.api.get(CURRENT)
    assert (reply.headers["content-encoding"], len(reply.json()["hops"])) == ("gzip", 42)
    assert (
        "content-encoding"
        not in site.api.get(CURRENT, headers={"Accept-Encoding": "identity"}).headers
    )


@pytest.mark.parametrize(
    ("path", "status", "said"),
    [
        (f"{CURRENT}?budget_ms=soon", 400, "budget_ms: Give a number"),
        (f"{CURRENT}?budget_ms=0", 400, "budget_ms: Give a number"),
        (f"{CURRENT}?wait=nan", 400, "wait: Give a number"),
        (f"{CURRENT}?require=visoin", 400, "Did you mean `vision`?"),
        ("/chains/mian/current", 404, "Did you mean `main`?"),
        ("/chains/main/export/kong", 404, "litellm, portkey"),
        ("/probes?since=yesterday", 400, "since"),
    ],
)
def test_a_bad_request_is_told_why(site, path, status, said):
    reply = site.api.get(path)
    assert reply.status_code == status
    assert said in reply.json()["detail"]


def test_resources_share_the_validation_of_apply(site):
    route = {"name": "c", "provider": "sim", "model": "c"}
    refused = site.api.post("/routes", json={**route, "lables": {}})
    assert (refused.status_code, refused.json()["detail"]) == (
        400,
        "Unknown key `lables`. Did you mean `labels`?",
    )
    assert site.api.post("/routes", json=route).status_code == 201
    assert site.api.post("/routes", json=route).status_code == 409
    assert "c" in site.hops()

    shown = site.api.get("/routes/c")
    seen = {"If-Match": shown.headers["etag"]}
    assert site.api.put("/routes/c", json=shown.json(), headers=seen).status_code == 200
    assert (
        site.api.patch("/routes/c", json={"context_tokens": 9}, headers=seen).json()["model"] == "c"
    )
    assert site.api.patch("/routes/c", json={"model": "d"}, headers=seen).status_code == 409
    assert site.api.delete("/routes/c").status_code == 204
    assert [route["name"] for route in site.listed("routes")] == ["a", "b"]


def test_only_an_admin_edits_providers_and_a_gateway_only_reads_chains_and_reports(site):
    operator, gateway = new_token(site, "operator")[0], new_token(site, "gateway")[0]
    assert operator.patch("/providers/sim", json={"concurrency": 2}).status_code == 403
    assert operator.patch("/routes/a", json={"concurrency": 2}).status_code == 200
    assert [gateway.get(path).status_code for path in (CURRENT, "/routes", "/probes")] == [
        200,
        403,
        403,
    ]
    assert gateway.post("/routes/a/block", json={"reason": "No."}).status_code == 403
    assert httpx2.get(f"{site.url}/api/v1{CURRENT}").status_code == 401


def test_a_block_needs_a_reason(site):
    for body in ({}, {"reason": "  "}):
        assert site.api.post("/routes/a/block", json=body).json()["errors"][0]["at"] == "reason"
    assert site.skips() == {}


def test_a_chunked_batch_is_stored_and_a_repeat_counts_once(site):
    request = {"chain": "main", "version": 1, "attempts": [attempt("b", latency_ms=80)]}
    batch = {"batch_id": "b7c1", "gateway": "eu-1", "requests": [request] * 3}
    body, kind = json.dumps(batch).encode(), {"Content-Type": "application/json"}
    first = site.api.post("/reports", content=iter([body[:9], body[9:]]), headers=kind)
    again = site.api.post("/reports", json=batch)
    assert (first.status_code, again.status_code, again.json()["duplicate"]) == (202, 202, True)

    site.api.post("/reports", json={**batch, "batch_id": "last", "requests": [request]})

    def counts():
        days = site.listed("routes/b/history", span=86_400, source="live:main")
        return sum(day["count"] for day in days)

    until(lambda: counts() >= 4)
    assert counts() == 4


def test_a_report_whose_reason_does_not_fit_its_outcome_is_refused(site):
    request = {"chain": "main", "attempts": [{**attempt("a"), "reason": "timeout"}]}
    reply = site.api.post("/reports", json={"batch_id": "x", "gateway": "g", "requests": [request]})
    assert reply.status_code == 400
    assert "$.requests[0].attempts[0]" in reply.json()["detail"]


def test_the_fleet_shows_what_each_gateway_holds_and_could_not_apply(site):
    gateway, _ = new_token(site, "gateway")
    named = {"Routeproof-Gateway": "eu-2", "Routeproof-Client": "python/1"}
    version = gateway.get(CURRENT, headers=named).json()["version"]
    unapplied = [{"chain": "main", "route": "b", "reason": "no key"}]
    gateway.post(
        "/reports",
        json={"batch_id": "1", "gateway": "eu-2", "requests": [], "unapplied": unapplied},
    )

    [row] = until(lambda: [g for g in site.listed("gateways", name="eu-2") if g["last_poll_at"]])
    assert (row["client"], row["version"], row["unapplied"]) == (
        "python/1",
        version,
        {"b": "no key"},
    )


def test_a_hand_test_a_pin_and_the_explanations(site):
    started = site.api.post("/routes/b/probe", json={"suite": "ping"}).json()
    [probe] = until(lambda: site.listed("probes", run=started["run"]))
    assert probe["outcome"] == "pass"
    assert "sk-never-shown" not in site.api.get(f"/probes/{probe['id']}").text

    last = site.hops()[-1]
    site.api.post("/chains/main/pin", json={"routes": [last], "reason": "Try.", "expires_in": "5m"})
    ranking = site.api.get("/chains/main/ranking").json()
    assert (site.hops()[0], ranking["routes"][0]["why"]) == (last, "An operator pinned it here.")
    assert site.api.post("/chains/main/unpin", json={"reason": "Done."}).status_code == 200
    assert site.listed("events", action="chain.pinned")[0]["actor"] == "token:admin"

    policies = site.api.get("/chains/main/comparison", params={"alpha": 0.7}).json()["policies"]
    assert [p["policy"] for p in policies] == ["routeproof", "fastest_first", "weighted", "ratio"]
    version = site.listed("chains/main/versions")[0]["version"]
    assert site.api.get(f"/chains/main/versions/{version}").json()["document"] == site.chain()


def test_the_openapi_document_is_valid_and_covers_the_resources(site):
    document = site.api.get("/openapi.json").json()
    validate_schema(document)
    resources = ("providers", "routes", "chains", "suites", "probes", "blocks", "events", "reports")
    assert {f"/api/v1/{name}" for name in resources} <= document["paths"].keys()
    assert "Warning" not in site.log
