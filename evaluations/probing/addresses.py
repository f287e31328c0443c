"""Where a probe may connect. Loopback and private model servers are fine; metadata is not."""

import socket
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network
from typing import Any
from urllib.request import getproxies_environment, proxy_bypass_environment  # type: ignore[attr-defined]

from yarl import URL

# Link-local ranges, and the cloud metadata services that live outside them.
REFUSED = [
    ip_network(network)
    for network in ("169.254.0.0/16", "fe80::/10", "fd00:ec2::254/128", "100.100.100.200/32")
]
# IPv6 forms that end in an IPv4 address: mapped, translated, compatible and NAT64.
_CARRIERS = [
    ip_network(network)
    for network in ("::ffff:0:0/96", "::ffff:0:0:0/96", "::/96", "64:ff9b::/96", "64:ff9b:1::/48")
]


class RefusedAddress(Exception):
    def __init__(self, host: str) -> None:
        super().__init__(f"{host} is a link-local or metadata address. Change `base_url`.")


def _literal(host: str) -> IPv4Address | IPv6Address | None:
    try:
        return ip_address(host.partition("%")[0])
    except ValueError:
        pass
    try:
        return IPv4Address(socket.inet_aton(host))  # Decimal, octal and hexadecimal spellings.
    except (OSError, ValueError):
        return None


def check_address(host: str) -> None:
    """A name passes here: the addresses that it resolves to are checked as each is dialled."""
    if (address := _literal(host)) is None:
        return
    forms = [address]
    if isinstance(address, IPv6Address):
        if any(address in network for network in _CARRIERS):
            forms.append(IPv4Address(address.packed[-4:]))
        forms += filter(None, [address.sixtofour])
    if any(form in network for form in forms for network in REFUSED):
        raise RefusedAddress(host)


def guarded_socket(info: tuple[Any, ...]) -> socket.socket:
    """Checks the very address that is dialled, so DNS cannot answer twice in two ways."""
    family, kind, protocol, _, address = info
    check_address(address[0])
    return socket.socket(family, kind, protocol)


def proxy_for(url: URL) -> str | None:
    """`HTTPS_PROXY`, unless `NO_PROXY` names the host or it is this machine."""
    if url.scheme != "https":
        return None
    host, proxies = url.host or "", getproxies_environment()
    local = host == "localhost" or ((address := _literal(host)) and address.is_loopback)
    if local or "https" not in proxies or proxy_bypass_environment(url.authority, proxies):
        return None
    return proxies["https"] if "://" in proxies["https"] else f"http://{proxies['https']}"
