from contextlib import suppress
from typing import Any

from django import forms

from console.clusters.models import Snapshot
from console.runs.forms import RunForm
from console.scenarios import snapshot_choices
from console.scenarios.fields import SuggestingField, set_suggestions
from console.scenarios.models import Scenario
from console.scenarios.services import stored_text
from scheduler.formats import validation
from scheduler.model.nodes import ZONE_LABELS

_KEYS_NAMED = 4


class _ScenarioSelect(forms.Select):
    """Each option names the scenario's snapshot, for the page's script."""

    def create_option(self, name: str, value: Any, *args: Any, **options: Any) -> dict[str, Any]:
        option = super().create_option(name, value, *args, **options)
        if value and value.instance.snapshot_id:
            option["attrs"]["data-snapshot"] = str(value.instance.snapshot_id)
        return option


class DrillForm(RunForm):
    by = forms.ChoiceField(
        label="Fail in turn", choices={"node": "Each node", "zone": "Each zone", "label": "Each value of a label"}
    )
    label = SuggestingField("Label", max_length=317, help_text="For racks or pools: the key of their nodes' label.")
    field_order = ["snapshot", "revision", "by", "label"]

    def __init__(self, *args: Any, **options: Any) -> None:
        super().__init__(*args, **options)
        scenario = self.fields["scenario"]
        scenario.help_text = "It is played first. Each failure comes a minute after its last event."
        scenario.widget = _ScenarioSelect(choices=scenario.widget.choices)
        if (by := self.initial.get("by", "node")) not in ("node", "zone", "label"):
            self.initial = {**self.initial, "by": "label", "label": by}
        if "snapshot" not in self.initial:
            with suppress(forms.ValidationError):
                linked = scenario.to_python(self.initial.get("scenario"))
                self.initial = {**self.initial, "snapshot": linked and linked.snapshot_id}
        if snapshot := self._shown_snapshot():
            keys = snapshot_choices.label_keys(snapshot)
            set_suggestions(self.fields["label"], keys)
            more = f" and {len(keys) - _KEYS_NAMED:,} more" * (len(keys) > _KEYS_NAMED)
            named = ", ".join(f"`{key}`" for key in keys[:_KEYS_NAMED]) or "none"
            self.fields["label"].help_text += f" This snapshot has {named}{more}."

    def _shown_snapshot(self) -> Snapshot | None:
        chosen: Snapshot | None = None
        with suppress(forms.ValidationError):
            chosen = self.fields["snapshot"].to_python(self["snapshot"].value())
        return chosen or Snapshot.objects.done().defer(*Snapshot.LARGE_FIELDS).first()

    def clean(self) -> dict[str, Any]:
        data = self.cleaned_data
        label = data.pop("label", "")
        if (data.get("by") == "label") != bool(label):
            raise forms.ValidationError({"label": "Give a label for failing by label, and only for that."})
        if data.get("snapshot") and data.get("by") in ("zone", "label") and not _adds_labels(data.get("scenario")):
            keys = snapshot_choices.label_keys(data["snapshot"])
            if label and label not in keys:
                cause = f"No node of this snapshot has that label{validation.did_you_mean(label, keys) or '.'}"
                raise forms.ValidationError({"label": cause})
            if not label and set(ZONE_LABELS).isdisjoint(keys):
                raise forms.ValidationError({"by": "This snapshot's nodes have no zones."})
        return data | {"by": label or data.get("by")}


def _adds_labels(scenario: Scenario | None) -> bool:
    """Whether the scenario adds nodes from manifests, which may have labels that the snapshot lacks."""
    return bool(scenario and any(added["kind"] == "Node" for added in stored_text(scenario).plan.all_added()))
