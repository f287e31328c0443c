from typing import Any

from django.core.management import CommandParser

from controlplane.management.base import RouteproofCommand, add_reason
from evaluations import controls


class Command(RouteproofCommand):
    help = "Hands a pinned chain back to the ranking."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("chain")
        add_reason(parser)

    def handle(self, *, chain: str, reason: str, **_: Any) -> None:
        controls.unpin(chain=chain, reason=reason, actor=self.actor)
        print(f"Unpinned {chain}.")
