"""How the tuning page lays out its controls."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from django.urls import reverse

from console.drafts.state import PendingValue
from console.runs.models import Run
from scheduler.config.controls import Control, Value

FIRST_SECTION = "Weights"
PACKING_PLUGINS = ("binpack", "NodeResourcesFit")
"""These plugins decide between packing and spreading, which is what most users tune, so they are listed first."""


@dataclass
class Row:
    control: Control
    saved: Value
    """The control's value in the saved revision."""
    entry: PendingValue | None = None

    @property
    def value(self) -> Value:
        """The value that the user entered, even if it was refused."""
        return self.entry.value if self.entry else self.control.value

    @property
    def is_changed(self) -> bool:
        return self.control.value != self.saved

    @property
    def text(self) -> str:
        return format_value(self.value)

    @property
    def used_text(self) -> str:
        return format_value(self.control.value) or "not set"

    @property
    def saved_text(self) -> str:
        return format_value(self.saved) or "not set"

    @property
    def span(self) -> tuple[float, float]:
        """A slider's ends, stretched to a value that the text sets beyond them."""
        ends = [self.control.low or 0, self.control.high or 0]
        ends += [self.control.value] if isinstance(self.control.value, int | float) else []
        return min(ends), max(ends)

    @property
    def unused(self) -> list[str]:
        """For a control that orders its choices, those that it leaves out."""
        used = self.value if isinstance(self.value, list) else []
        return [choice for choice in self.control.choices if choice not in used]


@dataclass
class Group:
    name: str
    plain: list[Row] = field(default_factory=list)
    advanced: list[Row] = field(default_factory=list)


@dataclass
class Section:
    name: str
    groups: dict[str, Group] = field(default_factory=dict)
    changed: int = 0
    refused: int = 0

    @property
    def ordered(self) -> list[Group]:
        """Weights go by their plugin's name, so that none moves when the tiers are rearranged."""
        groups = list(self.groups.values())
        if self.name == FIRST_SECTION:
            groups.sort(key=lambda group: (not group.name.endswith(PACKING_PLUGINS), group.name))
        return groups


def sections(
    controls: Iterable[Control], saved: Iterable[Control], entries: Mapping[str, PendingValue]
) -> list[Section]:
    """In the engine's order, with the weights first."""
    saved_values = {control.id: control.value for control in saved}
    by_name: dict[str, Section] = {}
    for control in controls:
        section = by_name.setdefault(control.section, Section(control.section))
        group = section.groups.setdefault(control.group, Group(control.group))
        row = Row(control, saved_values.get(control.id, control.default), entries.get(control.id))
        (group.advanced if control.advanced else group.plain).append(row)
        section.changed += row.is_changed
        section.refused += bool(row.entry and row.entry.error)
    return sorted(by_name.values(), key=lambda section: section.name != FIRST_SECTION)


def tuning_url(run: Run) -> str:
    """The URL of the tuning page with this run's inputs."""
    query = {
        "snapshot": run.snapshot_id,
        "scenario": run.scenario_id,
        "revision": run.revision.number,
        "seed": run.seed,
        "draft": run.is_preview and run.pk,
    }
    return reverse("tune", args=[run.revision.profile_id], query={key: value for key, value in query.items() if value})


def format_value(value: Value) -> str:
    if isinstance(value, bool):
        return "on" if value else "off"
    if isinstance(value, list):
        return ", ".join(value)
    return "" if value is None else str(value)
