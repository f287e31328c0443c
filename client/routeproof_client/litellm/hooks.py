"""Hooks into the LiteLLM proxy, and decides which of its requests follow a chain."""

import os
import time
from collections.abc import Collection
from contextvars import ContextVar
from functools import partial
from typing import Any, Self

from litellm.integrations.custom_logger import CustomLogger

from routeproof_client.chain import Chain
from routeproof_client.check import Contract
from routeproof_client.client import Routeproof
from routeproof_client.errors import NotReady, RouteproofError, UnknownChain, UnsupportedRequest
from routeproof_client.litellm.calls import METADATA, Send, as_litellm_error, follow
from routeproof_client.litellm.deployments import Deployments
from routeproof_client.litellm.shadow import Shadow
from routeproof_client.needs import Needs

_PROTOCOLS = {
    "acompletion": "openai-chat",
    "aresponses": "openai-responses",
    "anthropic_messages": "anthropic",
}
_INDEX_LIFE_S = 2.0

# For the deployment hooks: the chain of the request in hand, and its shadow in that mode.
_request: ContextVar[tuple[str, Shadow | None]] = ContextVar("routeproof", default=("", None))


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

    async def async_pre_call_deployment_hook(self, kwargs: dict[str, Any], call_type: Any) -> None:
        chain, shadow = _request.get()
        for metadata in (kwargs.get(name) for name in METADATA):
            if chain and isinstance(metadata, dict) and "model_info" in metadata:
                if shadow:
                    shadow.began(metadata["model_info"].get("id"))
                else:  # The router has put the deployment's id here, and spend is kept by it.
                    metadata["model_group"] = chain
                return

    async def async_post_call_failure_deployment_hook(
        self, request_data: Any, exception: Exception, call_type: Any, **_: Any
    ) -> None:
        if shadow := _request.get()[1]:
            shadow.failed(exception)

    def attach(self, router: Any) -> None:
        """Wraps the router's public calls, so that a model with a chain follows it.

        LiteLLM's hooks cannot do this job: none of them can end an attempt by the wall clock, and
        a stream reaches them only after its deployment has been settled on.
        """
        for method, protocol in _PROTOCOLS.items():
            own = getattr(router, method)
            if not (isinstance(own, partial) and own.func == self._route):
                setattr(router, method, partial(self._route, router, protocol, own))

    async def _route(
        self, router: Any, protocol: str, own: Send, /, *args: Any, **request: Any
    ) -> Any:
        send, token = partial(own, *args), _request.set(("", None))
        try:
            if not (chain := await self._chain_for(router, request.get("model"))):
                return await send(**request)
            serve = self._watch if self._shadow else self._follow
            # Only in a chat stream can LiteLLM's made-up ending be told from a real one.
            contract = Contract(protocol, request, mends_cuts=protocol != "openai-chat")
            return await serve(chain, contract, self._deployments(router), send, request)
        except RouteproofError as error:
            raise as_litellm_error(error, request["model"]) from None
        finally:
            _request.reset(token)

    async def _follow(
        self,
        chain: Chain,
        contract: Contract,
        deployments: Deployments,
        send: Send,
        request: dict[str, Any],
    ) -> Any:
        walk = self._routeproof.walk(
            chain,
            api="litellm",
            obstacle=partial(deployments.obstacle, chain.chain),
            uses=contract.uses,
            needs=_needs(request),
        )
        _request.set((chain.chain, None))
        return await follow(walk, contract, deployments, send, request)

    async def _watch(
        self,
        chain: Chain,
        contract: Contract,
        deployments: Deployments,
        send: Send,
        request: dict[str, Any],
    ) -> Any:
        try:
            needs = _needs(request)
        except UnsupportedRequest:
            return await send(**request)
        obstacle = partial(deployments.obstacle, chain.chain)
        walk = self._routeproof.observe(chain, needs, obstacle=obstacle)
        shadow = Shadow(walk, contract, deployments.routes(chain))
        _request.set((chain.chain, shadow))
        return await shadow.watch(send(**request))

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
