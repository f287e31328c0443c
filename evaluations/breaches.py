"""Rule 6 for probes: whether a route's breaches are its own fault."""

from collections.abc import Mapping

from msgspec import Struct

from evaluations.evidence import Evidence


class Finding(Struct, frozen=True, kw_only=True):
    """A route whose breach test has tripped. With no witness, the chain is degraded instead."""

    witness: str | None
    breaches: int
    attempts: int  # Probes or live attempts since the breaches began.
    since: float
    cases: tuple[str, ...] = ()  # Empty for live requests.

    @property
    def block(self) -> bool:
        return self.witness is not None


def review(evidence: Mapping[str, Evidence], *, case_count: int) -> dict[str, Finding]:
    """Takes the unblocked routes of one suite, and has an entry for each one that has tripped."""
    findings = {}
    for name, accused in evidence.items():
        test = accused.test
        if not test.tripped or test.since is None or test.suspect_since is None:
            continue
        cases = {s.case for s in accused.recent if s.outcome == "breach" and s.at >= test.since}
        witness = None
        for other, e in evidence.items():
            passed = {
                s.case for s in e.recent if s.outcome == "pass" and s.started >= test.suspect_since
            }
            if e.test.suspect_since is None and len(passed & cases) >= min(2, case_count):
                witness, cases = other, passed & cases
                break
        findings[name] = Finding(
            witness=witness,
            breaches=test.breaches,
            attempts=test.probes,
            since=test.since,
            cases=tuple(sorted(cases)),
        )
    return findings
