"""CPU and memory of `serve` with no requests: with probing off, and at the default rate."""

import time
from collections.abc import Iterator
from contextlib import ExitStack

from benchmarks import peers
from benchmarks.datasets import SMALL_CHAIN
from benchmarks.figures import Figure
from benchmarks.rig import Rig, Setting
from benchmarks.usage import cpu_seconds, memory_figures, memory_mb

SECONDS = 30  # The scheduler wakes at least this often.
STARTING_S = 25  # Start-up, and the first of the sweeps that then come every 15 minutes.


def run(rig: Rig) -> Iterator[Figure]:
    """The servers idle side by side: each is charged only for its own processes."""
    with rig.providers(), peers.stock_drf(rig.folder()) as drf, ExitStack() as stack:
        pids = {}
        for setting in (Setting(size, rig.databases[0]) for size in rig.sizes):
            for rate in (0, 12):
                site = stack.enter_context(rig.copy(setting))
                pids[setting, rate] = site.serve().pid
                site.probe_at(rate)
                assert site.hops(SMALL_CHAIN)
        time.sleep(rig.scaled(STARTING_S, 2))
        seconds, before = rig.scaled(SECONDS, 5), {pid: cpu_seconds(pid) for pid in pids.values()}
        time.sleep(seconds)
        used = {pid: cpu_seconds(pid) - before[pid] for pid in before}
        stock = (peers.STOCK_DRF, memory_mb(drf.pid))
        for (setting, rate), pid in pids.items():
            case = f"{setting}; {f'{rate} probes a route an hour' if rate else 'probing off'}"
            # The large set makes two probes a second, which is work, and has no target.
            cpu, memory = (None, None) if rate and setting.size == "large" else (1, 200)
            yield Figure("Idle, CPU", case, 100 * used[pid] / seconds, "% of a core", cpu)
            yield from memory_figures("Idle", case, pid, memory, stock)
