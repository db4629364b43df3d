"""What the form of every step does: it offers a snapshot's names, and it adds its step or edits one."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

from django import forms
from msgspec import structs

from console.clusters.models import Snapshot
from console.pages.versions import VersionedForm
from console.scenarios import offers
from console.scenarios.editing import ScenarioText
from console.scenarios.fields import CHOICES_SHOWN, DurationField, SnapshotField
from console.scenarios.steps import Step, replaced, without
from scheduler.model.cluster import Manifest
from scheduler.snapshot.events import TimedEvent
from scheduler.snapshot.scenario import Scenario

# The endings of the fields that only qualify a rule, and so have a value while there is none.
_QUALIFIERS = ("affinity_topology", "_preferred", "max_skew")


@dataclass(frozen=True)
class Section:
    heading: str
    fields: list[forms.BoundField]
    is_open: bool


class StepForm(VersionedForm):
    title: ClassVar[str]
    purpose: ClassVar[str]
    picks: ClassVar[str] = ""
    """The field whose choices are names in a snapshot, if there is one."""
    suggests: ClassVar[bool] = False
    """Whether it has use for a snapshot even with no such field."""
    folded: ClassVar[Mapping[str, tuple[str, ...]]] = {}
    """Fields that stand under a heading, which is closed while they give no rule."""
    in_columns: ClassVar[bool] = False

    snapshot = SnapshotField(empty_label=None)

    def __init__(self, *args: Any, **options: Any) -> None:
        super().__init__(*args, **options)
        self.source: Snapshot | None = None
        """The snapshot whose names it offers."""
        self.step: Step | None = None
        self.left_out = 0
        self._missing: set[str] = set()

    @classmethod
    def values_of(cls, step: Step, text: ScenarioText) -> dict[str, Any] | None:
        """Its fields for a step, or None if it cannot edit that one."""
        raise NotImplementedError

    def added_to(self, plan: Scenario) -> Scenario:
        raise NotImplementedError

    def choices(self, snapshot: Snapshot) -> list[offers.Choice]:
        return offers.nodes(snapshot)

    def edit(self, step: Step, values: dict[str, Any]) -> None:
        self.step = step
        # What undoes an event is a step of its own.
        self.fields.pop("lasts", None)
        for name, value in values.items():
            self.fields[name].initial = value

    def changed(self, text: ScenarioText, step: Step | None) -> Scenario:
        """The scenario with this form's step added, or in the place of `step`."""
        if step is None:
            return self.added_to(text.plan)
        alone = self.added_to(Scenario())
        if getattr(alone, step.field) != getattr(Scenario(), step.field):
            return replaced(text.plan, step, alone)
        return self.added_to(without(text.plan, step))

    def offer(self, snapshot: Snapshot, search: str) -> None:
        """List the choices that match. What is chosen stays listed, whether or not it matches or is in the snapshot."""
        self.source = snapshot
        if not self.picks:
            return
        field, choices = self.fields[self.picks], dict(self.choices(snapshot))
        assert isinstance(field, forms.ChoiceField)
        chosen = dict.fromkeys(_names(self[self.picks].value()))
        self._missing = chosen.keys() - choices.keys() - set(_names(field.initial))
        found = [name for name, label in choices.items() if search.lower() in label.lower()]
        shown = dict.fromkeys(found[:CHOICES_SHOWN])
        self.left_out = sum(name not in chosen for name in found[CHOICES_SHOWN:])
        listed = [name for name in chosen if name not in shown] + list(shown)
        labelled = [(name, choices.get(name) or self.label_of_unknown(name)) for name in listed]
        is_open = not isinstance(field, forms.MultipleChoiceField) and (len(listed) != 1 or not field.required)
        field.choices = [("", "Choose one" if listed else "Nothing to choose")] * is_open + labelled

    def label_of_unknown(self, name: str) -> str:
        return f"{name} (not in this snapshot)"

    def clean(self) -> dict[str, Any]:
        if missing := sorted(self._missing):
            more = f" and {len(missing) - 1:,} more" * (len(missing) > 1)
            self.add_error(self.picks, f"This snapshot lacks {missing[0]}{more}. Choose again, or change the snapshot.")
        return self.cleaned_data

    def without_checking(self) -> None:
        """Show what was sent, with no errors."""
        self._errors = forms.utils.ErrorDict()

    def sections(self) -> list[Section]:
        """The first has no heading."""
        apart = {"snapshot", *(name for names in self.folded.values() for name in names)}
        sections = [Section("", [bound for bound in self.visible_fields() if bound.name not in apart], is_open=True)]
        for heading, names in self.folded.items():
            fields = [self[name] for name in names]
            is_used = any(bound.errors or (bound.value() and not bound.name.endswith(_QUALIFIERS)) for bound in fields)
            sections.append(Section(heading, fields, is_open=is_used))
        return sections


def _names(value: Any) -> list[str]:
    return [name for name in (value if isinstance(value, list) else [value]) if name]


def with_events(plan: Scenario, *events: TimedEvent) -> Scenario:
    """Each goes after the last that is no later than it. The others keep their order."""
    held = list(plan.events)
    for event in events:
        held.insert(max((number for number, other in enumerate(held, 1) if other.at <= event.at), default=0), event)
    return structs.replace(plan, events=tuple(held))


def event_of(step: Step, *actions: str) -> TimedEvent | None:
    event: TimedEvent = step.value
    return event if step.field == "events" and event.action in actions else None


class SubmittingForm(StepForm):
    at = DurationField("5m", required=False, label="Submit at", help_text="If not at the start.")
    duration = DurationField("1h", required=False, label="Each pod runs for", help_text="If not for ever.")

    def __init__(self, *args: Any, **options: Any) -> None:
        super().__init__(*args, **options)
        self.order_fields([name for name in self.fields if name not in SubmittingForm.base_fields])

    @staticmethod
    def submission(step: Step) -> tuple[tuple[Manifest, ...], dict[str, Any]]:
        """A step's manifests, if it has any, and its times."""
        if event := event_of(step, "submit"):
            return event.manifests, {"at": event.at, "duration": event.duration}
        return (step.value,) if step.field == "add" else (), {}

    @property
    def is_timed(self) -> bool:
        return self.cleaned_data["at"] is not None or self.cleaned_data["duration"] is not None

    def submitted(self, plan: Scenario, manifests: tuple[Manifest, ...]) -> Scenario:
        if not self.is_timed:
            return structs.replace(plan, add=plan.add + manifests)
        at, duration = self.cleaned_data["at"], self.cleaned_data["duration"]
        return with_events(plan, TimedEvent(at=at or 0.0, action="submit", manifests=manifests, duration=duration))
