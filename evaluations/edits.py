"""What a change of config means for the evidence. Call inside the `decision` that made it."""

from collections.abc import Collection

from evaluations.abilities import Abilities
from evaluations.assessing import republish
from evaluations.books import Books
from evaluations.evidence import forget_breaches
from evaluations.models import LiveRecord, TrackRecord
from routes.models import Route


def follow_config(*, repointed: Collection[Route], suites: Collection[str], cause: str) -> None:
    """`repointed` routes have a new endpoint, and `suites` were edited."""
    # Rule 4: their evidence restarts. Probes and rollups, which are their history, stay.
    TrackRecord.objects.filter(route__in=repointed).delete()
    LiveRecord.objects.filter(route__in=repointed).delete()
    books = Books()
    books.load(books.catalog.routes.values())
    for route in repointed:
        books.abilities.put(Abilities(since=books.now), route.pk)
    for group in books.tracks.groups.values():
        for key, track in group.items():
            if key[1] in suites:
                # A breach of a mistyped case must not meet a witness on the corrected one.
                forget_breaches(books.tracks.edit(*key).evidence)
                track.since, track.cost_usd = books.now, None
    books.ledger.capped = False
    end_backoffs(books)
    republish(books, list(books.catalog.chains.values()), cause)
    books.save()


def end_backoffs(books: Books) -> None:
    """An edit or a restart may have fixed a key or a request, so look again at once."""
    books.load(books.catalog.routes.values())
    for group in books.tracks.groups.values():
        for key, track in group.items():
            if track.health.troubles or track.health.failures:
                books.tracks.edit(*key).health.last_at = 0.0
    books.wake_scheduler()
