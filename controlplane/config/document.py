"""A whole config, and the checks that span its parts."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from pydantic import Field, model_validator

from evaluations.coverage import OWN_SUITES
from evaluations.models import Suite
from evaluations.suites.specs import SuiteSpec
from routes.models import Chain, Configured, Provider, Route
from routes.requirements import missing_labels
from routes.specs import BUILT_IN_SUITE, ChainSpec, ProbingSpec, ProviderSpec, RouteSpec
from routes.validation import Invalid, Spec, suggest

MODELS: dict[str, type[Configured]] = {
    "provider": Provider,
    "route": Route,
    "suite": Suite,
    "chain": Chain,
}

Problem = tuple[str, str]


class Document(Spec):
    providers: list[ProviderSpec] = Field(default=[], max_length=5_000)
    routes: list[RouteSpec] = Field(default=[], max_length=5_000)
    suites: list[SuiteSpec] = Field(default=[], max_length=1_000)
    chains: list[ChainSpec] = Field(default=[], max_length=1_000)
    probing: ProbingSpec | None = None

    @classmethod
    def read(cls, data: Any) -> "Document":
        if data is None:
            raise Invalid(("", "The config is empty."))
        if isinstance(data, dict):
            if "model_list" in data:
                raise Invalid(("", "This is a LiteLLM config: use `routeproof import litellm`."))
            # `x-` keys give anchors a home, and a heading with nothing under it means none.
            data = {k: v for k, v in data.items() if v is not None and not k.startswith("x-")}
        return cls.parse(data)

    @model_validator(mode="after")
    def _names_are_unique(self) -> "Document":
        for kind in MODELS:
            for name, count in Counter(spec.name for spec in self.of(kind)).items():
                if count > 1:
                    raise ValueError(
                        f"There are {count} {kind}s named `{name}`. Rename or remove one."
                    )
        return self

    def of(self, kind: str) -> list[Any]:
        specs: list[Any] = getattr(self, f"{kind}s")
        return specs


@dataclass(frozen=True)
class Whole:
    """The config as it would stand after a change."""

    providers: dict[str, ProviderSpec]
    routes: dict[str, RouteSpec]
    suites: dict[str, SuiteSpec]
    chains: dict[str, ChainSpec]

    def check(self) -> None:
        problems = [
            *(problem for route in self.routes.values() for problem in self._route(route)),
            *(problem for suite in self.suites.values() for problem in self._suite(suite)),
            *(problem for chain in self.chains.values() for problem in self._chain(chain)),
        ]
        if problems:
            raise Invalid(*problems[:50])

    def _route(self, route: RouteSpec) -> Iterator[Problem]:
        at = f"routes[{route.name}]"
        if route.provider not in self.providers:
            yield _missing(f"{at}.provider", "provider", route.provider, self.providers)
        elif self._is_tool_api(route.name):
            if not route.request or not route.result:
                yield at, "A route on `http-json` needs `request` and `result`."
        elif not route.model:
            yield f"{at}.model", "This is required."
        elif route.request or route.result:
            yield at, "`request` and `result` are only for providers with `protocol: http-json`."

    def _suite(self, suite: SuiteSpec) -> Iterator[Problem]:
        at = f"suites[{suite.name}]"
        if suite.name in OWN_SUITES or suite.name.startswith("live:"):
            yield f"{at}.name", "This name is built in. Choose another."
        users = [chain for chain in self.chains.values() if chain.suite == suite.name]
        for name in sorted(suite.graders):
            if name not in self.routes:
                yield _missing(at, "grader route", name, self.routes)
                continue
            if self._is_tool_api(name):
                yield at, f"The grader `{name}` must be a model."
            for chain in users:
                if labels := missing_labels(self.routes[name], chain.labels.items()):
                    lacks = f"lacks the label {', '.join(labels)}, which `{chain.name}` requires"
                    yield at, f"The grader `{name}` would see these cases, but {lacks}."

    def _chain(self, chain: ChainSpec) -> Iterator[Problem]:
        at = f"chains[{chain.name}]"
        if chain.suite != BUILT_IN_SUITE and chain.suite not in self.suites:
            yield _missing(f"{at}.suite", "suite", chain.suite, [BUILT_IN_SUITE, *self.suites])
        for_models = chain.kind != "liveness" and (chain.required or chain.suite == BUILT_IN_SUITE)
        for name, count in Counter(chain.routes or ()).items():
            if name not in self.routes:
                yield _missing(f"{at}.routes", "route", name, self.routes)
            elif count > 1:
                yield f"{at}.routes", f"`{name}` is listed twice."
            elif self._is_tool_api(name) and for_models:
                yield at, f"`{name}` is on `http-json`: set `requires: []` and your own `suite`."
        members = self.routes if chain.routes is None else chain.routes
        for name in chain.prefer if isinstance(chain.prefer, list) else ():
            if name not in members:
                yield _missing(f"{at}.prefer", "route in this chain named", name, members)

    def _is_tool_api(self, route: str) -> bool:
        provider = self.providers.get(self.routes[route].provider)
        return provider is not None and provider.protocol == "http-json"


def _missing(at: str, kind: str, name: str, known: Any) -> Problem:
    return at, f"There is no {kind} `{name}`. {suggest(name, known)}"
