"""Providers' keys: read from the environment, or stored encrypted and bound to one address."""

import base64
import json
import os
from typing import TYPE_CHECKING

from django.conf import settings
from django.utils.crypto import salted_hmac

from routes.models import Provider
from routes.specs import ProviderSpec
from routes.validation import Invalid

if TYPE_CHECKING:  # It takes 6 MB, and most installations store no key.
    from cryptography.fernet import Fernet


class KeyProblem(Exception):
    """Says what to fix, and never holds the key."""


def seal(secret: str) -> str:
    return _cipher().encrypt(secret.encode()).decode()


def unseal(sealed: str) -> str:
    from cryptography.fernet import InvalidToken

    try:
        return _cipher().decrypt(sealed).decode()
    except InvalidToken:
        raise KeyProblem(
            "It was stored under another ROUTEPROOF_SECRET_KEY. Restore that, or enter it again."
        ) from None


def seal_key(key: str, provider: ProviderSpec) -> str:
    try:
        return seal(json.dumps([provider.base_url, _usable(key, "The key")]))
    except KeyProblem as problem:
        raise Invalid(("api_key", str(problem))) from None


def key_of(provider: Provider) -> str | None:
    if provider.spec.api_key_env:
        return _from_environment(provider.spec.api_key_env)
    if not provider.sealed_key:
        return None
    address, key = json.loads(unseal(provider.sealed_key))
    if address != provider.spec.base_url:
        raise KeyProblem("The stored key belongs to the provider's old address. Enter it again.")
    return str(key)


def secret_headers(provider: ProviderSpec) -> dict[str, str]:
    return {header: _from_environment(name) for header, name in provider.headers_env.items()}


def _from_environment(name: str) -> str:
    if not os.environ.get(name):
        raise KeyProblem(f"The variable {name} is not set where probes run.")
    return _usable(os.environ[name], f"The variable {name}")


def _usable(key: str, what: str) -> str:
    key = key.strip()  # Pasting often brings a newline along.
    if not (key and key.isascii() and key.isprintable()):
        raise KeyProblem(f"{what} must be one line of plain ASCII. Copy it again.")
    return key


def _cipher() -> "Fernet":
    from cryptography.fernet import Fernet

    digest = salted_hmac("routeproof.keys", "", settings.SECRET_KEY, algorithm="sha256").digest()
    return Fernet(base64.urlsafe_b64encode(digest))
