"""Routeproof in the arena: the functions and defaults that the server runs, and nothing else.

python -m benchmarks.arena benchmarks.arena_policy:Routeproof
"""

from collections import deque
from collections.abc import Iterable

from benchmarks.arena import PROBES_PER_ROUTE_MINUTE, Outcome
from evaluations.breaches import review
from evaluations.estimate import score_chain
from evaluations.evidence import Evidence, observe
from evaluations.planner import Allowance, Pool, Subject, plan
from routes.ordering import order

CASES = [f"case-{number}" for number in range(12)]  # The arena has none, so these are only names.


class Routeproof:
    def __init__(self) -> None:
        self.evidence: dict[str, Evidence] = {}  # Of the routes that are not blocked.
        self.out: set[int] = set()
        self.order: list[str] = []
        self.allowance = Allowance(at=-60)  # The arena pays for minute 0 as it begins.
        self.pending: dict[int, deque[str]] = {}  # The cases of this minute's probes.

    def add(self, route: int, minute: int) -> None:
        self.evidence[str(route)] = Evidence()

    def first_hop(self, minute: int) -> int | None:
        scores = score_chain(self.evidence, now=minute * 60, pool=self.evidence)
        self.order = order(scores, previous=self.order)
        return int(self.order[0]) if self.order else None

    def plan(self, minute: int, allowance: int) -> Iterable[int]:
        orders = plan(
            self.allowance,
            now=minute * 60,
            per_hour=(len(self.evidence) + len(self.out)) * PROBES_PER_ROUTE_MINUTE * 60,
            subjects=[
                Subject(key=key, evidence=evidence) for key, evidence in self.evidence.items()
            ],
            pools=[
                Pool(suite="arena", keys=list(self.evidence), first=next(iter(self.order), None))
            ],
            cases={"arena": CASES},
            starting_credit=0,  # The arena gives nothing beyond its allowance.
            limit=allowance,
        )
        self.pending = {}
        for probe in orders:
            self.pending.setdefault(int(probe.key), deque()).append(probe.case)
        return [int(probe.key) for probe in orders]

    def observe(self, route: int, minute: int, outcome: Outcome, latency_ms: float) -> None:
        case = self.pending[route].popleft()
        if (evidence := self.evidence.get(str(route))) is None:
            return
        start = minute * 60
        observe(evidence, started=start, at=start + latency_ms / 1000, case=case, outcome=outcome)
        for key, finding in review(self.evidence, case_count=len(CASES)).items():
            if finding.block:
                del self.evidence[key]
                self.out.add(int(key))

    def blocked(self) -> set[int]:
        return self.out

    def unblock(self, route: int, minute: int) -> None:
        self.out.discard(route)
        self.add(route, minute)
