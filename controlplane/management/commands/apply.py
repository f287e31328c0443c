from difflib import unified_diff
from typing import Any

from django.core.management import CommandParser

from controlplane.config import applying
from controlplane.config.document import Document
from controlplane.config.reading import MAX_BYTES, read_yaml, write_yaml
from controlplane.management.base import RouteproofCommand, read_file
from routes.validation import Invalid


class Command(RouteproofCommand):
    help = "Applies a config file, all or nothing, and shows what changed."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("file", help="YAML or JSON; - reads standard input")
        parser.add_argument("--dry-run", action="store_true", help="only show the changes")
        parser.add_argument("--prune", action="store_true", help="remove what the file leaves out")

    def handle(self, *, file: str, dry_run: bool, prune: bool, **_: Any) -> None:
        changes = apply_file(file, actor=self.actor, dry_run=dry_run, prune=prune)
        for change in changes:
            sign = {"created": "+", "removed": "-", "changed": "~"}[change.verb]
            print(sign, change.kind, *([] if change.kind == "probing" else [change.name]))
            if change.verb == "changed":
                diff = list(unified_diff(_lines(change.before), _lines(change.after), n=0))
                for line in diff[2:]:  # The first two name files.
                    if not line.startswith("@@"):
                        print(f"    {line[0]} {line[1:]}")
        done = "would change. Nothing was applied" if dry_run else "changed"
        print(f"{len(changes)} {done}." if changes else "No changes.")


def apply_file(name: str, *, actor: str, **options: bool) -> list[applying.Change]:
    source = read_file(name, MAX_BYTES)
    try:
        return applying.apply(Document.read(read_yaml(source)), actor=actor, **options)
    except Invalid as error:
        places = ((f"{name}: {at}" if at else name, text) for at, text in error.problems)
        raise Invalid(*places, ("", "Nothing was changed.")) from None


def _lines(spec: dict[str, Any] | None) -> list[str]:
    return write_yaml(spec).splitlines() if spec else []
