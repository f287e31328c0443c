from typing import Any

from django.core.management import CommandParser

from controlplane import accounts
from controlplane.expiry import read_expiry
from controlplane.management.base import RouteproofCommand
from controlplane.models import ROLES
from routes.validation import Invalid


class Command(RouteproofCommand):
    help = "Prints a new token, or revokes those with a name."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("name")
        action = parser.add_mutually_exclusive_group(required=True)
        action.add_argument("--role", choices=ROLES)
        action.add_argument("--revoke", action="store_true")
        parser.add_argument("--expires", help="such as 90d; by default, never")

    def handle(self, *, name: str, role: str | None, expires: str | None, **_: Any) -> None:
        if role:
            expires_at = read_expiry(expires)
            print(
                accounts.create_token(
                    name=name, role=role, actor=self.actor, expires_at=expires_at
                )[1]
            )
            return
        if not (tokens := list(accounts.valid_tokens().filter(name=name))):
            raise Invalid(("", f"No valid token is named `{name}`."))
        for token in tokens:
            accounts.revoke_token(token, actor=self.actor)
        print(f"Revoked {len(tokens)} named {name}.")
