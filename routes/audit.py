"""The audit trail. Callers write an event in the transaction that makes the change."""

import json
from typing import Any

from routes.models import Event
from routes.validation import Invalid

SYSTEM = "routeproof"
MAX_REASON = 2_000


def event(
    action: str,
    subject: str,
    *,
    actor: str,
    reason: str = "",
    before: Any = None,
    after: Any = None,
) -> Event:
    return Event(
        action=action,
        subject=subject,
        actor=actor,
        reason=storable(reason),
        before=_storable_json(before),
        after=_storable_json(after),
    )


def record(action: str, subject: str, **details: Any) -> None:
    event(action, subject, **details).save()


def stated(reason: str) -> str:
    """An operator's reason, which the next person on call will depend on."""
    if not (reason := storable(reason).strip()):
        raise Invalid(("reason", "Say why, for whoever reads this next."))
    if len(reason) > MAX_REASON:
        raise Invalid(("reason", f"Keep it to {MAX_REASON} characters."))
    return reason


def storable(text: str) -> str:
    """PostgreSQL takes neither NUL nor a lone surrogate."""
    return text.replace("\x00", "\ufffd").encode(errors="replace").decode()


def _storable_json(value: Any) -> Any:
    return json.loads(json.dumps(value).replace("\\u0000", "\\ufffd"))
