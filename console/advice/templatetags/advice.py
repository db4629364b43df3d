from collections.abc import Sequence
from typing import Any

import msgspec
from django import template

from console.advice.verdicts import Measure, finding_id
from scheduler.simulation.metrics import CURE_METRICS

register = template.Library()
register.filter(finding_id)


@register.filter
def setting(value: object) -> str:
    """Format a value as a config would have it, so that a quoted number or boolean shows its quotes."""
    if isinstance(value, str) and not (value.replace(".", "").lstrip("-").isdigit() or value in ("", "true", "false")):
        return value
    return msgspec.json.format(msgspec.json.encode(value), indent=0).decode()


@register.simple_tag
def measure_change(measure: Measure, withheld: Sequence[str] = ()) -> dict[str, Any]:
    metric, difference = CURE_METRICS[measure.name], measure.after - measure.before
    matters = abs(difference) >= metric.margin_at(measure.before)
    # Placing more pods makes most other measures look worse, so only those that count placed pods are judged.
    judged = matters and metric.counts_placed and not withheld
    return {
        "label": metric.label,
        "before": metric.format(measure.before),
        "after": metric.format(measure.after),
        "change": metric.format(difference, signed=True) if difference else "",
        "tone": ("good" if difference * metric.sign > 0 else "bad") if judged else "busy",
    }
