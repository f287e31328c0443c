"""What every command shares: a ready database, plain output, and one clear message on failure."""

import getpass
import io
import os
import sys
from argparse import ArgumentTypeError
from pathlib import Path
from typing import Any

from django.core.management import BaseCommand, CommandParser
from django.db import InterfaceError, OperationalError

from controlplane import database
from routes.validation import Invalid


class RouteproofCommand(BaseCommand):
    requires_system_checks = []
    needs_database = True
    suppressed_base_arguments = {
        *("--version", "--verbosity", "--settings", "--pythonpath", "--traceback"),
        *("--no-color", "--force-color"),
    }

    @property
    def actor(self) -> str:
        try:
            return f"cli:{getpass.getuser()}"
        except (KeyError, OSError):  # A container may run as a user with no name.
            return f"cli:{os.getuid()}"

    def execute(self, *args: Any, **options: Any) -> Any:
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(encoding="utf-8")  # In any locale, `apply` must read `export`.
        try:
            if self.needs_database:
                database.migrate()
            return super().execute(*args, **options)
        except Invalid as error:
            sys.exit(str(error))
        except (OperationalError, InterfaceError) as error:
            sys.exit(f"The database is not answering: {error}")
        except KeyboardInterrupt:
            sys.exit(130)
        except BrokenPipeError:  # As after `| head`.
            os._exit(141)

    def note(self, text: str) -> None:
        print(text, file=sys.stderr, flush=True)


def add_reason(parser: CommandParser) -> None:
    parser.add_argument("--reason", required=True, help="why, for the audit log")


def port(text: str) -> int:
    if not (text.isdecimal() and 0 < int(text) < 65_536):
        raise ArgumentTypeError("a port is a number from 1 to 65535")
    return int(text)


def read_file(name: str, limit: int) -> bytes:
    """Up to one byte over the limit, so that the reader can refuse it. `-` is standard input."""
    try:
        with sys.stdin.buffer if name == "-" else Path(name).open("rb") as file:
            return file.read(limit + 1)
    except OSError as error:
        raise Invalid((name, f"{error.strerror}.")) from None
