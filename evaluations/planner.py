"""Spends the probe allowance: bursts for new and suspect routes, and routine probes for all."""

import math
from collections.abc import Mapping, Sequence
from typing import Literal

import numpy as np
from msgspec import Struct

from evaluations.attention import rates
from evaluations.breaches import breached_cases, vouches
from evaluations.evidence import MEASURED_AFTER, THRESHOLD, Evidence, log_odds

SAVINGS_HOURS = 1.0
CATCH_UP_S = 300  # Routine probes that were missed for longer than this are not made up.
LONGEST_WAIT_S = 60  # Rates drift as evidence fades, so they are looked at this often.
BURST_LIMIT = 40  # Probes that one subject's suspicions can draw before they must slow down,
BURST_REFILL = 0.25  # and the share of its even rate at which it regains them.
HINT_PROBES = 3  # Brought forward by a gateway's report of a breach,
HINT_GAP_S = 600  # at most this often.
WITNESS_PROBES = 8  # In one round. The wait between rounds doubles up to the longest.
WITNESS_WAITS_S = (10, 6 * 3600)
RETRIALS = 2  # Probes of the accused in each round after the first.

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
    first: str | None = None  # Without one, the best route stands in.
    segment_firsts: Sequence[str] = ()  # They carry traffic too, so they get an even share.


class Order(Struct, frozen=True):
    key: str
    case: str
    why: Why


class Account(Struct, array_like=True):
    """The planner's memory of one subject."""

    due: float = 0.0  # Routine probes earned and not yet started.
    turn: int = 0
    drawn: float = 0.0  # Against `BURST_LIMIT`.
    hint_at: float | None = None
    hinted: int = 0  # Probes that the last hint is still owed.
    rounds: int = 0  # Of looking for a witness against it.
    round_at: float = 0.0  # When the next may start.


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
    limit: int | None = None,
) -> list[Order]:
    """The probes to start now, most urgent first and at most `limit`. They are charged here.

    `per_hour` is for all subjects together, and `cases` has each suite's case names. Without
    `bursts`, only first hops get more than routine probes. A new subject's first
    `starting_credit` probes are free, and bursts may overdraw by as many for each subject, so that
    a fresh install measures and blocks as promptly as an old one.
    """
    elapsed = 0.0 if allowance.at is None else max(0.0, now - allowance.at)
    allowance.at, allowance.due_at = now, None
    allowance.savings = min(allowance.savings + per_hour * elapsed / 3600, per_hour * SAVINGS_HOURS)

    suites: dict[str, str] = {}
    for pool in pools:
        if cases.get(pool.suite):
            suites.update(dict.fromkeys(pool.keys, pool.suite))
    subjects = [subject for subject in subjects if subject.key in suites]
    allowance.accounts = {
        s.key: allowance.accounts.get(s.key) or Account(turn=s.evidence.samples) for s in subjects
    }
    if per_hour <= 0 or not subjects:
        return []

    work = _Plan(allowance, now, subjects, pools, suites, cases, bursts, starting_credit, limit)
    work.accrue(per_hour, elapsed)
    work.burst()
    work.routine()
    return work.orders


def seconds_until_due(allowance: Allowance, *, now: float) -> float:
    """How long the scheduler may sleep, unless a verdict, a report or an edit comes first."""
    return math.inf if allowance.due_at is None else max(0.0, allowance.due_at - now)


def case_for(names: Sequence[str], turn: int) -> str:
    """Takes each case once a cycle, in long strides: neighbours tend to share a tag and a fault."""
    stride = round(len(names) * 0.618)
    while math.gcd(stride, len(names)) != 1:
        stride += 1
    return names[turn * stride % len(names)]


def _witnesses(subjects: Sequence[Subject]) -> list[Subject]:
    """Those who could bear witness, the likeliest to pass first."""

    def promise(subject: Subject) -> tuple[int, float]:
        evidence = subject.evidence
        failures = sum(seen.outcome != "pass" for seen in evidence.recent[-4:])
        return failures, -(evidence.total + 1) / (evidence.samples + 2)

    able = (s for s in subjects if s.evidence.test.suspect_since is None and _is_ready(s))
    return sorted(able, key=promise)


def _is_ready(subject: Subject) -> bool:
    return subject.room > 0 or subject.in_flight > 0


class _Plan:
    """The working state of one call to `plan`."""

    def __init__(
        self,
        allowance: Allowance,
        now: float,
        subjects: Sequence[Subject],
        pools: Sequence[Pool],
        suites: Mapping[str, str],
        cases: Mapping[str, Sequence[str]],
        bursts: bool,
        credit: int,
        limit: int | None,
    ) -> None:
        self.allowance, self.accounts, self.now = allowance, allowance.accounts, now
        self.pools, self.suites, self.cases = pools, suites, cases
        self.bursts, self.credit, self.limit = bursts, credit, limit
        self.firsts = {pool.first for pool in pools}
        self.subjects = sorted(subjects, key=lambda subject: subject.key not in self.firsts)
        self.started = dict.fromkeys(self.accounts, 0)
        self.per_second: list[float] = []
        self.orders: list[Order] = []

    def accrue(self, per_hour: float, elapsed: float) -> None:
        index = {subject.key: i for i, subject in enumerate(self.subjects)}
        chains = [
            (np.array(members), index.get(pool.first or ""))
            for pool in self.pools
            if (members := [index[key] for key in pool.keys if key in index])
        ]
        leading = {key for pool in self.pools for key in pool.segment_firsts}
        watched = [
            s.key in leading or not s.evidence.measured or s.evidence.test.suspect_since is not None
            for s in self.subjects
        ]
        even = per_hour / 3600 / len(self.subjects)
        shares = rates(
            [subject.evidence for subject in self.subjects],
            chains,
            now=self.now,
            ready=np.array([_is_ready(s) for s in self.subjects], float),
            watched=np.array(watched, float),
            fullness=max(0.0, self.allowance.savings) / (per_hour * SAVINGS_HOURS),
            bursts=self.bursts,
        )
        self.per_second = (shares * even).tolist()
        for subject, rate in zip(self.subjects, self.per_second, strict=True):
            account = self.accounts[subject.key]
            account.due += rate * min(elapsed, CATCH_UP_S)
            account.drawn = max(0.0, account.drawn - BURST_REFILL * even * elapsed)

    def burst(self) -> None:
        allowed = [s for s in self.subjects if self.bursts or s.key in self.firsts]
        for subject in allowed:
            self.settle_suspicion(subject)
        tripped = any(subject.evidence.test.tripped for subject in self.subjects)
        witnesses = _witnesses(allowed) if tripped else []
        for subject in self.subjects:
            if subject.evidence.test.tripped:
                self.seek_witness(subject, witnesses)
            else:
                self.accounts[subject.key].rounds = 0
        for subject in allowed:
            had = subject.evidence.samples + self.out(subject)
            for turn in range(had, MEASURED_AFTER):
                self.start(subject, "new", free=turn < self.credit)

    def settle_suspicion(self, subject: Subject) -> None:
        """Probes a suspect until it is cleared or its test trips."""
        account, test = self.accounts[subject.key], subject.evidence.test
        last = [seen.outcome for seen in subject.evidence.recent[-2:]]
        wanted = 0
        if test.tripped:
            wanted = 2 if last == ["pass", "pass"] else 0  # It may have healed.
        elif test.suspect_since is not None:
            wanted = math.ceil((THRESHOLD - test.level) / log_odds(True, test.tolerated))
        elif subject.key in self.firsts and test.level and "breach" in last[-1:]:
            wanted = 2

        hint = subject.suspected_at
        fresh = hint is not None and self.now - hint < HINT_GAP_S
        if hint and fresh and (account.hint_at is None or hint >= account.hint_at + HINT_GAP_S):
            # Hints may come all day, so they leave half of the limit for what probes find.
            account.hint_at = hint
            account.hinted = HINT_PROBES if account.drawn < BURST_LIMIT / 2 else 0
        for _ in range(max(min(wanted, MEASURED_AFTER) - self.out(subject), account.hinted)):
            if account.drawn + 1 <= BURST_LIMIT and self.start(subject, "suspect"):
                account.drawn += 1
                account.hinted = max(0, account.hinted - 1)

    def seek_witness(self, accused: Subject, candidates: Sequence[Subject]) -> None:
        """Runs the breached cases on the first of `candidates` that can run them."""
        account = self.accounts[accused.key]
        if account.rounds and self.now < account.round_at:
            return
        cases = breached_cases(accused.evidence)
        for witness in candidates:
            if self.suites[witness.key] == self.suites[accused.key]:
                runnable = set(self.names(witness))
                breached = [case for case in cases if case in runnable]
                if len(breached) >= min(2, len(cases)):
                    break
        else:
            return
        asked = {order.case for order in self.orders if order.key == witness.key}
        owed = [case for case in breached if not vouches(witness.evidence, case, accused.evidence)]
        begun = [
            case in asked or self.start(witness, "witness", case) for case in owed[:WITNESS_PROBES]
        ]
        if begun and not any(begun):
            return  # The witness is busy: this was no round.
        if (account.rounds or not owed) and (self.bursts or accused.key in self.firsts):
            for _ in range(RETRIALS - self.out(accused)):
                self.start(accused, "suspect")
        shortest, longest = WITNESS_WAITS_S
        account.round_at = self.now + min(shortest * 2 ** min(account.rounds, 20), longest)
        account.rounds += 1

    def routine(self) -> None:
        due_at = self.now + LONGEST_WAIT_S
        # The most overdue go first, so that a tight limit starves nobody.
        queue = sorted(
            zip(self.subjects, self.per_second, strict=True),
            key=lambda pair: (pair[0].key not in self.firsts, -self.accounts[pair[0].key].due),
        )
        for subject, rate in queue:
            account = self.accounts[subject.key]
            while account.due >= 1 and self.start(subject, "routine"):
                account.due -= 1
            if account.due >= 1:  # It waits for room. A backlog would only be stale.
                account.due = min(account.due, 1 + rate)
            else:
                due_at = min(due_at, self.now + (1 - account.due) / rate)
            if account.rounds and account.round_at > self.now:
                due_at = min(due_at, account.round_at)
        self.allowance.due_at = due_at + 0.001  # So that rounding cannot wake it a hair early.

    def start(
        self, subject: Subject, why: Why, case: str | None = None, free: bool = False
    ) -> bool:
        if self.started[subject.key] >= subject.room or len(self.orders) == self.limit:
            return False
        # Routine probes are paced to fit the income, so an overdraft never stops them.
        overdraft = self.credit * len(self.subjects)
        if why != "routine" and not free and self.allowance.savings + overdraft < 1:
            return False
        account = self.accounts[subject.key]
        if case is None:
            case = case_for(self.names(subject), account.turn)
            account.turn += 1
        self.allowance.savings -= not free
        self.started[subject.key] += 1
        self.orders.append(Order(subject.key, case, why))
        return True

    def names(self, subject: Subject) -> Sequence[str]:
        return subject.cases or self.cases[self.suites[subject.key]]

    def out(self, subject: Subject) -> int:
        return subject.in_flight + self.started[subject.key]
