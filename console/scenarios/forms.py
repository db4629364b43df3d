"""A scenario's own form, and those of the steps that change a snapshot. Some of them may wait until a time."""

from typing import Any, ClassVar

from django import forms
from msgspec import structs

import scheduler
from console.clusters.contents import cluster_of
from console.clusters.models import Snapshot
from console.pages.fields import CodeField, DescribedForm
from console.texts import check_text, read_text
from scheduler.errors import InputError
from scheduler.model.cluster import Manifest
from scheduler.model.durations import parse_duration
from scheduler.model.nodes import Usage
from scheduler.snapshot.events import TimedEvent
from scheduler.snapshot.scenario import Clone, NodeCopies, Scenario

CHOICES_SHOWN = 500


class DurationField(forms.CharField):
    """It gives seconds, or None if it is left empty."""

    def __init__(self, placeholder: str = "", **options: Any) -> None:
        super().__init__(widget=forms.TextInput({"placeholder": placeholder}), **options)

    def clean(self, value: Any) -> float | None:
        text = super().clean(value).lower().replace(" ", "")
        try:
            seconds = parse_duration(text) if text else None
        except InputError:
            raise forms.ValidationError("Write it with a unit, as 30s, 5m or 1h30m.") from None
        if seconds is not None and seconds < 0:
            raise forms.ValidationError("It cannot be negative.")
        return seconds


class ScenarioForm(DescribedForm):
    text = CodeField(required=False, label="YAML", rows=20)
    file = forms.FileField(required=False, label="Or import a file", help_text="It replaces the text above.")

    def values(self) -> dict[str, str]:
        data = self.cleaned_data
        if file := data["file"]:
            data["text"] = read_text(file.name, file)
            scheduler.read_scenario(data["text"], file.name)
        text = data["text"] if data["text"].strip() else scheduler.write_scenario(Scenario())
        return {"name": data["name"], "description": data["description"], "text": text}


class StepForm(forms.Form):
    title: ClassVar[str]
    purpose: ClassVar[str]
    picks: ClassVar[str] = ""
    """The field whose choices are names in a snapshot, if there is one."""

    in_columns: ClassVar[bool] = False

    def offer(self, snapshot: Snapshot, search: str) -> int:
        """Fill in the choices, and count those that are left out."""
        found = [choice for choice in self.choices(snapshot) if search.lower() in choice[1].lower()]
        field = self.fields[self.picks]
        assert isinstance(field, forms.ChoiceField)
        field.choices = found[:CHOICES_SHOWN]
        return max(len(found) - CHOICES_SHOWN, 0)

    def choices(self, snapshot: Snapshot) -> list[tuple[str, str]]:
        return sorted((node.name, node.name) for node in cluster_of(snapshot).nodes)

    def added_to(self, plan: Scenario) -> Scenario:
        raise NotImplementedError


def with_events(plan: Scenario, *events: TimedEvent) -> Scenario:
    """In order of time, and after those that it already has for the same time."""
    return structs.replace(plan, events=tuple(sorted((*plan.events, *events), key=lambda each: each.at)))


class SubmittingForm(StepForm):
    at = DurationField("5m", required=False, label="Submit at", help_text="If not at the start.")
    duration = DurationField("1h", required=False, label="Each pod runs for", help_text="If not for ever.")

    def __init__(self, *args: Any, **options: Any) -> None:
        super().__init__(*args, **options)
        self.order_fields([name for name in self.fields if name not in SubmittingForm.base_fields])

    def submitted(self, plan: Scenario, manifests: tuple[Manifest, ...]) -> Scenario:
        at, duration = self.cleaned_data["at"], self.cleaned_data["duration"]
        if at is None and duration is None:
            return structs.replace(plan, add=plan.add + manifests)
        return with_events(plan, TimedEvent(at=at or 0.0, action="submit", manifests=manifests, duration=duration))


def _optional(label: str, placeholder: str = "", **options: Any) -> forms.CharField:
    return forms.CharField(required=False, label=label, widget=forms.TextInput({"placeholder": placeholder}), **options)


def _several(label: str, **options: Any) -> forms.MultipleChoiceField:
    return forms.MultipleChoiceField(label=label, widget=forms.CheckboxSelectMultiple, **options)


def workload_choice(workload: dict[str, Any]) -> tuple[str, str]:
    return workload["name"], "{name} ({kind}, {running} running)".format(**workload)


class WorkloadForm(SubmittingForm):
    title = "Add a workload"
    purpose = "Say how many pods, and what each asks for."
    in_columns = True

    name = forms.CharField()
    namespace = forms.CharField(initial="default")
    kind = forms.ChoiceField(
        choices={"Deployment": "Deployment", "StatefulSet": "StatefulSet", "Job": "Job", "VolcanoJob": "Volcano Job"}
    )
    replicas = forms.IntegerField(initial=1, min_value=1, label="Pods")
    cpu = _optional("CPU of each", "500m")
    memory = _optional("Memory of each", "4Gi")
    gpus = forms.IntegerField(initial=0, min_value=0, label="GPUs of each")
    gpu_resource = _optional("GPU resource", initial="nvidia.com/gpu")
    min_available = forms.IntegerField(required=False, label="Gang size", help_text="Pods that must start together.")
    queue = _optional("Queue")
    priority_class = _optional("Priority class")
    node_selector = _optional("Node selector", "key=value, key=value")
    tolerate = _optional("Tolerates taints", "key, key")

    def clean_node_selector(self) -> dict[str, str]:
        pairs = [pair.partition("=") for pair in self.cleaned_data["node_selector"].split(",") if pair.strip()]
        if not all(key.strip() and sign for key, sign, _ in pairs):
            raise forms.ValidationError("Write each label as key=value, with commas between.")
        return {key.strip(): value.strip() for key, _, value in pairs}

    def clean_tolerate(self) -> tuple[str, ...]:
        return tuple(self.cleaned_data["tolerate"].replace(",", " ").split())

    def added_to(self, plan: Scenario) -> Scenario:
        short = {name: value for name, value in self.cleaned_data.items() if name not in SubmittingForm.base_fields}
        return self.submitted(plan, (scheduler.short_workload(scheduler.ShortWorkload(**short)),))


class ManifestForm(SubmittingForm):
    title = "Paste manifests"
    purpose = "Pods, Deployments, Jobs, or Volcano, PyTorch, MPI, Ray and Spark jobs."

    text = CodeField(label="YAML or JSON", help_text="Only what bears on scheduling is kept.")

    def added_to(self, plan: Scenario) -> Scenario:
        check_text(self.cleaned_data["text"], "pasted text")
        pasted = scheduler.read_scenario(self.cleaned_data["text"], "pasted text")
        if not pasted.add or pasted != Scenario(add=pasted.add):
            raise InputError("Paste Kubernetes objects here. A whole scenario goes in the YAML tab.", place="text")
        return self.submitted(plan, pasted.add)


class CloneForm(StepForm):
    title = "Clone a workload"
    purpose = "More like one that the snapshot has, of any kind."
    picks = "workload"

    workload = forms.ChoiceField()
    copies = forms.IntegerField(initial=1, min_value=1)
    replicas = forms.IntegerField(
        required=False, min_value=1, label="Pods in each", help_text="If not as many as it has."
    )

    def choices(self, snapshot: Snapshot) -> list[tuple[str, str]]:
        return [workload_choice(workload) for workload in snapshot.summary["workloads"]]

    def added_to(self, plan: Scenario) -> Scenario:
        return structs.replace(plan, clone=(*plan.clone, Clone(**self.cleaned_data)))


class AfreshForm(StepForm):
    title = "Place afresh"
    purpose = "A full reshuffle: each of these pods restarts. A change of weights alone moves no running pod."
    picks = "workloads"

    everything = forms.BooleanField(required=False, label="All that can move")
    workloads = _several("Or only these", required=False)

    def choices(self, snapshot: Snapshot) -> list[tuple[str, str]]:
        return [workload_choice(workload) for workload in snapshot.summary["workloads"] if workload["movable"]]

    def added_to(self, plan: Scenario) -> Scenario:
        if self.cleaned_data["everything"]:
            return structs.replace(plan, afresh="all")
        if not self.cleaned_data["workloads"]:
            raise InputError("Choose all, or at least one workload.", place="workloads")
        if plan.afresh == "all":
            raise InputError("This scenario already places all afresh. Remove that step first.", place="workloads")
        return structs.replace(plan, afresh=tuple(dict.fromkeys([*plan.afresh, *self.cleaned_data["workloads"]])))


class AddNodesForm(StepForm):
    title = "Add nodes"
    purpose = "Empty copies of a node, with its labels and taints."
    picks = "like"

    like = forms.ChoiceField(label="Copy this node")
    count = forms.IntegerField(initial=1, min_value=1, label="Copies")

    def added_to(self, plan: Scenario) -> Scenario:
        return structs.replace(plan, add_nodes=(*plan.add_nodes, NodeCopies(**self.cleaned_data)))


class RemoveNodesForm(StepForm):
    title = "Remove nodes"
    purpose = "See whether the rest of the cluster has room."
    picks = "nodes"

    nodes = _several("Nodes")

    def added_to(self, plan: Scenario) -> Scenario:
        return structs.replace(
            plan, remove_nodes=tuple(dict.fromkeys([*plan.remove_nodes, *self.cleaned_data["nodes"]]))
        )


class UsageForm(StepForm):
    title = "Set node usage"
    purpose = "Real use, for load-aware scheduling. It replaces the snapshot's metrics."
    picks = "nodes"

    nodes = _several("Nodes")
    cpu = forms.FloatField(min_value=0, max_value=100, label="CPU used (%)")
    memory = forms.FloatField(min_value=0, max_value=100, label="Memory used (%)")
    at = DurationField("5m", required=False, label="From", help_text="If not from the start.")

    def added_to(self, plan: Scenario) -> Scenario:
        data = self.cleaned_data
        used = Usage(cpu=round(data["cpu"] / 100, 6), memory=round(data["memory"] / 100, 6))
        usage = dict.fromkeys(data["nodes"], used)
        if data["at"] is not None:
            return with_events(plan, TimedEvent(at=data["at"], action="usage", usage=usage))
        return structs.replace(plan, usage={**plan.usage, **usage})
