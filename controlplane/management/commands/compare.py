from typing import Any

from django.core.management import CommandParser

from controlplane.management.base import RouteproofCommand
from controlplane.management.tables import milliseconds, percent, print_table
from evaluations import inspecting
from evaluations.books import Books
from routes.comparison import ALPHA


class Command(RouteproofCommand):
    help = "Shows what latency-based rules would serve on the same evidence."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("chain")
        parser.add_argument("--alpha", type=float, default=ALPHA, help="the weight of quality")
        parser.add_argument("--reference-ms", type=float, help="by default, the chain's budget")

    def handle(self, *, chain: str, alpha: float, reference_ms: float | None, **_: Any) -> None:
        ranking = inspecting.ranking_of(Books(), chain)
        print_table(
            f"{chain}: only the first of these orders is ever served",
            ["Rule", "First hop quality", "Its latency", "Order, with each score"],
            (
                [
                    policy.formula,
                    percent(policy.first_hop_quality),
                    milliseconds(policy.first_hop_latency_ms),
                    ", ".join(f"{place.route} ({place.score:.2f})" for place in policy.order),
                ]
                for policy in inspecting.compare(ranking, alpha=alpha, reference_ms=reference_ms)
            ),
        )
