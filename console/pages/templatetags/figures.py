"""Numbers, units and the small pictures that go beside them."""

import re
from datetime import datetime

from django import template
from django.utils import timezone
from django.utils.html import format_html, format_html_join
from django.utils.safestring import SafeString
from django.utils.timesince import timesince

from console.pages import palette, units
from scheduler.model.durations import format_duration

register = template.Library()
register.filter(palette.scorer_colour)
register.filter("duration", format_duration)
register.filter(units.number)
register.filter(units.score)
register.filter(units.quantity)
register.filter(units.percent)
register.filter(units.resource_label)

TONES = {
    "good": ("done", "ready", "placed", "finished", "active"),
    "busy": ("queued", "running", "reading", "note"),
    "warn": ("waiting", "admitted", "pending", "warning"),
    "bad": ("failed", "error", "evicted"),
}


@register.filter("tone")
def tone_of(word: str) -> str:
    return next((tone for tone, words in TONES.items() if word in words), "plain")


@register.simple_tag
def status(word: str, tone: str = "") -> SafeString:
    """A state as a word, in the colour of its meaning."""
    return format_html('<span class="status status-{}">{}</span>', tone or tone_of(word), word)


@register.simple_tag
def swatch(scorer: str) -> SafeString:
    return format_html(
        '<svg class="swatch" aria-hidden="true"><rect width="100%" height="100%" fill="{}"/></svg>',
        palette.scorer_colour(scorer),
    )


@register.simple_tag
def meter(share: float, kind: str = "after") -> SafeString:
    """A bar from 0 to 1. `kind` is `before` or `after`."""
    return format_html(
        '<svg class="meter meter-{}" aria-hidden="true"><rect width="{}%" height="100%"/></svg>',
        kind,
        round(min(max(share, 0), 1) * 100, 2),
    )


@register.filter
def prose(text: object) -> SafeString:
    """One of our messages, with what it puts in backticks set as code."""
    pieces = re.findall(r"`([^`]+)`|(`?[^`]*)", str(text))
    return format_html_join(
        "", "{}{}", ((code and format_html("<code>{}</code>", code), rest) for code, rest in pieces)
    )


@register.filter
def ago(moment: datetime | None) -> str:
    if moment is None:
        return "never"
    recent = (timezone.now() - moment).total_seconds() < 60
    return format_html(
        '<time datetime="{}" title="{}">{}</time>',
        moment.isoformat(),
        moment.strftime("%Y-%m-%d %H:%M:%S %Z"),
        "just now" if recent else f"{timesince(moment, depth=1)} ago",
    )


@register.simple_tag
def change(before: float, after: float, better: str = "") -> str:
    """The difference as a badge. `better` is `more`, `less`, or empty if that depends on the aim."""
    if before == after:
        return ""
    tone = "busy" if not better else "good" if (after > before) == (better == "more") else "bad"
    return status(f"{after - before:+,}", tone)
