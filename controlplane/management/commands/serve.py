from typing import Any

from django.core.management import CommandParser

from controlplane import server
from controlplane.management.base import RouteproofCommand, port
from controlplane.management.commands.apply import apply_file
from routes.validation import Invalid

MAX_WORKERS = 64


class Command(RouteproofCommand):
    help = "Serves the dashboard and the API, and probes too unless Redis is set."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("--config", metavar="FILE", help="a config to apply first")
        parser.add_argument("--host", default="127.0.0.1")
        parser.add_argument("--port", type=port, default=8000)
        parser.add_argument("--workers", type=int, default=1, help="how many web processes")

    def handle(self, *, config: str | None, host: str, port: int, workers: int, **_: Any) -> None:
        if not 1 <= workers <= MAX_WORKERS:
            raise Invalid(("--workers", f"Give a number from 1 to {MAX_WORKERS}."))
        if config:
            changes = apply_file(config, actor=self.actor)
            self.note(f"Applied {config}: {len(changes)} changed.")
        server.serve(host=host, port=port, workers=workers, once_listening=server.welcome)
