"""Which suites go to which routes, worked out once for each change to the config."""

import random
from collections.abc import Sequence
from dataclasses import dataclass, field

from evaluations.abilities import PLAIN
from evaluations.models import Suite
from evaluations.suites.builtin import CASE_NAMES, make_case
from evaluations.suites.capabilities import make_check, make_ping
from evaluations.suites.specs import CaseSpec, SuiteSpec
from routes.catalog import Catalog, catalog, until_config_changes
from routes.models import Route
from routes.requirements import Exclusion, declared, missing_labels, unmet
from routes.specs import BUILT_IN_SUITE, ChainSpec

PING = "ping"
CHECKS = "capabilities"
OWN_SUITES = (BUILT_IN_SUITE, PING, CHECKS)


@dataclass(frozen=True)
class Member:
    route: Route
    exclusion: Exclusion | None  # From the config alone, before any evidence.
    suite: str  # What it is probed with for this chain.


@dataclass(frozen=True)
class Coverage:
    catalog: Catalog
    suites: dict[str, SuiteSpec]
    cases: dict[str, dict[str, CaseSpec]]
    labels: dict[str, set[tuple[str, str]]]  # What the chains that use each suite demand.
    members: dict[str, list[Member]] = field(default_factory=dict)

    def case_names(self, suite: str) -> Sequence[str]:
        if suite == BUILT_IN_SUITE:
            return CASE_NAMES
        return [PING] if suite == PING else list(self.cases.get(suite, ()))

    def capabilities(self, route: Route) -> list[str]:
        return declared(self.catalog.provider_of(route).spec, route.spec)

    def withheld(self, route: Route, suite: str) -> list[str]:
        """Rule 1: the labels that a route lacks to be sent an operator's suite."""
        return missing_labels(route.spec, sorted(self.labels.get(suite, ())))

    def runnable(self, route: Route, suite: str) -> Sequence[str]:
        """A route that does not declare tools is never held to the tool contract."""
        if suite == CHECKS:
            return self.capabilities(route)
        if self.withheld(route, suite):
            return []
        if suite == PING or "tools" in self.capabilities(route):
            return self.case_names(suite)
        return [name for name, case in self.cases.get(suite, {}).items() if not case.tools]

    def case(self, suite: str, name: str) -> CaseSpec | None:
        """None where an edit has since removed it."""
        rng = random.Random()
        if suite == BUILT_IN_SUITE:
            return make_case(name, rng) if name in CASE_NAMES else None
        if suite == PING:
            return make_ping(rng)
        if suite == CHECKS:
            return make_check("streaming" if name == PLAIN else name, rng)
        return self.cases.get(suite, {}).get(name)

    def suites_of(self, route: Route) -> list[str]:
        """The suites that its chains probe it with."""
        chains = self.catalog.chains_with(route.name)
        members = (self._member(chain.spec, route) for chain in chains)
        return sorted({member.suite for member in members if not member.exclusion})

    def _member(self, chain: ChainSpec, route: Route) -> Member:
        provider = self.catalog.provider_of(route).spec
        exclusion = unmet(chain, provider, route.spec)
        if chain.kind == "liveness":
            return Member(route, exclusion, PING)
        # One that cannot take the chain's suite stays unmeasured, but is still watched.
        suite = next(s for s in (chain.suite, BUILT_IN_SUITE, PING) if self.runnable(route, s))
        if suite != chain.suite and provider.protocol == "http-json":
            exclusion = exclusion or ("missing_capability", "It cannot run the chain's suite.")
        return Member(route, exclusion, suite)


@until_config_changes
def coverage() -> Coverage:
    config = catalog()
    suites = {suite.name: suite.spec for suite in Suite.current()}
    labels: dict[str, set[tuple[str, str]]] = {name: set() for name in suites}
    for chain in config.chains.values():
        labels.get(chain.spec.suite, set()).update(chain.spec.labels.items())
    cases = {name: {case.name: case for case in suite.cases} for name, suite in suites.items()}
    result = Coverage(config, suites, cases, labels)
    for name, chain in config.chains.items():
        result.members[name] = [result._member(chain.spec, r) for r in config.members(chain.spec)]
    return result
