"""Says whose fault an error is: by status, code and type, and last by its wording."""

import re
import time
from collections.abc import Mapping
from email.utils import parsedate_to_datetime
from typing import Any

from routeproof_client.verdicts import Verdict
from routeproof_client.wire.loose import Object, count, dump, excerpt, obj, objects, string

MAX_RETRY_AFTER_S = 86_400.0

_CODES = {
    "auth": "invalid_api_key api_key_invalid api_key_expired authentication_error unauthenticated "
    "permission_error permission_denied account_deactivated",
    "quota": "insufficient_quota billing_error credits_required enforced_spend_limit_reached "
    "billing_hard_limit_reached billing_not_active exceeded_current_quota_error budget_exceeded "
    "insufficient_credits insufficient_balance",
    "unknown_model": "model_not_found deploymentnotfound model_decommissioned unknown_model "
    "invalid_model model_not_available",
    "content_filter": "content_filter content_policy_violation responsibleaipolicyviolation "
    "invalid_prompt data_inspection_failed",
    "rate_limited": "rate_limit_exceeded rate_limit_error too_many_requests",
    "server_error": "overloaded_error",
    "bad_request": "context_length_exceeded",
}
_REASON_OF_CODE = {code: reason for reason, codes in _CODES.items() for code in codes.split()}
# An error inside a 200 may give only a type where the status would have been.
_STATUS_OF_TYPE = {
    "invalid_request_error": 400,
    "invalid_argument": 400,
    "not_found_error": 404,
    "resource_exhausted": 429,
}

_NO_CREDIT = re.compile(
    r"credit balance|(insufficient|out of|no|enough|more) (account )?(credit|balance|fund)"
    r"|spend(ing)? (limit|cap)|usage limits?|payment required|all available credits"
)
_LONG_LIMIT = re.compile(r"per.?(day|month)|daily|monthly|\b[rt]pd\b")
_BAD_KEY = re.compile(
    r"(invalid|incorrect|missing|expired) (x-)?api.?key|api.?key (is )?(not valid|invalid|expired)"
)
_FILTERED = re.compile(r"content (management )?(policy|filter)|moderation|flagged|safety system")
_FEATURE = (
    r"\b(tools?|tool.(use|call\w*|choice)|function.call\w*|functions|images?|image_url|vision"
    r"|multi.?modal|response_format|json.schema|json mode|structured.outputs?|stream|streaming)\b"
)
_LACKING = r"not (currently |yet )?(support|enabled|available)|n't support|unsupported|only support"
_UNSUPPORTED = re.compile(
    rf"({_LACKING}|no endpoints found that support)[^.]{{0,60}}{_FEATURE}"
    rf"|{_FEATURE}[^.]{{0,60}}({_LACKING})"
    r"|enable-auto-tool-choice|requires --jinja|not a multimodal model"
)
_BAD_SCHEMA = re.compile(r"invalid schema|tools[.\[]\d|function_declarations")
_NO_MODEL = re.compile(
    r"(unknown|invalid|no such|unsupported) model|not a valid model|no model named"
    r"|\bmodels?\b.{0,120}(not found|not exist|decommissioned|no longer available)"
)


def error_in(document: Any) -> Object | None:
    """The error in any of the envelopes that servers use, or None."""
    body = obj(document[0] if isinstance(document, list) and document else document)
    if error := body.get("error"):
        if not isinstance(error, dict):
            return {**body, "message": body.get("message") or error}
        return error if any(error.values()) else None
    return body if body.get("object") == "error" or body.get("type") == "error" else None


def classify(status: int, error: Object) -> Verdict:
    message = error.get("message") or error.get("detail") or ""
    said = message if isinstance(message, str) else dump(message)
    if raw := string(obj(error.get("metadata")).get("raw")):  # OpenRouter wraps its upstream.
        said = f"{said} {raw}"
    source = f"HTTP {status}" if status >= 300 else "An error inside the reply"
    detail = f"{source}: {excerpt(said, 300)}" if said else f"{source}."
    if 300 <= status < 400:
        return Verdict("bad_request", f"{source}: redirects are not followed. Check `base_url`.")
    return Verdict(_reason(status, error, said[:2000].lower()), detail)


def _reason(status: int, error: Object, said: str) -> str:
    details = objects(error.get("details"))
    found = [
        *(item.get("reason") for item in details),
        obj(error.get("details")).get("error_code"),
        obj(error.get("innererror")).get("code"),
        *(error.get(field) for field in ("code", "type", "status")),
    ]
    codes = [code.lower() for code in found if isinstance(code, str)]
    if status < 300:
        status = _status_within(error, codes)
    if "tool_use_failed" in codes and status < 500:
        return _failed_generation(said)

    known = next((_REASON_OF_CODE[code] for code in codes if code in _REASON_OF_CODE), None)
    if known and known != "rate_limited":
        return known
    if known or status == 429:
        limits = [
            string(violation.get("quotaId")).lower()
            for item in details
            for violation in objects(item.get("violations"))
        ]
        lasting = _LONG_LIMIT.search(" ".join(limits) or said)
        return "quota" if lasting or (not known and _NO_CREDIT.search(said)) else "rate_limited"
    if status in (408, 504):
        return "timeout" if status == 408 else "server_error"
    if status >= 500:
        # llama.cpp refuses tools and images with a 500.
        refused = "requires --jinja" in said or "image input is not supported" in said
        return "unsupported" if refused else "server_error"
    return _refusal(status, said)


def _status_within(error: Object, codes: list[str]) -> int:
    for field in ("code", "status", "status_code"):
        value = error.get(field)
        if re.fullmatch(r"[45]\d\d", string(value) or str(count(value))):
            return int(str(value))
    return next((_STATUS_OF_TYPE[code] for code in codes if code in _STATUS_OF_TYPE), 500)


def _refusal(status: int, said: str) -> str:
    if status == 401 or _BAD_KEY.search(said):
        return "auth"
    if status == 402 or _NO_CREDIT.search(said):
        return "quota"
    if _FILTERED.search(said):
        return "content_filter"
    if status in (403, 407):
        return "auth"
    if _UNSUPPORTED.search(said) and not _BAD_SCHEMA.search(said):
        return "unsupported"
    if status in (404, 410) or _NO_MODEL.search(said):
        return "unknown_model"
    return "server_error" if status in (409, 424, 498, 499) else "bad_request"


def _failed_generation(said: str) -> str:
    """The server checked the model's call itself, and turned it down."""
    if re.search(r"max.{0,12}tokens|token limit|truncated", said):
        return "truncated"
    if re.search(r"not in request|unknown tool|tool choice is none", said):
        return "unknown_tool"
    if "did not call a tool" in said:
        return "no_tool_call"
    return "schema_violation" if re.search(r"schema|validation", said) else "invalid_json"


def retry_after(headers: Mapping[str, str], error: Object | None = None) -> float | None:
    """Seconds that the server asked us to wait."""
    named = {name.lower(): value for name, value in headers.items()}
    delays = [string(item.get("retryDelay")) for item in objects(obj(error).get("details"))]
    asked = [(named.get("retry-after-ms", ""), 0.001), (named.get("retry-after", ""), 1.0)]
    for text, unit in [*asked, *((delay, 1.0) for delay in delays)]:
        if number := re.fullmatch(r"(\d{1,12}(\.\d+)?)s?", text.strip()):
            return min(float(number[1]) * unit, MAX_RETRY_AFTER_S)
    try:
        until = parsedate_to_datetime(named["retry-after"]).timestamp()
    except (KeyError, ValueError, OverflowError):
        return None
    return min(max(until - time.time(), 0.0), MAX_RETRY_AFTER_S)
