"""What the usual latency formulas would serve on the same evidence. These are never served."""

from collections.abc import Callable, Sequence

from msgspec import Struct

ALPHA = 0.4

Row = tuple[str, float, float | None]  # Name, quality, and latency in ms (None while unknown).


class Placing(Struct, frozen=True):
    route: str
    score: float
    quality: float
    latency_ms: float | None


class Ranking(Struct, frozen=True, kw_only=True):
    policy: str
    formula: str
    order: tuple[Placing, ...]
    first_hop_quality: float | None
    first_hop_latency_ms: float | None


def compare(
    rows: Sequence[Row], *, alpha: float = ALPHA, reference_ms: float | None = None
) -> list[Ranking]:
    """Latency is in units of `reference_ms`, by default the slowest route's.

    A route of unknown latency is taken to be as slow as the slowest.
    """
    if not 0 <= alpha <= 1:
        raise ValueError("alpha must be from 0 to 1.")
    if reference_ms is not None and not reference_ms > 0:
        raise ValueError("reference_ms must be above 0.")
    slowest = max((ms for _, _, ms in rows if ms is not None), default=0)
    unit = reference_ms or slowest or 1

    def ranked(policy: str, formula: str, score: Callable[[float, float], float]) -> Ranking:
        placings = [
            Placing(name, score(quality, (slowest if ms is None else ms) / unit), quality, ms)
            for name, quality, ms in rows
        ]
        placings.sort(key=lambda p: (-p.score, p.latency_ms is None, p.route))
        return ranking(policy, formula, placings)

    latency = f"latency / {unit:g} ms"
    return [
        ranked("fastest_first", f"-{latency}", lambda _, slow: 0.0 - slow),
        ranked(
            "weighted",
            f"{alpha:g} * quality - {1 - alpha:g} * {latency}",
            lambda quality, slow: alpha * quality - (1 - alpha) * slow,
        ),
        ranked("ratio", f"quality / (1 + {latency})", lambda quality, slow: quality / (1 + slow)),
    ]


def ranking(policy: str, formula: str, placings: Sequence[Placing]) -> Ranking:
    """Puts any order, the chain's own included, in the form of the comparison."""
    return Ranking(
        policy=policy,
        formula=formula,
        order=tuple(placings),
        first_hop_quality=placings[0].quality if placings else None,
        first_hop_latency_ms=placings[0].latency_ms if placings else None,
    )
