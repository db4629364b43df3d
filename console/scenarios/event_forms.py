"""The forms of the steps that happen over time."""

import re
from collections import Counter

import yaml
from django import forms
from msgspec import structs

from console.clusters.contents import cluster_of
from console.clusters.models import Snapshot
from console.pages.fields import CodeField
from console.scenarios.forms import DurationField, StepForm, with_events, workload_choice
from console.texts import check_text, read_text
from scheduler.errors import InputError
from scheduler.snapshot.events import Action, Fault, TimedEvent
from scheduler.snapshot.job_traces import read_jobs
from scheduler.snapshot.scenario import Scenario
from scheduler.snapshot.targets import faulty_resource, nodes_named
from scheduler.snapshot.yaml_scalars import Dumper

# Labels by which nodes share their fate.
_DOMAIN = re.compile(r"zone|region|rack|pool|superpod|nodegroup", re.IGNORECASE)
_UNDOING: dict[str, Action] = {"fail": "recover", "cordon": "uncordon", "drain": "uncordon", "fault": "recover"}


def _time() -> DurationField:
    return DurationField(initial="1m", label="Time", help_text="From the start of the run: 30s, 5m or 1h30m.")


def _undone(event: TimedEvent, after: float | None) -> list[TimedEvent]:
    if after is None:
        return [event]
    if event.action not in _UNDOING:
        raise InputError("Only a failure, a cordon or a drain can be undone.", place="lasts")
    return [event, TimedEvent(at=event.at + after, action=_UNDOING[event.action], target=event.target)]


class NodeEventForm(StepForm):
    title = "Fail or drain nodes"
    purpose = "A node or a zone fails, recovers, or is cordoned or drained."
    picks = "target"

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
    at = _time()
    lasts = DurationField("never", required=False, label="Back after", help_text="How long it lasts, such as 20m.")

    def choices(self, snapshot: Snapshot) -> list[tuple[str, str]]:
        nodes = cluster_of(snapshot).nodes
        keys = {key for key in {key for node in nodes for key in node.labels} if _DOMAIN.search(key)}
        sizes = Counter((key, node.labels[key]) for node in nodes for key in keys & node.labels.keys())
        domains = [
            (f"{key}={value}", f"{key.rpartition('/')[2]} {value} ({size:,} node{'s' * (size > 1)})")
            for (key, value), size in sorted(sizes.items())
        ]
        singly = super().choices(snapshot)
        # Where the list will be cut short, the few domains come first.
        return singly + domains if len(singly) <= 50 else domains + singly

    def added_to(self, plan: Scenario) -> Scenario:
        data = self.cleaned_data
        event = TimedEvent(at=data["at"], action=data["action"], target=data["target"])
        return with_events(plan, *_undone(event, data["lasts"]))


class DeviceFaultForm(StepForm):
    title = "Fail a device"
    purpose = "One of a node's GPUs or NPUs becomes unhealthy."
    picks = "target"

    target = forms.ChoiceField(label="Node")
    device = forms.IntegerField(initial=0, min_value=0, label="Device number")
    level = forms.ChoiceField(label="State", choices={"unhealthy": "Unhealthy", "subhealthy": "Sub-healthy (Ascend)"})
    at = _time()
    lasts = DurationField("never", required=False, label="Back after", help_text="How long it lasts, such as 20m.")

    def choices(self, snapshot: Snapshot) -> list[tuple[str, str]]:
        self._nodes = {node.name: node for node in cluster_of(snapshot).nodes}
        return sorted(
            (name, name) for name, node in self._nodes.items() if any("/" in each for each in node.allocatable)
        )

    def added_to(self, plan: Scenario) -> Scenario:
        data = self.cleaned_data
        fault = Fault(devices=(data["device"],), level=data["level"])
        for name in nodes_named(self._nodes, data["target"]):
            faulty_resource(name, self._nodes[name].allocatable, fault)
        event = TimedEvent(at=data["at"], action="fault", target=data["target"], fault=fault)
        return with_events(plan, *_undone(event, data["lasts"]))


class WorkloadEventForm(StepForm):
    title = "End or scale a workload"
    purpose = "It finishes, crashes, is deleted or is scaled."
    picks = "workload"

    workload = forms.ChoiceField(required=False)
    other = forms.CharField(
        required=False, label="Or another name", help_text="A pod, or a workload of this scenario, as namespace/name."
    )
    action = forms.ChoiceField(
        label="Event", choices={"finish": "Finishes", "crash": "Crashes", "delete": "Is deleted", "scale": "Is scaled"}
    )
    replicas = forms.IntegerField(required=False, min_value=0, label="Scaled to")
    at = _time()

    def choices(self, snapshot: Snapshot) -> list[tuple[str, str]]:
        return [workload_choice(workload) for workload in snapshot.summary["workloads"]]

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

    at = _time()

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

    def added_to(self, plan: Scenario) -> Scenario:
        data = self.cleaned_data
        check_text(data["policy"], "pasted text")
        if data["interval"] is not None and data["interval"] < 1:
            raise InputError("It must be at least 1s.", place="interval")
        text = data["policy"] if data["policy"].strip() else self._policy()
        return structs.replace(plan, descheduler=text, descheduler_interval=data["interval"])

    def _policy(self) -> str:
        data, name = self.cleaned_data, self.cleaned_data["strategy"]
        arguments = {"thresholds": dict.fromkeys(("cpu", "memory"), data["low"])}
        if name == "LowNodeUtilization":
            arguments["targetThresholds"] = dict.fromkeys(("cpu", "memory"), data["high"])
        profile = {
            "name": "default",
            "pluginConfig": [{"name": name, "args": arguments}],
            "plugins": {"balance": {"enabled": [name]}},
        }
        policy = {"apiVersion": "descheduler/v1alpha2", "kind": "DeschedulerPolicy", "profiles": [profile]}
        return yaml.dump(policy, Dumper=Dumper, sort_keys=False)


class TraceForm(StepForm):
    title = "Replay a trace"
    purpose = "Jobs from a CSV file, for waiting times and makespan."

    file = forms.FileField(
        label="CSV file",
        help_text="A row for each job. Columns: arrival and duration, and any of name, namespace, queue, pods, "
        "min_available, priority_class, tolerations, node_selector, and cpu, memory and gpu for each pod.",
    )

    def added_to(self, plan: Scenario) -> Scenario:
        file = self.cleaned_data["file"]
        text = read_text(file.name, file)
        read_jobs(text, file.name)
        return structs.replace(plan, trace=text)


class ClockForm(StepForm):
    title = "Set the clock"
    purpose = "When the run stops, and how long pods take to be ready."

    until = DurationField("30m", required=False, label="Stop after", help_text="Otherwise it runs until it settles.")
    startup = DurationField("0s", required=False, label="Pods are ready after", help_text="From being bound.")

    def added_to(self, plan: Scenario) -> Scenario:
        return structs.replace(plan, **{name: each for name, each in self.cleaned_data.items() if each is not None})
