"""All that is remembered of one route on one suite, and how a verdict adds to it."""

import math

from msgspec import Struct, field

from evaluations.belief import FADE_SECONDS, REPORT_MEMORY, Belief, add_scores, add_verdict
from routeproof_client.verdicts import SCORED, Outcome

MEASURED_AFTER = 8
RECENT = 64  # Verdicts kept whole, for the witness rule.
MAX_CASES = 200
CASE_MEMORY = 500  # Runs of one case that its breach rate rests on, at most.
MAX_SEGMENTS = 32
SEGMENT_MEMORY = 200
SETTLED_AFTER = 30  # From this many verdicts on, a jump in the estimate means a real change.

TOLERATED = 0.06
BROKEN = 0.5  # The breach rate that the sequential test sets against the tolerated one.
THRESHOLD = 11.0
SUSPECT = THRESHOLD / 2
# Between them, these two let six passes clear a route, however long it was broken.
CEILING = THRESHOLD + 1
CLEARED = 8.5


class Seen(Struct, frozen=True, array_like=True, gc=False):
    at: float
    started: float
    case: str
    outcome: Outcome


class CaseRecord(Struct, array_like=True, gc=False):
    """How a route does on one case, as far as it bears on being a witness."""

    runs: float = 0.0
    breaches: float = 0.0
    pass_started: float | None = None  # Of the last pass, unless a breach has followed it.
    pass_at: float = 0.0
    breach_at: float | None = None
    trouble_at: float | None = None  # The last breach made while the route was itself suspect.


class Segment(Struct, array_like=True):
    """Fading counts of the verdicts or scores that have one tag."""

    total: float = 0.0
    count: float = 0.0
    at: float = 0.0

    def kept(self, now: float) -> float:
        return math.exp(min(0.0, self.at - now) / FADE_SECONDS)


class BreachTest(Struct):
    """A CUSUM: the log odds that the route has begun to break the contract."""

    level: float = 0.0
    since: float | None = None  # The first breach of this run.
    suspect_since: float | None = None  # When the level passed `SUSPECT`.
    probes: int = 0  # Both counts are of this run.
    breaches: int = 0
    tripped: bool = False
    tolerated: float = TOLERATED


class Evidence(Struct):
    belief: Belief = field(default_factory=Belief)
    samples: int = 0
    total: float = 0.0  # Passes, or the sum of the application's scores.
    segments: dict[str, Segment] = {}
    recent: list[Seen] = []  # In order of arrival.
    cases: dict[str, CaseRecord] = {}  # The most recently run is last.
    test: BreachTest = field(default_factory=BreachTest)

    @property
    def measured(self) -> bool:
        return self.samples >= MEASURED_AFTER


def observe(
    evidence: Evidence,
    *,
    at: float,
    case: str,
    outcome: Outcome,
    segment: str | None = None,
    tolerated: float = TOLERATED,
    started: float | None = None,
) -> None:
    """Adds a probe that began at `started` and ended at `at`. Unscored outcomes change nothing.

    Give `started`: a pass that was already under way when breaches began is no witness to them.
    """
    if outcome not in SCORED:
        return
    seen = Seen(at, at if started is None else started, case, outcome)
    _doubt_segments(evidence, *add_verdict(evidence.belief, at, outcome))
    _count(evidence, at, float(outcome == "pass"), 1, segment, SEGMENT_MEMORY)
    evidence.recent.append(seen)
    del evidence.recent[:-RECENT]
    evidence.test = _advance(evidence.test, at, outcome == "breach", tolerated)
    _record_case(evidence, seen)


def observe_scores(
    evidence: Evidence, *, at: float, total: float, count: int, segment: str | None = None
) -> None:
    """Adds `count` of the application's 0 to 1 scores, which sum to `total`."""
    if count <= 0:
        return
    mean = min(1.0, max(0.0, total / count))
    _doubt_segments(evidence, *add_scores(evidence.belief, at, mean, count))
    _count(evidence, at, mean, count, segment, REPORT_MEMORY)


def forget_breaches(evidence: Evidence) -> None:
    """After an edit to the suite, earlier verdicts neither accuse nor bear witness."""
    evidence.test = BreachTest(tolerated=evidence.test.tolerated)
    evidence.cases = {}


def log_odds(breached: bool, tolerated: float, broken: float = BROKEN) -> float:
    """What one verdict says for a breach rate of `broken` against one of `tolerated`."""
    return math.log(broken / tolerated if breached else (1 - broken) / (1 - tolerated))


def _count(
    evidence: Evidence, at: float, mean: float, count: int, tag: str | None, memory: int
) -> None:
    evidence.samples += count
    evidence.total += mean * count
    if not tag:
        return
    segments = evidence.segments
    if tag not in segments and len(segments) >= MAX_SEGMENTS:
        # The least known goes, so that a stream of stray tags cannot push out the real ones.
        del segments[min(segments, key=lambda name: segments[name].count * segments[name].kept(at))]
    old = segments.get(tag) or Segment(at=at)
    left = math.exp(-count / memory)
    kept, added = left * old.kept(at), memory * (1 - left)
    segments[tag] = Segment(
        kept * old.total + added * mean, kept * old.count + added, max(at, old.at)
    )


def _doubt_segments(evidence: Evidence, before: float, after: float) -> None:
    """When a route collapses, its good record on a tag that is rarely seen must not outlive it."""
    fall = before - after - 0.02
    if fall > 0 and evidence.samples >= SETTLED_AFTER:
        kept = math.exp(-10 * fall)
        for segment in evidence.segments.values():
            if segment.total > (after + 0.1) * segment.count:
                segment.total *= kept
                segment.count *= kept


def _advance(test: BreachTest, at: float, breached: bool, tolerated: float) -> BreachTest:
    level = min(test.level + log_odds(breached, tolerated), CEILING)
    if level <= 0:
        return BreachTest(tolerated=tolerated)
    suspect_since = at if test.suspect_since is None else test.suspect_since
    return BreachTest(
        level=level,
        since=at if test.since is None else min(at, test.since),
        suspect_since=suspect_since if level >= SUSPECT else None,
        probes=test.probes + 1,
        breaches=test.breaches + breached,
        tripped=level >= (CLEARED if test.tripped else THRESHOLD),
        tolerated=tolerated,
    )


def _record_case(evidence: Evidence, seen: Seen) -> None:
    record = evidence.cases.pop(seen.case, CaseRecord())
    evidence.cases[seen.case] = record
    if len(evidence.cases) > MAX_CASES:
        del evidence.cases[next(iter(evidence.cases))]
    kept = 1 - 1 / CASE_MEMORY
    record.runs = kept * record.runs + 1
    record.breaches = kept * record.breaches + (seen.outcome == "breach")
    if seen.outcome == "breach":
        record.pass_started, record.breach_at = None, max(seen.at, record.breach_at or 0.0)
        if evidence.test.suspect_since is not None:
            record.trouble_at = record.breach_at
    elif seen.outcome == "pass" and seen.started >= (record.breach_at or 0.0):
        record.pass_started, record.pass_at = seen.started, seen.at
