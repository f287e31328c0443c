"""The evidence, opened for one decision or one page, and written back together."""

from collections.abc import Iterable
from functools import cached_property
from typing import Any, Generic, TypeVar

import msgspec
from django.db.models import Model
from django.utils import timezone
from msgspec import Struct, field

from evaluations.abilities import Abilities
from evaluations.coverage import coverage
from evaluations.evidence import Evidence
from evaluations.health import Health
from evaluations.live import Live
from evaluations.models import AbilityRecord, LiveRecord, Schedule, TrackRecord
from evaluations.spend import Ledger, open_day
from routes import blocklist
from routes.models import Block, Route
from routes.specs import ChainSpec
from routes.tables import upsert

State = TypeVar("State")

DEFAULT_INTERVAL_S = 300


class Track(Struct):
    """One route on one suite."""

    evidence: Evidence = field(default_factory=Evidence)
    health: Health = field(default_factory=Health)
    since: float = 0.0  # Probes that began before this belong to evidence that was restarted.
    suspected_at: float | None = None  # When a gateway last reported a breach.
    turn: int = 0  # Alternates streamed and plain probes.
    cost_usd: float | None = None  # The most that a recent probe has cost.


class Shelf(Generic[State]):
    """One table of states, read in groups by its first key column."""

    def __init__(self, model: type[Model], kind: type[State], *columns: str) -> None:
        self.model, self.kind, self.columns = model, kind, columns
        self.decoder = msgspec.json.Decoder(kind)
        self.groups: dict[int, dict[tuple[Any, ...], State]] = {}
        self.edited: set[tuple[Any, ...]] = set()

    def load(self, groups: Iterable[int]) -> None:
        if wanted := set(groups) - self.groups.keys():
            self.groups |= {group: {} for group in wanted}
            rows = self.model._default_manager.filter(**{f"{self.columns[0]}__in": wanted})
            for state, *key in rows.values_list("state", *self.columns):
                self.groups[key[0]][tuple(key)] = self.decoder.decode(state)

    def group(self, group: int) -> dict[tuple[Any, ...], State]:
        if group not in self.groups:
            self.load([group])
        return self.groups[group]

    def read(self, *key: Any) -> State:
        states = self.group(key[0])
        return states.get(key) or states.setdefault(key, self.kind())

    def edit(self, *key: Any) -> State:
        self.edited.add(key)
        return self.read(*key)

    def put(self, state: State, *key: Any) -> None:
        self.group(key[0])[key] = state
        self.edited.add(key)

    def save(self) -> None:
        rows = [(*key, msgspec.json.encode(self.read(*key)).decode()) for key in self.edited]
        upsert(self.model, self.columns, ["state"], rows)
        self.edited.clear()


class Books:
    """To change anything, open and save them inside `decision`."""

    def __init__(self) -> None:
        self.moment = timezone.now()
        self.now = self.moment.timestamp()
        self.coverage = coverage()
        self.catalog = self.coverage.catalog
        self.routes_by_id = self.catalog.routes_by_id
        self.tracks = Shelf(TrackRecord, Track, "route_id", "suite")
        self.abilities = Shelf(AbilityRecord, Abilities, "route_id")
        self.live = Shelf(LiveRecord, Live, "chain_id", "route_id")
        self._probed: dict[str, list[tuple[Route, str]]] | None = None
        self._subjects: list[tuple[Route, str]] | None = None

    @cached_property
    def blocks(self) -> dict[int, list[Block]]:
        """By route. They are read on first use, so tell `note_block` of any made later."""
        return blocklist.by_route()

    @cached_property
    def schedule(self) -> Schedule:
        return Schedule.objects.filter(pk=1).first() or Schedule(pk=1)

    @cached_property
    def ledger(self) -> Ledger:
        ledger = msgspec.json.decode(self.schedule.ledger, type=Ledger)
        open_day(ledger, self.now)
        return ledger

    @property
    def interval_s(self) -> float:
        """The usual gap between one route's probes, which all waits are scaled to."""
        rate = self.catalog.probing.per_route_per_hour
        return min(DEFAULT_INTERVAL_S, 3600 / rate) if rate else DEFAULT_INTERVAL_S

    def load(self, routes: Iterable[Route]) -> None:
        """Reads these routes' evidence in a fixed number of queries."""
        ids = [route.pk for route in routes]
        self.tracks.load(ids)
        self.abilities.load(ids)

    def block_in(self, chain: ChainSpec, route: Route) -> Block | None:
        for block in self.blocks.get(route.id, ()):
            if block.covers(chain):
                return block
        return None

    def blocked_from(self, suite: str, route: Route) -> bool:
        """Whether it is blocked in every chain that could use the suite."""
        return any(b.chains is None or b.suite == suite for b in self.blocks.get(route.pk, ()))

    def note_block(self, block: Block) -> None:
        self.blocks.setdefault(block.route_id, []).append(block)
        self._probed = self._subjects = None

    def probed(self) -> dict[str, list[tuple[Route, str]]]:
        """For each chain, the routes that are probed for it, and with which suite."""
        if self._probed is None:
            self.load(self.catalog.routes.values())
            self._probed = {
                name: [
                    (member.route, member.suite)
                    for member in self.coverage.members[name]
                    if not member.exclusion and not self.block_in(chain.spec, member.route)
                ]
                for name, chain in self.catalog.chains.items()
            }
        return self._probed

    def subjects(self) -> list[tuple[Route, str]]:
        """Each route and suite that is probed, once however many chains share it."""
        if self._subjects is None:
            pairs = {(r.id, suite): r for chain in self.probed().values() for r, suite in chain}
            self._subjects = [(route, suite) for (_, suite), route in pairs.items()]
        return self._subjects

    def wake_scheduler(self) -> None:
        self.schedule.wake_at = self.moment

    def save(self) -> None:
        for shelf in (self.tracks, self.abilities, self.live):
            shelf.save()
        self.schedule.ledger = msgspec.json.encode(self.ledger).decode()
        self.schedule.save()
