"""Talks to Apprise, as a short-lived program: an order on standard input, a refusal on output.

In the server, Apprise would hold 40 MB for good, could hang a thread, and would log secrets.
"""

import json
import re
import sys
from typing import Any
from urllib.parse import urlencode

from apprise import Apprise, AppriseAsset

from evaluations.probing.addresses import check_address

_TYPES = {"critical": "failure", "warning": "warning", "resolved": "success"}


def service_for(url: str, thread: str) -> Any:
    """None where Apprise cannot use the URL."""
    if url.lower().startswith("pagerduty:") and thread:
        # With these, a recovery closes the incident instead of paging someone again.
        options = {"action": "map", "dedup": f"routeproof-{thread}", "overflow": "truncate"}
        url += ("&" if "?" in url else "?") + urlencode(options)
    asset = AppriseAsset(app_id="Routeproof", app_desc="Routeproof", app_url="", image_url_mask="")
    return Apprise.instantiate(url, asset=asset)


def carry(url: str, message: dict[str, str] | None) -> str:
    """Returns what went wrong, in words of our own. With no message, only checks the URL."""
    if not (service := service_for(url, message["thread"] if message else "")):
        return "Apprise cannot use this URL. Check it against the service's form."
    if not message:
        return ""
    result = Apprise(service).notify(
        title=message["title"],
        body=message["body"],
        notify_type=_TYPES.get(message["tone"], "info"),
        body_format="text",  # Apprise then escapes it for services that read markup.
    )
    if result:
        return ""
    said = " ".join(entry.message for entry in result.logs())
    if status := re.search(r"error=([1-5][0-9]{2})\b", said):
        return f"The service answered with HTTP {status[1]}."
    return "The service could not be reached, or refused the message."


def _guard(event: str, arguments: tuple[Any, ...]) -> None:
    if event == "socket.connect" and isinstance(arguments[1], tuple):
        check_address(arguments[1][0])


if __name__ == "__main__":
    sys.addaudithook(_guard)
    print(carry(**json.load(sys.stdin)))
