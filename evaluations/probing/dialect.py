"""Fits a request to one route: its `extra_body`, and the fields that its server refuses."""

import re

from evaluations.probing.target import Target
from routeproof_client.wire.loose import Object, count, obj
from routes.specs import TOKEN_FIELDS

_ABOUT_THE_VALUE = re.compile(rb"too (large|big|high)|exceed|less than|at most|context length")

# The fields that each server has refused, for the life of the process.
_refused: dict[tuple[str, str], frozenset[str]] = {}


def merged(body: Object, extra: Object) -> Object:
    both = body | extra
    for key, value in extra.items():
        if isinstance(value, dict) and isinstance(body.get(key), dict):
            both[key] = merged(body[key], value)
    return both


def token_limit(body: Object) -> int | None:
    limits = [body.get(field) for field in (*TOKEN_FIELDS, "max_output_tokens")]
    limits.append(obj(body.get("generationConfig")).get("maxOutputTokens"))
    return next(filter(None, map(count, limits)), None)


class Dialect:
    def __init__(self, target: Target) -> None:
        self._route = target.route
        self._is_chat = target.provider.protocol == "openai-chat"
        self._server = (target.provider.base_url, target.route.model)
        self._refused = _refused.get(self._server, frozenset())
        self._tried: set[str] = set()

    def fitted(self, request: Object) -> Object:
        body, route = dict(request), self._route
        if self._is_chat:
            limit = body.pop("max_tokens")
            if not any(field in route.extra_body for field in TOKEN_FIELDS):
                body[route.max_tokens_field or TOKEN_FIELDS["max_tokens" in self._refused]] = limit
            if "stream_options" in self._refused:
                body.pop("stream_options", None)
        return merged(body, route.extra_body)

    def adapt(self, sent: Object, status: int | None, error: bytearray) -> bool:
        """Whether the error names a field that we can do without, so another try is worthwhile."""
        if not self._is_chat or status not in (400, 422):
            return False
        ours = {"stream_options": "stream_options"}
        if not self._route.max_tokens_field and not _ABOUT_THE_VALUE.search(error):
            ours |= dict.fromkeys(TOKEN_FIELDS, "max_tokens")
        for field, choice in ours.items():
            free = field not in self._route.extra_body and choice not in self._tried
            if free and field in sent and field.encode() in error:
                self._tried.add(choice)
                self._refused ^= {choice}
                return True
        return False

    def remember(self) -> None:
        if self._tried:
            _refused[self._server] = self._refused
