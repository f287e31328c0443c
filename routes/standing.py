"""What the evidence says of one route in one chain: all that ranking needs to know of it."""

from collections.abc import Mapping

from msgspec import Struct


class Score(Struct, frozen=True, kw_only=True):
    quality: float
    low: float  # The 90% credible interval.
    high: float
    samples: int  # Scored verdicts since the evidence last restarted.
    measured: bool
    passes: int = 0  # Of the last `recent` scored verdicts.
    recent: int = 0
    evidence_at: float | None = None  # Unix time of the last scored verdict.
    segments: Mapping[str, float] = {}  # Quality for each segment that the chain knows.


class Service(Struct, frozen=True, kw_only=True):
    """How a route answers, apart from how well."""

    p50_ms: int | None = None
    p95_ms: int | None = None  # Held against budgets, so None until there are five samples.
    availability: float | None = None
    down: bool = False
    refuted: frozenset[str] = frozenset()


class Standing(Struct, frozen=True):
    score: Score
    service: Service = Service()
