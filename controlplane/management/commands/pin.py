from typing import Any

from django.core.management import CommandParser

from controlplane.expiry import read_expiry
from controlplane.management.base import RouteproofCommand, add_reason
from evaluations import controls, inspecting
from evaluations.books import Books


class Command(RouteproofCommand):
    help = "Puts routes first, brings back an earlier order, or freezes today's, for a while."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("chain")
        parser.add_argument(
            "routes", nargs="*", help="these go first; with none, the order freezes"
        )
        add_reason(parser)
        parser.add_argument("--to-version", type=int, help="use the order of this version")
        parser.add_argument("--expires", help="such as 30m or 2d; by default, 1h")

    def handle(self, *, chain: str, routes: list[str], reason: str, **options: Any) -> None:
        pin = controls.pin(
            chain=chain,
            reason=reason,
            actor=self.actor,
            expires_at=read_expiry(options["expires"]),
            routes=routes,
            version=options["to_version"],
        )
        print(f"Pinned {chain} until {pin.expires_at:%Y-%m-%d %H:%M} UTC: {', '.join(pin.routes)}.")
        for row in inspecting.chain_reports(Books(), [chain])[0].routes:
            if row.skipped and row.route in pin.routes:
                self.note(f"{row.route} is still skipped ({row.skipped}).")
