"""From a poll's query and a published chain to the bytes of the answer."""

import gzip
import hashlib
from functools import cached_property, lru_cache
from typing import NamedTuple
from urllib.parse import parse_qs

from routeproof_client.chain import Chain, decode, encode
from routeproof_client.choice import choose
from routes.specs import CAPABILITIES
from routes.validation import Invalid, suggest

MAX_WAIT_S = 60
MAX_QUERY = 2_000
GZIP_FROM = 4_096
VARIANTS = 64  # How many different queries of one version are kept rendered.


class Query(NamedTuple):
    budget_ms: int | None = None
    require: tuple[str, ...] = ()
    context_tokens: int | None = None
    segment: str | None = None


@lru_cache(maxsize=1_024)
def read_query(text: str) -> tuple[Query, float]:
    """The request's needs, and how many seconds it will wait for a change."""
    if len(text) > MAX_QUERY:
        raise Invalid(("", f"The query is over {MAX_QUERY:,} characters."))
    given = parse_qs(text)
    require = {name.strip() for value in given.get("require", ()) for name in value.split(",")}
    for name in require - {"", *CAPABILITIES}:
        raise Invalid(("require", f"`{name}` is not a capability. {suggest(name, CAPABILITIES)}"))

    def number(name: str, least: int) -> float:
        try:
            if name not in given or least <= (value := float(given[name][-1])) < 2**31:
                return value if name in given else 0
        except ValueError:
            pass
        raise Invalid((name, f"Give a number from {least} up."))

    query = Query(
        budget_ms=int(number("budget_ms", 1)) or None,
        require=tuple(sorted(require - {""})),
        context_tokens=int(number("context_tokens", 0)) or None,
        segment=given.get("segment", [None])[-1],
    )
    return query, min(number("wait", 0), MAX_WAIT_S)


class Answer:
    def __init__(self, body: bytes) -> None:
        self.body = body
        # From the content, so that it changes after a restore even if the version does not.
        self.etag = b'"%s"' % hashlib.sha256(body).hexdigest()[:32].encode()
        self.headers = [
            (b"content-type", b"application/json"),
            (b"etag", self.etag),
            (b"cache-control", b"private, no-cache"),
        ]
        if len(body) >= GZIP_FROM:
            self.headers.append((b"vary", b"accept-encoding"))

    @cached_property
    def zipped(self) -> bytes:
        return gzip.compress(self.body, 5, mtime=0)

    def is_held(self, if_none_match: bytes) -> bool:
        # A substring test also takes lists, and the weak form that proxies turn it into.
        return self.etag in if_none_match or if_none_match == b"*"


class Edition:
    """One published version of a chain, with the answers made from it so far."""

    def __init__(self, version: int, digest: str, document: str) -> None:
        self.version, self.digest = version, digest
        self.whole = Answer(document.encode())
        self.answers = {Query(): self.whole}

    @cached_property
    def chain(self) -> Chain:
        return decode(self.whole.body)

    def chosen(self, query: Query) -> Chain:
        return choose(self.chain, **query._asdict())

    def answer(self, query: Query) -> Answer:
        if (answer := self.answers.get(query)) is None:
            if len(self.answers) > VARIANTS:
                self.answers = {Query(): self.whole}
            answer = self.answers[query] = Answer(encode(self.chosen(query)))
        return answer
