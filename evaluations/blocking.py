"""Rules 5 and 6: blocks the routes whose breaches have a witness. Call inside `decision`."""

from collections import Counter
from collections.abc import Collection
from datetime import UTC, datetime
from typing import Any

from evaluations.books import Books
from evaluations.breaches import Finding, review
from evaluations.coverage import CHECKS, PING
from evaluations.jobs import recall
from evaluations.live_breaches import review_live
from evaluations.models import Probe
from routes import audit, blocklist
from routes.models import Chain, Route
from routes.specs import BUILT_IN_SUITE

EXHIBITS = 20  # How many probes of each side are kept as a block's evidence.


def block_on_probes(books: Books, suites: Collection[str]) -> list[str]:
    """Returns the names of the routes that it blocked."""
    blocked = []
    routes = books.catalog.routes
    for suite in sorted(set(suites) - {PING, CHECKS}):
        books.load(routes.values())
        evidence = {
            name: track.evidence
            for name, route in routes.items()
            if (track := books.tracks.group(route.pk).get((route.pk, suite)))
            and not books.blocked_from(suite, route)
        }
        findings = review(evidence, case_count=len(books.coverage.case_names(suite)))
        for name, finding in findings.items():
            if finding.witness:
                _block_on_probes(books, routes[name], routes[finding.witness], suite, finding)
                blocked.append(name)
    return blocked


def block_on_reports(books: Books, chain: Chain) -> list[str]:
    states = {
        route.name: state.breaches
        for (_, route_id), state in books.live.group(chain.pk).items()
        if (route := books.routes_by_id.get(route_id)) and not books.block_in(chain.spec, route)
    }
    findings = {name: finding for name, finding in review_live(states).items() if finding.witness}
    for name, finding in findings.items():
        _add(
            books,
            books.catalog.routes[name],
            source="reports",
            chains=[chain.name],
            reason=f"It broke the contract on {finding.breaches:,} of {finding.attempts:,} live "
            f"requests, while {finding.witness} served the same requests.",
            evidence=_summary(finding),
        )
    return list(findings)


def _block_on_probes(
    books: Books, route: Route, witness: Route, suite: str, finding: Finding
) -> None:
    probes = Probe.objects.filter(suite=suite).order_by("-at").values_list("pk", "reason")
    breaches = list(probes.filter(route=route, outcome="breach")[: min(EXHIBITS, finding.breaches)])
    passes = list(probes.filter(route=witness, outcome="pass", case__in=finding.cases)[:EXHIBITS])
    Probe.objects.filter(pk__in=[pk for pk, _ in breaches + passes]).update(kept=True)
    reasons = ", ".join(reason for reason, _ in Counter(r for _, r in breaches).most_common(2))
    everywhere = suite == BUILT_IN_SUITE
    users = [name for name, chain in books.catalog.chains.items() if chain.spec.suite == suite]
    _add(
        books,
        route,
        source="probes",
        chains=None if everywhere else users,
        suite=suite,
        reason=f"It broke the contract in {finding.breaches} of {finding.attempts} probes "
        f"({reasons}), while {witness.name} passed the same cases.",
        evidence={
            **_summary(finding),
            "probes": [pk for pk, _ in breaches],
            "witness_probes": [pk for pk, _ in passes],
        },
    )


def _add(books: Books, route: Route, **details: Any) -> None:
    books.note_block(blocklist.add(route, actor=audit.SYSTEM, **details))
    recall(route)


def _summary(finding: Finding) -> dict[str, Any]:
    return {
        "witness": finding.witness,
        "breaches": finding.breaches,
        "attempts": finding.attempts,
        "cases": list(finding.cases),
        "since": datetime.fromtimestamp(finding.since, UTC).isoformat(),
    }
