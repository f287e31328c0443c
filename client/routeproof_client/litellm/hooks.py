"""Hooks into the LiteLLM proxy, and decides which of its requests follow a chain."""

import os
import time
from collections.abc import Awaitable, Callable, Collection
from functools import partial
from typing import Any, Self

from litellm.integrations.custom_logger import CustomLogger

from routeproof_client.chain import Chain
from routeproof_client.check import Contract
from routeproof_client.client import Routeproof
from routeproof_client.errors import NotReady, RouteproofError, UnknownChain, UnsupportedRequest
from routeproof_client.litellm.calls import as_litellm_error, follow, watch
from routeproof_client.litellm.deployments import Deployments
from routeproof_client.needs import Needs

Route = Callable[..., Awaitable[Any]]

_PROTOCOLS = {
    "_acompletion": "openai-chat",
    "aresponses": "openai-responses",
    "anthropic_messages": "anthropic",
}
_INDEX_LIFE_S = 2.0


class Plugin(CustomLogger):  # type: ignore[misc]
    """With `chains`, only those models follow a chain, and they are refused until it is known."""

    def __init__(
        self, routeproof: Routeproof, *, shadow: bool = False, chains: Collection[str] = ()
    ) -> None:
        super().__init__()
        self._routeproof, self._shadow, self._chains = routeproof, shadow, chains
        self._index: tuple[float, Deployments] = (0.0, Deployments(()))

    @classmethod
    def from_environment(cls) -> Self:
        mode = os.getenv("ROUTEPROOF_MODE", "").strip().lower() or "enforce"
        if mode not in ("enforce", "shadow"):
            raise ValueError("Set ROUTEPROOF_MODE to enforce or shadow.")
        chains = os.getenv("ROUTEPROOF_CHAINS", "").replace(",", " ").split()
        return cls(Routeproof(), shadow=mode == "shadow", chains=chains)

    async def async_pre_call_hook(
        self, user_api_key_dict: Any, cache: Any, data: dict[str, Any], call_type: str
    ) -> None:
        # On each request, since the proxy makes its router after its callbacks, and can remake it.
        from litellm.proxy.proxy_server import llm_router

        if llm_router is not None:
            self.attach(llm_router)

    def attach(self, router: Any) -> None:
        """Takes the place of the router's own walk through fallbacks, for the models with a chain.

        LiteLLM's hooks cannot do this job: none of them can end an attempt by the wall clock, and
        a stream reaches them only after its deployment has been settled on.
        """
        own = router.async_function_with_fallbacks
        if not (isinstance(own, partial) and own.func == self._route):
            router.async_function_with_fallbacks = partial(self._route, router, own)

    async def _route(self, router: Any, own: Route, /, *args: Any, **request: Any) -> Any:
        call = request.get("original_generic_function") or request.get("original_function")
        protocol = _PROTOCOLS.get(getattr(call, "__name__", ""))
        send = partial(own, *args)
        try:
            chain = await self._chain_for(router, request.get("model")) if protocol else None
            if not chain or not protocol:
                return await send(**request)
            contract, deployments = Contract(protocol, request), self._deployments(router)
            if self._shadow:
                return await self._watch(chain, contract, deployments, send, request)
            walk = self._routeproof.walk(
                chain,
                api="litellm",
                obstacle=lambda hop: None if deployments.ids(chain.chain, hop) else "no_deployment",
                uses=contract.uses,
                needs=_needs(request),
            )
            return await follow(walk, contract, deployments, send, request)
        except RouteproofError as error:
            raise as_litellm_error(error, request["model"]) from None

    async def _watch(
        self,
        chain: Chain,
        contract: Contract,
        deployments: Deployments,
        send: Route,
        request: dict[str, Any],
    ) -> Any:
        try:
            needs = _needs(request)
        except UnsupportedRequest:
            return await send(**request)
        routes = deployments.routes(chain)
        found = set(routes.values())
        walk = self._routeproof.observe(
            chain, needs, obstacle=lambda hop: None if hop.route in found else "no_deployment"
        )
        return await watch(walk, contract, routes, send, request)

    async def _chain_for(self, router: Any, model: Any) -> Chain | None:
        if not isinstance(model, str):
            return None
        name = router.get_model_from_alias(model=model) or model
        if name not in (self._chains or router.model_names):
            return None
        try:
            return await self._routeproof.async_chain(name)
        except (UnknownChain, NotReady):
            if self._chains and not self._shadow:
                raise
            return None

    def _deployments(self, router: Any) -> Deployments:
        """Made again every moment, as deployments can be added while the proxy runs."""
        made_at, deployments = self._index
        if time.monotonic() - made_at > _INDEX_LIFE_S:
            deployments = Deployments(router.model_list)
            self._index = (time.monotonic(), deployments)
        return deployments


def _needs(request: dict[str, Any]) -> Needs:
    if any(request.get(field) for field in ("api_key", "api_base", "base_url")):
        # The key would go to every hop, and another address's replies would count against routes.
        raise UnsupportedRequest("A request to a chain cannot bring its own key or address.")
    try:
        return Needs.from_headers((request.get("proxy_server_request") or {}).get("headers") or {})
    except ValueError as error:
        raise UnsupportedRequest(f"A Routeproof-* header is not right: {error}") from None
