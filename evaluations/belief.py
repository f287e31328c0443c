"""A belief about how often a route passes, kept as weights on a grid.

The grid has two layers. A *sound* route fails mostly by wrong answers, a *hollow* one by breaches.
A route that turns hollow falls a long way, so a breach by a clean leader is far worse news than
a wrong answer, unless that route is known to fail by breaching.
"""

from collections.abc import Sequence

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

Floats = NDArray[np.float64]

GRID_VERSION = 2  # Raise it when points or layers change: weights for another grid are ignored.
POINTS = 48
FADE_SECONDS = 10 * 86_400  # The time in which a route is expected to change once.
REPORT_MEMORY = 1000  # Scores from the application that a belief rests on, at most.
PRIOR_WEIGHT = 3.0
PRIOR_BASE = 0.3  # A pseudo-count on each side, so that a perfect pool still expects failures.
PRIOR_TAIL = 0.2  # The chance that a route is nothing like the others in its chain.

# Cells are narrow near 0 and 1, where a small difference in quality is a large one in failures.
EDGES: Floats = np.sin(np.linspace(0, np.pi / 2, POINTS + 1)) ** 2
QUALITY: Floats = (EDGES[:-1] + EDGES[1:]) / 2
WIDTH: Floats = np.diff(EDGES)

_LOG_PASS, _LOG_FAIL = np.log(QUALITY), np.log1p(-QUALITY)
_BREACH_SHARE = np.array([[0.22], [0.93]])  # Of failures, in the sound and the hollow layer.
# Most routes that pass under half of the time are hollow, and few of the others.
_HOLLOW = 0.08 + 0.62 / (1 + np.exp((QUALITY - 0.5) / 0.04))
_FRESH = np.array([1 - _HOLLOW, _HOLLOW]) * WIDTH
_FRESH_BYTES = _FRESH.astype("<f4").tobytes()
_FLOOR = 1e-14  # No run of verdicts rules anything out, however fast they come.


class Belief(Struct):
    weights: bytes = b""
    at: float = 0.0
    version: int = GRID_VERSION


def current(beliefs: Sequence[Belief], now: float) -> Floats:
    """A row of weights over `QUALITY` for each belief, faded to `now`."""
    layers = _layers(beliefs, now)
    return layers[:, 0] + layers[:, 1]


def chain_prior(peers: Floats) -> Floats:
    """What to multiply weights by, given the own mean of each measured route in a chain."""
    centre = middle(peers)
    passes, failures = PRIOR_WEIGHT * centre + PRIOR_BASE, PRIOR_WEIGHT * (1 - centre) + PRIOR_BASE
    beta = np.exp((passes - 1) * _LOG_PASS + (failures - 1) * _LOG_FAIL)
    prior: Floats = beta * ((1 - PRIOR_TAIL) / (beta @ WIDTH)) + PRIOR_TAIL
    return prior


def middle(qualities: Floats) -> float:
    """The median, or 0.5 of nothing."""
    count, ordered = len(qualities), np.sort(qualities)
    return float(ordered[count // 2] + ordered[(count - 1) // 2]) / 2 if count else 0.5


def add_verdict(belief: Belief, at: float, outcome: str) -> tuple[float, float]:
    """Returns the mean before and after."""
    layers = _layers([belief], at)[0]
    before = layers[0] + layers[1]
    if outcome == "pass":
        after = before * QUALITY
    else:
        layers = layers * (_BREACH_SHARE if outcome == "breach" else 1 - _BREACH_SHARE)
        chance = (layers[0] + layers[1]) / before * (1 - QUALITY)
        # Rule 2: no failure may favour a higher quality over a lower one. Without this, a wrong
        # answer from a hollow route would be good news.
        after = before * np.maximum.accumulate(chance[::-1])[::-1]
    return float(before @ QUALITY), _store(belief, at, layers, after)


def add_scores(belief: Belief, at: float, mean: float, count: int) -> tuple[float, float]:
    """Newer scores push older ones out, so millions of them leave the belief able to move."""
    layers = _layers([belief], at)[0]
    before = layers[0] + layers[1]
    kept = np.exp(-count / REPORT_MEMORY)
    log = kept * np.log(before)
    log += REPORT_MEMORY * (1 - kept) * (mean * _LOG_PASS + (1 - mean) * _LOG_FAIL)
    return float(before @ QUALITY), _store(belief, at, layers, np.exp(log - log.max()))


def _layers(beliefs: Sequence[Belief], now: float) -> Floats:
    stored = [
        b.weights if b.weights and b.version == GRID_VERSION else _FRESH_BYTES for b in beliefs
    ]
    layers = np.frombuffer(b"".join(stored), "<f4").reshape(-1, 2, POINTS)
    ages = np.array([max(0.0, now - belief.at) for belief in beliefs])
    changed = -np.expm1(ages / -FADE_SECONDS)[:, None, None]
    faded: Floats = (1 - changed) * layers + changed * _FRESH
    return faded


def _store(belief: Belief, at: float, layers: Floats, weights: Floats) -> float:
    """Splits `weights` between the layers as `layers` is split, and returns their mean."""
    weights = weights / weights.sum()
    layers = layers * (weights / (layers[0] + layers[1])) + _FLOOR * _FRESH
    belief.weights = layers.astype("<f4").tobytes()
    belief.at, belief.version = max(at, belief.at), GRID_VERSION
    return float(weights @ QUALITY)
