"""Orders routes by quality. Nothing here knows of latency (rule 2)."""

import math
from collections.abc import Mapping, Sequence
from heapq import heappop, heappush
from typing import Literal

from routes.standing import Score

MARGIN = 0.003  # A route keeps its place until it is beaten by more than this (rule 9).
PREFER_WITHIN = 0.01
PREFER_AFTER = 30  # Verdicts.


def order(
    scores: Mapping[str, Score],
    *,
    previous: Sequence[str],
    prefer: Mapping[str, float] | None = None,
    segment: str | None = None,
) -> list[str]:
    """Best first. `previous` is the last order; in `prefer`, lower wins and absent comes last."""
    quality = {name: _quality(score, segment) for name, score in scores.items()}
    by_quality = sorted(scores, key=lambda name: (-quality[name], name))
    place = {
        name: index
        for index, name in enumerate(dict.fromkeys([*previous, *by_quality]))
        if name in scores
    }
    liking = {
        name: prefer.get(name, math.inf)
        for name, score in scores.items()
        if prefer and score.samples >= PREFER_AFTER
    }
    known = _steady([name for name in by_quality if scores[name].samples], quality, place, liking)

    # Rule 4: a route with no verdict has no place to keep. It follows the median.
    unknown = sorted((name for name in scores if not scores[name].samples), key=place.__getitem__)
    if not unknown:
        return known
    neutral = quality[unknown[0]]
    ahead = sum(quality[name] > neutral or quality[name] == neutral >= 0.5 for name in known)
    return [*known[:ahead], *unknown, *known[ahead:]]


def too_weak(scores: Mapping[str, Score], segment: str | None = None) -> set[str]:
    """Rule 2: the measured routes that score under half of the best measured one."""
    measured = {name: _quality(s, segment) for name, s in scores.items() if s.measured}
    best = max(measured.values(), default=0.0)
    return {name for name, quality in measured.items() if quality < best / 2}


def why_ahead(
    ahead: str,
    behind: str,
    scores: Mapping[str, Score],
    *,
    prefer: Mapping[str, float] | None = None,
    segment: str | None = None,
) -> Literal["quality", "preferred", "held"]:
    """Why `order` put one route before another: its score, `prefer`, or rule 9's margin."""
    lead = _quality(scores[ahead], segment) - _quality(scores[behind], segment)
    if lead > 0:
        return "quality"
    seasoned = min(scores[ahead].samples, scores[behind].samples) >= PREFER_AFTER
    if prefer and seasoned and prefer.get(ahead, math.inf) < prefer.get(behind, math.inf):
        return "preferred"
    return "held"


def _quality(score: Score, segment: str | None) -> float:
    return score.segments.get(segment, score.quality) if segment else score.quality


def _steady(
    by_quality: list[str],
    quality: Mapping[str, float],
    place: Mapping[str, int],
    liking: Mapping[str, float],
) -> list[str]:
    """Fills each place with the earliest holder that the best route left does not clearly beat."""
    placed: dict[str, None] = {}
    holders: list[tuple[int, str]] = []
    liked: list[tuple[float, int, str]] = []
    held = close = 0
    for best in by_quality:
        while held < len(by_quality) and quality[best] - quality[by_quality[held]] <= MARGIN:
            heappush(holders, (place[by_quality[held]], by_quality[held]))
            held += 1
        while close < len(by_quality):
            name = by_quality[close]
            if quality[best] - quality[name] > PREFER_WITHIN + MARGIN:
                break
            if name in liking:
                heappush(liked, (liking[name], place[name], name))
            close += 1

        while best not in placed:
            while holders[0][1] in placed:
                heappop(holders)
            choice = holders[0][1]
            if best in liking:
                favourite = _favourite(liked, best, quality, place, placed)
                if liking[favourite] == liking[best]:  # Only being preferred excuses a gap.
                    if liking[best] < liking.get(choice, -math.inf):
                        choice = best
                elif place[favourite] < place[choice] or (
                    liking[favourite] < liking.get(choice, -math.inf)
                ):
                    choice = favourite
            placed[choice] = None
    return list(placed)


def _favourite(
    liked: list[tuple[float, int, str]],
    best: str,
    quality: Mapping[str, float],
    place: Mapping[str, int],
    placed: Mapping[str, None],
) -> str:
    """The most preferred route near `best`. One that is already ahead has the margin too."""
    too_far = []
    while True:
        name = liked[0][2]
        if name in placed:
            heappop(liked)
        elif quality[best] - quality[name] > PREFER_WITHIN and place[name] > place[best]:
            too_far.append(heappop(liked))
        else:
            for entry in too_far:
                heappush(liked, entry)
            return name
