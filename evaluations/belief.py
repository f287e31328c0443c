"""A belief about how often a route passes, kept as weights on a grid."""

from collections.abc import Sequence

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

Floats = NDArray[np.float64]

GRID_VERSION = 1  # Raise it when the grid's points change: weights for another grid are ignored.
POINTS = 48
# Cells are narrow near 0 and 1, where a small difference in quality is a large one in failures.
EDGES: Floats = np.sin(np.linspace(0, np.pi / 2, POINTS + 1)) ** 2
QUALITY: Floats = (EDGES[:-1] + EDGES[1:]) / 2
WIDTH: Floats = np.diff(EDGES)
FADE_SECONDS = 14 * 86_400
REPORT_MEMORY = 1000
_FLAT = WIDTH.astype("<f4").tobytes()


class Belief(Struct):
    weights: bytes = b""
    at: float = 0.0
    version: int = GRID_VERSION


def current(beliefs: Sequence[Belief], now: float) -> Floats:
    """One row of weights for each belief, faded to `now`."""
    stored = b"".join(
        b.weights if b.weights and b.version == GRID_VERSION else _FLAT for b in beliefs
    )
    weights = np.frombuffer(stored, "<f4").reshape(-1, POINTS)
    kept = np.exp(-np.array([max(0.0, now - b.at) for b in beliefs]) / FADE_SECONDS)[:, None]
    faded: Floats = kept * weights + (1 - kept) * WIDTH
    return faded


def add_verdict(belief: Belief, at: float, outcome: str) -> None:
    _store(belief, at, current([belief], at)[0] * (QUALITY if outcome == "pass" else 1 - QUALITY))


def add_scores(belief: Belief, at: float, mean: float, count: int) -> None:
    kept = np.exp(-count / REPORT_MEMORY)
    log = kept * np.log(current([belief], at)[0] + 1e-300)
    log += REPORT_MEMORY * (1 - kept) * (mean * np.log(QUALITY) + (1 - mean) * np.log1p(-QUALITY))
    _store(belief, at, np.exp(log - log.max()))


def _store(belief: Belief, at: float, weights: Floats) -> None:
    belief.weights = (weights / weights.sum() + 1e-12).astype("<f4").tobytes()
    belief.at, belief.version = max(at, belief.at), GRID_VERSION
