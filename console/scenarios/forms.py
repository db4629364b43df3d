"""A scenario's forms. A new kind of step is one form and one line in STEPS."""

from typing import Any, ClassVar

from django import forms
from msgspec import structs

import scheduler
from console.clusters.contents import cluster_of
from console.clusters.models import Snapshot
from console.pages.fields import CodeField, DescribedForm
from console.texts import check_text, read_text
from scheduler.errors import InputError
from scheduler.model.nodes import Usage
from scheduler.snapshot.scenario import Clone, NodeCopies, Scenario

CHOICES_SHOWN = 500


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


def _optional(label: str, placeholder: str = "", **options: Any) -> forms.CharField:
    return forms.CharField(required=False, label=label, widget=forms.TextInput({"placeholder": placeholder}), **options)


def _several(label: str, **options: Any) -> forms.MultipleChoiceField:
    return forms.MultipleChoiceField(label=label, widget=forms.CheckboxSelectMultiple, **options)


def _workload_choice(workload: dict[str, Any]) -> tuple[str, str]:
    return workload["name"], "{name} ({kind}, {running} running)".format(**workload)


class WorkloadForm(StepForm):
    title = "Add a workload"
    purpose = "Say how many pods, and what each asks for."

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
        manifest = scheduler.short_workload(scheduler.ShortWorkload(**self.cleaned_data))
        return structs.replace(plan, add=(*plan.add, manifest))


class ManifestForm(StepForm):
    title = "Paste manifests"
    purpose = "Pods, Deployments, Jobs, or Volcano, PyTorch, MPI, Ray and Spark jobs."

    text = CodeField(label="YAML or JSON", help_text="Env values, commands and arguments are dropped.")

    def added_to(self, plan: Scenario) -> Scenario:
        check_text(self.cleaned_data["text"], "pasted text")
        pasted = scheduler.read_scenario(self.cleaned_data["text"], "pasted text")
        if not pasted.add or pasted != Scenario(add=pasted.add):
            raise InputError("Paste Kubernetes objects here. A whole scenario goes in the YAML tab.", place="text")
        return structs.replace(plan, add=plan.add + pasted.add)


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
        return [_workload_choice(workload) for workload in snapshot.summary["workloads"]]

    def added_to(self, plan: Scenario) -> Scenario:
        return structs.replace(plan, clone=(*plan.clone, Clone(**self.cleaned_data)))


class AfreshForm(StepForm):
    title = "Place afresh"
    purpose = "Take running workloads off their nodes, and place them again."
    picks = "workloads"

    everything = forms.BooleanField(required=False, label="All that can move")
    workloads = _several("Or only these", required=False)

    def choices(self, snapshot: Snapshot) -> list[tuple[str, str]]:
        return [_workload_choice(workload) for workload in snapshot.summary["workloads"] if workload["movable"]]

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

    def added_to(self, plan: Scenario) -> Scenario:
        data = self.cleaned_data
        used = Usage(cpu=round(data["cpu"] / 100, 6), memory=round(data["memory"] / 100, 6))
        return structs.replace(plan, usage={**plan.usage, **dict.fromkeys(data["nodes"], used)})


STEPS: dict[str, type[StepForm]] = {
    "workload": WorkloadForm,
    "manifests": ManifestForm,
    "clone": CloneForm,
    "afresh": AfreshForm,
    "add-nodes": AddNodesForm,
    "remove-nodes": RemoveNodesForm,
    "usage": UsageForm,
}
