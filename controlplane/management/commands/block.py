from typing import Any

from django.core.management import CommandParser

from controlplane.expiry import read_expiry
from controlplane.management.base import RouteproofCommand, add_reason
from evaluations import controls
from routes.catalog import catalog
from routes.models import Served


class Command(RouteproofCommand):
    help = "Removes a route from every chain, or from one."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("route")
        add_reason(parser)
        parser.add_argument("--chain", help="block it in this chain only")
        parser.add_argument("--expires", help="such as 30m or 2h; by default, never")

    def handle(
        self, *, route: str, reason: str, chain: str | None, expires: str | None, **_: Any
    ) -> None:
        controls.block(
            route=route,
            reason=reason,
            actor=self.actor,
            chain=chain,
            expires_at=read_expiry(expires),
        )
        print(f"Blocked {route} in {chain or 'every chain'}.")
        emptied = Served.objects.filter(chain__in=catalog().chains_with(route), status="empty")
        for name in emptied.values_list("chain__name", flat=True):
            self.note(f"Warning: {name} is now empty.")
