"""From sending a block to its arrival at 1,000 waiting gateways, beside 1,000 etcd watches."""

import gzip
import json
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from benchmarks import peers
from benchmarks.crowd import GATEWAYS, Crowd, WaitingPolls
from benchmarks.datasets import SMALL_CHAIN
from benchmarks.figures import Figure, percentile
from benchmarks.rig import Install, Rig

REST_S = 0.5  # Lets the polls that were sent again reach the server and be held.


def run(rig: Rig) -> Iterator[Figure]:
    rounds, peer = rig.scaled(5, 2), None
    for setting in rig.settings:
        with rig.copy(setting) as site:
            tokens = site.inside("tokens", GATEWAYS)
            site.serve()
            document = json.dumps(site.chain(SMALL_CHAIN), separators=(",", ":")).encode()
            with WaitingPolls(site, [(token, SMALL_CHAIN) for token in tokens]) as crowd:
                delays = [delay for _ in range(rounds) for delay in _block(site, crowd)]
        peer = peer or ("etcd watch", percentile(_watches(rig, document, rounds), 0.99))
        work = f"A block reaches {GATEWAYS:,} gateways, p99"
        yield Figure(work, str(setting), percentile(delays, 0.99), "ms", 250, peer=peer)


def _spread(crowd: Crowd, change: Callable[[], object]) -> dict[int, tuple[float, bytes]]:
    """Each member's reply, with the milliseconds since the change was sent."""
    time.sleep(REST_S)
    assert not list(crowd.replies(0)), "A reply came before the change."
    with ThreadPoolExecutor(1) as pool:
        began, changing = time.perf_counter(), pool.submit(change)
        heard = crowd.one_each()
        changing.result()
    return {member: (1000 * (at - began), reply) for member, (at, reply) in heard.items()}


def _block(site: Install, crowd: WaitingPolls) -> list[float]:
    route = site.hops(SMALL_CHAIN)[0]
    heard = _spread(crowd, partial(site.post, f"/routes/{route}/block", reason="A benchmark."))
    site.post(f"/routes/{route}/unblock", reason="The benchmark goes on.")
    for member, (_, reply) in heard.items():
        head, _, body = reply.partition(b"\r\n\r\n")
        chain = json.loads(gzip.decompress(body) if b"content-encoding: gzip" in head else body)
        assert {"route": route, "reason": "blocked"} in chain["skipped"], chain
        crowd.again(member, reply)
    for member, (_, reply) in crowd.one_each().items():
        crowd.again(member, reply)
    return [delay for delay, _ in heard.values()]


def _watches(rig: Rig, document: bytes, rounds: int) -> Iterator[float]:
    body = json.dumps({"create_request": {"key": peers.ETCD_KEY}})
    watch = f"POST /v3/watch HTTP/1.1\r\nHost: etcd\r\nContent-Length: {len(body)}\r\n\r\n{body}"
    with (
        peers.etcd(rig.folder(), document) as etcd,
        Crowd(
            etcd.port, GATEWAYS, lambda reply: reply.endswith(b"\n\r\n") and b"result" in reply
        ) as crowd,
    ):
        for sock in crowd.sockets:
            sock.sendall(watch.encode())
        crowd.one_each()
        for _ in range(rounds):
            for delay, reply in _spread(crowd, peers.etcd_put(etcd.port, document).once).values():
                assert b'"events"' in reply, reply
                yield delay
