"""The tuning page's draft: what one move does to it, and how its controls are laid out."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from uuid import UUID

import msgspec
from django.urls import reverse

import scheduler
from console.runs.models import Run
from scheduler.config.controls import Control, Value
from scheduler.config.setup import Setup
from scheduler.model.cluster import Cluster

FIRST_SECTION = "Weights"
PACKING_PLUGINS = ("binpack", "NodeResourcesFit")
"""They decide between packing and spreading, which is what most people come to tune, so they lead."""


class Move(msgspec.Struct, kw_only=True):
    """What the page sends: the draft as it stands, and what the user has done to it since."""

    page: str
    revision: int
    snapshot: UUID
    scenario: UUID | None = None
    seed: int = 0
    setup: Setup
    preset: str = ""
    changes: dict[str, Value] = {}

    def applied(self, cluster: Cluster) -> Setup:
        setup = scheduler.apply_preset(self.setup, self.preset, cluster) if self.preset else self.setup
        return scheduler.edit(setup, self.changes, cluster) if self.changes else setup


class Save(msgspec.Struct, kw_only=True):
    base: int
    """The number of the revision that was the latest when the page was opened."""
    setup: Setup
    message: str = ""


@dataclass
class Row:
    control: Control
    saved: Value
    """Its value in the saved revision."""

    @property
    def is_changed(self) -> bool:
        return self.control.value != self.saved

    @property
    def text(self) -> str:
        return _written(self.control.value)

    @property
    def saved_text(self) -> str:
        return _written(self.saved) or "not set"

    @property
    def span(self) -> tuple[float, float]:
        """A slider's ends, stretched to a value that the text sets beyond them."""
        ends = [self.control.low or 0, self.control.high or 0]
        ends += [self.control.value] if isinstance(self.control.value, int | float) else []
        return min(ends), max(ends)

    @property
    def unused(self) -> list[str]:
        """What an order could also hold."""
        used = self.control.value if isinstance(self.control.value, list) else []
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

    @property
    def ordered(self) -> list[Group]:
        """Weights go by their plugin's name, so that none moves when the tiers are rearranged."""
        groups = list(self.groups.values())
        if self.name == FIRST_SECTION:
            groups.sort(key=lambda group: (not group.name.endswith(PACKING_PLUGINS), group.name))
        return groups


def sections(controls: Iterable[Control], saved: Iterable[Control]) -> list[Section]:
    """In the engine's order, with the weights first."""
    saved_values = {control.id: control.value for control in saved}
    found: dict[str, Section] = {}
    for control in controls:
        section = found.setdefault(control.section, Section(control.section))
        group = section.groups.setdefault(control.group, Group(control.group))
        row = Row(control, saved_values.get(control.id, control.default))
        (group.advanced if control.advanced else group.plain).append(row)
        section.changed += row.is_changed
    return sorted(found.values(), key=lambda section: section.name != FIRST_SECTION)


def tuning_url(run: Run) -> str:
    """The tuning page, on what this run ran."""
    query = {
        "snapshot": run.snapshot_id,
        "scenario": run.scenario_id,
        "revision": run.revision.number,
        "seed": run.seed,
        "draft": run.is_preview and run.pk,
    }
    return reverse("tune", args=[run.revision.profile_id], query={key: value for key, value in query.items() if value})


def _written(value: Value) -> str:
    if isinstance(value, bool):
        return "on" if value else "off"
    if isinstance(value, list):
        return ", ".join(value)
    return "" if value is None else str(value)
