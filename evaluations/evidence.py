"""All that is remembered of one route on one suite, and how a verdict adds to it."""

import math

from msgspec import Struct, field

from evaluations.belief import Belief, add_scores, add_verdict
from routeproof_client.verdicts import SCORED, Outcome

MEASURED_AFTER = 8
RECENT = 80  # Verdicts kept for the witness rule.
MAX_SEGMENTS = 32
TOLERATED = 0.06
BROKEN = 0.5  # The breach rate that the sequential test sets against the tolerated one.
THRESHOLD = 11.0


class Seen(Struct, frozen=True, array_like=True):
    at: float
    started: float
    case: str
    outcome: Outcome


class BreachTest(Struct):
    """A CUSUM: the log odds that the route has begun to break the contract."""

    level: float = 0.0
    since: float | None = None  # The first breach of this run.
    suspect_since: float | None = None  # When the level passed half of the threshold.
    probes: int = 0  # Both counts are of this run.
    breaches: int = 0
    tripped: bool = False
    tolerated: float = TOLERATED


class Evidence(Struct):
    belief: Belief = field(default_factory=Belief)
    segments: dict[str, Belief] = {}
    samples: int = 0
    recent: list[Seen] = []  # In order of arrival.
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
    for belief in _beliefs(evidence, segment):
        add_verdict(belief, at, outcome)
    evidence.samples += 1
    evidence.recent.append(Seen(at, at if started is None else started, case, outcome))
    del evidence.recent[:-RECENT]
    evidence.test = _advance(evidence.test, at, outcome == "breach", tolerated)


def observe_scores(
    evidence: Evidence, *, at: float, total: float, count: int, segment: str | None = None
) -> None:
    """Adds `count` of the application's 0 to 1 scores, which sum to `total`."""
    if count <= 0:
        return
    for belief in _beliefs(evidence, segment):
        add_scores(belief, at, min(1.0, max(0.0, total / count)), count)
    evidence.samples += count


def forget_breaches(evidence: Evidence) -> None:
    """After an edit to the suite, earlier verdicts neither accuse nor bear witness."""
    evidence.test = BreachTest(tolerated=evidence.test.tolerated)
    evidence.recent = [Seen(seen.at, seen.started, "", seen.outcome) for seen in evidence.recent]


def _beliefs(evidence: Evidence, segment: str | None) -> list[Belief]:
    if not segment:
        return [evidence.belief]
    segments = evidence.segments
    if segment not in segments and len(segments) >= MAX_SEGMENTS:
        del segments[min(segments, key=lambda name: segments[name].at)]
    return [evidence.belief, segments.setdefault(segment, Belief())]


def _advance(test: BreachTest, at: float, breached: bool, tolerated: float) -> BreachTest:
    step = math.log(BROKEN / tolerated if breached else (1 - BROKEN) / (1 - tolerated))
    # The cap lets a route that has healed clear itself soon, however long it was broken.
    level = min(test.level + step, THRESHOLD + 1)
    if level <= 0:
        return BreachTest(tolerated=tolerated)
    suspect = level >= THRESHOLD / 2
    return BreachTest(
        level=level,
        since=at if test.since is None else min(at, test.since),
        suspect_since=(at if test.suspect_since is None else test.suspect_since)
        if suspect
        else None,
        probes=test.probes + 1,
        breaches=test.breaches + breached,
        tripped=level >= THRESHOLD or (test.tripped and suspect),
        tolerated=tolerated,
    )
