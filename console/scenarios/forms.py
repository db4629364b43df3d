"""The form of a whole scenario, and those of the steps that change the snapshot before the run."""

from typing import Any

from django import forms
from msgspec import structs

from console.clusters.models import Snapshot
from console.pages.forms import CodeField, NameDescriptionForm
from console.pages.versioned_forms import VersionedForm
from console.scenarios import snapshot_choices
from console.scenarios.fields import CheckboxesField, DurationField, SnapshotField
from console.scenarios.redaction import EMPTY
from console.scenarios.scenario_text import ScenarioText
from console.scenarios.step_form import StepForm, event_of, with_events
from console.scenarios.steps import Step
from console.text_input import read_text
from scheduler.errors import InputError
from scheduler.model.events import TimedEvent
from scheduler.model.nodes import Usage
from scheduler.scenario.schema import Clone, NodeCopies, Scenario
from scheduler.scenario.text import read_scenario


class ScenarioForm(VersionedForm, NameDescriptionForm):
    snapshot = SnapshotField(empty_label="None", help_text="The forms offer its names. A run may be on any other.")
    text = CodeField(required=False, label="YAML", rows=20, file="YAML")
    file = forms.FileField(required=False, label="Or import a file", help_text="It replaces the text above.")

    def values(self) -> dict[str, Any]:
        data = self.cleaned_data
        if file := data["file"]:
            data["text"] = read_text(file.name, file)
            # A browser does not keep the chosen file, so if it is refused its text goes back in the box.
            self.data = self.data.copy()  # type: ignore[attr-defined]
            self.data["text"] = data["text"]  # type: ignore[index]
        # The service would report an error under the scenario's name.
        read_scenario(data["text"], file.name if file else "YAML")
        values = {"name": data["name"], "description": data["description"]}
        values |= {"snapshot": data["snapshot"]} if "snapshot" in self.data else {}
        return values | {"text": data["text"] if data["text"].strip() else EMPTY}


class CloneForm(StepForm):
    title = "Clone a workload"
    purpose = "More like one that the snapshot has, of any kind."
    choice_field = "workload"
    edits = ("clone",)

    workload = forms.ChoiceField()
    copies = forms.IntegerField(initial=1, min_value=1)
    replicas = forms.IntegerField(
        required=False, min_value=1, label="Pods in each", help_text="If not as many as it has."
    )

    def choices(self, snapshot: Snapshot) -> list[snapshot_choices.Choice]:
        return snapshot_choices.workloads(snapshot)

    def added_to(self, plan: Scenario) -> Scenario:
        data = self.cleaned_data
        return structs.replace(plan, clone=(*plan.clone, Clone(data["workload"], data["copies"], data["replicas"])))


class RescheduleForm(StepForm):
    title = "Reschedule"
    purpose = "A full reshuffle: each of these pods restarts. A change of weights alone moves no running pod."
    choice_field = "workloads"

    everything = forms.BooleanField(required=False, label="All that can move")
    workloads = CheckboxesField(label="Or only these", required=False)

    @classmethod
    def values_of(cls, step: Step, text: ScenarioText) -> dict[str, Any] | None:
        if step.field != "afresh":
            return None
        return {"everything": True} if text.plan.afresh == "all" else {"workloads": [step.value]}

    def choices(self, snapshot: Snapshot) -> list[snapshot_choices.Choice]:
        return snapshot_choices.workloads(snapshot, movable=True)

    def added_to(self, plan: Scenario) -> Scenario:
        if self.cleaned_data["everything"]:
            return structs.replace(plan, afresh="all")
        if not self.cleaned_data["workloads"]:
            raise InputError("Choose all, or at least one workload.", place="workloads")
        if plan.afresh == "all":
            raise InputError("This scenario already reschedules everything. Remove that step first.", place="workloads")
        return structs.replace(plan, afresh=tuple(dict.fromkeys([*plan.afresh, *self.cleaned_data["workloads"]])))


class AddNodesForm(StepForm):
    title = "Add nodes"
    purpose = "Empty copies of a node, with its labels and taints."
    choice_field = "like"
    edits = ("add_nodes",)

    like = forms.ChoiceField(label="Copy this node")
    count = forms.IntegerField(initial=1, min_value=1, label="Copies")

    def added_to(self, plan: Scenario) -> Scenario:
        copies = NodeCopies(self.cleaned_data["like"], self.cleaned_data["count"])
        return structs.replace(plan, add_nodes=(*plan.add_nodes, copies))


class RemoveNodesForm(StepForm):
    title = "Remove nodes"
    purpose = "See whether the rest of the cluster has room."
    choice_field = "nodes"

    nodes = CheckboxesField(label="Nodes")

    @classmethod
    def values_of(cls, step: Step, text: ScenarioText) -> dict[str, Any] | None:
        return {"nodes": [step.value]} if step.field == "remove_nodes" else None

    def added_to(self, plan: Scenario) -> Scenario:
        names = dict.fromkeys([*plan.remove_nodes, *self.cleaned_data["nodes"]])
        return structs.replace(plan, remove_nodes=tuple(names))


class UsageForm(StepForm):
    title = "Set node usage"
    purpose = "Measured usage, for load-aware scheduling. It replaces the snapshot's metrics."
    choice_field = "nodes"

    nodes = CheckboxesField(label="Nodes")
    cpu = forms.FloatField(min_value=0, max_value=100, label="CPU used (%)")
    memory = forms.FloatField(min_value=0, max_value=100, label="Memory used (%)")
    at = DurationField("5m", required=False, label="From", help_text="If not from the start.")

    @classmethod
    def values_of(cls, step: Step, text: ScenarioText) -> dict[str, Any] | None:
        event = event_of(step, "usage")
        usage = event.usage if event else dict([step.value]) if step.field == "usage" else {}
        if len(shares := set(usage.values())) != 1:
            return None
        percents = {name: float(f"{share * 100:.12g}") for name, share in structs.asdict(shares.pop()).items()}
        percents = {name: int(percent) if percent.is_integer() else percent for name, percent in percents.items()}
        return {"nodes": list(usage), "at": event.at if event else None, **percents}

    def added_to(self, plan: Scenario) -> Scenario:
        data = self.cleaned_data
        used = Usage(cpu=round(data["cpu"] / 100, 14), memory=round(data["memory"] / 100, 14))
        usage = dict.fromkeys(data["nodes"], used)
        if data["at"] is not None:
            return with_events(plan, TimedEvent(at=data["at"], action="usage", usage=usage))
        return structs.replace(plan, usage={**plan.usage, **usage})
