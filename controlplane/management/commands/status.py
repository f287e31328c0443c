from typing import Any

import msgspec
from django.core.management import CommandParser

from controlplane import attention
from controlplane.management.base import RouteproofCommand
from controlplane.management.tables import milliseconds, percent, print_table, printable
from evaluations import inspecting, spend
from evaluations.books import Books
from routes.explaining import Explanation


class Command(RouteproofCommand):
    help = "Shows each chain's order, and the reason for every place and skip."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("chain", nargs="?")
        parser.add_argument("--json", action="store_true", help="a line for each chain")

    def handle(self, *, chain: str | None, json: bool, **_: Any) -> None:
        books = Books()
        reports = inspecting.chain_reports(books, [chain] if chain else [])
        for report in reports:
            if json:
                print(msgspec.json.encode(report).decode())
                continue
            title = f"{report.chain}, version {report.version}: {report.status}"
            if report.status != "ok":
                title += f". {report.summary}"
            if pin := report.pin:
                title += f" (pinned by {pin.actor} until {pin.expires_at[:16]} UTC: {pin.reason})"
            columns = ["Hop", "Route", "Quality", "Interval", "p95", "Up", "Why"]
            print_table(title, columns, map(_row, report.routes))
        if not reports:
            self.note("There are no chains yet. Add some with `routeproof apply FILE`.")
        elif not (json or chain):
            print(_spend(spend.forecast(books.ledger, books.catalog.probing)))
            for problem in attention.problems(books):
                if problem.severity != "notice":
                    print(printable(f"! {problem.title}: {problem.detail}"))


def _row(row: Explanation) -> list[object]:
    return [
        row.position or row.skipped,
        row.route,
        percent(row.quality),
        f"{row.low:.0%}-{row.high:.0%}",
        milliseconds(row.p95_ms),
        None if row.availability is None else f"{row.availability:.0%}",
        row.why,
    ]


def _spend(forecast: spend.Forecast) -> str:
    text = (
        f"Probes have cost ${forecast.spent_today_usd:,.2f} today, of a cap of "
        f"${forecast.daily_usd:,.2f}. Projected: ${forecast.projected_daily_usd:,.2f} a day."
    )
    if forecast.binds:
        text += (
            f" The cap allows {forecast.allowed_per_route_per_hour:,.1f} probes a route an hour, "
            f"not {forecast.per_route_per_hour:g}."
        )
    return text
