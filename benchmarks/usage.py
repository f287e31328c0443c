"""The CPU and memory of a server: a process and all its descendants."""

import re
from collections.abc import Iterator
from pathlib import Path

import psutil

from benchmarks.figures import Figure

MB = 1e6


def _family(pid: int) -> list[psutil.Process]:
    parent = psutil.Process(pid)
    return [parent, *parent.children(recursive=True)]


def cpu_seconds(pid: int) -> float:
    return sum(sum(process.cpu_times()[:4]) for process in _family(pid))


def memory_mb(pid: int) -> dict[str, float]:
    """RSS counts shared pages once for each process. PSS counts them once.

    This is the PSS that the server would have alone. The kernel's own figure is lower, as it
    charges part of each library to every other Python on the machine.
    """
    rss, anonymous, files = 0, 0, dict[str, int]()
    for process in _family(pid):
        rollup = Path(f"/proc/{process.pid}/smaps_rollup").read_text()
        anonymous += 1024 * int(re.findall(r"Pss_Anon:\s*(\d+)", rollup)[0])
        for mapped in process.memory_maps():
            rss += mapped.rss
            files[mapped.path] = max(files.get(mapped.path, 0), mapped.rss - mapped.anonymous)
    return {"RSS": rss / MB, "PSS": (anonymous + sum(files.values())) / MB}


def memory_figures(
    work: str, case: str, pid: int, under: float | None, peer: tuple[str, dict[str, float]]
) -> Iterator[Figure]:
    for kind, size in memory_mb(pid).items():
        yield Figure(f"{work}, {kind}", case, size, "MB", under, peer=(peer[0], peer[1][kind]))
