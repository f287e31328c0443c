"""Decides which probes start now. The database is the schedule; the caller only delivers ids."""

import random
from collections import Counter
from collections.abc import Iterator
from datetime import timedelta
from statistics import fmean

import msgspec
from django.conf import settings

from evaluations import health, spend
from evaluations.abilities import checks_due
from evaluations.books import Books
from evaluations.coverage import CHECKS
from evaluations.jobs import Slots, new_job, open_jobs, send_waiting
from evaluations.models import Job
from evaluations.planner import Allowance, Pool, Subject, plan, seconds_until_due
from evaluations.settling import outlook, settle_in
from routes.models import Route, Served
from routes.pulse import decision

LONGEST_SLEEP_S = 30  # Also the pulse that shows the scheduler to be alive.
SLEEP_WITH_JOBS_OUT_S = 5
CANARIES = 3

Wish = tuple[Route, str, str, str]  # Route, suite, case and purpose.


def tick() -> list[int]:
    """Settles any news, then returns the jobs to run. Safe to call from many processes at once."""
    with decision():
        books = Books()
        settle_in(books)
        ids = _Round(books).dispatch()
        books.save()
    return ids


class _Round:
    def __init__(self, books: Books) -> None:
        self.books, self.probing, self.ledger = books, books.catalog.probing, books.ledger
        self.jobs = open_jobs(books)
        self.slots = Slots(books, self.jobs, settings.PROBES_IN_FLIGHT)
        self.scheduled = [job for job in self.jobs if job.purpose != spend.HAND]
        self.out = Counter((job.route_id, job.suite) for job in self.scheduled)
        self.subjects = books.subjects()
        self.wake_at = books.now + (SLEEP_WITH_JOBS_OUT_S if self.jobs else LONGEST_SLEEP_S)
        # Money that is promised to probes in flight counts as gone.
        self.committed = msgspec.structs.replace(self.ledger)
        for job in self.scheduled:
            spend.charge(self.committed, job.purpose, job.reserved_usd)

    def dispatch(self) -> list[int]:
        books, schedule = self.books, self.books.schedule
        waiting = [job for job in self.jobs if job.state == Job.WAITING]
        ids = send_waiting(books, [job for job in waiting if not job.local], self.slots)
        for job in waiting:
            if job.local:  # Leave room for the command that is about to run it.
                self.slots.take(books.routes_by_id[job.route_id])

        self.ledger.subjects = len(self.subjects)
        new: list[Job] = []
        if self.probing.per_route_per_hour and self.subjects:
            for wishes in (self.rechecks(), self.planned(), self.checks()):
                new += filter(None, (self.admit(*wish) for wish in wishes))
        Job.objects.bulk_create(new)

        if new and not schedule.waiting_since:
            schedule.waiting_since = books.moment
        elif not self.probing.per_route_per_hour or not self.subjects:
            schedule.waiting_since = None
        schedule.ticked_at = books.moment
        schedule.wake_at = books.moment + timedelta(seconds=self.wake_at - books.now)
        return ids + [job.pk for job in new]

    def admit(self, route: Route, suite: str, case: str, purpose: str) -> Job | None:
        if not self.slots.room(route):
            return None
        reserve = self.reserve(route, suite)
        if not spend.affords(self.committed, self.probing, reserve):
            self.ledger.capped |= not spend.affords(self.ledger, self.probing, reserve)
            return None
        self.slots.take(route)
        self.out[route.pk, suite] += 1
        spend.charge(self.committed, purpose, reserve)
        job = new_job(self.books, route, suite, case, purpose)
        job.reserved_usd = reserve
        return job

    def reserve(self, route: Route, suite: str) -> float:
        known = self.books.tracks.group(route.pk).get((route.pk, suite))
        if known and known.cost_usd is not None:
            return known.cost_usd
        from evaluations.probing.prices import estimate_cost

        return estimate_cost(route.spec, self.books.catalog.provider_of(route).spec)

    def is_ready(self, route: Route, at: float) -> bool:
        """Retry-After on any suite holds for the whole route."""
        tracks = self.books.tracks.group(route.pk).values()
        at = max([at, *(track.health.retry_at for track in tracks)])
        if at > self.books.now:
            self.wake_at = min(self.wake_at, at)
        return at <= self.books.now

    def rechecks(self) -> Iterator[Wish]:
        """Failing routes, one probe at a time, and other providers to compare them with."""
        unheard = set(outlook(self.books).unheard[:CANARIES])
        for route, suite in self.subjects:
            state = self.books.tracks.read(route.pk, suite).health
            canary = route.spec.provider in unheard and state.successes
            if not (state.failures or state.down or canary):
                continue
            if self.is_ready(route, health.ready_at(state, self.books.interval_s)):
                unheard.discard(route.spec.provider)
                if not self.out[route.pk, suite]:
                    case = random.choice(self.books.coverage.runnable(route, suite))
                    yield route, suite, case, "recheck"

    def planned(self) -> Iterator[Wish]:
        books = self.books
        pairs = {f"{route.pk}/{suite}": (route, suite) for route, suite in self.subjects}
        subjects = [s for key, pair in pairs.items() if (s := self.subject(key, *pair))]
        if self.ledger.mean_usd is None:
            self.ledger.mean_usd = fmean(self.reserve(*pair) for pair in self.subjects)
        rate = spend.forecast(self.ledger, self.probing).allowed_per_route_per_hour
        allowance = msgspec.json.decode(books.schedule.allowance, type=Allowance)
        orders = plan(
            allowance,
            now=books.now,
            # With a cap of nothing, `admit` must still see a probe to report the cap as reached.
            per_hour=(rate or self.probing.per_route_per_hour) * len(subjects),
            subjects=subjects,
            pools=self.pools({subject.key for subject in subjects}),
            cases={suite: books.coverage.case_names(suite) for _, suite in self.subjects},
            bursts=spend.affords_bursts(self.committed, self.probing),
            limit=max(0, self.slots.free),
        )
        books.schedule.allowance = msgspec.json.encode(allowance).decode()
        self.wake_at = min(self.wake_at, books.now + seconds_until_due(allowance, now=books.now))
        for order in orders:
            if order.why != "new" or self.may_greet(*pairs[order.key]):
                yield *pairs[order.key], order.case, order.why

    def may_greet(self, route: Route, suite: str) -> bool:
        """Many new routes at once must not spend the day's cap in its first minute."""
        return spend.affords_bursts(self.committed, self.probing) or not self.reserve(route, suite)

    def subject(self, key: str, route: Route, suite: str) -> Subject | None:
        track, out = self.books.tracks.read(route.pk, suite), self.out[route.pk, suite]
        refuted = self.books.abilities.read(route.pk).refuted
        if track.health.down or "tools" in refuted:
            return None
        room = self.slots.room(route)
        if track.health.troubles or track.cost_usd is None:
            room = min(room, 1 - out)  # Until one probe has shown that it works, and its cost.
        if track.health.failures or (
            room > 0
            and not self.is_ready(route, health.ready_at(track.health, self.books.interval_s))
        ):
            room = 0
        return Subject(
            key=key,
            evidence=track.evidence,
            in_flight=out,
            room=max(0, room),
            suspected_at=track.suspected_at,
            cases=self.books.coverage.runnable(route, suite),
        )

    def pools(self, keys: set[str]) -> list[Pool]:
        rows = Served.objects.values_list("chain__name", "first_hop", "orders")
        leaders = {chain: (first, orders) for chain, first, orders in rows}
        pools = []
        for chain, members in self.books.probed().items():
            by_suite: dict[str, dict[str, str]] = {}
            for route, suite in members:
                if (key := f"{route.pk}/{suite}") in keys:
                    by_suite.setdefault(suite, {})[route.name] = key
            first, orders = leaders[chain]
            firsts = {order[0] for segment, order in orders.items() if segment and order}
            pools += [
                Pool(
                    suite=suite,
                    keys=list(named.values()),
                    first=named.get(first),
                    segment_firsts=[named[name] for name in firsts & named.keys()],
                )
                for suite, named in by_suite.items()
            ]
        return pools

    def checks(self) -> Iterator[Wish]:
        books = self.books
        for route, suite in self.subjects:
            able, state = books.abilities.read(route.pk), books.tracks.read(route.pk, suite).health
            # A check of a route that answers nothing would show nothing.
            if self.out[route.pk, CHECKS] or not (state.successes or able.refuted):
                continue
            due = checks_due(able, books.coverage.capabilities(route), books.interval_s)
            if due and self.is_ready(route, min(due.values())):
                yield route, CHECKS, min(due, key=due.__getitem__), "check"
