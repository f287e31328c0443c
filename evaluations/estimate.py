"""Turns evidence into scores."""

from collections.abc import Collection, Mapping
from statistics import median

import numpy as np

from evaluations.belief import EDGES, QUALITY, Floats, current
from evaluations.evidence import Evidence
from routes.standing import Score

PRIOR_WEIGHT = 3.0
SHOWN = 20  # How many verdicts "recent passes" covers.


def score_chain(
    evidence: Mapping[str, Evidence],
    *,
    now: float,
    pool: Collection[str],
    segments: Collection[str] = (),
) -> dict[str, Score]:
    """A score for each route. The measured routes in `pool` set the neutral prior."""
    pool = set(pool)
    weights = current([e.belief for e in evidence.values()], now)
    peers = [i for i, (name, e) in enumerate(evidence.items()) if e.measured and name in pool]
    centre = median((weights @ QUALITY)[peers].tolist()) if peers else 0.5
    weights = _with_prior(weights, centre)
    quality = (weights @ QUALITY).tolist()
    neutral = median(quality[i] for i in peers) if peers else 0.5
    scores = {}
    for (name, e), q, (low, high) in zip(
        evidence.items(), quality, _intervals(weights), strict=True
    ):
        q = q if e.samples else neutral
        by_segment = {
            s: float(_with_prior(current([e.segments[s]], now), q)[0] @ QUALITY)
            if s in e.segments
            else q
            for s in segments
        }
        scores[name] = _score(e, q, low, high, by_segment)
    return scores


def own_score(evidence: Evidence, now: float) -> Score:
    """What the route's own evidence says, with no prior from a chain."""
    weights = current([evidence.belief], now)
    low, high = _intervals(weights)[0]
    return _score(evidence, float(weights[0] @ QUALITY) if evidence.samples else 0.5, low, high, {})


def _with_prior(weights: Floats, mean: float) -> Floats:
    weights = weights * QUALITY ** (2 * mean) * (1 - QUALITY) ** (2 * (1 - mean))
    result: Floats = weights / weights.sum(axis=1, keepdims=True)
    return result


def _intervals(weights: Floats) -> list[tuple[float, float]]:
    below = weights.cumsum(axis=1)
    low, high = EDGES[(below < 0.05).sum(axis=1)], EDGES[(below < 0.95).sum(axis=1) + 1]
    return list(zip(low.tolist(), high.tolist(), strict=True))


def _score(
    e: Evidence, quality: float, low: float, high: float, segments: dict[str, float]
) -> Score:
    shown = [seen.outcome for seen in e.recent[-SHOWN:]]
    return Score(
        quality=quality,
        low=min(low, quality),
        high=max(high, quality),
        samples=e.samples,
        measured=e.measured,
        passes=shown.count("pass"),
        recent=len(shown),
        evidence_at=e.belief.at if e.samples else None,
        segments=segments,
    )
