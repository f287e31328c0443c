"""How long a leader that turns hollow keeps first place: python -m benchmarks.reaction

The real scheduler, database and probes over HTTP, with simulated providers on a simulated clock.
"""

import argparse
import os
import random
import statistics
from typing import Any, NamedTuple

ROUTES = 10
WARM_UP_S = 3 * 3600
PROBE_S = 3  # How long each round of probes is taken to last.
SCENARIOS: dict[str, dict[str, Any]] = {
    "Default rate, cap not binding": {"input": 0.1, "output": 0.4},
    "Default cap, the default price ($5 and $25 a million tokens)": {"input": 5, "output": 25},
    "Default cap, $15 and $75 a million tokens": {"input": 15, "output": 75},
}


class Trial(NamedTuple):
    demoted_s: float
    blocked_s: float
    allowed_per_hour: float


def trials(world: Any, price: dict[str, Any], count: int, seed: int) -> list[Trial]:
    """Each trial turns the leader hollow, then heals and unblocks it and lets things settle."""
    from controlplane.demo.simulator import Behaviour
    from evaluations import controls, spend
    from evaluations.books import Books

    rng = random.Random(seed)
    sound = {
        f"route-{n}": Behaviour(pass_rate=rng.uniform(0.72, 0.99), seed=rng.randrange(10**6))
        for n in range(ROUTES)
    }
    for name, behaviour in sound.items():
        world.simulator.set(name, behaviour)
    world.set_up([{"name": name, "price": price} for name in sound], probing={})
    results = []
    for _ in range(count):
        world.run(WARM_UP_S + rng.uniform(0, 600), probe_s=PROBE_S)
        leader, books = world.hops()[0], Books()
        allowed = spend.forecast(books.ledger, books.catalog.probing).allowed_per_route_per_hour
        world.simulator.set(leader, Behaviour(fault="no_tool_call"))
        demoted = world.run(86_400, until=lambda: world.hops()[0] != leader, probe_s=PROBE_S)  # noqa: B023
        blocked = demoted + world.run(86_400, until=world.blocked, probe_s=PROBE_S)
        assert world.blocked() == {leader}
        results.append(Trial(demoted, blocked, allowed))
        world.simulator.set(leader, sound[leader])
        controls.unblock(route=leader, reason="Healed.", actor="benchmark")
    return results


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=21)
    count = parser.parse_args().trials
    os.environ["DJANGO_SETTINGS_MODULE"] = "tests.support.settings"
    import django

    django.setup()
    from django.core.management import call_command

    from controlplane import database
    from controlplane.demo.simulator import Simulator
    from tests.support.clockwork import clockwork

    database.migrate()
    print("| Setting | Probes a route an hour | Demoted: median, worst | Blocked: median, worst |")
    print("|---|---|---|---|")
    for name, price in SCENARIOS.items():
        call_command("flush", interactive=False, verbosity=0)
        with Simulator() as simulator, clockwork(simulator) as world:
            demoted, blocked, allowed = zip(*trials(world, price, count, seed=1), strict=True)
        spans = [f"{statistics.median(s):.0f} s, {max(s):.0f} s" for s in (demoted, blocked)]
        print(f"| {name} | {statistics.median(allowed):.1f} | {' | '.join(spans)} |", flush=True)


if __name__ == "__main__":
    main()
