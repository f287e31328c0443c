"""Which gateways poll, what they hold, and what they could not apply."""

import time
from datetime import UTC, datetime

from django.db import connection, transaction

from controlplane.accounts import note_use
from controlplane.models import Gateway, Token
from routeproof_client.reports import CLIENT_HEADER, GATEWAY_HEADER, Batch
from routes import audit
from routes.catalog import catalog
from routes.tables import upsert

MAX_SIGHTINGS = 50_000  # Between two flushes.
PRECISION_S = 20  # An unchanged gateway's last poll is written this often.

_GATEWAY, _CLIENT = GATEWAY_HEADER.lower().encode(), CLIENT_HEADER.lower().encode()

Key = tuple[bytes | str, str]  # Who, and which chain.


class Sightings:
    """Noted in memory on each poll, and written in the background."""

    def __init__(self) -> None:
        self.seen: dict[Key, tuple[Token, int, bytes]] = {}
        self.written: dict[Key, tuple[int, float]] = {}

    def note(self, token: Token, chain: str, version: int, headers: dict[bytes, bytes]) -> None:
        if len(self.seen) < MAX_SIGHTINGS:
            who = headers.get(_GATEWAY, b"")[:100] or token.name
            self.seen[who, chain] = (token, version, headers.get(_CLIENT, b"")[:100])

    def flush(self) -> None:
        seen, self.seen = self.seen, {}
        now = time.time()
        self.written = {key: was for key, was in self.written.items() if now - was[1] < PRECISION_S}
        at = connection.ops.adapt_datetimefield_value(datetime.fromtimestamp(now, UTC))
        due = {
            key: sighting
            for key, sighting in list(seen.items())
            if key not in self.written or self.written[key][0] != sighting[1]
        }
        # People reading a chain with their own tokens are not gateways.
        rows = [
            (_text(who), chain, _text(client), version, at)
            for (who, chain), (token, version, client) in due.items()
            if token.role == "gateway" or isinstance(who, bytes)
        ]
        if due:
            with transaction.atomic():
                upsert(
                    Gateway, ["name", "chain"], ["client", "version", "last_poll_at"], sorted(rows)
                )
            note_use([token for token, _, _ in due.values()])
            self.written |= {key: (version, now) for key, (_, version, _) in due.items()}


def note_unapplied(batch: Batch) -> None:
    """Each batch carries a gateway's whole list, for the chains that it uses."""
    wanted: dict[str, dict[str, str]] = {}
    for hop in batch.unapplied:
        wanted.setdefault(hop.chain, {})[hop.route] = hop.reason
    stored = dict(Gateway.objects.filter(name=batch.gateway).values_list("chain", "unapplied"))
    for chain in stored.keys() | wanted.keys():
        if (stored.get(chain) or {}) != wanted.get(chain, {}) and chain in catalog().chains:
            Gateway.objects.update_or_create(
                {"unapplied": wanted.get(chain)}, name=batch.gateway, chain=chain
            )


def _text(value: bytes | str) -> str:
    return value if isinstance(value, str) else audit.storable(value.decode(errors="replace"))
