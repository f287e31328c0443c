"""A web process's copy of the valid tokens and the served chains."""

import threading
import time
from collections.abc import Callable, Iterable

from django.db import DatabaseError, InterfaceError, connection

from controlplane.accounts import valid_tokens
from controlplane.models import Token
from controlplane.polls.rendering import Edition
from routes.models import Pulse, Served

STALE_AFTER_S = 2

_PULSE = f"SELECT changes, access FROM {Pulse._meta.db_table}"


class Memory:
    """Readers take no lock: a refresh replaces each dictionary whole."""

    def __init__(self, on_change: Callable[[Iterable[str]], object]) -> None:
        self.on_change = on_change  # Gets the chains whose waiting polls should look again.
        self.tokens: dict[str, Token] = {}
        self.chains: dict[str, Edition] = {}
        self.pulse: tuple[int | None, int | None] = (None, None)
        self.fresh_until = 0.0
        self.loaded = False
        self.away = False  # The last look at the database failed.
        self.refreshing = threading.Lock()

    @property
    def fresh(self) -> bool:
        return time.monotonic() <= self.fresh_until

    def refresh(self) -> None:
        with self.refreshing:
            # Read first: a change that lands during the loads below is then found next time.
            with connection.cursor() as cursor:
                cursor.execute(_PULSE)
                changes, access = cursor.fetchone() or (0, 0)
            stirred: set[str] = set()
            if access != self.pulse[1]:
                before, self.tokens = self.tokens, {t.digest: t for t in valid_tokens()}
                if before.keys() - self.tokens.keys():
                    stirred.update(self.chains)
            if changes != self.pulse[0]:
                stirred.update(self._load_chains())
            self.pulse, self.loaded, self.away = (changes, access), True, False
            self.fresh_until = time.monotonic() + STALE_AFTER_S
        if stirred:
            self.on_change(stirred)

    def watch(self) -> None:
        try:
            self.refresh()
        except (DatabaseError, InterfaceError):
            # The database may come back restored, with counters that happen to match.
            self.pulse, self.fresh_until, self.away = (None, None), 0.0, True
            raise

    def _load_chains(self) -> set[str]:
        served = Served.objects.exclude(digest="")
        digests = dict(served.values_list("chain__name", "digest"))
        chains = {
            name: held for name, held in self.chains.items() if held.digest == digests.get(name)
        }
        changed = (digests.keys() | self.chains.keys()) - chains.keys()
        rows = served.filter(chain__name__in=changed)
        for name, version, digest, document in rows.values_list(
            "chain__name", "version", "digest", "document"
        ):
            chains[name] = Edition(version, digest, document)
        self.chains = chains
        return changed
