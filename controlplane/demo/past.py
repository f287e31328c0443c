"""A simulated week of verdicts, put through the real estimator so that the charts open full."""

import random
from datetime import UTC, datetime

from controlplane.demo.story import PARTS, Part
from evaluations import counting
from evaluations.abilities import Abilities
from evaluations.assessing import republish
from evaluations.books import Books
from evaluations.models import Job
from evaluations.results import Result
from evaluations.suites.builtin import CASE_NAMES
from routeproof_client.verdicts import Verdict
from routes.pulse import decision
from routes.specs import BUILT_IN_SUITE

DAY_S = 86_400
EVERY_S = 900
DETAIL = "Simulated history."


def invent_week() -> None:
    rng = random.Random(7)
    with decision():
        books = Books()
        finished = []
        for name, part in PARTS.items():
            route = books.catalog.routes[name]
            books.abilities.put(Abilities(), route.pk)  # Lets it have a past.
            for turn, ago in enumerate(range(7 * DAY_S, 0, -EVERY_S) if part.past_rate else ()):
                at = books.now - ago + rng.uniform(0, EVERY_S / 2)
                job = Job(
                    route_id=route.pk,
                    suite=BUILT_IN_SUITE,
                    case=CASE_NAMES[turn % len(CASE_NAMES)],
                    purpose="routine",
                    started_at=datetime.fromtimestamp(at, UTC),
                )
                finished.append((job, _result(rng, name, part, at, ago)))
        counting.count(books, finished)
        books.ledger.spent_usd = sum(
            result.cost_usd for _, result in finished if result.at // DAY_S == books.ledger.day
        )
        republish(books, list(books.catalog.chains.values()), "A week of simulated history.")
        books.save()


def _result(rng: random.Random, name: str, part: Part, at: float, ago: int) -> Result:
    bad_patch = name == "steady" and 3.5 * DAY_S < ago < 4 * DAY_S
    passed = rng.random() < (0.55 if bad_patch else part.past_rate or 0)
    reason = "ok" if passed else rng.choice(["wrong_arguments", "wrong_answer", "wrong_tool"])
    if name == "flaky" and rng.random() < 0.08:
        reason = "rate_limited"
    if part.fault == "no_tool_call" and ago <= 2 * EVERY_S:
        reason = part.fault  # It has only just turned, so the visitor sees the block happen.
    return Result(
        verdict=Verdict(reason, DETAIL),
        at=at,
        owed_calls=True,
        latency_ms=round(part.latency_ms * rng.uniform(0.85, 1.15)),
        input_tokens=420,
        output_tokens=45,
        cost_usd=0.00003,
    )
