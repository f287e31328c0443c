"""Provider keys, each tied to an address, so that no change to a chain can send one elsewhere."""

import re
from collections.abc import Mapping
from functools import lru_cache
from urllib.parse import unquote

import httpx2

from routeproof_client.chain import Hop


class Keys:
    def __init__(self, keys: Mapping[str, str | None]) -> None:
        self._keys: dict[str, str | None] = {}
        for address, key in keys.items():
            if not (normal := _normal(address)):
                raise ValueError(
                    "Give each key under its provider's address, not its name: "
                    'keys={"https://openrouter.ai/api/v1": ...}.'
                )
            if key is not None and not re.fullmatch(r"[ -~]+", key := key.strip()):
                raise ValueError(f"The key for {normal} is empty or is not one line of ASCII.")
            self._keys[normal] = key

    def of(self, hop: Hop) -> str | None:
        return self._keys.get(self._address(hop) or "")

    def lacks(self, hop: Hop) -> bool:
        return bool(hop.api_key_env) and self._address(hop) is None

    def _address(self, hop: Hop) -> str | None:
        """The longest of the given addresses that the hop's is at or under."""
        address = _normal(hop.base_url) or ""
        return max(filter(address.startswith, self._keys), key=len, default=None)


@lru_cache(maxsize=4096)
def _normal(address: str) -> str | None:
    try:
        url = httpx2.URL(address.strip())
    except httpx2.InvalidURL:
        return None
    if url.scheme not in ("http", "https") or not url.host or ".." in unquote(url.path):
        return None
    return f"{url.scheme}://{url.netloc.decode()}{url.path.rstrip('/')}/"
