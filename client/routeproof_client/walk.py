"""One request's way down a chain: the hops to try, and what came of each."""

from collections.abc import Callable, Collection

from msgspec.structs import replace

from routeproof_client.chain import Chain, Hop
from routeproof_client.choice import choose, ranked_hops
from routeproof_client.errors import AllHopsFailed, NoEligibleRoute, ToolsRefused, Tried
from routeproof_client.needs import Needs
from routeproof_client.reports import MAX_ATTEMPTS, Attempt, Request
from routeproof_client.verdicts import Verdict

ROUTE_HEADER = "Routeproof-Route"  # On a reply: the route that answered.

Obstacle = Callable[[Hop], str | None]


def passed_over(chain: Chain, obstacle: Obstacle) -> dict[str, str]:
    """The routes that this gateway cannot call, and why."""
    return {hop.route: reason for hop in ranked_hops(chain) if (reason := obstacle(hop))}


def pick_hops(
    chain: Chain, needs: Needs, uses: Collection[str], unusable: dict[str, str]
) -> list[Hop]:
    """`uses` has the capabilities that the request's body calls for."""
    require = {*needs.require, *uses}
    if chain.kind == "liveness" and "tools" in require:
        raise ToolsRefused(
            f"Chain {chain.chain} is a liveness chain, which is ordered by speed alone. "
            "Send requests with tools down a quality chain."
        )
    if unusable:
        # Taken out first, so that a slow route is still served when only it can be called.
        chain = replace(
            chain,
            hops=tuple(hop for hop in chain.hops if hop.route not in unusable),
            skipped=tuple(skip for skip in chain.skipped if skip.route not in unusable),
        )
    chosen = choose(
        chain,
        budget_ms=needs.budget_ms,
        require=require,
        context_tokens=needs.context_tokens,
        segment=needs.segment,
    )
    if not chosen.hops:
        skips = {skip.route: skip.reason for skip in chosen.skipped} | unusable
        why = ", ".join(f"{route} ({reason})" for route, reason in skips.items())
        raise NoEligibleRoute(
            f"No route of chain {chain.chain} may serve this request: {why or 'it has none'}."
        )
    hops = list(chosen.hops)
    if needs.draw < chain.explore and (little_known := [hop for hop in hops if hop.explore]):
        explored = little_known[int(needs.draw / chain.explore * len(little_known))]
        hops.sort(key=lambda hop: hop is not explored)
    return hops[:MAX_ATTEMPTS]


class Walk:
    def __init__(
        self, chain: Chain, hops: list[Hop], needs: Needs, send: Callable[[Request], None]
    ) -> None:
        self.chain, self.hops, self.needs, self._send = chain, hops, needs, send
        self.tried: list[Tried] = []
        self._finished = False

    def record(self, route: str, verdict: Verdict, latency_ms: float) -> None:
        self.tried.append(Tried(route, verdict, latency_ms))

    def finish(self) -> None:
        """Reports the attempts, once. A verdict's detail may quote a reply, so it stays here."""
        if self.tried and not self._finished:
            self._finished = True
            attempts = [
                Attempt(route, verdict.outcome, verdict.reason, round(latency_ms, 1))
                for route, verdict, latency_ms in self.tried[:MAX_ATTEMPTS]
            ]
            self._send(Request(self.chain.chain, attempts, self.chain.version, self.needs.segment))

    def failure(self, headline: str = "Every hop failed") -> AllHopsFailed:
        lines = "".join(f"\n  {number}. {tried}" for number, tried in enumerate(self.tried, 1))
        error = AllHopsFailed(f"{headline} in chain {self.chain.chain}:{lines}")
        error.attempts = tuple(self.tried)
        # A caller backs off from a rate limit and mends a bad request, if it can tell them apart.
        reasons = {tried.verdict.reason for tried in self.tried}
        if len(reasons) == 1:
            statuses = {"bad_request": 400, "rate_limited": 429, "timeout": 504}
            error.status_code = statuses.get(reasons.pop(), error.status_code)
        return error
