"""Hands LiteLLM's replies, chunks and errors to a check."""

from typing import Any

import litellm
import msgspec
import openai
from litellm.integrations.custom_guardrail import is_guardrail_intervention

from routeproof_client.check import Check
from routeproof_client.wire.errors import classify
from routeproof_client.wire.loose import excerpt
from routeproof_client.wire.sse import DONE


def judge_whole(check: Check[Any], response: Any) -> None:
    check.add(response, msgspec.json.encode(_content(response), enc_hook=_plain))
    check.conclude()


def event_of(response: Any, chunk: Any) -> Any:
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


def blame(check: Check[Any], error: Exception) -> bool:
    """Records the error against the route. A refusal by the proxy itself is not the route's."""
    error = getattr(error, "original_exception", None) or error
    if isinstance(error, TimeoutError | litellm.Timeout):
        check.time_out()
    elif isinstance(error, AttributeError | LookupError | TypeError):
        check.fail("malformed_response", "LiteLLM could not read the reply.")
    elif is_guardrail_intervention(error) or not isinstance(error, openai.APIError):
        return False
    elif isinstance(error, litellm.APIConnectionError):
        check.fail("unreachable", excerpt(error.message))
    else:
        status = getattr(error, "status_code", None) or 500
        verdict = classify(status, {"message": error.message, "code": error.code})
        # A provider may quote the key that it refused, and the proxy's callers see this.
        check.fail(
            verdict.reason, f"HTTP {status}." if verdict.reason == "auth" else verdict.detail
        )
    return True
