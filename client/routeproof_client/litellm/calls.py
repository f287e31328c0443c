"""Makes a request's attempts through LiteLLM's router, or in shadow mode watches it make them."""

import asyncio
import contextlib
import functools
import uuid
from collections.abc import AsyncIterator, Awaitable, Callable
from typing import Any

import litellm
import msgspec
import openai
from litellm.integrations.custom_guardrail import is_guardrail_intervention

from routeproof_client.chain import Hop
from routeproof_client.check import Check, Contract
from routeproof_client.errors import RouteproofError
from routeproof_client.litellm.deployments import Deployments
from routeproof_client.litellm.streams import Stream, close
from routeproof_client.walk import ROUTE_HEADER, Walk
from routeproof_client.wire.errors import classify
from routeproof_client.wire.sse import DONE

Send = Callable[..., Awaitable[Any]]

_METADATA = ("litellm_metadata", "metadata")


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
                _judge_whole(check, response)
            while not (check.verdict or check.flowing):
                limit.reschedule(asyncio.get_running_loop().time() + check.time_left)
                await _read(check, response)
        usable = check.accepted or not check.verdict
    except Exception as error:
        if not _blame(check, error):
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
            if not _blame(check, error):
                raise
    try:
        last = check.take_last()
    except RouteproofError as error:
        raise as_litellm_error(error, model) from None
    for chunk in last:
        yield chunk
    async for chunk in response:  # LiteLLM logs a stream's cost when it is read to its end.
        yield chunk


async def watch(
    walk: Walk, contract: Contract, routes: dict[str, str], send: Send, request: dict[str, Any]
) -> Any:
    """Lets LiteLLM route as it would, and judges each attempt that it makes on a chain's route."""
    call = request["original_function"]
    if getattr(call, "is_watched", False):  # LiteLLM's fallbacks come this way again.
        return await send(**request)
    streaming = False

    @functools.wraps(call)
    async def watched(*args: Any, **attempt: Any) -> Any:
        nonlocal streaming
        check = Check[Any](walk, contract, "", timeout_s=0)
        try:
            response = await call(*args, **attempt)
        except Exception as error:
            if route := routes.get(_deployment_of(attempt)):
                check.route = route
                _blame(check, error)
            raise
        check.route = routes.get(_deployment_of(attempt), "")
        if check.route and (streaming := contract.stream):
            return Stream(response, _observed(check, response), check.close)
        if check.route:
            _judge_whole(check, response)
        return response

    watched.is_watched = True  # type: ignore[attr-defined]
    try:
        return await send(**{**request, "original_function": watched})
    finally:
        if not streaming:
            walk.finish()


async def _observed(check: Check[Any], response: Any) -> AsyncIterator[Any]:
    try:
        async for chunk in response:
            check.add(None, _event(response, chunk))
            yield chunk
        check.conclude()
    except Exception as error:
        _blame(check, error)
        raise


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
    return {name: dict(request[name]) for name in _METADATA if isinstance(request.get(name), dict)}


def _deployment_of(request: dict[str, Any]) -> str:
    """The router writes its choice into the request's metadata."""
    for name in _METADATA:
        if info := (request.get(name) or {}).get("model_info"):
            return str(info.get("id"))
    return ""


def _name_route(response: Any, route: str) -> None:
    with contextlib.suppress(AttributeError, KeyError, TypeError):
        is_dict = isinstance(response, dict)
        hidden = response["_hidden_params"] if is_dict else response._hidden_params
        hidden["additional_headers"][ROUTE_HEADER] = route


async def _read(check: Check[Any], response: Any) -> None:
    if (chunk := await anext(response, None)) is not None:
        check.add(chunk, _event(response, chunk))
    if chunk is None or check.complete:
        check.conclude()


def _judge_whole(check: Check[Any], response: Any) -> None:
    check.add(response, msgspec.json.encode(_content(response), enc_hook=_plain))
    check.conclude()


def _event(response: Any, chunk: Any) -> Any:
    """LiteLLM gives a cut stream a finish reason, which would make half a call look like a breach.

    The ending that it makes up is the only one missing from its own list of the chunks.
    """
    received = getattr(response, "chunks", None)
    if _finishes(chunk) and isinstance(received, list) and not any(map(_finishes, received)):
        return DONE
    return _content(chunk)


def _finishes(chunk: Any) -> bool:
    return any(choice.finish_reason for choice in getattr(chunk, "choices", None) or ())


def _content(piece: Any) -> Any:
    """LiteLLM hands over models, dicts, or a stream's own bytes, according to the API."""
    if isinstance(piece, str):
        return piece.encode()
    return piece if isinstance(piece, bytes | dict) else _plain(piece)


def _plain(value: Any) -> Any:
    return value.model_dump(mode="json", warnings=False) if hasattr(value, "model_dump") else None


def _blame(check: Check[Any], error: Exception) -> bool:
    """Records the error against the route. A refusal by the proxy itself is not the route's."""
    error = getattr(error, "original_exception", None) or error
    if isinstance(error, TimeoutError | litellm.Timeout):
        check.time_out()
    elif isinstance(error, AttributeError | LookupError | TypeError):
        check.fail("malformed_response", "LiteLLM could not read the reply.")
    elif is_guardrail_intervention(error) or not isinstance(error, openai.APIError):
        return False
    elif isinstance(error, litellm.APIConnectionError):
        check.fail("unreachable", "The connection failed.")
    else:
        # The wording helps to classify it, but may quote a key, and callers of the proxy see this.
        status = getattr(error, "status_code", None) or 500
        reason = classify(status, {"message": error.message, "code": error.code}).reason
        check.fail(reason, f"HTTP {status} ({type(error).__name__}).")
    return True
