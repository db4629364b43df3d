"""The forms that add workloads, at the start or at a time."""

from functools import partial
from typing import Any

from django import forms
from msgspec import structs

import scheduler
from console.clusters.models import Snapshot
from console.pages.forms import CodeField
from console.scenarios import short_form, snapshot_choices
from console.scenarios.fields import DurationField, LabelsField, SuggestingField, set_suggestions
from console.scenarios.scenario_text import ScenarioText, with_text
from console.scenarios.services import checked_scenario, repeated_names
from console.scenarios.step_form import StepForm, event_of, with_events
from console.scenarios.steps import Step
from scheduler.errors import InputError
from scheduler.model.cluster import Manifest
from scheduler.model.events import TimedEvent
from scheduler.model.nodes import HOSTNAME
from scheduler.scenario.schema import Scenario
from scheduler.scenario.short_form import ShortWorkload

_PAIRS = "key=value, key=value"
_SELECTOR = "As `key=value`, `key!=value`, `key in (a, b)`, `key` or `!key`, with commas between."
_topology = partial(SuggestingField, initial=HOSTNAME, help_text="The node label whose value marks a domain.")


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


class WorkloadForm(SubmittingForm):
    title = "Add a workload"
    purpose = "Say how many pods, and what each asks for."
    in_columns = True
    has_suggestions = True
    collapsible_sections = {
        "Node affinity": ("node_affinity", "preferred_node_affinity"),
        "Pod affinity": ("pod_affinity", "pod_affinity_topology", "pod_affinity_preferred"),
        "Pod anti-affinity": ("pod_anti_affinity", "pod_anti_affinity_topology", "pod_anti_affinity_preferred"),
        "Topology spread": ("spread_topology", "max_skew", "spread_preferred"),
    }

    name = forms.CharField()
    namespace = SuggestingField("Namespace", required=True, initial="default")
    kind = forms.ChoiceField(
        choices={"Deployment": "Deployment", "StatefulSet": "StatefulSet", "Job": "Job", "VolcanoJob": "Volcano Job"}
    )
    replicas = forms.IntegerField(initial=1, min_value=1, label="Pods")
    cpu = SuggestingField("CPU of each", "500m")
    memory = SuggestingField("Memory of each", "4Gi")
    gpus = forms.IntegerField(required=False, initial=0, min_value=0, label="GPUs of each", help_text="Or NPUs.")
    gpu_resource = SuggestingField("GPU resource")
    offered_resource = forms.CharField(required=False, widget=forms.HiddenInput)
    """The default that `gpu_resource` was shown with. While they are equal, the field follows the chosen snapshot."""
    min_available = forms.IntegerField(required=False, label="Gang size", help_text="Pods that must start together.")
    queue = SuggestingField("Queue")
    priority_class = SuggestingField("Priority class")
    labels = LabelsField("Pod labels", _PAIRS, help_text="`app` is the name, unless it is given.")
    node_selector = LabelsField("Node selector", _PAIRS)
    tolerate = SuggestingField("Tolerates taints", "key, key")
    node_affinity = SuggestingField("Only on nodes with", help_text=_SELECTOR)
    preferred_node_affinity = SuggestingField("Rather on nodes with")
    pod_affinity = SuggestingField("Beside pods with", "app=cache", help_text="Of its own namespace.")
    pod_affinity_topology = _topology("In the same")
    pod_affinity_preferred = forms.BooleanField(required=False, label="Beside them only if possible")
    pod_anti_affinity = SuggestingField("Away from pods with", "app=web", help_text="Of its own namespace.")
    pod_anti_affinity_topology = _topology("Not in the same")
    pod_anti_affinity_preferred = forms.BooleanField(required=False, label="Away from them only if possible")
    spread_topology = SuggestingField("Spread over", help_text="A node label, such as the zone's.")
    max_skew = forms.IntegerField(required=False, initial=1, min_value=1, label="Max skew")
    spread_preferred = forms.BooleanField(required=False, label="Schedule anyway")

    _manifest: Manifest | None = None

    @classmethod
    def values_of(cls, step: Step, text: ScenarioText) -> dict[str, Any] | None:
        manifests, times = cls.submission(step)
        if len(manifests) != 1 or not (short := short_form.short_form_of(manifests[0])):
            return None
        values = {name: value for name, value in structs.asdict(short).items() if name in cls.base_fields}
        return values | times | {"tolerate": ", ".join(short.tolerate)}

    def offer(self, snapshot: Snapshot, search: str) -> None:
        super().offer(snapshot, search)
        suggestions = snapshot_choices.workload_suggestions(snapshot)
        for name, suggested in suggestions.items():
            set_suggestions(self.fields[name], suggested)
        resources = suggestions["gpu_resource"]
        if not resources:
            self.fields["gpu_resource"].help_text = "This snapshot's nodes have none."
        if not self.fields["gpu_resource"].initial:
            self._offer_resource(resources[0] if resources else "")

    def _offer_resource(self, resource: str) -> None:
        self.fields["gpu_resource"].initial = self.fields["offered_resource"].initial = resource
        if self.is_bound:
            is_typed = self.data.get("gpu_resource", "") not in ("", self.data.get("offered_resource"))
            data = self.data.copy()  # type: ignore[attr-defined]
            data["offered_resource"], data["gpu_resource"] = resource, data["gpu_resource"] if is_typed else resource
            self.data = data

    def clean_tolerate(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(self.cleaned_data["tolerate"].replace(",", " ").split()))

    def changed(self, text: ScenarioText, step: Step | None) -> Scenario:
        given = {name: self.cleaned_data[name] for name in ShortWorkload.__struct_fields__ if name in self.fields}
        given = {name: value for name, value in given.items() if value or name == "gpu_resource"}
        short, before = ShortWorkload(**given), None
        if short.gpus and not short.gpu_resource:
            raise InputError("Name the resource: the snapshot's nodes offer none.", place="gpu_resource")
        self._manifest = scheduler.short_workload(short)
        if step:
            (manifest,), _ = self.submission(step)
            before = short_form.short_form_of(manifest)
            assert before
            self._manifest = short_form.apply_edit(manifest, before, short)
            if self.is_timed != (step.field == "events"):
                self._manifest = with_text(self._manifest, manifest, text.manifests_text(step.field, step.position))
        plan = super().changed(text, step)
        if not before or (before.namespace, before.name) != (short.namespace, short.name):
            self._check_name(short, text.plan, plan)
        return plan

    def added_to(self, plan: Scenario) -> Scenario:
        assert self._manifest
        return self.submitted(plan, (self._manifest,))

    def _check_name(self, short: ShortWorkload, before: Scenario, after: Scenario) -> None:
        """Refuse a name that any kind uses, since it also gives the pods their `app` label and YuniKorn application."""
        name = f"{short.namespace}/{short.name}"
        if repeated_names(after, of_any_kind=True) - repeated_names(before, of_any_kind=True):
            raise InputError(f"This scenario already adds {name}. Give this workload another name.", place="name")
        running = self.source.summary["workloads"] if self.source and not self.is_timed else ()
        if any((workload["name"], workload["kind"]) == (name, short.kind) for workload in running):
            raise InputError(f"The snapshot already has {name}. Give this workload another name.", place="name")


class ManifestForm(SubmittingForm):
    title = "Paste manifests"
    purpose = "Pods, Deployments, Jobs, or Volcano, PyTorch, MPI, Ray and Spark jobs."

    text = CodeField(label="YAML or JSON", help_text="Only what bears on scheduling is kept.")

    @classmethod
    def values_of(cls, step: Step, text: ScenarioText) -> dict[str, Any] | None:
        manifests, times = cls.submission(step)
        return {"text": text.manifests_text(step.field, step.position)} | times if manifests else None

    def added_to(self, plan: Scenario) -> Scenario:
        pasted = ScenarioText(checked_scenario(self.cleaned_data["text"], "pasted text"), "pasted text")
        if not pasted.plan.add or pasted.plan != Scenario(add=pasted.plan.add):
            raise InputError("Paste Kubernetes objects here. A whole scenario goes in the YAML tab.", place="text")
        return self.submitted(plan, pasted.pasted())
