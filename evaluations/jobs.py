"""The queue of probes: leases, and how many more may start."""

from collections import Counter
from datetime import timedelta

from evaluations import spend
from evaluations.abilities import PLAIN
from evaluations.books import Books
from evaluations.coverage import CHECKS
from evaluations.models import Job
from routes.models import Route

# Whoever holds a job renews this while it lives, so a lost job is noticed soon however slow it is.
LEASE = timedelta(seconds=15)


class Slots:
    """Concurrency by route, by provider and in all, across every process."""

    def __init__(self, books: Books, open_jobs: list[Job], limit: int) -> None:
        self.books, self.free = books, limit
        self.routes: Counter[int] = Counter()
        self.providers: Counter[str] = Counter()
        for job in open_jobs:
            if job.state in (Job.SENT, Job.RUNNING) and job.route_id in books.routes_by_id:
                self.take(books.routes_by_id[job.route_id])

    def room(self, route: Route) -> int:
        provider = self.books.catalog.provider_of(route).spec
        by_route = route.spec.concurrency - self.routes[route.pk]
        return max(
            0, min(self.free, by_route, provider.concurrency - self.providers[provider.name])
        )

    def take(self, route: Route) -> None:
        self.free -= 1
        self.routes[route.pk] += 1
        self.providers[route.spec.provider] += 1


def open_jobs(books: Books) -> list[Job]:
    """Recovers those whose holder has gone. Nothing is held against their routes."""
    jobs, dropped = [], []
    for job in Job.objects.defer("result", "transcript").order_by("pk"):
        lapsed = job.state != Job.DONE and job.lease_until and job.lease_until < books.moment
        orphaned = job.state == Job.WAITING and job.route_id not in books.routes_by_id
        if not (lapsed or orphaned):
            jobs.append(job)
            continue
        # Conditional, since its holder may be finishing it at this moment.
        unchanged = Job.objects.filter(pk=job.pk, state=job.state, lease_until=job.lease_until)
        if job.purpose == spend.HAND and not (job.local or orphaned):
            unchanged.update(state=Job.WAITING, lease_until=None, holder="")
        elif unchanged.delete()[0]:
            dropped.append(job)
    for job in dropped:
        if job.state == Job.RUNNING:  # The provider may have billed for it.
            spend.charge(books.ledger, job.purpose, job.reserved_usd)
    return jobs


def recall(route: Route) -> None:
    """Withdraws a newly blocked route's scheduled probes that have not begun."""
    Job.objects.filter(route=route, state=Job.SENT).exclude(purpose=spend.HAND).delete()


def new_job(books: Books, route: Route, suite: str, case: str, purpose: str) -> Job:
    return Job(
        route_id=route.pk,
        suite=suite,
        case=case,
        stream=_streams(books, route, suite, case),
        purpose=purpose,
        state=Job.SENT,
        lease_until=books.moment + LEASE,
    )


def send_waiting(books: Books, jobs: list[Job], slots: Slots) -> list[int]:
    """Starts as many of these hand tests as there is room for."""
    ids = []
    for job in jobs:
        route = books.routes_by_id[job.route_id]
        if slots.room(route):
            slots.take(route)
            ids.append(job.pk)
    if ids:
        Job.objects.filter(pk__in=ids).update(state=Job.SENT, lease_until=books.moment + LEASE)
    return ids


def _streams(books: Books, route: Route, suite: str, case: str) -> bool:
    refuted = books.abilities.read(route.pk).refuted
    declared = "streaming" in books.coverage.capabilities(route)
    if suite == CHECKS and case in ("streaming", PLAIN):
        return case == "streaming"
    if not declared or "streaming" in refuted:
        return False
    if PLAIN in refuted or suite == CHECKS:
        return PLAIN in refuted
    spec = books.coverage.cases.get(suite, {}).get(case)
    if spec and spec.stream is not None:
        return spec.stream
    track = books.tracks.edit(route.pk, suite)
    track.turn += 1
    # With an even number of cases, plain alternation would tie each case to one mode.
    count = len(books.coverage.case_names(suite))
    return bool((track.turn - 1 + (0 if count % 2 else (track.turn - 1) // count)) % 2)
