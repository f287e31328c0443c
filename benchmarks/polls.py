"""An authenticated poll of a 2 KB chain on one web process, beside three peers."""

from collections.abc import Iterator
from statistics import median

from benchmarks import peers
from benchmarks.datasets import SMALL_CHAIN
from benchmarks.figures import Figure
from benchmarks.rig import Install, Rig
from benchmarks.wrk import Call
from routeproof_client.reports import CLIENT_HEADER, GATEWAY_HEADER
from tests.support.waiting import until

TIMES = {peers.STOCK_DRF: 30, "etcd range read": 4, "nginx static file (goal)": 0.5}


def gateway_headers(token: str, name: str) -> dict[str, str]:
    return {"Authorization": f"Bearer {token}", GATEWAY_HEADER: name, CLIENT_HEADER: "benchmark"}


def poll(site: Install, token: str) -> Call:
    url = f"{site.url}/api/v1/chains/{SMALL_CHAIN}/current"
    return Call(url, gateway_headers(token, "wrk"))


def run(rig: Rig) -> Iterator[Figure]:
    with rig.copy(rig.settings[0]) as site:
        ours = poll(site, site.token("gateway"))
        site.serve()
        document = ours.once().content
        assert ours.once().json()["hops"] and 1_500 < len(document) < 3_000, len(document)
        Call(ours.url, status=401).once()
        with (
            peers.stock_drf(rig.folder(), document) as drf,
            peers.etcd(rig.folder(), document) as etcd,
            peers.nginx(rig.folder(), document) as nginx,
        ):
            changed = [ours, drf.read, etcd.read, nginx.read]
            # etcd has no conditional read, so the one figure stands beside both of ours.
            unchanged = [call if call is etcd.read else call.unchanged() for call in changed]
            calls = {id(call): call for call in changed + unchanged}
            # Taking turns spreads any disturbance over all of them.
            rounds = [
                {key: call.hammer(rig.scaled(2, 1)).per_second for key, call in calls.items()}
                for _ in range(rig.scaled(3, 1))
            ]
        assert until(lambda: site.listed("gateways", name="wrk")), "Fleet tracking is off."

    for status, side in ((200, changed), (304, unchanged)):
        rate, *others = (median(rates[id(call)] for rates in rounds) for call in side)
        for (name, times), other in zip(TIMES.items(), others, strict=True):
            case = f"{len(document):,} B; {rig.settings[0]}"
            yield Figure(f"Poll, {status}", case, rate, "/s", times=times, peer=(name, other))
