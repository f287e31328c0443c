"""Removes keys from whatever a provider sends back."""

import base64
from functools import lru_cache
from typing import Any

import re2

REDACTED = "[redacted]"
_PIECE = 12  # A run of this length from a long key is removed too, since errors quote part of one.


class Redactor:
    def __init__(self, secrets: tuple[str, ...]) -> None:
        self._pattern = _pattern(secrets)

    def finds(self, text: str) -> bool:
        return self._pattern is not None and self._pattern.search(_bytes(text)) is not None

    def __call__(self, text: str) -> str:
        """The text, also rid of what a database or an encoder would refuse."""
        data = _bytes(text).replace(b"\0", "\ufffd".encode())
        if self._pattern is not None:
            data = self._pattern.sub(REDACTED.encode(), data)
        return data.decode(errors="replace")


def _bytes(text: str) -> bytes:
    return text.encode(errors="replace")


@lru_cache(maxsize=1024)
def _pattern(secrets: tuple[str, ...]) -> Any:
    # "Bearer abc" may come back as "abc". Under four characters, a key is a placeholder.
    found = {part for secret in secrets for part in (secret.strip(), *secret.split()[-1:])}
    forms = [form for secret in sorted(found) if len(secret) >= 4 for form in _forms(secret)]
    if not forms:
        return None
    options = re2.Options()
    options.case_sensitive, options.longest_match, options.log_errors = False, True, False
    options.max_mem = 64 * 2**20
    return re2.compile(_bytes(f"(?:{'|'.join(forms)})+"), options)


def _forms(secret: str) -> list[str]:
    data = _bytes(secret)
    forms = ["".join(map(_any_spelling, secret))]
    if len(secret) < 8:
        return [rf"\b{forms[0]}\b" if secret.isalnum() else forms[0]]
    plain = [data.hex()]
    for shift in range(3):  # Inside longer base64, a key may start at any of three offsets.
        encoded = base64.b64encode(bytes(shift) + data).decode()
        inner = encoded[(0, 2, 3)[shift] : (shift + len(data)) * 4 // 3]
        plain += [inner, inner.replace("+", "-").replace("/", "_")]
    if len(secret) >= 2 * _PIECE:
        plain += [secret[at : at + _PIECE] for at in range(0, len(secret) - _PIECE, _PIECE)]
        plain.append(secret[-_PIECE:])
    return forms + [re2.escape(text) for text in plain]


def _any_spelling(character: str) -> str:
    """As itself, or escaped for JSON (perhaps twice), a URL or HTML."""
    code = ord(character)
    in_url = "".join(f"%(?:25)?{byte:02x}" for byte in _bytes(character))
    spellings = [re2.escape(character), rf"\\+u{code:04x}", in_url, f"&#(?:{code}|x{code:x});"]
    if not character.isalnum():
        spellings += [rf"\\+{re2.escape(character)}", "&[a-z]{2,6};"]
    return f"(?:{'|'.join(spellings)})"
