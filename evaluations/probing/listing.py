"""Asks a provider for its models, which also tests its address and key."""

import time
from collections.abc import Mapping

from evaluations.probing.redaction import Redactor
from evaluations.probing.target import Target
from evaluations.probing.transport import MAX_BYTES, exchange
from routeproof_client.verdicts import Verdict
from routeproof_client.wire import ADAPTERS, read_reply
from routeproof_client.wire.loose import obj, parse
from routes.specs import ProviderSpec, RouteSpec
from routes.validation import Invalid

_ADVICE = {
    "auth": "The provider refused the key.",
    "unknown_model": "There is no model list at this address. Check `base_url` and `protocol`.",
    "unreachable": "The provider cannot be reached. Check `base_url`.",
}


class ListingFailed(Invalid):
    def __init__(self, verdict: Verdict) -> None:
        self.verdict = verdict
        super().__init__(("", f"{_ADVICE.get(verdict.reason, '')} {verdict.detail}".strip()))


def list_models(
    provider: ProviderSpec,
    key: str | None,
    secret_headers: Mapping[str, str],
    timeout_s: float = 15,
) -> list[str]:
    """Sorted names. Raises `ListingFailed`, whose message is fit to show."""
    if provider.protocol not in ADAPTERS:
        raise ListingFailed(Verdict("unsupported", "An `http-json` provider has no model list."))
    adapter = ADAPTERS[provider.protocol]
    target = Target(provider, RouteSpec(name="any", provider=provider.name), key, secret_headers)
    redact = Redactor(target.secrets)
    request = target.request("GET", adapter.models_url(provider.base_url), None)
    done = exchange(request, time.monotonic() + timeout_s, max_bytes=4 * MAX_BYTES)

    failure, listing = done.failure, parse(done.body)
    if not failure and done.status != 200:
        failure = read_reply(provider.protocol, bytes(done.body), done.status or 500).failure
    names = set() if failure else set(filter(None, adapter.model_names(listing)))
    if not names and not obj(listing).keys() & {"data", "models"}:
        said = "The answer is not a model list. Check `base_url` and `protocol`."
        failure = failure or Verdict("malformed_response", said)
    if failure:
        raise ListingFailed(Verdict(failure.reason, redact(failure.detail)))
    return sorted(redact(name)[:500] for name in names)
