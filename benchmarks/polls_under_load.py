"""The same poll while probes run and 5,000 polls wait, beside the same server at rest."""

import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

from benchmarks.crowd import GATEWAYS, WaitingPolls
from benchmarks.datasets import SIZES
from benchmarks.figures import Figure
from benchmarks.polls import poll
from benchmarks.rig import Rig, Setting
from benchmarks.usage import memory_figures, memory_mb
from tests.support.waiting import until

WAITING = 5_000
PROBES_A_SECOND = 10  # Asked for. The large set at the default rate makes two.
WORK = "Poll under load"


def run(rig: Rig) -> Iterator[Figure]:
    with rig.providers():
        for setting in rig.settings:
            yield from _measure(rig, setting)


def _measure(rig: Rig, setting: Setting) -> Iterator[Figure]:
    chains = [chain["name"] for chain in rig.config(setting.size)["chains"]]
    with rig.copy(setting) as site, ThreadPoolExecutor(1) as pool:
        tokens = site.inside("tokens", GATEWAYS)
        server, call = site.serve(), poll(site, tokens[0])
        calm = call.hammer(1)
        calm_memory = ("at rest", memory_mb(server.pid))
        each = WAITING // GATEWAYS
        polls = [(tokens[n // each], chains[n % len(chains)]) for n in range(WAITING)]
        with WaitingPolls(site, polls) as crowd:
            first = site.last_probe()
            site.probe_at(PROBES_A_SECOND * 3600 / SIZES[setting.size].routes)
            until(lambda: site.passes_since(first))
            first, began = site.last_probe(), time.monotonic()
            loading = pool.submit(call.hammer, rig.scaled(6, 3))
            while not loading.done():
                for member, reply in crowd.replies(0.1):
                    crowd.again(member, reply)
            rate = site.passes_since(first) / (time.monotonic() - began)
            assert rate, "No probe ran."
            load, case = loading.result(), f"{setting}; {rate:.0f} probes/s"
            yield Figure(f"{WORK}, p99", case, load.p99_ms, "ms", 25, peer=("at rest", calm.p99_ms))
            yield Figure(WORK, case, load.per_second, "/s", peer=("at rest", calm.per_second))
            yield from memory_figures(WORK, case, server.pid, 400, calm_memory)
