"""Rule 6 for probes: whether a route's breaches are its own fault."""

import math
from collections.abc import Collection, Iterable, Mapping, Sequence
from heapq import nlargest

from msgspec import Struct

from evaluations.evidence import BROKEN, THRESHOLD, CaseRecord, Evidence, Seen, log_odds

CLEARLY_MORE = 2  # The accused is tested against this many times the rate of the others.
MAX_EXCUSED = 0.55
UNUSUAL_RATE = 0.4  # A route that breaches more than this says nothing of what is usual.
SAME_MOMENT_S = 60
CANDIDATES = 8


class Finding(Struct, frozen=True, kw_only=True):
    """A route whose breach test has tripped. With no witness, the chain is degraded instead."""

    witness: str | None
    breaches: int
    attempts: int  # Probes or live attempts since the breaches began.
    since: float
    cases: tuple[str, ...] = ()  # Those breached (and passed by the witness). Empty when live.

    @property
    def block(self) -> bool:
        return self.witness is not None


def review(evidence: Mapping[str, Evidence], *, case_count: int) -> dict[str, Finding]:
    """Takes the unblocked routes of one suite, and has an entry for each one that has tripped."""
    if not any(e.test.tripped for e in evidence.values()):
        return {}
    usual = _usual(evidence.values())
    last_pass = {
        name: max(starts)
        for name, e in evidence.items()
        if (starts := [r.pass_started for r in e.cases.values() if r.pass_started is not None])
    }
    findings = {}
    for name, accused in evidence.items():
        test = accused.test
        if not test.tripped or test.since is None or test.suspect_since is None:
            continue
        witness, cases = None, breached_cases(accused)
        proven = {
            other: [case for case in cases if vouches(evidence[other], case, accused)]
            for other, started in last_pass.items()
            if other != name and started >= test.suspect_since
        }
        for other in nlargest(CANDIDATES, proven, key=lambda other: len(proven[other])):
            if _convicts(accused, evidence[other], proven[other], usual, min(2, case_count)):
                witness, cases = other, proven[other]
                break
        findings[name] = Finding(
            witness=witness,
            breaches=test.breaches,
            attempts=test.probes,
            since=test.since,
            cases=tuple(sorted(cases)),
        )
    return findings


def breached_cases(accused: Evidence) -> list[str]:
    """The cases of the present run of breaches, latest first."""
    breaches = [seen.case for seen in _run(accused) if seen.outcome == "breach"]
    return list(dict.fromkeys(reversed(breaches)))


def vouches(witness: Evidence, case: str, accused: Evidence) -> bool:
    """Whether it passed the case in a probe that began once the breaches were under way.

    The first breach of a run will not do: it may be a stray one from before the real trouble.
    """
    record, since = witness.cases.get(case), accused.test.suspect_since
    if record is None or record.pass_started is None or since is None:
        return False
    return record.pass_started >= since


def _run(evidence: Evidence) -> Sequence[Seen]:
    return evidence.recent[-evidence.test.probes :] if evidence.test.probes else ()


def _usual(evidence: Iterable[Evidence]) -> dict[str, CaseRecord]:
    """Each case's runs and breaches over all ordinary routes."""
    usual: dict[str, CaseRecord] = {}
    for e in evidence:
        if e.test.tripped or _rate(e.cases.values(), doubt=0) > UNUSUAL_RATE:
            continue
        for case, record in e.cases.items():
            pooled = usual.setdefault(case, CaseRecord())
            pooled.runs += record.runs
            pooled.breaches += record.breaches
    return usual


def _rate(records: Collection[CaseRecord], doubt: float = 1) -> float:
    """The breach rate, plus `doubt` standard errors."""
    breaches = sum(record.breaches for record in records)
    return (breaches + doubt * math.sqrt(breaches)) / (sum(record.runs for record in records) + 4)


def _well_since(witness: Evidence) -> float:
    """When its own last run of breaches ended. A case that it has never passed is no trouble."""
    troubles = [r.trouble_at for r in witness.cases.values() if r.pass_at and r.trouble_at]
    if not troubles:
        return -math.inf
    last = max(troubles)
    if witness.recent[0].at > last:
        return last
    return min((s.at for s in witness.recent if s.outcome == "pass" and s.at > last), default=last)


def _convicts(
    accused: Evidence,
    witness: Evidence,
    cases: Collection[str],
    usual: Mapping[str, CaseRecord],
    cases_needed: int,
) -> bool:
    """Runs the sequential test again, on only the breaches that the witness leaves unexcused."""
    records, since = [witness.cases[case] for case in cases], accused.test.since or 0.0
    # While the witness was failing too, the cause may have been common to both.
    shared_until = _well_since(witness)
    run = [
        seen
        for seen in _run(accused)
        if seen.started > shared_until and (seen.outcome != "breach" or seen.case in cases)
    ]
    breaches = [seen for seen in run if seen.outcome == "breach"]
    if len({seen.case for seen in breaches}) < max(1, cases_needed):
        return False

    # A common fault may have ended before the witness was asked. So the accused must breach
    # again after the witness's pass, or have breached moments before a witness that never did.
    first_pass, last = min(record.pass_at for record in records), breaches[-1]
    spotless = all(record.breach_at is None or record.breach_at < since for record in records)
    if last.started < first_pass and not (spotless and first_pass - last.at <= SAME_MOMENT_S):
        return False

    # The cleanest of many routes is partly lucky, so the pool's rate excuses too.
    others = max(_rate(records), _rate([usual[case] for case in cases if case in usual]))
    excused = min(max(accused.test.tolerated, CLEARLY_MORE * others), MAX_EXCUSED)
    return any(
        _level(run, excused, broken) >= THRESHOLD
        for broken in (BROKEN, 0.75, 0.95)
        if broken > excused
    )


def _level(run: Sequence[Seen], tolerated: float, broken: float) -> float:
    level = 0.0
    for seen in run:
        level = max(0.0, level + log_odds(seen.outcome == "breach", tolerated, broken))
    return level
