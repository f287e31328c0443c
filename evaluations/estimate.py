"""Turns evidence into scores."""

from collections.abc import Collection, Mapping

import numpy as np

from evaluations.belief import EDGES, QUALITY, WIDTH, Floats, chain_prior, current, middle
from evaluations.evidence import Evidence
from routes.standing import Score

SHOWN = 20  # How many verdicts "recent passes" covers.
SEGMENT_LEAN = 6  # In a segment, the overall score counts as this many verdicts.
_TAILS = np.array([0.05, 0.95])


def score_chain(
    evidence: Mapping[str, Evidence],
    *,
    now: float,
    pool: Collection[str],
    segments: Collection[str] = (),
) -> dict[str, Score]:
    """A score for each route. The measured routes in `pool` set the neutral prior."""
    pool = set(pool)
    peers = [i for i, (name, e) in enumerate(evidence.items()) if e.measured and name in pool]
    weights = current([e.belief for e in evidence.values()], now)
    weights *= chain_prior((weights @ QUALITY)[peers])
    weights /= weights.sum(axis=1, keepdims=True)
    # Not a matrix product, whose rounding differs by row: equal evidence must tie exactly.
    means = (weights * QUALITY).sum(axis=1)
    neutral = middle(means[peers])
    return {
        name: _score(e, _from_neutral(e, mean, neutral), interval, now, segments)
        for (name, e), mean, interval in zip(
            evidence.items(), means.tolist(), _intervals(weights), strict=True
        )
    }


def own_score(evidence: Evidence, now: float) -> Score:
    """What the route's own evidence says, with no prior from a chain."""
    weights = current([evidence.belief], now)
    quality = _from_neutral(evidence, float(weights[0] @ QUALITY), 0.5)
    return _score(evidence, quality, _intervals(weights)[0], now, ())


def _from_neutral(evidence: Evidence, mean: float, neutral: float) -> float:
    """Rules 4 and 2: a new route starts at neutral; passes only lift it, failures only sink it."""
    if not evidence.measured:
        if evidence.total == evidence.samples:
            mean = max(mean, neutral)
        if evidence.total == 0:
            mean = min(mean, neutral)
    return mean


def _intervals(weights: Floats) -> list[list[float]]:
    below = weights.cumsum(axis=1)
    cells = (below[:, None, :] < _TAILS[:, None]).sum(axis=2)
    rows = np.arange(len(weights))[:, None]
    overshoot = (below[rows, cells] - _TAILS) / weights[rows, cells]
    intervals: list[list[float]] = (EDGES[cells + 1] - overshoot * WIDTH[cells]).tolist()
    return intervals


def _score(
    evidence: Evidence, quality: float, interval: list[float], now: float, segments: Collection[str]
) -> Score:
    shown = [seen.outcome for seen in evidence.recent[-SHOWN:]]
    return Score(
        quality=quality,
        low=min(interval[0], quality),
        high=max(interval[1], quality),
        samples=evidence.samples,
        measured=evidence.measured,
        passes=shown.count("pass"),
        recent=len(shown),
        evidence_at=evidence.belief.at if evidence.samples else None,
        segments={tag: _in_segment(evidence, tag, quality, now) for tag in segments},
    )


def _in_segment(evidence: Evidence, tag: str, overall: float, now: float) -> float:
    if (segment := evidence.segments.get(tag)) is None:
        return overall
    kept = segment.kept(now)
    return (kept * segment.total + SEGMENT_LEAN * overall) / (kept * segment.count + SEGMENT_LEAN)
