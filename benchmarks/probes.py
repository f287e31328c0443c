"""Verdicts a second against an instant provider, ranking included; and slow probes in flight."""

import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from random import Random

from benchmarks.datasets import SIZES
from benchmarks.figures import Figure
from benchmarks.rig import Install, Providers, Rig, Setting
from evaluations.probing.run import Target, run_probe
from evaluations.suites.builtin import CASE_NAMES, make_case
from routes.specs import Price, ProviderSpec, RouteSpec
from tests.support.services import Redis
from tests.support.waiting import until

DEMAND_A_SECOND = 2_000  # More than can be met, so that the schedule is never the limit.
SLOW_MS = 50_000
IN_FLIGHT = 200


def run(rig: Rig) -> Iterator[Figure]:
    # Celery is for PostgreSQL, unless only SQLite was asked for.
    ways = [(setting, False) for setting in rig.settings]
    ways += [(Setting(size, rig.databases[-1]), True) for size in rig.sizes]
    with rig.providers() as providers:
        peer = ("the calls alone", _bare(rig))
        for setting, celery in ways:
            with _probing(rig, setting, celery) as site:
                rate = _verdicts_a_second(site, setting, rig.scaled(6, 3))
            case = _case(setting, celery)
            yield Figure("Probes, ranked", case, rate, "/s", at_least=100, peer=peer)
        for setting, celery in (ways[0], ways[len(rig.settings)]):
            with _probing(rig, setting, celery) as site:
                held = _in_flight(rig, site, setting, providers)
            case = _case(setting, celery)
            yield Figure("Slow probes in flight", case, held, "at once", at_least=IN_FLIGHT)


def _case(setting: Setting, celery: bool) -> str:
    return f"{setting}; {'one Celery worker' if celery else 'embedded'}"


@contextmanager
def _probing(rig: Rig, setting: Setting, celery: bool) -> Iterator[Install]:
    with ExitStack() as stack:
        more = {"REDIS_URL": stack.enter_context(Redis()).url} if celery else {}
        site = stack.enter_context(rig.copy(setting, **more))
        for command in ("worker", "beat") if celery else ():
            site.start(command)
        site.serve()
        yield site


def _flood(site: Install, setting: Setting) -> None:
    site.probe_at(DEMAND_A_SECOND * 3600 / SIZES[setting.size].routes)


def _verdicts_a_second(site: Install, setting: Setting, seconds: float) -> float:
    """Verdicts are counted in batches, so the window starts and ends on one."""

    def next_batch() -> tuple[int, float]:
        last = site.last_probe()
        until(lambda: site.last_probe() > last, every=0.05)
        return site.last_probe(), time.perf_counter()

    _flood(site, setting)
    next_batch()
    first, began = next_batch()
    time.sleep(seconds)
    last, ended = next_batch()
    assert site.passes_since(first) >= last - first, "Probes of a faultless provider failed."
    return (last - first) / (ended - began)


def _in_flight(rig: Rig, site: Install, setting: Setting, providers: Providers) -> int:
    """Counted at the provider, before it has answered any."""
    config = rig.config(setting.size)
    models = [route["model"] for route in config["routes"]]
    for model in models:
        providers.set(model, latency_ms=SLOW_MS)
    site.post(
        "/config",
        providers=[{**provider, "concurrency": 100} for provider in config["providers"]],
        routes=[{**route, "concurrency": 10} for route in config["routes"]],
    )
    before, last = sum(map(providers.requests, models)), site.last_probe()
    _flood(site, setting)
    with suppress(AssertionError):  # The figure then shows how far it got.
        until(lambda: sum(map(providers.requests, models)) >= before + IN_FLIGHT, 20, every=0.5)
    held = sum(map(providers.requests, models)) - before
    assert site.last_probe() == last, "A slow probe ended early."
    return held


def _bare(rig: Rig) -> float:
    """The same probes on threads, with no schedule, database or ranking."""
    provider = ProviderSpec(name="simulated", base_url=f"{rig.simulator_url}/v1")
    target = Target(
        provider, RouteSpec(name="bare", provider="simulated", model="bare", price=Price())
    )

    def probe(turn: int) -> str:
        case = make_case(CASE_NAMES[turn % len(CASE_NAMES)], Random(turn))
        return run_probe(target, case, stream=turn % 2 == 1).verdict.reason

    count, began = rig.scaled(600, 150), time.perf_counter()
    with ThreadPoolExecutor(16) as pool:
        assert set(pool.map(probe, range(count))) == {"ok"}
    return count / (time.perf_counter() - began)
