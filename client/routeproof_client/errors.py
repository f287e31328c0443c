"""Why a request got no answer."""

from collections.abc import Sequence
from typing import NamedTuple

from routeproof_client.verdicts import Verdict


class Tried(NamedTuple):
    route: str
    verdict: Verdict
    latency_ms: float

    def __str__(self) -> str:
        detail = f": {self.verdict.detail}" if self.verdict.detail else ""
        return f"{self.route}: {self.verdict.reason} after {self.latency_ms:.0f} ms{detail}"


class RouteproofError(Exception):
    status_code = 503  # What a gateway answers its own caller.
    attempts: Sequence[Tried] = ()


class NotReady(RouteproofError):
    """The control plane has not answered, and there is no copy of the chain on disk."""


class UnknownChain(RouteproofError):
    """The control plane has no chain of this name."""

    status_code = 404


class NoEligibleRoute(RouteproofError):
    """The chain is known, and none of its routes may serve this request."""


class ToolsRefused(RouteproofError):
    """A liveness chain is ordered by speed alone, so nothing shows that its routes call tools."""

    status_code = 400


class UnsupportedRequest(RouteproofError):
    """The request is of a kind that a chain does not serve."""

    status_code = 400


class AllHopsFailed(RouteproofError):
    """No hop gave a reply that could be passed on. `attempts` has each, in the order tried."""

    status_code = 502
