"""More simulated worlds for the arena. No constant was fitted to them.

    python -m benchmarks.arena_extra [--seeds N] [--first-seed N]

In some, what a probe shows differs from what a request gets: the probe is lost, its case is
harder than most, or the suite itself is broken. Loss is still counted on the true pass rates.
"""

import argparse
import random
import statistics
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial

import numpy as np

from benchmarks import arena
from benchmarks.arena import DAY, WEEK, Outcome, Policy, Route
from benchmarks.arena_policy import CASES, Routeproof

HOLLOW = 0.4  # A route that never breaches this often is wrongly blocked, if it is.

# From a route, a minute, a case and the arena's own draw, to what the probe shows (None: lost).
Lens = Callable[[int, int, int, Outcome], Outcome | None]


@dataclass
class World:
    routes: list[Route]
    lens: Lens = lambda route, minute, case, outcome: outcome


def outages(rng: random.Random) -> World:
    """The leader rots, while each route is out twice a day and all are out together twice."""
    routes = arena.leader_rots(rng)
    out = np.zeros((len(routes), WEEK), bool)
    for who in [*range(len(routes))] * 14 + [slice(None)] * 2:
        start = rng.randrange(WEEK)
        out[who, start : start + rng.randint(10, 180)] = True
    return World(routes, lambda route, minute, _, outcome: None if out[route, minute] else outcome)


def uneven_cases(rng: random.Random) -> World:
    """Everything moves, and each route's failures fall on its hardest cases first."""
    routes = arena.everything_moves(rng)
    hardness = [rng.random() for _ in CASES]
    ranks = [np.argsort(np.argsort([h + rng.gauss(0, 0.3) for h in hardness])) for _ in routes]

    def lens(route: int, minute: int, case: int, _: Outcome) -> Outcome:
        draw = (ranks[route][case] + rng.random()) / len(CASES)
        if draw < routes[route].passes[minute]:
            return "pass"
        return "breach" if draw >= 1 - routes[route].breaches[minute] else "wrong"

    return World(routes, lens)


def all_breach(rng: random.Random) -> World:
    """Every route breaches 10 to 20% of the time."""
    routes = [Route.steady(rng, 0.9) for _ in range(rng.randint(3, 12))]
    for route in routes:
        breach = rng.uniform(0.1, 0.2)
        route.become(0, (1 - breach) * rng.uniform(0.85, 1), breach)
    return World(routes)


def broken_case(rng: random.Random) -> World:
    """Leaders go hollow, and two cases are mistyped so that every route breaches them."""
    return World(
        arena.leader_goes_hollow(rng),
        lambda route, minute, case, outcome: "breach" if case < 2 else outcome,
    )


def common_fault(rng: random.Random) -> World:
    """Three times, a fault in the prober makes every probe a breach for up to three hours."""
    faulty = np.zeros(WEEK, bool)
    for day in (1, 3, 5):
        start = day * DAY + rng.randrange(DAY)
        faulty[start : start + rng.randint(2, 180)] = True
    return World(arena.pool(rng), lambda _, minute, __, seen: "breach" if faulty[minute] else seen)


def drift(rng: random.Random) -> World:
    """Nothing jumps: each route's quality wanders, on a suite that is hard for all."""
    routes = [Route.steady(rng, 0.9) for _ in range(rng.randint(6, 12))]
    steps = np.random.default_rng(rng.getrandbits(32))
    for route in routes:
        odds = np.exp(rng.uniform(-1, 1) + steps.normal(0, 0.007, WEEK).cumsum())
        route.passes[:] = odds / (1 + odds) * (1 - route.breaches)
    return World(routes)


def near_perfect(rng: random.Random) -> World:
    """All pass 96 to 100%, and three times the best one is hollow for up to two hours."""
    routes = [Route.steady(rng, min(1, rng.uniform(0.96, 1.01))) for _ in range(rng.randint(3, 12))]
    for day in (1, 3, 5):
        start = day * DAY + rng.randrange(DAY)
        route = arena.best_at(routes, start)
        before = route.passes[start], route.breaches[start]
        route.become(start, 0.1, 0.9)
        route.become(start + rng.randint(10, 120), *before)
    return World(routes)


WORLDS: dict[str, Callable[[random.Random], World]] = {
    "outages": outages,
    "uneven": uneven_cases,
    "all breach": all_breach,
    "bad case": broken_case,
    "bad prober": common_fault,
    "drift": drift,
    "near 100%": near_perfect,
}
POLICIES: dict[str, Callable[[], Policy]] = {
    "quality, last 250": arena.BASELINES["quality, last 250"],
    # Three strikes empty the pool in some of these worlds, so the baselines also play without.
    "last 250, no blocks": partial(arena.Windowed, score=lambda quality, _: quality, window=250),
    "last 60, no blocks": partial(arena.Windowed, score=lambda quality, _: quality, window=60),
    "SW-UCB, no blocks": partial(arena.Bandit, score=lambda quality, _: quality, window=1200),
    "Routeproof": Routeproof,
}


class Behind:
    """A policy that sees its probes through a world's lens. Baselines take the cases in turn."""

    def __init__(self, policy: Policy, world: World) -> None:
        self.policy, self.world = policy, world
        self.turns: Counter[int] = Counter()
        self.ever_blocked: set[int] = set()

    def add(self, route: int, minute: int) -> None:
        self.policy.add(route, minute)

    def plan(self, minute: int, allowance: int) -> Iterable[int]:
        return self.policy.plan(minute, allowance)

    def observe(self, route: int, minute: int, outcome: Outcome, latency_ms: float) -> None:
        self.turns[route] += 1
        case = self.turns[route] % len(CASES)
        if isinstance(self.policy, Routeproof):
            case = CASES.index(self.policy.pending[route][0])
        if seen := self.world.lens(route, minute, case, outcome):
            self.policy.observe(route, minute, seen, latency_ms)

    def first_hop(self, minute: int) -> int | None:
        return self.policy.first_hop(minute)

    def blocked(self) -> set[int]:
        self.ever_blocked |= self.policy.blocked()
        return self.policy.blocked()

    def unblock(self, route: int, minute: int) -> None:
        self.policy.unblock(route, minute)


def play(policy: Policy, world: World, seed: int) -> tuple[float, int]:
    """The loss, and how many routes that were never hollow were blocked."""
    behind = Behind(policy, world)
    loss = arena.play(lambda: behind, world.routes, seed).loss
    return loss, sum(world.routes[route].breaches.max() < HOLLOW for route in behind.ever_blocked)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=6)
    parser.add_argument("--first-seed", type=int, default=0)
    args = parser.parse_args()
    seeds = range(args.first_seed, args.first_seed + args.seeds)
    print(f"{'':20}" + "".join(f"{column:>11}" for column in [*WORLDS, "bad blocks"]))
    for name, make in POLICIES.items():
        table = [
            [play(make(), build(random.Random(seed)), seed) for seed in seeds]
            for build in WORLDS.values()
        ]
        losses = [statistics.fmean(loss for loss, _ in weeks) for weeks in table]
        wrongly = sum(blocks for weeks in table for _, blocks in weeks)
        print(
            f"{name:20}" + "".join(f"{loss:11.1f}" for loss in losses) + f"{wrongly:11}", flush=True
        )


if __name__ == "__main__":
    main()
