"""What was acknowledged survives `kill -9`."""

import json
import os
import random
import signal
import time
from contextlib import suppress

import httpx2
import pytest

from tests.operations.support import batch, hops_of, meanwhile, sql
from tests.support.server import config_for
from tests.support.waiting import until

KILLS = 50
REQUESTS = 7


@pytest.mark.slow
@pytest.mark.timeout(1_500)
def test_fifty_kills_lose_nothing_that_was_acknowledged(either_site, simulator):
    site, dice = either_site, random.Random(7)
    site.apply(config_for(simulator, ["steady", "a", "b"]))
    api, blocks, lifts, batches, versions = site.api, set(), set(), set(), {}

    def unless_cut_off(step):
        def attempt():
            with suppress(httpx2.TransportError):
                step()

        return attempt

    def operate():
        route = random.choice("ab")
        if random.random() < 0.5:
            made = api.post(f"/routes/{route}/block", json={"reason": "on"})
            blocks.add(made.raise_for_status().json()["id"])
        elif (done := api.post(f"/routes/{route}/unblock", json={"reason": "off"})).is_success:
            lifts.update(block["id"] for block in done.json())
        else:
            assert done.status_code == 409

    def report():
        sent = batch("steady", REQUESTS)
        api.post("/reports", json=sent).raise_for_status()
        batches.add(sent["batch_id"])

    def poll():
        chain = site.chain()
        assert chain["version"] >= max(versions, default=0)
        assert versions.setdefault(chain["version"], chain) == chain
        return chain

    def check():
        held = sql(
            site,
            "SELECT b.id, r.name, b.lifted_at FROM routes_block b "
            "JOIN routes_route r ON r.id = b.route_id",
        )
        assert blocks <= {pk for pk, _, _ in held}
        assert lifts <= {pk for pk, _, lifted in held if lifted}
        assert batches <= {
            row[0] for row in sql(site, "SELECT batch_id FROM evaluations_reportbatch")
        }
        blocked, chain = {route for _, route, lifted in held if not lifted}, poll()
        assert {
            skip["route"] for skip in chain["skipped"] if skip["reason"] == "blocked"
        } == blocked
        assert set(hops_of(chain)) == {"steady", "a", "b"} - blocked

    for kill in range(KILLS):
        server = site.serve()
        check()
        before = len(batches)
        with meanwhile(*map(unless_cut_off, [operate, report, poll]), every=0.002):
            until(lambda before=before: len(batches) > before, every=0.01)
            time.sleep(dice.uniform(0, 0.6))
            # Half the time the parent alone, whose web process must then follow it.
            (os.killpg if kill % 2 else os.kill)(server.pid, signal.SIGKILL)
            server.wait()

    site.serve()
    check()
    assert min(len(blocks), len(lifts), len(batches), len(versions)) > KILLS / 2
    until(lambda: not sql(site, "SELECT id FROM evaluations_reportbatch WHERE body IS NOT NULL"))
    [(stored,)] = sql(site, "SELECT COUNT(*) FROM evaluations_reportbatch")
    counted = "SELECT SUM(count) FROM evaluations_rollup WHERE span = 3600 AND source = 'live:main'"
    assert sql(site, counted) == [(stored * REQUESTS,)]
    kept = dict(sql(site, "SELECT version, document FROM routes_snapshot"))
    assert all(json.loads(kept[n]) == versions[n] for n in versions.keys() & kept.keys())
    assert "Traceback" not in site.log
