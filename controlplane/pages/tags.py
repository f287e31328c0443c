"""How figures, times and states are written in every template."""

import re
from datetime import UTC, datetime
from typing import Any

from django import template
from django.conf import settings
from django.template.context import Context
from django.utils import timezone
from django.utils.html import escape, format_html
from django.utils.safestring import SafeString, mark_safe

from controlplane.config.reading import write_yaml
from controlplane.pages.assets import url_of

register = template.Library()
register.simple_tag(url_of, name="asset")
register.filter("yaml", write_yaml)

NONE = "–"
# Each tone has a sign of its own in the stylesheet, so that none rests on colour.
_TONES = {
    "good": "ok pass verified current active serving",
    "warn": "degraded warning wrong over_budget low_quality behind",
    "bad": "empty critical breach blocked refuted",
    "off": "down unavailable expired revoked silent",
}
_TONE_OF = {word: tone for tone, words in _TONES.items() for word in words.split()}


@register.filter
def words(name: str) -> str:
    return name.replace("_", " ")


@register.filter
def badge(state: str, label: str = "") -> SafeString:
    tone = _TONE_OF.get(state, "plain")
    return format_html('<span class="badge {}">{}</span>', tone, label or words(state))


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
    return f"${value:,.4f}" if 0 < value < 0.1 else f"${value:,.2f}"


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
    text = f"{length} ago" if seconds > -1 else f"in {length}"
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
        f"</span><small>{low * 100:.0f}–{high:.0%}</small></span>"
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
