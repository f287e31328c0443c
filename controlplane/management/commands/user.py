import secrets
import sys
from getpass import getpass
from typing import Any

from django.core.management import CommandParser

from controlplane import accounts
from controlplane.management.base import RouteproofCommand


class Command(RouteproofCommand):
    help = "Creates a user, or resets one's role and password."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("name")
        parser.add_argument("--role", required=True, choices=sorted(accounts.VIEWERS))
        parser.add_argument("--password-stdin", action="store_true", help="instead of asking")

    def handle(self, *, name: str, role: str, password_stdin: bool, **_: Any) -> None:
        generated = not password_stdin and not sys.stdin.isatty()
        if password_stdin:
            password = sys.stdin.readline().rstrip("\r\n")
        else:
            password = secrets.token_urlsafe(15) if generated else getpass(f"Password for {name}: ")
        accounts.save_user(name=name, role=role, password=password, actor=self.actor)
        from axes.utils import reset

        reset(username=name)
        print(
            f"{name} can sign in at /login as {role}" + (f", with {password}" if generated else ".")
        )
