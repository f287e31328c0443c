from typing import Any

from django.core.management import CommandParser

from controlplane.management.base import RouteproofCommand, add_reason
from evaluations import controls


class Command(RouteproofCommand):
    help = "Lifts a route's blocks. It starts neutral."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("route")
        add_reason(parser)
        parser.add_argument("--chain", help="lift only the blocks that name this chain")

    def handle(self, *, route: str, reason: str, chain: str | None, **_: Any) -> None:
        controls.unblock(route=route, reason=reason, actor=self.actor, chain=chain)
        print(f"Unblocked {route}.")
