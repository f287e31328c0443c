"""Every command from start to exit, beside a running server; and from `serve` to the first poll."""

import json
import time
from collections.abc import Callable, Iterator
from functools import partial
from statistics import median
from typing import Any

import yaml

from benchmarks import peers
from benchmarks.datasets import EVERY_ROUTE, SIZES, SMALL_CHAIN, route_name
from benchmarks.figures import Detail, Figure, Result, grid
from benchmarks.rig import DATABASES, Install, Rig
from tests.support.server import ROOT

ROUTE = route_name(1)
ONE_OFF = [
    "help",
    "status --json",
    f"status {SMALL_CHAIN}",
    f"compare {EVERY_ROUTE}",
    "export",
    "apply same.yaml",
    "apply edited.yaml",
    f"block {ROUTE} --reason benchmark",
    f"unblock {ROUTE} --reason benchmark",
    f"pin {EVERY_ROUTE} --reason benchmark",
    f"unpin {EVERY_ROUTE} --reason benchmark",
    f"probe {ROUTE}",
    "token another --role viewer",
    "user another --role viewer --password-stdin",
    "import litellm litellm.yaml",
]
LONG_RUNNING = {"serve", "demo", "worker", "beat"}


def run(rig: Rig) -> Iterator[Result]:
    repeats, columns = rig.scaled(3, 1), {}
    with peers.stock_drf(rig.folder()) as drf:
        stock = (f"{peers.STOCK_DRF}'s start", drf.start_s)
    for database in rig.databases:
        seconds = median(_first_apply(rig, database) for _ in range(repeats))
        yield Figure("`apply` of 500 routes", f"empty, {DATABASES[database]}", seconds, "s", 3)
    with rig.providers():
        for setting in rig.settings:
            with rig.copy(setting) as site:
                _write_files(site, rig.config(setting.size))
                start = median(_start(site) for _ in range(repeats))
                status = median(_timed(partial(site.run, "status")) for _ in range(repeats))
                times = {"serve, to the first poll": start, "status": status}
                for line in ONE_OFF:
                    times[line] = _timed(partial(site.run, *line.split(), input="simulated data"))
            case = str(setting)
            columns[case] = {line: f"{seconds:.2f}" for line, seconds in times.items()}
            yield Figure("Start to first poll", case, start, "s", 3, peer=stock)
            yield Figure("`status`", case, status, "s", 1, peer=stock)
            work = f"`apply` that edits {SIZES[setting.size].routes} routes"
            yield Figure(work, case, times["apply edited.yaml"], "s", 3, peer=stock)

    commands = {path.stem for path in ROOT.glob("controlplane/management/commands/[a-z]*.py")}
    left = sorted(commands - LONG_RUNNING - {line.split()[0] for line in ["status", *ONE_OFF]})
    note = f"\n\nNot timed: {', '.join(left)}." if left else ""
    yield Detail("Commands, in seconds", grid("Command", columns) + note)


def _timed(work: Callable[[], object]) -> float:
    began = time.perf_counter()
    work()
    return time.perf_counter() - began


def _first_apply(rig: Rig, database: str) -> float:
    """On a new data folder, so this includes making the tables."""
    with rig.empty(database) as site:
        _write_files(site, rig.config("large"))
        seconds = _timed(partial(site.run, "apply", "same.yaml"))
        assert site.scalar("SELECT count(*) FROM routes_route") == 500
        return seconds


def _start(site: Install) -> float:
    if site.server:
        site.stop()
    return _timed(lambda: (site.serve(), site.hops(SMALL_CHAIN)[0]))


def _write_files(site: Install, config: dict[str, Any]) -> None:
    edited = [
        {**route, "context_tokens": route["context_tokens"] + 1} for route in config["routes"]
    ]
    deployments = [
        {"model_name": f"group-{n % 20}", "litellm_params": {"model": f"openai/model-{n}"}}
        for n in range(len(edited))
    ]
    files = {
        "same": config,
        "edited": {**config, "routes": edited},
        "litellm": {"model_list": deployments},
    }
    for name, document in files.items():
        plain = json.loads(json.dumps(document))  # Without anchors, which would make it shorter.
        (site.folder / f"{name}.yaml").write_text(yaml.dump(plain, Dumper=yaml.CSafeDumper))
