import sys
from pathlib import Path
from typing import Any

from django.core.management import CommandParser

from controlplane.backups.restoring import restore
from controlplane.management.base import RouteproofCommand, read_file
from routes.validation import Invalid


class Command(RouteproofCommand):
    help = "Loads a backup into SQLite or PostgreSQL, all or nothing."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("file", help="from `routeproof backup`; - reads standard input")
        parser.add_argument("--replace", action="store_true", help="lose the data that is there")
        secrets = parser.add_mutually_exclusive_group()
        secrets.add_argument(
            "--secret-key-file", metavar="FILE", help="the key that the backup was made under"
        )
        secrets.add_argument(
            "--drop-secrets", action="store_true", help="go without stored keys and alert URLs"
        )

    def handle(
        self, *, file: str, replace: bool, secret_key_file: str | None, drop_secrets: bool, **_: Any
    ) -> None:
        old_key = None
        if secret_key_file:
            old_key = read_file(secret_key_file, 4_096).decode("utf-8-sig", "replace").strip()
        try:
            with sys.stdin.buffer if file == "-" else Path(file).open("rb") as source:
                rows = restore(
                    source,
                    replace=replace,
                    old_key=old_key,
                    drop_secrets=drop_secrets,
                    actor=self.actor,
                )
        except OSError as error:
            raise Invalid((file, f"{error.strerror}.")) from None
        except Invalid as error:
            raise Invalid(*error.problems, ("", "Nothing was changed.")) from None
        print(f"Restored {rows:,} rows.")
