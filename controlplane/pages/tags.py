"""How figures, times and states are written in every template."""

import difflib
import json
import math
import re
from collections import Counter
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Any
from urllib.parse import quote

from django import template
from django.conf import settings
from django.template.context import Context
from django.utils import timezone
from django.utils.html import escape, format_html, format_html_join
from django.utils.safestring import SafeString, mark_safe

from controlplane.config.reading import write_yaml
from controlplane.pages.assets import url_of
from controlplane.pages.history import RANGES, STRIP
from evaluations.models import Probe
from routeproof_client.verdicts import OUTCOME_OF

register = template.Library()
register.simple_tag(url_of, name="asset")
register.filter("yaml", write_yaml)

NONE = "–"
DIFF_LINES, DIFF_CHARACTERS = 200, 20_000
# Each tone has a sign of its own in the stylesheet, so that none rests on colour.
_TONES = {
    "good": "ok pass verified current active serving",
    "warn": "degraded warning wrong over_budget low_quality behind untestable",
    "bad": "empty critical breach blocked refuted",
    "off": "down unavailable expired revoked silent",
}
_TONE_OF = {word: tone for tone, words in _TONES.items() for word in words.split()}


@register.filter
def words(name: str) -> str:
    return name.replace("_", " ").replace(".", " ")


@register.filter
def badge(state: str, label: str = "") -> SafeString:
    tone = _TONE_OF.get(state, "plain")
    return format_html('<span class="badge {}">{}</span>', tone, words(label or state))


@register.filter
def percent(share: float | None) -> str:
    if not isinstance(share, int | float):
        return NONE
    # Good routes differ in the last percent, and an estimate is never quite certain.
    return f"{min(share, 0.999):.1%}" if 0.99 <= share < 1 else f"{share:.0%}"


@register.filter
def ms(value: float | None) -> str:
    return f"{value:,.0f}\u00a0ms" if isinstance(value, int | float) else NONE


@register.filter
def number(value: float | None) -> str:
    if not isinstance(value, int | float):
        return NONE
    return f"{value:,.1f}".removesuffix(".0")


@register.filter
def usd(value: float | None) -> str:
    if not isinstance(value, int | float):
        return NONE
    # One probe can cost a hundredth of a cent, so small sums keep two significant digits.
    places = min(8, 1 - math.floor(math.log10(value))) if 0 < value < 0.1 else 2
    return f"${value:,.{places}f}"


@register.filter
def moment(at: datetime | None) -> str:
    """In UTC, until the browser rewrites it in its own zone."""
    if not at:
        return NONE
    at = at.astimezone(UTC)
    text = f"{at:%Y-%m-%d %H:%M:%S} UTC"
    return format_html('<time datetime="{}" data-local>{}</time>', at.isoformat(), text)


@register.filter
def ago(at: datetime | None) -> str:
    if not at:
        return "never"
    seconds = (timezone.now() - at).total_seconds()
    units = ((86_400, 2, "days"), (3_600, 2, "h"), (60, 1, "min"), (1, 0, "s"))
    size, unit = next((s, unit) for s, least, unit in units if abs(seconds) >= s * least)
    length = f"{abs(seconds) // size:.0f} {unit}"
    text = "just now" if abs(seconds) < 2 else f"{length} ago" if seconds > 0 else f"in {length}"
    return format_html('<time datetime="{}">{}</time>', at.isoformat(), text)


@register.filter
def prose(message: str) -> SafeString:
    """Our messages put names in backticks."""
    return mark_safe(re.sub(r"`([^`]+)`", r"<code>\1</code>", escape(message)))


@register.simple_tag
def meter(quality: float, low: float, high: float) -> SafeString:
    """Quality on a fixed 0 to 100% scale, with its interval."""
    return mark_safe(
        f'<span class="quality"><b>{percent(quality)}</b><span class="meter" aria-hidden="true">'
        f'<i style="left:{low:.1%};width:{high - low:.1%}"></i><u style="left:{quality:.1%}"></u>'
        f"</span><small>{min(round(low * 100), 99)}–{high:.0%}</small></span>"
    )


@register.simple_tag(takes_context=True)
def link(context: Context, path: str, label: str, *sections: str) -> SafeString:
    """A link in a navigation, marked on its own page and on those under `sections`."""
    here = context["request"].path
    current = mark_safe(' aria-current="page"') if here == path or here.startswith(sections) else ""
    return format_html('<a href="{}"{}>{}</a>', path, current, label)


@register.simple_tag
def demo_cast() -> Any:
    """None outside the demo."""
    if not settings.DEMO:
        return None
    from controlplane.demo.story import CAST

    return CAST


@register.simple_tag
def strip(route: str, reasons: Sequence[str]) -> SafeString:
    """A route's last verdicts, newest on the right, as one link to them."""
    outcomes = [OUTCOME_OF.get(reason, "inconclusive") for reason in reasons]
    counts = ", ".join(f"{count} {outcome}" for outcome, count in Counter(outcomes).items())
    marks = "<i></i>" * (STRIP - len(reasons)) + "".join(
        f'<i class="{outcome}" title="{words(reason) if reason in OUTCOME_OF else outcome}"></i>'
        for outcome, reason in zip(outcomes, reasons, strict=True)
    )
    return format_html(
        '<a class="strip" href="/probes?route={}" aria-label="Last probes of {}: {}">{}</a>',
        quote(route),
        route,
        counts or "none",
        mark_safe(marks),
    )


@register.inclusion_tag("parts/ranges.html", takes_context=True)
def ranges(
    context: Context, names: Sequence[str] = tuple(RANGES), anchor: str = ""
) -> dict[str, Any]:
    query = context["request"].GET.copy()
    links = {}
    for name in names:
        query["range"] = name
        links[name] = f"?{query.urlencode()}"
    return {"links": links, "current": context["window"].name, "anchor": anchor}


@register.simple_tag
def options(values: Sequence[str], chosen: object) -> SafeString:
    rows = ((value, " selected" if value == chosen else "") for value in values)
    return format_html_join("", '<option value="{0}"{1}>{0}</option>', rows)


@register.simple_tag
def diff(before: object, after: object) -> SafeString:
    """Two settings, line by line."""
    if len(json.dumps([before, after])) > DIFF_CHARACTERS:
        return mark_safe("<span>This is too long to show. The audit log's CSV has it whole.</span>")
    old, new = (write_yaml(side).splitlines() if side else [] for side in (before, after))
    lines = [line for line in difflib.unified_diff(old, new, n=4) if not line.endswith("\n")]
    if len(lines) > DIFF_LINES:
        lines[DIFF_LINES:] = [f" … and {len(lines) - DIFF_LINES} more lines"]
    kinds = {"+": "added", "-": "removed", " ": "same"}
    return format_html_join(
        "", '<span class="{}">{} {}</span>', ((kinds[line[0]], line[0], line[1:]) for line in lines)
    )


@register.filter
def pairs(mapping: dict[str, Any] | None) -> list[tuple[str, Any]]:
    """For keys that people chose: in a template, `.items` would find a key named `items`."""
    return list((mapping or {}).items())


@register.filter
def verdict(probe: Probe) -> SafeString:
    return badge(probe.outcome, "" if probe.outcome == "pass" else probe.reason)


@register.filter
def ticked_first(choices: Sequence[str], ticked: Sequence[str] | None) -> list[str]:
    """A form posts its boxes in order, so this also keeps a list in the order that it had."""
    return list(dict.fromkeys([*(ticked or ()), *choices]))
