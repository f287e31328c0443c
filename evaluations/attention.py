"""How fast to probe each route: by the chance that a probe changes who should be first."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from evaluations.belief import QUALITY, Floats, chain_prior, current
from evaluations.evidence import Evidence

Indexes = NDArray[np.intp]

# Shares of a chain's allowance that do not depend on the evidence.
FIRST_HOP_SHARE = 0.35
FLOOR_SHARE = 0.1  # Split among the challengers.
# The whole spend as a share of income: from and to with no savings, and the most with full ones.
LEAN_SPEND = (0.8, 0.9)
PEAK_SPEND = 6.0
EAGERNESS = 200  # Turns the value of a probe into a share of the allowance.
NEAR = 0.01  # Gaps in quality below this all count as close.


def rates(
    evidence: Sequence[Evidence],
    chains: Sequence[tuple[Indexes, int | None]],
    *,
    now: float,
    ready: Floats,
    watched: Floats,
    fullness: float,
    bursts: bool,
) -> Floats:
    """Each subject's rate, where 1 is an even split of the allowance.

    A chain is its subjects' indexes and its first hop's. `ready` and `watched` are 1 or 0 for each
    subject: whether it can be probed now, and whether it is owed an even share whatever its score.
    `fullness` is how full the savings are, from 0 to 1.
    """
    count = len(evidence)
    weights = current([e.belief for e in evidence], now)
    own, measured = weights @ QUALITY, np.array([e.measured for e in evidence])
    # A subject brings one share of income, and splits it among the chains that use it.
    uses = np.bincount(np.concatenate([members for members, _ in chains]), minlength=count)

    fixed, wanted = np.zeros(count), np.zeros(count)
    for members, first in chains:
        income = (1 / uses[members]).sum()
        prior = chain_prior(own[members[measured[members]]])
        place = None if first is None else int((members == first).argmax())
        place, value = _value_of_probes(weights[members] * prior, place)
        wanted[members] += income * EAGERNESS * value
        fixed[members] += income * FLOOR_SHARE / len(members)
        fixed[members[place]] += income * FIRST_HOP_SHARE

    wanted = wanted * np.exp(2 * (fullness - 1)) * ready
    wanted = np.maximum(wanted, watched * ready)
    least = LEAN_SPEND[0] + (1 - LEAN_SPEND[0]) * fullness
    most = LEAN_SPEND[1] + (PEAK_SPEND - LEAN_SPEND[1]) * fullness if bursts else least
    spare, total = np.array([least, most]) - FIRST_HOP_SHARE - FLOOR_SHARE, wanted.sum()
    if total:
        # Nobody inherits the income of a route that is backing off.
        low, high = spare * ready.sum()
        wanted *= min(max(total, low), high) / total
    shares: Floats = fixed + wanted
    return shares


def _value_of_probes(weights: Floats, first: int | None) -> tuple[int, Floats]:
    """The quality that not knowing each route is expected to cost, weighted toward close calls.

    A challenger may be better than the first hop; the first hop may be worse than its successor.
    """
    weights /= weights.sum(axis=1, keepdims=True)
    means = weights @ QUALITY
    first = int(means.argmax()) if first is None else first
    gaps = means[first] - means
    # A route that is plainly better and still not first is held back by a pin or a budget, and
    # no probe will change that: only the doubt about it counts.
    regret = weights @ np.maximum(QUALITY - means[first], 0) + np.minimum(gaps, 0)

    gaps[first] = np.inf
    gaps[first] = min(gaps.min(where=gaps > -NEAR, initial=np.inf), means[first] / 2)
    regret[first] = weights[first] @ np.maximum(means[first] - max(gaps[first], 0) - QUALITY, 0)
    return first, (np.maximum(regret, 0) + 1e-6) / np.sqrt(np.abs(gaps) + NEAR)
