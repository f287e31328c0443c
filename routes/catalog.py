"""The whole of the current config, parsed once for each change to it."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, wraps
from typing import TypeVar

from routes.models import Chain, Provider, Pulse, Route
from routes.specs import ChainSpec, ProbingSpec
from routes.tables import first_row
from routes.validation import Invalid, suggest

T = TypeVar("T")

_STAMP = f"SELECT config FROM {Pulse._meta.db_table}"


class Unknown(Invalid):
    """Nothing has that name."""


def named(kind: str, name: str, known: dict[str, T]) -> T:
    if name not in known:
        raise Unknown(("", f"There is no {kind} `{name[:100]}`. {suggest(name[:100], known)}"))
    return known[name]


def until_config_changes(load: Callable[[], T]) -> Callable[[], T]:
    """The result is shared between threads, so callers must not change it."""
    held: tuple[str, T] | None = None

    @wraps(load)
    def cached() -> T:
        nonlocal held
        while True:
            last, (stamp,) = held, first_row(_STAMP) or ("",)
            if last and last[0] == stamp:
                return last[1]
            # Going round again discards a load that straddled a change.
            held = (stamp, load())

    return cached


@dataclass(frozen=True)
class Catalog:
    providers: dict[str, Provider]
    routes: dict[str, Route]
    chains: dict[str, Chain]
    probing: ProbingSpec

    @cached_property
    def routes_by_id(self) -> dict[int, Route]:
        return {route.pk: route for route in self.routes.values()}

    def route(self, name: str) -> Route:
        return named("route", name, self.routes)

    def chain(self, name: str) -> Chain:
        return named("chain", name, self.chains)

    def provider_of(self, route: Route) -> Provider:
        return self.providers[route.spec.provider]

    def members(self, chain: ChainSpec) -> list[Route]:
        return [
            self.routes[name] for name in (self.routes if chain.routes is None else chain.routes)
        ]

    def chains_with(self, *routes: str) -> list[Chain]:
        names = set(routes)
        return [
            chain
            for chain in self.chains.values()
            if names and (chain.spec.routes is None or not names.isdisjoint(chain.spec.routes))
        ]


@until_config_changes
def catalog() -> Catalog:
    return Catalog(
        providers={provider.name: provider for provider in Provider.current()},
        routes={route.name: route for route in Route.current()},
        chains={chain.name: chain for chain in Chain.current()},
        probing=ProbingSpec.model_validate_json((Pulse.objects.first() or Pulse()).probing),
    )
