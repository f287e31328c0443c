"""A route with all that it takes to call it."""

from collections.abc import Mapping
from urllib.parse import quote, urlencode

from msgspec import Struct

from evaluations.probing.transport import Request
from routeproof_client.wire import ADAPTERS
from routes.specs import ProviderSpec, RouteSpec


class Target(Struct, frozen=True):
    provider: ProviderSpec
    route: RouteSpec
    key: str | None = None
    secret_headers: Mapping[str, str] = {}  # The values of the provider's `headers_env`.
    timeout_ms: int = 60_000  # For a whole probe.

    def __repr__(self) -> str:
        return f"Target({self.route.name})"

    @property
    def secrets(self) -> tuple[str, ...]:
        return tuple(filter(None, [self.key, *self.secret_headers.values()]))

    @property
    def variables(self) -> dict[str, str]:
        """The variable that stands for each secret header in a transcript; "" is the key."""
        named = self.provider.headers_env
        variables = {
            header: named.get(header) or f"HEADER_{place}"
            for place, header in enumerate(self.secret_headers, 1)
        }
        return variables | ({"": self.provider.api_key_env or "API_KEY"} if self.key else {})

    def request(self, method: str, url: str, body: bytes | None) -> Request:
        secrets = {name: value.strip() for name, value in self.secret_headers.items()}
        key = (self.key or "").strip()
        return self._signed(method, url, body, key, quote(key, safe=""), secrets)

    def shown(self, method: str, url: str, body: bytes | None) -> Request:
        """The same request with a `$VARIABLE` in place of each secret."""
        secrets = {name: f"${variable}" for name, variable in self.variables.items()}
        key = secrets.pop("", "")
        return self._signed(method, url, body, key, key, secrets)

    def _signed(
        self,
        method: str,
        url: str,
        body: bytes | None,
        key: str,
        key_in_url: str,
        secrets: dict[str, str],
    ) -> Request:
        provider = self.provider
        adapter = ADAPTERS.get(provider.protocol, ADAPTERS["openai-chat"])
        elsewhere = provider.api_key_header or provider.api_key_query
        headers = {"content-type": "application/json"} if body is not None else {}
        headers |= adapter.headers(None if elsewhere else key)
        headers |= {name.lower(): value for name, value in (provider.headers | secrets).items()}
        if key and provider.api_key_header:
            headers[provider.api_key_header.lower()] = key
        url = with_query(url, provider.query)
        if key and provider.api_key_query:
            url += f"{'&' if '?' in url else '?'}{provider.api_key_query}={key_in_url}"
        return Request(method, url, headers, body)


def with_query(url: str, query: Mapping[str, str]) -> str:
    return f"{url}{'&' if '?' in url else '?'}{urlencode(query, quote_via=quote)}" if query else url
