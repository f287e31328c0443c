"""Shadow mode: LiteLLM routes as it would, and each attempt on a chain's route is judged."""

from collections.abc import AsyncIterator
from typing import Any

from routeproof_client.check import Check, Contract
from routeproof_client.litellm.judging import blame, event_of, judge_whole
from routeproof_client.litellm.streams import Stream
from routeproof_client.walk import Walk


class Shadow:
    """One request. `routes` has the route that each deployment stands for, by id."""

    def __init__(self, walk: Walk, contract: Contract, routes: dict[str, str]) -> None:
        self._walk, self._contract, self._routes = walk, contract, routes
        self._check: Check[Any] | None = None

    def began(self, deployment: str) -> None:
        route = self._routes.get(deployment)
        self._check = Check(self._walk, self._contract, route, timeout_s=0) if route else None

    def failed(self, error: Exception) -> None:
        if self._check:
            blame(self._check, error)

    async def watch(self, call: Any) -> Any:
        streaming = False
        try:
            response = await call
            if check := self._check:
                if streaming := self._contract.stream:
                    return Stream(response, _observed(check, response), check.close)
                judge_whole(check, response)
            return response
        finally:
            if not streaming:
                self._walk.finish()


async def _observed(check: Check[Any], response: Any) -> AsyncIterator[Any]:
    try:
        async for chunk in response:
            check.add(None, event_of(response, chunk))
            yield chunk
        check.conclude()
    except Exception as error:
        blame(check, error)
        raise
