import json
from typing import Any

from django.core.management import CommandParser

from controlplane.config.reading import MAX_BYTES, read_yaml, write_yaml
from controlplane.management.base import RouteproofCommand, read_file
from controlplane.management.tables import printable
from routes.validation import Invalid

MAX_LOG_BYTES = 100 * 2**20


class Command(RouteproofCommand):
    help = "Prints a config made from a LiteLLM config, or from logged requests."
    needs_database = False

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("kind", choices=["litellm", "cases"])
        parser.add_argument("file", help="- reads standard input")
        parser.add_argument("--name", default="imported", help="the name of the suite of cases")

    def handle(self, *, kind: str, file: str, name: str, **_: Any) -> None:
        document, notes = _cases(file, name) if kind == "cases" else _litellm(file)
        print(write_yaml(document), end="")
        for note in notes:
            self.note(printable(note))


def _litellm(file: str) -> tuple[dict[str, Any], list[str]]:
    from controlplane.config.litellm import convert

    return convert(read_yaml(read_file(file, MAX_BYTES)))


def _cases(file: str, name: str) -> tuple[dict[str, Any], list[str]]:
    from evaluations.suites.importing import cases_from_log

    if len(source := read_file(file, MAX_LOG_BYTES)) > MAX_LOG_BYTES:
        raise Invalid((file, f"This is over the limit of {MAX_LOG_BYTES // 2**20} MB."))
    try:
        suite, notes = cases_from_log(source.decode(json.detect_encoding(source)), name=name)
    except UnicodeDecodeError:
        raise Invalid((file, "This is not UTF-8 text. Save the file as UTF-8.")) from None
    return {"suites": [suite.dump()]}, notes
