"""Spends the probe allowance where it can change the answer."""

import math
from collections.abc import Mapping, Sequence
from typing import Literal

from msgspec import Struct

from evaluations.evidence import MEASURED_AFTER, Evidence

SAVINGS_HOURS = 1.0

Why = Literal["routine", "new", "suspect", "witness"]


class Subject(Struct, frozen=True, kw_only=True):
    """One unblocked route on one suite. Chains that share both share the subject."""

    key: str
    evidence: Evidence
    in_flight: int = 0
    room: int = 1_000_000  # How many more probes may start now; 0 while backing off.
    suspected_at: float | None = None  # When a gateway last reported a breach.
    cases: Sequence[str] | None = None  # Set where the route can run only some of the suite.


class Pool(Struct, frozen=True, kw_only=True):
    """One chain. A subject that is in no pool is not probed."""

    suite: str
    keys: Sequence[str]
    first: str | None = None


class Order(Struct, frozen=True):
    key: str
    case: str
    why: Why


class Account(Struct, array_like=True):
    due: float = 0.0
    turn: int = 0


class Allowance(Struct):
    """The planner's memory between calls."""

    savings: float = 0.0
    at: float | None = None
    due_at: float | None = None
    accounts: dict[str, Account] = {}


def plan(
    allowance: Allowance,
    *,
    now: float,
    per_hour: float,
    subjects: Sequence[Subject],
    pools: Sequence[Pool],
    cases: Mapping[str, Sequence[str]],
    bursts: bool = True,
    starting_credit: int = MEASURED_AFTER,
) -> list[Order]:
    """The probes to start now, most urgent first. They are charged to `allowance`.

    `per_hour` is for all subjects together, and `cases` has each suite's case names. Without
    `bursts`, only first hops get more than routine probes. A new subject's first
    `starting_credit` probes are free.
    """
    hours = 0.0 if allowance.at is None else min(SAVINGS_HOURS, max(0.0, now - allowance.at) / 3600)
    allowance.at, allowance.due_at = now, now + 1
    suite = {key: pool.suite for pool in pools for key in pool.keys}
    orders = []
    for s in subjects if per_hour else ():
        if s.key not in suite:
            continue
        account = allowance.accounts.setdefault(s.key, Account())
        account.due = min(account.due + hours * per_hour / len(subjects), 1 + per_hour / 60)
        new = MEASURED_AFTER - s.evidence.samples - s.in_flight
        names = s.cases or cases[suite[s.key]]
        for _ in range(min(s.room, max(new, int(account.due)))):
            orders.append(
                Order(s.key, names[account.turn % len(names)], "new" if new > 0 else "routine")
            )
            account.turn += 1
            account.due = max(0, account.due - 1)
    return orders


def seconds_until_due(allowance: Allowance, *, now: float) -> float:
    """How long `plan` will have nothing to add, unless a verdict, report or edit comes first."""
    return math.inf if allowance.due_at is None else max(0.0, allowance.due_at - now)
