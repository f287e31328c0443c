"""Where alerts go. A channel's URL is a secret, so only its scheme is ever shown."""

import hashlib
import json
import os
import re
import subprocess
import sys
from collections.abc import Callable
from dataclasses import asdict, dataclass, field
from functools import partial
from urllib.parse import unquote

from django.conf import settings

from controlplane.alerts.messages import Message
from controlplane.models import Channel, Delivery
from routes import audit, keys
from routes.pulse import decision
from routes.validation import NAME_PATTERN, Invalid

SEND_WITHIN_S = 45
MAX_CHANNELS = 20
MAX_URL = 2_000


@dataclass(frozen=True)
class Outlet:
    name: str
    scheme: str
    stored: bool  # Otherwise it comes from the environment.
    url: Callable[[], str] = field(repr=False)

    @property
    def pages_people(self) -> bool:
        return self.scheme == "pagerduty"

    def send(self, message: Message) -> str:
        """Returns what went wrong, if anything."""
        try:
            return _ask_courier(self.url(), message)
        except keys.KeyProblem as problem:
            return str(problem)


def outlets() -> dict[str, Outlet]:
    found = [
        # Named from the URL, so that every server agrees on it whatever the order.
        Outlet(f"env/{_digest(url)}", _scheme(url), False, partial(str, url))
        for url in settings.ALERT_URLS
    ] + [
        Outlet(row.name, row.scheme, True, partial(keys.unseal, row.sealed_url))
        for row in Channel.objects.order_by("name")
    ]
    return {outlet.name: outlet for outlet in found}


def add(*, name: str, url: str, actor: str) -> None:
    name, url = name.strip(), url.strip()
    if not re.fullmatch(NAME_PATTERN, name):
        raise Invalid(("name", "A name is up to 100 letters, digits and `. _ : @ + -`."))
    if len(url) > MAX_URL or not url.isprintable() or not _scheme(url):
        raise Invalid(("url", "Give one URL, such as `slack://…` or `jsons://host/path`."))
    if re.search(r"[?&;]\s*(template|\w*file|pgp\w+)\s*=", unquote(url), re.IGNORECASE):
        raise Invalid(("url", "Put a URL that reads a file in `ROUTEPROOF_ALERT_URLS` instead."))
    if refusal := _ask_courier(url, None):
        hint = " For a plain webhook, start it with `jsons://`." if url.startswith("http") else ""
        raise Invalid(("url", refusal + hint))
    with decision():
        if Channel.objects.filter(name=name).exists():
            raise Invalid(("name", "Another channel has this name."))
        if Channel.objects.count() >= MAX_CHANNELS:
            raise Invalid(("", f"There can be {MAX_CHANNELS} channels. Remove one first."))
        Channel.objects.create(name=name, scheme=_scheme(url), sealed_url=keys.seal(url))
        audit.record("channel.added", name, actor=actor, after={"scheme": _scheme(url)})


def remove(*, name: str, actor: str) -> None:
    with decision():
        if Channel.objects.filter(name=name).delete()[0]:
            unsent = Delivery.objects.filter(channel=name, due_at__isnull=False)
            unsent.update(due_at=None, error="The channel was removed.")
            audit.record("channel.removed", name, actor=actor)


def _scheme(url: str) -> str:
    found = re.match(r"([a-z0-9]{2,20})://", url, re.IGNORECASE)
    return found[1].lower() if found else ""


def _digest(url: str) -> str:
    return hashlib.sha256(url.encode()).hexdigest()[:6]


def _ask_courier(url: str, message: Message | None) -> str:
    try:
        done = subprocess.run(
            [sys.executable, "-P", "-m", "controlplane.alerts.courier"],
            input=json.dumps({"url": url, "message": message and asdict(message)}),
            env=os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, sys.path))},
            capture_output=True,
            text=True,
            timeout=SEND_WITHIN_S,
        )
    except subprocess.TimeoutExpired:
        return f"The service did not answer within {SEND_WITHIN_S} seconds."
    return "Apprise failed on this URL." if done.returncode else done.stdout.strip()
