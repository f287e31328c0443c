"""What an operator can do in an incident. Each is audited and published before it returns."""

from collections.abc import Collection, Sequence
from datetime import datetime, timedelta

from django.utils import timezone

from evaluations.assessing import assess, republish
from evaluations.books import Books, Track
from evaluations.jobs import recall
from evaluations.live import Live
from routes import audit, blocklist, pins
from routes.catalog import catalog, named
from routes.models import Block, Chain, Pin, Route
from routes.pulse import decision
from routes.ranking import Ranking
from routes.validation import Invalid

DEFAULT_PIN = timedelta(hours=1)
LONGEST_PIN = timedelta(days=30)


class Conflict(Invalid):
    """The request made sense, but not for things as they now stand."""


def block(
    *,
    route: str,
    reason: str,
    actor: str,
    chain: str | None = None,
    expires_at: datetime | None = None,
) -> Block:
    reason = audit.stated(reason)
    _must_be_ahead(expires_at)
    with decision():
        target, chains = catalog().route(route), _scope(route, chain)
        made = blocklist.add(
            target,
            source="manual",
            actor=actor,
            reason=reason,
            chains=chains,
            expires_at=expires_at,
        )
        recall(target)
        _publish(Books(), catalog().chains_with(route), f"{actor} blocked {route}: {reason}")
    return made


def preview_block(*, route: str, chain: str | None = None) -> list[tuple[Ranking, Ranking]]:
    """Each chain that the block would change, as it is and as it would be. This writes nothing."""
    books = Books()
    target, chains = books.catalog.route(route), books.catalog.chains_with(route)
    before = assess(books, chains)
    books.note_block(Block(route=target, source="manual", chains=_scope(route, chain)))
    after = assess(books, chains)
    return [
        (before[name], after[name]) for name in before if before[name].chain != after[name].chain
    ]


def unblock(*, route: str, reason: str, actor: str, chain: str | None = None) -> list[Block]:
    """Lifts all of a route's blocks, or those that cover only some chains and name this one."""
    reason = audit.stated(reason)
    with decision():
        target = catalog().route(route)
        blocks = list(Block.active().filter(route=target).select_related("route"))
        if not blocks:
            raise Conflict(("", f"`{route}` is not blocked."))
        if chain:
            spec = catalog().chain(chain).spec
            blocks = [b for b in blocks if b.chains is not None and b.covers(spec)]
            if not blocks:
                raise Conflict(("chain", f"No block of `{route}` is for `{chain}` in particular."))
        for lifted in blocks:
            blocklist.lift(lifted, actor=actor, reason=reason)
        if not chain:
            blocklist.lift_former_names(target, actor=actor, reason=reason)
        books = Books()
        _start_neutral(books, target, blocks)
        _publish(books, books.catalog.chains_with(route), f"{actor} unblocked {route}: {reason}")
    return blocks


def pin(
    *,
    chain: str,
    reason: str,
    actor: str,
    expires_at: datetime | None = None,
    routes: Sequence[str] = (),
    version: int | None = None,
) -> Pin:
    """Puts `routes` first, or brings back the order of `version`, or else freezes today's."""
    reason = audit.stated(reason)
    expires_at = expires_at or timezone.now() + DEFAULT_PIN
    _must_be_ahead(expires_at)
    if expires_at > timezone.now() + LONGEST_PIN:
        raise Invalid(("expires_at", f"A pin lasts at most {LONGEST_PIN.days} days."))
    if routes and version is not None:
        raise Invalid(("version", "Give routes or a version, not both."))
    with decision():
        books = Books()
        target = books.catalog.chain(chain)
        members = {member.name: member for member in books.catalog.members(target.spec)}
        order = [named(f"route in `{chain}` named", name, members).name for name in routes]
        order = list(dict.fromkeys(order)) or pins.order_at(target, version)
        made = pins.place(target, order, actor=actor, reason=reason, expires_at=expires_at)
        _publish(books, [target], f"{actor} pinned the order: {reason}")
    return made


def unpin(*, chain: str, reason: str, actor: str) -> Pin:
    reason = audit.stated(reason)
    with decision():
        target = catalog().chain(chain)
        if not (current := Pin.active().filter(chain=target).first()):
            raise Conflict(("", f"`{chain}` is not pinned."))
        pins.lift(current, actor=actor, reason=reason)
        _publish(Books(), [target], f"{actor} lifted the pin: {reason}")
    return current


def _start_neutral(books: Books, route: Route, lifted: Sequence[Block]) -> None:
    """Rule 5. Evidence that chains outside the block were still relying on is left alone."""
    everywhere = any(block.chains is None for block in lifted)
    suites = {block.suite for block in lifted if block.suite}
    if everywhere:
        suites.update(suite for _, suite in books.tracks.group(route.pk))
    for suite in suites:
        books.tracks.put(Track(since=books.now), route.pk, suite)
    chains = books.catalog.chains_with(route.name)
    books.live.load(chain.pk for chain in chains)
    for chain in chains:
        covered = everywhere or any(block.covers(chain.spec) for block in lifted)
        if covered and (chain.pk, route.pk) in books.live.group(chain.pk):
            books.live.put(Live(), chain.pk, route.pk)


def _scope(route: str, chain: str | None) -> list[str] | None:
    if not chain:
        return None
    if catalog().chain(chain) not in catalog().chains_with(route):
        raise Invalid(("chain", f"`{route}` is not one of the routes of `{chain}`."))
    return [chain]


def _must_be_ahead(expires_at: datetime | None) -> None:
    if expires_at and expires_at <= timezone.now():
        raise Invalid(("expires_at", "This time has already passed."))


def _publish(books: Books, chains: Collection[Chain], cause: str) -> None:
    republish(books, chains, cause)
    books.wake_scheduler()
    books.save()
