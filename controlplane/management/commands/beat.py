from typing import Any

from controlplane.management.base import RouteproofCommand
from controlplane.management.commands.worker import start_celery


class Command(RouteproofCommand):
    help = "Keeps time for the workers. A second beat is harmless."

    def handle(self, **_: Any) -> None:
        start_celery("beat")
