import os
import sys
import tempfile
from pathlib import Path
from typing import Any

from django.conf import settings
from django.core.management import CommandParser

from controlplane.backups.writing import write
from controlplane.management.base import RouteproofCommand
from routes.validation import Invalid


class Command(RouteproofCommand):
    help = "Saves everything to one file, which restores to either database."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("file", help="a new file; - writes to standard output")
        parser.add_argument("--replace", action="store_true", help="overwrite the file")

    def handle(self, *, file: str, replace: bool, **_: Any) -> None:
        if file == "-" and sys.stdout.isatty():
            raise Invalid(("", "A backup is not text. Name a file, or redirect the output."))
        try:
            rows = write(sys.stdout.buffer) if file == "-" else _write_whole(Path(file), replace)
            sys.stdout.flush()
        except OSError as error:
            raise Invalid((file, f"{error.strerror}.")) from None
        key_file = settings.HOME / "secret-key"
        key = "ROUTEPROOF_SECRET_KEY" if os.environ.get("ROUTEPROOF_SECRET_KEY") else key_file
        self.note(f"Saved {rows:,} rows. Stored keys stay encrypted, so also keep {key}.")


def _write_whole(path: Path, replace: bool) -> int:
    """The file is readable by its owner alone, and appears only once it is complete."""
    if path.exists() and not (replace and path.is_file()):
        raise Invalid((str(path), "This exists. Name a new file, or add --replace."))
    with tempfile.TemporaryDirectory(dir=path.parent, prefix=".routeproof-") as folder:
        with tempfile.NamedTemporaryFile(dir=folder, delete=False) as draft:
            rows = write(draft)
            draft.flush()
            os.fsync(draft.fileno())
        os.replace(draft.name, path)
    return rows
