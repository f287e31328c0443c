"""A piece of an application's work, whose requests share their needs and one score."""

import threading
from collections import deque
from collections.abc import Callable

from routeproof_client.needs import Needs
from routeproof_client.reports import Request

MAX_HELD = 200


class Task:
    def __init__(self, needs: Needs, send: Callable[[Request], None]) -> None:
        self.needs, self._send = needs, send
        self._score: float | None = None
        self._held: deque[Request] = deque()
        self._room = MAX_HELD
        self._lock = threading.Lock()

    @property
    def score(self) -> float | None:
        """How well the work went, from 0 to 1. It goes to the route that answered each request."""
        return self._score

    @score.setter
    def score(self, score: float) -> None:
        if not self._room:
            raise ValueError("Set the score inside the `with` block: its reports are now sent.")
        if not 0 <= score <= 1:
            raise ValueError("A score is from 0 to 1.")
        self._score = float(score)

    def add(self, request: Request) -> None:
        """Reports wait here for the score, since sending one twice would count it twice."""
        with self._lock:
            self._held.append(request)
            self._release()

    def end(self) -> None:
        with self._lock:
            self._room = 0
            self._release()

    def _release(self) -> None:
        while len(self._held) > self._room:
            request = self._held.popleft()
            for last in request.attempts[-1:]:
                # An outage says nothing of quality, whatever it did to the task.
                if last.score is None and last.outcome not in ("unavailable", "inconclusive"):
                    last.score = self._score
            self._send(request)
