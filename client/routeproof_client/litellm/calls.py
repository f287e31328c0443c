"""Makes a request's attempts through LiteLLM's router, one deployment at a time."""

import asyncio
import contextlib
import uuid
from collections.abc import AsyncIterator, Awaitable, Callable
from typing import Any

import litellm

from routeproof_client.chain import Hop
from routeproof_client.check import Check, Contract
from routeproof_client.errors import RouteproofError
from routeproof_client.litellm.deployments import Deployments
from routeproof_client.litellm.judging import blame, event_of, judge_whole
from routeproof_client.litellm.streams import Stream, close
from routeproof_client.walk import ROUTE_HEADER, Walk

Send = Callable[..., Awaitable[Any]]

METADATA = ("litellm_metadata", "metadata")


async def follow(
    walk: Walk, contract: Contract, deployments: Deployments, send: Send, request: dict[str, Any]
) -> Any:
    """Tries each hop until one gives a reply that may be passed on."""
    untouched = {**request, **_own_metadata(request)}
    streaming = False
    try:
        for hop in walk.hops:
            check = Check[Any](walk, contract, hop.route, hop.timeout_ms / 1000)
            asked = _as_new_call(untouched) if walk.tried else request
            pinned = _pinned(asked, hop, deployments.pick(walk.chain.chain, hop))
            if (response := await _attempt(check, contract, send, pinned)) is None:
                continue
            _name_route(response, hop.route)
            if streaming := contract.stream:
                return Stream(response, _checked(check, response, request["model"]), check.close)
            return response
    finally:
        if not streaming:
            walk.finish()
    raise walk.failure()


async def _attempt(
    check: Check[Any], contract: Contract, send: Send, request: dict[str, Any]
) -> Any:
    response, usable = None, False
    try:
        async with asyncio.timeout(check.time_left) as limit:
            response = await send(**request)
            if not contract.stream:
                judge_whole(check, response)
            while not (check.verdict or check.flowing):
                limit.reschedule(asyncio.get_running_loop().time() + check.time_left)
                await _read(check, response)
        usable = check.accepted or not check.verdict
    except Exception as error:
        if not blame(check, error):
            raise
    finally:
        if not usable and contract.stream:
            await close(response)
    return response if usable else None


async def _checked(check: Check[Any], response: Any, model: str) -> AsyncIterator[Any]:
    while not check.verdict:
        for chunk in check.take():
            yield chunk
        try:
            await _read(check, response)
        except Exception as error:
            if not blame(check, error):
                raise
    try:
        last = check.take_last()
    except RouteproofError as error:
        raise as_litellm_error(error, model) from None
    for chunk in last:
        yield chunk
    async for chunk in response:  # LiteLLM logs a stream's cost when it is read to its end.
        yield chunk


def as_litellm_error(error: RouteproofError, model: str) -> Exception:
    made: Exception = litellm.APIError(error.status_code, str(error), "routeproof", model)
    return made


def _pinned(request: dict[str, Any], hop: Hop, deployment: str) -> dict[str, Any]:
    """For one try at one deployment. LiteLLM's own fallbacks could lead to a blocked route."""
    pinned = {**request, "model": deployment, "num_retries": 0, "max_retries": 0}
    pinned |= {"fallbacks": [], "disable_fallbacks": True}
    if isinstance(request.get("extra_body"), dict):  # It would replace the deployment's pinning.
        pinned["extra_body"] = {**request["extra_body"], **hop.extra_body}
    return pinned


def _as_new_call(request: dict[str, Any]) -> dict[str, Any]:
    """LiteLLM logs one success a call, and a hollow reply was paid for as well as the next."""
    fresh = {**request, **_own_metadata(request), "litellm_call_id": str(uuid.uuid4())}
    fresh.pop("litellm_logging_obj", None)
    return fresh


def _own_metadata(request: dict[str, Any]) -> dict[str, Any]:
    return {name: dict(request[name]) for name in METADATA if isinstance(request.get(name), dict)}


def _name_route(response: Any, route: str) -> None:
    with contextlib.suppress(AttributeError, KeyError, TypeError):
        is_dict = isinstance(response, dict)
        hidden = response["_hidden_params"] if is_dict else response._hidden_params
        hidden["additional_headers"][ROUTE_HEADER] = route


async def _read(check: Check[Any], response: Any) -> None:
    if (chunk := await anext(response, None)) is not None:
        check.add(chunk, event_of(response, chunk))
    if chunk is None or check.complete:
        check.conclude()
