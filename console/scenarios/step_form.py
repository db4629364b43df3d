"""The base of the steps' forms. A form offers a snapshot's names, and adds its step or edits one."""

from collections.abc import Mapping
from typing import Any, ClassVar, NamedTuple

from django import forms
from msgspec import structs

from console.clusters.models import Snapshot
from console.pages.versioned_forms import VersionedForm
from console.scenarios import snapshot_choices
from console.scenarios.fields import CHOICES_SHOWN, SnapshotField
from console.scenarios.scenario_text import ScenarioText
from console.scenarios.steps import Step, replace_step, without_step
from scheduler.formats.validation import as_list
from scheduler.model.events import TimedEvent
from scheduler.scenario.schema import Scenario

# Suffixes of the fields that only qualify a rule, and so have a value even when no rule is set.
_QUALIFIERS = ("affinity_topology", "_preferred", "max_skew")


class Section(NamedTuple):
    heading: str
    fields: list[forms.BoundField]
    is_open: bool


class StepForm(VersionedForm):
    title: ClassVar[str]
    purpose: ClassVar[str]
    edits: ClassVar[tuple[str, ...]] = ()
    """The scenario fields or event actions that it edits, unless it overrides `values_of`."""
    choice_field: ClassVar[str] = ""
    """The field whose choices are names in a snapshot, if there is one."""
    has_suggestions: ClassVar[bool] = False
    """Whether it takes suggestions from a snapshot, even with no `choice_field`."""
    collapsible_sections: ClassVar[Mapping[str, tuple[str, ...]]] = {}
    """Field names by heading. A section is collapsed while its fields set no rule."""
    in_columns: ClassVar[bool] = False
    do_not_call_in_templates = True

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
        """The form's initial values for a step, or None if this form cannot edit it."""
        if step.field not in cls.edits and not event_of(step, *cls.edits):
            return None
        return {name: value for name, value in structs.asdict(step.value).items() if name in cls.base_fields}

    def added_to(self, plan: Scenario) -> Scenario:
        raise NotImplementedError

    def choices(self, snapshot: Snapshot) -> list[snapshot_choices.Choice]:
        return snapshot_choices.nodes(snapshot)

    def edit(self, step: Step, values: dict[str, Any]) -> None:
        self.step = step
        # The event that undoes this one is a separate step.
        self.fields.pop("lasts", None)
        for name, value in values.items():
            self.fields[name].initial = value

    def changed(self, text: ScenarioText, step: Step | None) -> Scenario:
        """The scenario with this form's step added, or in the place of `step`."""
        if step is None:
            return self.added_to(text.plan)
        alone = self.added_to(Scenario())
        if getattr(alone, step.field) != getattr(Scenario(), step.field):
            return replace_step(text.plan, step, alone)
        return self.added_to(without_step(text.plan, step))

    def offer(self, snapshot: Snapshot, search: str) -> None:
        """List the snapshot's choices that match the search. Whatever is already chosen stays listed."""
        self.source = snapshot
        if not self.choice_field:
            return
        field, choices = self.fields[self.choice_field], dict(self.choices(snapshot))
        assert isinstance(field, forms.ChoiceField)
        chosen = dict.fromkeys(_names(self[self.choice_field].value()))
        self._missing = chosen.keys() - choices.keys() - set(_names(field.initial))
        found = [name for name, label in choices.items() if search.lower() in label.lower()]
        shown = dict.fromkeys(found[:CHOICES_SHOWN])
        self.left_out = sum(name not in chosen for name in found[CHOICES_SHOWN:])
        listed = [name for name in chosen if name not in shown] + list(shown)
        labelled = [(name, choices.get(name) or self.label_of_unknown(name)) for name in listed]
        has_blank = not isinstance(field, forms.MultipleChoiceField) and (len(listed) != 1 or not field.required)
        field.choices = [("", "Choose one" if listed else "Nothing to choose")] * has_blank + labelled

    def label_of_unknown(self, name: str) -> str:
        return f"{name} (not in this snapshot)"

    def clean(self) -> dict[str, Any]:
        if missing := sorted(self._missing):
            more = f" and {len(missing) - 1:,} more" * (len(missing) > 1)
            message = f"This snapshot lacks {missing[0]}{more}. Choose again, or change the snapshot."
            self.add_error(self.choice_field, message)
        return self.cleaned_data

    def without_checking(self) -> None:
        """Show what was sent, with no errors."""
        self._errors = forms.utils.ErrorDict()

    def sections(self) -> list[Section]:
        """The visible fields by section. The first section has no heading."""
        apart = {"snapshot", *(name for names in self.collapsible_sections.values() for name in names)}
        sections = [Section("", [bound for bound in self.visible_fields() if bound.name not in apart], is_open=True)]
        for heading, names in self.collapsible_sections.items():
            fields = [self[name] for name in names]
            is_used = any(bound.errors or (bound.value() and not bound.name.endswith(_QUALIFIERS)) for bound in fields)
            sections.append(Section(heading, fields, is_open=is_used))
        return sections


def _names(value: Any) -> list[str]:
    return [name for name in as_list(value) if name]


def with_events(plan: Scenario, *events: TimedEvent) -> Scenario:
    """Insert each event after the last one that is not later. The existing events keep their order."""
    ordered = list(plan.events)
    for event in events:
        position = max((number for number, other in enumerate(ordered, 1) if other.at <= event.at), default=0)
        ordered.insert(position, event)
    return structs.replace(plan, events=tuple(ordered))


def event_of(step: Step, *actions: str) -> TimedEvent | None:
    event: TimedEvent = step.value
    return event if step.field == "events" and event.action in actions else None
