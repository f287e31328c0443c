"""Evidence built from short strings, and a scheduler on a simulated clock."""

from evaluations.breaches import review
from evaluations.estimate import score_chain
from evaluations.evidence import Evidence, observe
from evaluations.planner import Allowance, Pool, Subject, plan
from routes.ordering import order

OUTCOMES = {"p": "pass", "w": "wrong", "b": "breach"}
CASES = [f"case-{number}" for number in range(12)]
START = 1_800_000_000.0


def record(letters, evidence=None, *, at=START, segment=None):
    evidence = evidence or Evidence()
    for letter in letters:
        case = CASES[evidence.samples % len(CASES)]
        observe(evidence, at=at, case=case, outcome=OUTCOMES[letter], segment=segment)
    return evidence


def scored(evidence, now=START, **options):
    return score_chain(evidence, now=now, pool=evidence, **options)


class Chain:
    """Plans, probes, blocks and orders. `answer(route, case)` gives each probe's outcome."""

    def __init__(self, routes, answer, cases=CASES, per_route_per_hour=12):
        self.evidence = {route: Evidence() for route in routes}
        self.answer, self.cases, self.rate = answer, cases, per_route_per_hour
        self.now, self.allowance = START, Allowance()
        self.order, self.orders, self.blocked, self.findings = [], [], set(), {}

    def run(self, seconds, step=60, until=lambda: False, subject=None, **options):
        end = self.now + seconds
        while self.now < end and not until():
            self.now += step
            orders = plan(
                self.allowance,
                now=self.now,
                per_hour=self.rate * len(self.evidence),
                subjects=[
                    Subject(key=key, evidence=e, **(subject(key) if subject else {}))
                    for key, e in self.evidence.items()
                ],
                pools=[
                    Pool(suite="s", keys=list(self.evidence), first=next(iter(self.order), None))
                ],
                cases={"s": self.cases},
                **options,
            )
            self.orders += orders
            for probe in orders:
                self.probe(probe.key, probe.case, self.now, self.now + 1)
            if orders:
                self.order = order(scored(self.evidence, self.now), previous=self.order)

    def probe(self, route, case, started, at):
        if route not in self.evidence:
            return
        outcome = self.answer(route, case)
        observe(self.evidence[route], at=at, started=started, case=case, outcome=outcome)
        self.findings = review(self.evidence, case_count=len(self.cases))
        for name, finding in self.findings.items():
            if finding.block:
                self.blocked.add(name)
                del self.evidence[name]
