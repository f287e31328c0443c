"""Expiries as people give them: `30m`, `2h`, `7d`, or a time."""

import re
from datetime import UTC, datetime, timedelta

from django.utils import timezone

from routes.validation import Invalid

_UNITS = {"s": 1, "m": 60, "h": 3_600, "d": 86_400}


def read_expiry(text: str | None, place: str = "expires") -> datetime | None:
    if not text:
        return None
    if match := re.fullmatch(r"\s*([0-9]{1,5}(?:\.[0-9]+)?)\s*([smhd])\s*", text.lower()):
        return timezone.now() + timedelta(seconds=float(match[1]) * _UNITS[match[2]])
    try:
        if (moment := datetime.fromisoformat(text.strip())).tzinfo:
            return moment.astimezone(UTC)
    except (ValueError, OverflowError):
        pass
    raise Invalid(
        (place, "Give a length such as 30m, 2h or 7d, or a time with its zone: 2030-01-31T09:00Z.")
    )
