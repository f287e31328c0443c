"""Decides when people hear of a problem and of its end: soon, together, and not over and over."""

import uuid
from collections.abc import Collection, Sequence
from datetime import datetime, timedelta

from controlplane.alerts import messages, outbox
from controlplane.alerts.channels import Outlet
from controlplane.attention import Problem
from controlplane.models import Delivery, Incident
from routes.pulse import decision

CONFIRM = timedelta(seconds=5)  # A problem that is over sooner is never mentioned.
GATHER = timedelta(seconds=10)  # How long a message waits for others that are nearly due.
# A recovery must hold this long, and four times as long after each relapse.
CLEAR = timedelta(seconds=15)
LONGEST_CLEAR = timedelta(minutes=30)
RELAPSE_WITHIN = timedelta(hours=1)
# After this many messages in an hour, news is saved up.
BURST = 12
DIGEST_EVERY = timedelta(minutes=5)
CRITICAL_DIGEST_EVERY = timedelta(minutes=1)

Key = tuple[str, str]

# From a state, and whether the problem is there now.
_MOVES = {
    (Incident.OVER, True): Incident.PENDING,
    (Incident.PENDING, False): Incident.OVER,
    (Incident.OPEN, False): Incident.CLEARING,
    (Incident.CLEARING, True): Incident.OPEN,
}


def follow(
    problems: Sequence[Problem], outlets: Collection[Outlet], *, url: str, now: datetime
) -> bool:
    """Safe to call from many servers at once. Returns whether time alone may bring news."""
    found = {(p.kind, p.subject): p for p in problems if _is_news(p)}
    review = _Review(found, now)
    if review.moved or review.due:
        with decision():
            review = _Review(found, now)
            review.commit(outlets, url)
    return any(row.state in (Incident.PENDING, Incident.CLEARING) for row in review.rows.values())


class _Review:
    def __init__(self, found: dict[Key, Problem], now: datetime) -> None:
        self.found, self.now = found, now
        self.rows = {(row.kind, row.subject): row for row in Incident.objects.all()}
        for key in found.keys() - self.rows.keys():
            self.rows[key] = Incident(kind=key[0], subject=key[1], since=now)
        self.moved: set[Key] = set()
        for key, row in self.rows.items():
            if state := _MOVES.get((row.state, key in found)):
                self.move(key, state)
        due = [*self.ripe(Incident.PENDING), *self.ripe(Incident.CLEARING)]
        self.due = due if due and not self.is_flooding(due) else []

    def move(self, key: Key, state: str) -> None:
        self.rows[key].state, self.rows[key].since = state, self.now
        self.moved.add(key)

    def ripe(self, state: str) -> list[Key]:
        overdue = {
            key: self.now - row.since - _patience(row)
            for key, row in self.rows.items()
            if row.state == state
        }
        ripe = [key for key, by in overdue.items() if by >= timedelta()]
        nearly = any(-GATHER < by < timedelta() for by in overdue.values())
        return [] if nearly and max(overdue.values()) < GATHER else ripe

    def is_flooding(self, due: list[Key]) -> bool:
        recent = Delivery.objects.filter(at__gt=self.now - timedelta(hours=1)).exclude(tone="test")
        times = list(recent.order_by("-at").values_list("at", flat=True).distinct()[:BURST])
        critical = any(self.found[key].severity == "critical" for key in due if key in self.found)
        gap = CRITICAL_DIGEST_EVERY if critical else DIGEST_EVERY
        return len(times) == BURST and self.now - times[0] < gap

    def commit(self, outlets: Collection[Outlet], url: str) -> None:
        due = set(self.due)
        if ended := sorted(due - self.found.keys()):
            self.resolve(ended, outlets, url)
        if begun := [key for key in self.found if key in due]:
            self.announce(begun, outlets, url)
        for key in self.moved:
            self.rows[key].save()

    def announce(self, begun: list[Key], outlets: Collection[Outlet], url: str) -> None:
        thread = uuid.uuid4().hex
        for key in begun:
            row, problem = self.rows[key], self.found[key]
            relapse = row.resolved_at and self.now - row.resolved_at < RELAPSE_WITHIN
            row.relapses = row.relapses + 1 if relapse else 0
            row.title, row.path = problem.title, problem.path
            row.thread = "" if problem.severity == "notice" else thread
            self.move(key, Incident.OPEN)
        message = messages.raised([self.found[key] for key in begun], url, thread)
        audience = [o for o in outlets if not (o.pages_people and message.tone == "notice")]
        outbox.post(message, audience, self.now)

    def resolve(self, ended: list[Key], outlets: Collection[Outlet], url: str) -> None:
        rows = [self.rows[key] for key in ended]
        for key in ended:
            self.rows[key].resolved_at = self.now
            self.move(key, Incident.OVER)
        pagers = [outlet for outlet in outlets if outlet.pages_people]
        outbox.post(messages.resolved(rows, url), [o for o in outlets if o not in pagers], self.now)
        # One page may have covered several problems. It is closed when the last of them ends.
        live = (Incident.OPEN, Incident.CLEARING)
        still_open = {row.thread for row in self.rows.values() if row.state in live}
        for thread in {row.thread for row in rows} - still_open - {""}:
            last = [row for row in rows if row.thread == thread]
            outbox.post(messages.resolved(last, url, thread), pagers, self.now)


def _is_news(problem: Problem) -> bool:
    if problem.kind == "gateway_behind":
        return False  # Every gateway that a deployment retires looks like this for a while.
    # Nobody need act on a notice, but a block is news whoever made it.
    return problem.severity != "notice" or problem.kind == "block"


def _patience(row: Incident) -> timedelta:
    if row.state == Incident.PENDING:
        return CONFIRM
    return min(LONGEST_CLEAR, CLEAR * (1 << 2 * min(row.relapses, 5)))
