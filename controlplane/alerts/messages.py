"""The words of an alert."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from controlplane.attention import Problem
from controlplane.models import Incident

LISTED = 10  # A message names this many problems, and counts the rest.
MAX_DETAIL = 400

# What opens a mention, a tag or a link in some chat service. A zero-width space disarms it.
_ACTIVE = re.compile(r"(?<![^\W_])@|<(?=\S)|\](?=\()|:(?=//)")


@dataclass(frozen=True)
class Message:
    tone: str  # A problem's severity, `resolved` or `test`.
    title: str
    body: str
    thread: str = ""  # Ties a recovery to the alert that it ends.


def raised(problems: Sequence[Problem], url: str, thread: str) -> Message:
    """Takes the worst first."""
    entries = [(problem.title, problem.detail, problem.path) for problem in problems]
    return Message(problems[0].severity, *_compose(entries, url, ""), thread)


def resolved(incidents: Sequence[Incident], url: str, thread: str = "") -> Message:
    entries = [(incident.title, "This has ended.", incident.path) for incident in incidents]
    return Message("resolved", *_compose(entries, url, "Resolved: "), thread)


def inert(text: str) -> str:
    """Text from a model, a provider or an operator, on one line and able to summon nobody."""
    line = " ".join("".join(c if c.isprintable() else " " for c in text).split())
    line = line if len(line) <= MAX_DETAIL else f"{line[:MAX_DETAIL]}…"
    return _ACTIVE.sub("\\g<0>\u200b", line)


def _compose(entries: Sequence[tuple[str, str, str]], url: str, prefix: str) -> tuple[str, str]:
    title, detail, path = entries[0]
    if len(entries) == 1:
        return prefix + inert(title), f"{inert(detail)}\n{url}{path}"
    parts = [f"{inert(name)}\n{inert(text)}\n{url}{page}" for name, text, page in entries[:LISTED]]
    if len(entries) > LISTED:
        parts.append(f"And {len(entries) - LISTED:,} more.\n{url}/")
    return f"{prefix}{inert(title)}, and {len(entries) - 1:,} more", "\n\n".join(parts)
