"""Every change of config, from a file, the API or a page: all or nothing, audited, published."""

import json
import secrets
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any

from django.utils import timezone

from controlplane.config.document import MODELS, Document, Whole
from evaluations.controls import Conflict
from evaluations.edits import follow_config
from routes import audit, blocklist
from routes.catalog import catalog, named
from routes.keys import seal_key
from routes.models import Configured, Event, Pin, Provider, Pulse, Route, Served
from routes.pulse import announce, decision
from routes.specs import ProbingSpec, ProviderSpec, endpoint_of
from routes.validation import Invalid, Spec


@dataclass(frozen=True)
class Change:
    kind: str
    name: str
    before: dict[str, Any] | None
    after: dict[str, Any] | None

    @property
    def verb(self) -> str:
        return "created" if self.before is None else "removed" if self.after is None else "changed"


def apply(
    document: Document, *, actor: str, prune: bool = False, dry_run: bool = False
) -> list[Change]:
    """Adds and updates what the document names. With `prune`, removes the rest."""
    with decision() as pulse:
        edit = _Edit(pulse)
        for kind in MODELS:
            if prune:
                edit.specs[kind].clear()
            edit.specs[kind] |= {spec.name: spec for spec in document.of(kind)}
        # Field by field, so that changing the rate cannot put a lowered cap back up.
        given = document.probing.model_dump(exclude_unset=True) if document.probing else {}
        edit.probing = (ProbingSpec() if prune else edit.probing).model_copy(update=given)
        return edit.changes() if dry_run else edit.commit(actor)


def export() -> dict[str, Any]:
    """The config as `apply` takes it. Stored keys are left out."""
    document: dict[str, Any] = {
        f"{kind}s": [row.spec.dump() for row in model.current()] for kind, model in MODELS.items()
    }
    document["probing"] = catalog().probing.model_dump()
    return {key: value for key, value in document.items() if value}


def find(kind: str, name: str) -> Any:
    rows = MODELS[kind].current()
    return rows.filter(name=audit.storable(name)).first() or named(
        kind, name, dict.fromkeys(rows.values_list("name", flat=True))
    )


def save(
    kind: str,
    data: Any,
    *,
    actor: str,
    replacing: str | None = None,
    revision: int | None = None,
    api_key: str | None = None,
) -> Any:
    """Creates one thing, or replaces the one named. `revision` is the one that its editor saw.

    `api_key` is for a provider: a key to store, "" to forget the stored one, None to keep it.
    """
    spec: Any = MODELS[kind].spec_type.parse(data)
    with decision() as pulse:
        edit = _Edit(pulse)
        old = None if replacing is None else find(kind, replacing)
        if old is None and spec.name in edit.specs[kind]:
            raise Conflict(("name", f"There is already a {kind} named `{spec.name}`."))
        if old and spec.name != old.name:
            raise Invalid(("name", "A name cannot change. Add the new one, then remove the old."))
        if old and revision is not None and revision != old.revision:
            raise Conflict(("", f"Someone else has changed `{old.name}` since you opened it."))
        edit.specs[kind][spec.name] = spec
        if kind == "provider":
            edit.sealed_keys = _key_change(old, spec, api_key)
        edit.commit(actor)
        return find(kind, spec.name)


def remove(kind: str, name: str, *, actor: str) -> None:
    with decision() as pulse:
        edit = _Edit(pulse)
        del edit.specs[kind][find(kind, name).name]
        try:
            edit.commit(actor)
        except Invalid as error:
            users = ", ".join(dict.fromkeys(at for at, _ in error.problems))
            raise Conflict(
                ("", f"`{name}` is still in use. First take it out of {users}.")
            ) from None


def _key_change(old: Provider | None, spec: ProviderSpec, api_key: str | None) -> dict[str, str]:
    if api_key and spec.api_key_env:
        raise Invalid(("api_key", "Give a key or `api_key_env`, not both."))
    if api_key is not None:
        return {spec.name: api_key and seal_key(api_key, spec)}
    if old and old.sealed_key and not spec.api_key_env and old.spec.base_url != spec.base_url:
        raise Invalid(("api_key", "The address has changed, so enter the key again."))
    return {}


class _Edit:
    def __init__(self, pulse: Pulse) -> None:
        self.pulse = pulse
        self.rows: dict[str, dict[str, Any]] = {
            kind: {row.name: row for row in model._default_manager.all()}
            for kind, model in MODELS.items()
        }
        self.stored = {
            kind: {name: row.spec for name, row in rows.items() if not row.removed_at}
            for kind, rows in self.rows.items()
        }
        self.specs = {kind: dict(specs) for kind, specs in self.stored.items()}
        self.stored_probing = self.probing = ProbingSpec.model_validate_json(pulse.probing)
        self.sealed_keys: Mapping[str, str] = {}

    def changes(self) -> list[Change]:
        Whole(*self.specs.values()).check()
        changes = [
            Change(kind, name, _dump(self.stored[kind].get(name)), _dump(specs.get(name)))
            for kind, specs in self.specs.items()
            for name in specs | self.stored[kind]
            if specs.get(name) != self.stored[kind].get(name)
        ]
        if self.probing != self.stored_probing:
            changes.append(
                Change("probing", "probing", self.stored_probing.dump(), self.probing.dump())
            )
        return changes

    def commit(self, actor: str) -> list[Change]:
        changes = self.changes()
        if not changes and not self.sealed_keys:
            return []
        touched: dict[str, dict[str, Configured]] = {kind: {} for kind in MODELS}
        for change in changes:
            if change.kind in MODELS:
                touched[change.kind][change.name] = self._update(change)
        events = [
            audit.event(f"{c.kind}.{c.verb}", c.name, actor=actor, before=c.before, after=c.after)
            for c in changes
        ]
        for name, sealed in self.sealed_keys.items():
            provider = touched["provider"][name] = self.rows["provider"][name]
            if sealed or provider.sealed_key:
                action = "provider.key_stored" if sealed else "provider.key_removed"
                events.append(audit.event(action, name, actor=actor))
            provider.sealed_key, provider.revision = sealed, provider.revision + 1
        repointed = self._repoint()
        touched["route"] |= {route.name: route for route in repointed}
        for kind, rows in touched.items():
            _write(MODELS[kind], rows.values())
        Event.objects.bulk_create(events)
        self.pulse.config, self.pulse.probing = (
            secrets.token_hex(16),
            json.dumps(self.probing.dump()),
        )
        self.pulse.save(update_fields=["config", "probing"])

        created = {kind: self.specs[kind].keys() - self.stored[kind].keys() for kind in MODELS}
        blocklist.follow_endpoints({*repointed, *(self.rows["route"][n] for n in created["route"])})
        blocklist.follow_chains(self.specs["chain"].values(), created["chain"])
        _withdraw([row.pk for row in touched["chain"].values() if row.removed_at], actor)
        follow_config(
            repointed=repointed, suites=touched["suite"], cause=f"{actor} changed the config."
        )
        return changes

    def _update(self, change: Change) -> Configured:
        row: Configured = self.rows[change.kind].setdefault(
            change.name, MODELS[change.kind](name=change.name)
        )
        row.revision += 1
        if change.after is None:
            row.removed_at = timezone.now()
            if isinstance(row, Provider):
                row.sealed_key = ""
        else:
            row.removed_at, row.spec_json = None, json.dumps(change.after)
            row.spec = self.specs[change.kind][change.name]
        return row

    def _repoint(self) -> list[Route]:
        moved = []
        for name, spec in self.specs["route"].items():
            route = self.rows["route"][name]
            endpoint = endpoint_of(self.specs["provider"][spec.provider], spec)
            if endpoint != route.endpoint:
                route.endpoint = endpoint
                moved.append(route)
        return moved


def _dump(spec: Spec | None) -> dict[str, Any] | None:
    return None if spec is None else spec.dump()


def _write(model: type[Configured], rows: Collection[Configured]) -> None:
    for row in rows:
        if row.pk:
            row.save()
    model._default_manager.bulk_create([row for row in rows if not row.pk])


def _withdraw(chain_ids: list[int], actor: str) -> None:
    """Removed chains stop being served. Their version numbers stay, in case they come back."""
    if chain_ids:
        Served.objects.filter(chain_id__in=chain_ids).update(document="", digest="", review_at=None)
        for pin in Pin.active().filter(chain_id__in=chain_ids):
            pin.lift(actor, "The chain was removed.")
        announce("changes")
