import json
import sys
from collections import Counter
from typing import Any

from django.core.management import CommandParser
from rich.console import Console
from rich.progress import Progress

from controlplane.management.base import RouteproofCommand
from controlplane.management.tables import milliseconds, percent, print_table
from evaluations import hand_tests
from evaluations.latency import percentiles
from evaluations.models import Probe
from routeproof_client.verdicts import SCORED
from routes.validation import Invalid

FIELDS = (
    *("id", "suite", "case", "outcome", "reason", "detail", "streamed", "latency_ms"),
    *("input_tokens", "output_tokens", "cost_usd"),
)
SHOWN_FAILURES = 10  # For each route.


class Command(RouteproofCommand):
    help = "Runs each case once now, on every route or on those named."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("routes", nargs="*", metavar="ROUTE")
        parser.add_argument("--suite", help="by default, those of each route's chains")
        parser.add_argument("--json", action="store_true", help="a line for each probe")
        parser.add_argument(
            "--fail-under",
            type=float,
            metavar="Q",
            help="fail if a route passes less than this share",
        )

    def handle(self, *, routes: list[str], suite: str | None, **options: Any) -> None:
        least = options["fail_under"]
        if least is not None and not 0 <= least <= 1:
            raise Invalid(("--fail-under", "Give a share from 0 to 1, such as 0.9."))
        test = hand_tests.start(routes=routes, suite=suite, actor=self.actor, local=True)
        for note in test.notes:
            self.note(note)
        by_route: dict[str, list[Probe]] = {}
        console = Console(stderr=True)
        quiet = not console.is_terminal or (options["json"] and sys.stdout.isatty())
        with Progress(
            console=console, transient=True, disable=quiet, redirect_stdout=False
        ) as progress:
            for probe in progress.track(
                hand_tests.run_here(test), test.total, description="Probing"
            ):
                by_route.setdefault(probe.route.name, []).append(probe)
                if options["json"]:
                    line = {"route": probe.route.name} | {
                        name: getattr(probe, name) for name in FIELDS
                    }
                    print(json.dumps(line), flush=True)
        if not options["json"]:
            _summarise(dict(sorted(by_route.items())))
        if least is not None:
            _gate(by_route, routes, least, test.total)


def _share(probes: list[Probe]) -> float:
    return sum(probe.outcome == "pass" for probe in probes) / len(probes) if probes else 0.0


def _gate(by_route: dict[str, list[Probe]], asked: list[str], least: float, total: int) -> None:
    """A probe that proved nothing is no pass, so an outage or a bad key cannot open the gate."""
    shares = {name: _share(by_route.get(name, [])) for name in [*asked, *by_route]}
    if under := [f"{name} ({percent(share)})" for name, share in shares.items() if share < least]:
        raise Invalid(("", f"Under {percent(least)}: {', '.join(under)}."))
    if (missing := total - sum(map(len, by_route.values()))) > 0:
        raise Invalid(("", f"{missing} of the probes did not run."))


def _summarise(by_route: dict[str, list[Probe]]) -> None:
    rows, failures = [], []
    for name, probes in by_route.items():
        failed = [probe for probe in probes if probe.outcome != "pass"]
        timed = (
            (p.latency_ms, 1) for p in probes if p.latency_ms is not None and p.outcome in SCORED
        )
        reasons = Counter(probe.reason for probe in failed).most_common()
        rows.append(
            [
                name,
                f"{len(probes) - len(failed)}/{len(probes)}",
                milliseconds(percentiles(timed)[0]),
                f"${sum(probe.cost_usd for probe in probes):.4f}",
                ", ".join(f"{reason} x{count}" for reason, count in reasons) or None,
            ]
        )
        failures += [[name, p.case, p.reason, p.pk, p.detail] for p in failed[:SHOWN_FAILURES]]
    if failures:
        title = f"Failures, up to {SHOWN_FAILURES} a route. Transcripts are at /probes/ID."
        print_table(title, ["Route", "Case", "Reason", "ID", "What came back"], failures)
    print_table("Results", ["Route", "Passed", "p50", "Cost", "Failures"], rows)
