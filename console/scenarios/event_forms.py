"""The forms of the steps that happen over time."""

from typing import Any, get_args

import yaml
from django import forms
from msgspec import structs

from console.clusters.contents import cluster_of
from console.clusters.models import Snapshot
from console.pages.forms import CodeField
from console.scenarios import snapshot_choices
from console.scenarios.fields import DurationField, SuggestingField, set_suggestions
from console.scenarios.scenario_text import ScenarioText
from console.scenarios.step_form import StepForm, event_of, with_events
from console.scenarios.steps import Step
from console.text_input import check_text, read_text
from scheduler.errors import InputError
from scheduler.formats.decoding import parse_documents
from scheduler.formats.yaml_scalars import Dumper
from scheduler.model.events import Action, Fault, NodeAction, PodAction, TimedEvent
from scheduler.scenario.event_targets import faulty_resource
from scheduler.scenario.job_traces import read_jobs
from scheduler.scenario.schema import Scenario

_UNDOING: dict[str, Action] = {"fail": "recover", "cordon": "uncordon", "drain": "uncordon", "fault": "recover"}
# Django copies a form's fields for each instance, so forms can share these.
_AT = DurationField(initial="1m", label="Time", help_text="From the start of the run: 30s, 5m or 1h30m.")
_LASTS = DurationField("never", required=False, label="Back after", help_text="How long it lasts, such as 20m.")


def _with_event_and_undo(plan: Scenario, event: TimedEvent, after: float | None) -> Scenario:
    if after is None:
        return with_events(plan, event)
    if event.action not in _UNDOING:
        raise InputError("Only a failure, a cordon or a drain can be undone.", place="lasts")
    return with_events(plan, event, TimedEvent(at=event.at + after, action=_UNDOING[event.action], target=event.target))


class NodeEventForm(StepForm):
    title = "Fail or drain nodes"
    purpose = "A node or a zone fails, recovers, or is cordoned or drained."
    edits = get_args(NodeAction)
    choice_field = "target"

    target = forms.ChoiceField(label="Node or zone")
    action = forms.ChoiceField(
        label="Event",
        choices={
            "fail": "Fails",
            "recover": "Recovers",
            "drain": "Is drained, within disruption budgets",
            "cordon": "Is cordoned",
            "uncordon": "Is uncordoned",
            "out_of_service": "Is tainted out-of-service, so that its pods can go",
        },
    )
    at = _AT
    lasts = _LASTS

    def choices(self, snapshot: Snapshot) -> list[snapshot_choices.Choice]:
        singly, domains = snapshot_choices.nodes(snapshot), snapshot_choices.domains(snapshot)
        # A long list is truncated, so the few domains go before the nodes.
        return singly + domains if len(singly) <= 50 else domains + singly

    def label_of_unknown(self, name: str) -> str:
        """A step may name nodes by any labels."""
        return name if "=" in name and name == self.fields["target"].initial else super().label_of_unknown(name)

    def added_to(self, plan: Scenario) -> Scenario:
        data = self.cleaned_data
        event = TimedEvent(at=data["at"], action=data["action"], target=data["target"])
        return _with_event_and_undo(plan, event, data.get("lasts"))


class DeviceFaultForm(StepForm):
    title = "Fail a device"
    purpose = "One of a node's GPUs or NPUs becomes unhealthy."
    choice_field = "target"

    target = forms.ChoiceField(label="Node")
    device = forms.IntegerField(initial=0, min_value=0, label="Device number")
    resource = SuggestingField("Resource", help_text="Only for a node with several kinds of accelerator.")
    level = forms.ChoiceField(label="State", choices={"unhealthy": "Unhealthy", "subhealthy": "Sub-healthy (Ascend)"})
    at = _AT
    lasts = _LASTS

    @classmethod
    def values_of(cls, step: Step, text: ScenarioText) -> dict[str, Any] | None:
        if not (event := event_of(step, "fault")) or not (fault := event.fault) or len(fault.devices) > 1:
            return None
        values = {"device": fault.devices[0], "resource": fault.resource, "level": fault.level}
        return values | {"target": event.target, "at": event.at}

    def choices(self, snapshot: Snapshot) -> list[snapshot_choices.Choice]:
        set_suggestions(self.fields["resource"], snapshot_choices.extended_resources(snapshot))
        return snapshot_choices.nodes(snapshot, with_devices=True)

    def added_to(self, plan: Scenario) -> Scenario:
        data = self.cleaned_data
        fault = Fault(devices=(data["device"],), level=data["level"], resource=data["resource"])
        for node in cluster_of(self.source).nodes if self.source else ():
            if node.name == data["target"]:
                faulty_resource(node.name, node.allocatable, fault)
        event = TimedEvent(at=data["at"], action="fault", target=data["target"], fault=fault)
        return _with_event_and_undo(plan, event, data.get("lasts"))


class WorkloadEventForm(StepForm):
    title = "End or scale a workload"
    purpose = "It finishes, crashes, is deleted or is scaled."
    choice_field = "workload"

    workload = forms.ChoiceField(required=False)
    other = forms.CharField(
        required=False, label="Or another name", help_text="A pod, or a workload of this scenario, as namespace/name."
    )
    action = forms.ChoiceField(
        label="Event", choices={"finish": "Finishes", "crash": "Crashes", "delete": "Is deleted", "scale": "Is scaled"}
    )
    replicas = forms.IntegerField(required=False, min_value=0, label="Scaled to")
    at = _AT

    @classmethod
    def values_of(cls, step: Step, text: ScenarioText) -> dict[str, Any] | None:
        if not (event := event_of(step, "scale", *get_args(PodAction))):
            return None
        replicas = event.replicas if event.action == "scale" else None
        return {"workload": event.target, "action": event.action, "replicas": replicas, "at": event.at}

    def choices(self, snapshot: Snapshot) -> list[snapshot_choices.Choice]:
        return snapshot_choices.workloads(snapshot)

    def label_of_unknown(self, name: str) -> str:
        """A step may name a pod, or a workload that the scenario adds."""
        return name if name == self.fields["workload"].initial else super().label_of_unknown(name)

    def added_to(self, plan: Scenario) -> Scenario:
        data = self.cleaned_data
        if not (target := data["other"] or data["workload"]):
            raise InputError("Choose a workload, or name one.", place="other")
        if (data["action"] == "scale") != (data["replicas"] is not None):
            raise InputError("Give a number for scaling, and only for scaling.", place="replicas")
        event = TimedEvent(at=data["at"], action=data["action"], target=target, replicas=data["replicas"] or 0)
        return with_events(plan, event)


class RestartForm(StepForm):
    title = "Restart the scheduler"
    purpose = "It forgets all that it held only in memory."
    edits = ("restart",)

    at = _AT

    def added_to(self, plan: Scenario) -> Scenario:
        return with_events(plan, TimedEvent(at=self.cleaned_data["at"], action="restart", target="scheduler"))


class DeschedulerForm(StepForm):
    title = "Run a descheduler"
    purpose = "Evict from crowded nodes, or empty the quiet ones."

    strategy = forms.ChoiceField(
        choices={
            "LowNodeUtilization": "LowNodeUtilization: move pods from crowded nodes to quiet ones",
            "HighNodeUtilization": "HighNodeUtilization: empty the quiet nodes",
        }
    )
    low = forms.IntegerField(initial=25, min_value=0, max_value=100, label="Quiet: CPU and memory requested up to (%)")
    high = forms.IntegerField(initial=65, min_value=0, max_value=100, label="Crowded: either requested over (%)")
    interval = DurationField("5m", required=False, label="A pass every")
    policy = CodeField(
        required=False,
        rows=6,
        label="Or paste a policy",
        help_text="A DeschedulerPolicy, in place of the choices above.",
    )

    @classmethod
    def values_of(cls, step: Step, text: ScenarioText) -> dict[str, Any] | None:
        if step.field != "descheduler":
            return None
        policy = text.policy_text()
        return (_choices_of(policy) or {"policy": policy}) | {"interval": text.plan.descheduler_interval}

    def added_to(self, plan: Scenario) -> Scenario:
        data = self.cleaned_data
        check_text(data["policy"], "pasted text")
        if data["interval"] is not None and data["interval"] < 1:
            raise InputError("It must be at least 1s.", place="interval")
        text = data["policy"] if data["policy"].strip() else _policy(data["strategy"], data["low"], data["high"])
        if self.step and text == self.fields["policy"].initial:
            text = self.step.value[0]
        return structs.replace(plan, descheduler=text, descheduler_interval=data["interval"])


def _policy(strategy: str, low: int, high: int) -> str:
    arguments = {"thresholds": dict.fromkeys(("cpu", "memory"), low)}
    if strategy == "LowNodeUtilization":
        arguments["targetThresholds"] = dict.fromkeys(("cpu", "memory"), high)
    profile = {
        "name": "default",
        "pluginConfig": [{"name": strategy, "args": arguments}],
        "plugins": {"balance": {"enabled": [strategy]}},
    }
    policy = {"apiVersion": "descheduler/v1alpha2", "kind": "DeschedulerPolicy", "profiles": [profile]}
    return yaml.dump(policy, Dumper=Dumper, sort_keys=False)


def _choices_of(policy: str) -> dict[str, Any] | None:
    """The form's values that would produce exactly this policy, if there are such."""
    try:
        plugin = parse_documents(policy, "")[0]["profiles"][0]["pluginConfig"][0]
        low, high = plugin["args"]["thresholds"]["cpu"], plugin["args"].get("targetThresholds", {}).get("cpu", 65)
        choices = {"strategy": plugin["name"], "low": int(low), "high": int(high)}
    except (InputError, LookupError, TypeError, ValueError):
        return None
    return choices if _policy(**choices) == policy else None


class TraceForm(StepForm):
    title = "Replay a trace"
    purpose = "Jobs from a CSV file, for waiting times and makespan."

    file = forms.FileField(
        required=False,
        label="CSV file",
        help_text="A row for each job. Columns: arrival and duration, and any of name, namespace, queue, pods, "
        "min_available, priority_class, tolerations, node_selector, and cpu, memory and gpu for each pod.",
    )
    text = CodeField(required=False, rows=8, label="Or its text", help_text="A file replaces it.")

    @classmethod
    def values_of(cls, step: Step, text: ScenarioText) -> dict[str, Any] | None:
        return {"text": step.value} if step.field == "trace" else None

    def added_to(self, plan: Scenario) -> Scenario:
        file, text = self.cleaned_data["file"], self.cleaned_data["text"]
        if not file and not text.strip():
            raise InputError("Choose a file, or paste its text.", place="file")
        name, text = (file.name, read_text(file.name, file)) if file else ("pasted text", text)
        check_text(text, name)
        read_jobs(text, name)
        return structs.replace(plan, trace=text)


class ClockForm(StepForm):
    title = "Set the clock"
    purpose = "When the run stops, and how long pods take to be ready."

    until = DurationField("30m", required=False, label="Stop after", help_text="Otherwise it runs until it settles.")
    startup = DurationField("0s", required=False, label="Pods are ready after", help_text="From being bound.")

    @classmethod
    def values_of(cls, step: Step, text: ScenarioText) -> dict[str, Any] | None:
        return {step.field: step.value} if step.field in ("until", "startup") else None

    def edit(self, step: Step, values: dict[str, Any]) -> None:
        """`until` and `startup` are separate steps, so only the edited one is shown."""
        super().edit(step, values)
        del self.fields["startup" if step.field == "until" else "until"]

    def added_to(self, plan: Scenario) -> Scenario:
        times = {name: self.cleaned_data.get(name) for name in ("until", "startup")}
        return structs.replace(plan, **{name: seconds for name, seconds in times.items() if seconds is not None})
