from typing import Any

from django.conf import settings

from controlplane.management.base import RouteproofCommand
from routes.validation import Invalid


class Command(RouteproofCommand):
    help = "Runs probes that arrive through Redis."

    def handle(self, **_: Any) -> None:
        # Spare threads keep ticks moving while every probe is waiting on a slow provider.
        threads = settings.PROBES_IN_FLIGHT + 8
        solitary = ["--without-gossip", "--without-mingle", "--without-heartbeat"]
        start_celery("worker", "--pool=threads", f"--concurrency={threads}", *solitary)


def start_celery(*arguments: str) -> None:
    if not settings.REDIS_URL:
        raise Invalid(
            ("", "Set ROUTEPROOF_REDIS_URL. Without it, `routeproof serve` probes by itself.")
        )
    from controlplane.celery import app, shift

    if arguments[0] == "worker":
        shift.begin()
    print(f"Routeproof {arguments[0]} is starting.", flush=True)
    app.start(["--quiet", *arguments])
