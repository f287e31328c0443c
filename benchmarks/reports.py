"""Attempts a second, from the first batch sent until the last is stored and counted as evidence."""

import json
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from random import Random
from typing import Any

from benchmarks import peers
from benchmarks.figures import Figure
from benchmarks.rig import Install, Rig
from benchmarks.wrk import Call
from tests.support.waiting import until

ATTEMPTS = 500  # In a batch.
SENDERS = 4
CHAINS_A_GATEWAY = 3

_UNCOUNTED = "SELECT count(*) FROM evaluations_reportbatch WHERE body IS NOT NULL"
_COUNTED = "SELECT sum(count) FROM evaluations_rollup WHERE span = 86400 AND source LIKE 'live:%'"


def run(rig: Rig) -> Iterator[Figure]:
    peer = None
    for setting in rig.settings:
        with rig.copy(setting) as site:
            headers = {"Authorization": f"Bearer {site.token('gateway')}"}
            site.serve()
            chains = [site.chain(chain["name"]) for chain in rig.config(setting.size)["chains"]]
            bodies = [_batch(number, chains) for number in range(rig.scaled(300, 60))]
            stored, counted = _ingest(site, headers, bodies)
        peer = peer or (f"{peers.STOCK_DRF}, a row an attempt", _stock(rig, bodies[:20]))
        for work, rate in (("stored", stored), ("stored and counted", counted)):
            yield Figure(
                f"Reports, {work}", str(setting), rate, "attempts/s", at_least=20_000, peer=peer
            )


def _batch(number: int, chains: Sequence[dict[str, Any]]) -> str:
    """One request in twenty falls back, and one in a hundred does so after a breach."""
    rng, requests, left = Random(number), [], ATTEMPTS
    held = rng.sample(chains, CHAINS_A_GATEWAY)
    while left:
        chain, luck, verdicts = rng.choice(held), rng.random(), [("pass", "ok")]
        if luck < 0.05 and left > 1:
            failure = ("breach", "no_tool_call") if luck < 0.01 else ("unavailable", "rate_limited")
            verdicts.insert(0, failure)
        attempts = [
            {
                "route": hop["route"],
                "outcome": outcome,
                "reason": reason,
                "latency_ms": round((hop["latency_ms"] or 1_000) * rng.lognormvariate(-0.7, 0.4)),
            }
            for hop, (outcome, reason) in zip(chain["hops"], verdicts, strict=False)
        ]
        requests.append(
            {"chain": chain["chain"], "version": chain["version"], "attempts": attempts}
        )
        left -= len(attempts)
    batch = {"batch_id": f"batch-{number}", "gateway": f"gateway-{number:04}", "requests": requests}
    return json.dumps(batch, separators=(",", ":"))


def _send(url: str, headers: dict[str, str], bodies: Sequence[str]) -> float:
    headers, began = {**headers, "Content-Type": "application/json"}, time.perf_counter()
    with ThreadPoolExecutor(SENDERS) as pool:
        list(pool.map(lambda body: Call(url, headers, body, 202).once(), bodies))
    return len(bodies) * ATTEMPTS / (time.perf_counter() - began)


def _ingest(site: Install, headers: dict[str, str], bodies: Sequence[str]) -> tuple[float, float]:
    before, began = site.scalar(_COUNTED), time.perf_counter()
    stored = _send(f"{site.url}/api/v1/reports", headers, bodies)
    until(lambda: not site.scalar(_UNCOUNTED), timeout=120)
    seconds, counted = time.perf_counter() - began, site.scalar(_COUNTED) - before
    assert counted == len(bodies) * ATTEMPTS, f"{counted} attempts were counted."
    return stored, counted / seconds


def _stock(rig: Rig, bodies: Sequence[str]) -> float:
    with peers.stock_drf(rig.folder()) as drf:
        return _send(f"http://127.0.0.1:{drf.port}/reports", drf.read.headers, bodies)
