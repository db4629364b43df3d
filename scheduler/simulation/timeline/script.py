"""Plays a scenario's events and its trace."""

from collections.abc import Callable
from functools import partial

from scheduler.controllers.devices import DeviceFaults
from scheduler.controllers.drains import Drains
from scheduler.controllers.node_lifecycle import NodeLifecycle
from scheduler.controllers.submissions import Submissions
from scheduler.controllers.usage import UsageTracker
from scheduler.controllers.workloads import WorkloadManager
from scheduler.errors import InputError
from scheduler.formats.objects.metadata import namespaced_key
from scheduler.formats.validation import did_you_mean, errors_at
from scheduler.framework.clock import Timer
from scheduler.framework.handle import Handle
from scheduler.model.events import TimedEvent
from scheduler.model.pods import Pod, group_key
from scheduler.model.quantities import is_accelerator
from scheduler.scenario.event_targets import nodes_named
from scheduler.scenario.job_traces import job_manifest, read_jobs
from scheduler.scenario.schema import Scenario
from scheduler.simulation.timeline.recorder import Recorder
from scheduler.workloads.base import WITHDRAWN


class Script:
    def __init__(self, handle: Handle, restart_scheduler: Callable[[], None]) -> None:
        self.total = self.played = 0
        self.last_event_at = 0.0
        self._timers: list[Timer] = []
        self._handle, self._restart_scheduler = handle, restart_scheduler
        self._workloads, self._drains = handle.controller(WorkloadManager), handle.controller(Drains)
        self._nodes = {node.name: node for node in handle.state.nodes.list}
        lifecycle = handle.controller(NodeLifecycle)
        self._on_nodes: dict[str, Callable[[str], None]] = {
            "fail": lifecycle.fail,
            "recover": lifecycle.recover,
            "out_of_service": lifecycle.put_out_of_service,
            "cordon": self._drains.cordon,
            "uncordon": self._drains.uncordon,
            "drain": self._drains.drain,
        }

    def schedule(self, scenario: Scenario) -> None:
        self._timers = [self._add(event, f"events[{index}]") for index, event in enumerate(scenario.events)]
        if scenario.trace:
            self._schedule_trace(scenario.trace)

    def replace(self, index: int, event: TimedEvent) -> None:
        """Play this event in place of one that is still to come, at that one's time."""
        self._timers[index].action = partial(self._play, event, f"events[{index}]")

    def _schedule_trace(self, text: str) -> None:
        handle = self._handle
        trace, nodes = read_jobs(text, "scenario"), handle.state.nodes
        offered = {name for node in nodes.list for name in node.allocatable if is_accelerator(name)}
        accelerator = max(sorted(offered), key=lambda name: nodes.allocatable[name].sum(), default="nvidia.com/gpu")
        if len(offered) > 1 and any("gpu" in job.requests for job in trace.jobs):
            handle.assume(f"The trace's GPUs are taken to be {accelerator}, of which the cluster has most.")
        if trace.unread:
            handle.assume(f"These columns of the trace are not read: {', '.join(trace.unread):.300}.")
        if sizes := trace.unread_sizes:
            advice = "Name a column cpu, memory or gpu for each pod's requests, and pods for their number."
            handle.assume(f"The jobs' size in {', '.join(sizes):.300}, which is not read. {advice}", decisive=True)
        for job in trace.jobs:
            manifest = job_manifest(job, handle.config.id.name, accelerator)
            event = TimedEvent(at=job.arrival, action="submit", manifests=(manifest,), duration=job.duration)
            self._add(event, f"trace, job {job.name}")

    def _add(self, event: TimedEvent, place: str) -> Timer:
        self.total += 1
        self.last_event_at = max(self.last_event_at, event.at)
        return self._handle.clock.at(event.at, partial(self._play, event, place))

    def _play(self, event: TimedEvent, place: str) -> None:
        handle = self._handle
        handle.reset_step_limit()
        self.played += 1
        with errors_at(place, "scenario"):
            if event.action in self._on_nodes:
                for name in nodes_named(self._nodes, event.target):
                    self._on_nodes[event.action](name)
            elif event.fault:
                for name in nodes_named(self._nodes, event.target):
                    handle.controller(DeviceFaults).fail(name, event.fault)
            elif event.action == "submit":
                handle.submissions.submit(event.manifests, event.duration)
            elif event.action == "usage":
                for target, usage in event.usage.items():
                    for name in nodes_named(self._nodes, target):
                        handle.controller(UsageTracker).set(name, usage)
            elif event.action == "restart":
                self._restart_scheduler()
            else:
                self._on_workload(event, namespaced_key(event.target))

    def _on_workload(self, event: TimedEvent, key: str) -> None:
        """The key is looked up as a pod's, then as a workload's, then as a PodGroup's."""
        handle, state = self._handle, self._handle.state
        workloads = self._workloads.named(key)
        if event.action == "scale" and workloads:
            handle.record_event("scaled", detail=f"{key} to {event.replicas}")
            # A LeaderWorkerSet is scaled by its StatefulSet of leaders, which has its name.
            workloads = [workload for workload in workloads if workload.key == key][:1] or workloads
            # A Deployment scales the ReplicaSet that it is rolling out, which is its newest.
            workloads[-1].scale(max(event.replicas - sum(workload.replicas for workload in workloads[:-1]), 0))
            handle.controller(Recorder).review(key)
        elif event.action == "scale" and handle.controller(Submissions).scale_from_zero(key, event.replicas):
            handle.record_event("scaled", detail=f"{key} to {event.replicas}")
        elif event.action != "scale" and key in state.pods:
            self._on_pods(event, [state.pods[key]])
        elif workloads and event.action == "delete":
            self._workloads.delete(key)
        elif workloads:
            if running := [pod for workload in workloads for pod in workload.live() if handle.pods.node_of(pod)]:
                self._on_pods(event, running)
            else:
                self._skip(event, key, "was not running")
        elif key in state.groups and event.action != "scale":
            self._on_pods(event, [pod for pod in state.pods.values() if group_key(pod) == key])
            if event.action == "delete":
                self._workloads.drop_group(key)
        else:
            pods = (*state.cluster.pods, *state.uncreated_pods)
            known = {*(pod.key for pod in pods), *state.created, *self._workloads.names}
            if key in known and event.action != "scale":
                self._skip(event, key, "did not exist at the time")
                return
            kind = "workload that can be scaled, by the name" if event.action == "scale" else "pod or workload"
            cause = f"at this time there is no {kind} {key:.300}{did_you_mean(key, known)}"
            raise InputError(cause, place=event.action)

    def _on_pods(self, event: TimedEvent, pods: list[Pod]) -> None:
        handle = self._handle
        for pod in pods:
            node = handle.pods.node_of(pod)
            if event.action == "delete":
                handle.pods.delete(pod, "the scenario deleted it" if self._workloads.of(pod) else WITHDRAWN)
            elif not handle.pods.current(pod):
                continue
            elif node is None:
                self._skip(event, pod.key, "was not running")
            elif event.action == "finish":
                handle.nodes.when_responsive(node, partial(handle.pods.finish, pod))
            elif pod.template.restart_policy == "Never":
                handle.nodes.when_responsive(node, partial(handle.pods.finish, pod, "Failed", "it crashed"))
            else:
                handle.record_event("crashed", pod.key, node, "the kubelet restarts its containers where they are")
                if (workload := self._workloads.of(pod)) and not workload.outcome:
                    workload.restarted(pod)

    def _skip(self, event: TimedEvent, key: str, why: str) -> None:
        self._handle.record_event("skipped", key, detail=f"{event.action}: it {why}")
        self._handle.assume(f"An event `{event.action}` did nothing to these, as each {why}.", [key])
