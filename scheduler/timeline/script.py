"""The scenario's own events."""

from functools import partial
from typing import TYPE_CHECKING

from scheduler.errors import InputError
from scheduler.model.pods import Pod
from scheduler.model.quantities import is_accelerator
from scheduler.snapshot.draft import group_key
from scheduler.snapshot.events import TimedEvent
from scheduler.snapshot.job_traces import job_manifest, read_jobs
from scheduler.snapshot.targets import nodes_named
from scheduler.snapshot.validation import suggest, within
from scheduler.timeline.workloads.base import WITHDRAWN

if TYPE_CHECKING:
    from scheduler.timeline.loop import Timeline


def schedule(timeline: "Timeline") -> None:
    script = _Script(timeline)
    for index, event in enumerate(timeline.scenario.events):
        script.add(event, f"events[{index}]")
    if timeline.scenario.trace:
        _schedule_trace(timeline, script)


def _schedule_trace(timeline: "Timeline", script: "_Script") -> None:
    trace, nodes = read_jobs(timeline.scenario.trace, "scenario"), timeline.state.nodes
    offered = {name for node in nodes.list for name in node.allocatable if is_accelerator(name)}
    accelerator = max(sorted(offered), key=lambda name: nodes.allocatable[name].sum(), default="nvidia.com/gpu")
    if len(offered) > 1 and any("gpu" in job.requests for job in trace.jobs):
        timeline.assume(f"The trace's GPUs are taken to be {accelerator}, of which the cluster has most.")
    if trace.unread:
        timeline.assume(f"These columns of the trace are not read: {', '.join(trace.unread):.300}.")
    if sizes := trace.unread_sizes:
        advice = "Name a column cpu, memory or gpu for each pod's requests, and pods for their number."
        timeline.assume(f"The jobs' size in {', '.join(sizes):.300}, which is not read. {advice}", decisive=True)
    for job in trace.jobs:
        manifest = job_manifest(job, timeline.config.id.name, accelerator)
        event = TimedEvent(at=job.arrival, action="submit", manifests=(manifest,), duration=job.duration)
        script.add(event, f"trace, job {job.name}")


class _Script:
    def __init__(self, timeline: "Timeline") -> None:
        self._timeline = timeline
        self._nodes = {node.name: node for node in timeline.state.nodes.list}
        self._on_nodes = {
            "fail": timeline.nodes.fail,
            "recover": timeline.nodes.recover,
            "out_of_service": timeline.nodes.put_out_of_service,
            "cordon": timeline.drains.cordon,
            "uncordon": timeline.drains.uncordon,
            "drain": timeline.drains.drain,
        }

    def add(self, event: TimedEvent, place: str) -> None:
        self._timeline.scripted += 1
        self._timeline.clock.at(event.at, partial(self._play, event, place))

    def _play(self, event: TimedEvent, place: str) -> None:
        timeline = self._timeline
        timeline.progressed()
        timeline.played += 1
        with within(place, "scenario"):
            if event.action in self._on_nodes:
                names = nodes_named(self._nodes, event.target)
                # kubectl cordons every node before it evicts from any.
                for name in names if event.action == "drain" else ():
                    timeline.drains.cordon(name)
                for name in names:
                    self._on_nodes[event.action](name)
            elif event.fault:
                for name in nodes_named(self._nodes, event.target):
                    timeline.devices.fail(name, event.fault)
            elif event.action == "submit":
                timeline.submissions.submit(event.manifests, event.duration)
            elif event.action == "usage":
                for target, usage in event.usage.items():
                    for name in nodes_named(self._nodes, target):
                        timeline.load.set(name, usage)
            elif event.action == "restart":
                timeline.restart()
            else:
                self._on_workload(event, event.target if "/" in event.target else f"default/{event.target}")

    def _on_workload(self, event: TimedEvent, key: str) -> None:
        """A name is a pod's, or else a workload's, or else a PodGroup's."""
        timeline, state = self._timeline, self._timeline.state
        workloads = timeline.workloads.named(key)
        if event.action == "scale" and workloads:
            timeline.note("scaled", detail=f"{key} to {event.replicas}")
            # Of a Deployment's ReplicaSets, the one that it is rolling out.
            workloads[-1].scale(max(event.replicas - sum(each.replicas for each in workloads[:-1]), 0))
            timeline.recorder.review(key)
        elif event.action == "scale" and timeline.submissions.scale_from_zero(key, event.replicas):
            timeline.note("scaled", detail=f"{key} to {event.replicas}")
        elif event.action != "scale" and key in state.pods:
            self._on_pods(event, [state.pods[key]])
        elif workloads and event.action == "delete":
            timeline.workloads.delete(key)
        elif workloads:
            if running := [pod for each in workloads for pod in each.live() if timeline.pods.node_of(pod)]:
                self._on_pods(event, running)
            else:
                self._skip(event, key, "was not running")
        elif key in state.groups and event.action != "scale":
            self._on_pods(event, [pod for pod in state.pods.values() if group_key(pod) == key])
            if event.action == "delete":
                timeline.workloads.drop_group(key)
        elif key in (known := self._known()) and event.action != "scale":
            self._skip(event, key, "did not exist at the time")
        else:
            kind = "workload that can be scaled, by the name" if event.action == "scale" else "pod or workload"
            raise InputError(f"at this time there is no {kind} {key:.300}{suggest(key, known)}", place=event.action)

    def _on_pods(self, event: TimedEvent, pods: list[Pod]) -> None:
        timeline = self._timeline
        for pod in pods:
            node = timeline.pods.node_of(pod)
            if event.action == "delete":
                timeline.pods.delete(pod, "the scenario deleted it" if timeline.workloads.of(pod) else WITHDRAWN)
            elif not timeline.pods.current(pod):
                continue
            elif node is None:
                self._skip(event, pod.key, "was not running")
            elif event.action == "finish":
                timeline.nodes.once_up(node, partial(timeline.pods.finish, pod))
            elif pod.template.restart_policy == "Never":
                timeline.nodes.once_up(node, partial(timeline.pods.finish, pod, "Failed", "it crashed"))
            else:
                timeline.note("crashed", pod.key, node, "the kubelet restarts its containers where they are")
                if (workload := timeline.workloads.of(pod)) and not workload.outcome:
                    workload.restarted(pod)

    def _skip(self, event: TimedEvent, key: str, why: str) -> None:
        self._timeline.note("skipped", key, detail=f"{event.action}: it {why}")
        self._timeline.assume(f"An event `{event.action}` did nothing to these, as each {why}.", [key])

    def _known(self) -> set[str]:
        state = self._timeline.state
        unborn = (pod.key for group in state.groups.values() for pod in group.unborn)
        return {*(pod.key for pod in state.cluster.pods), *state.created, *unborn, *self._timeline.workloads.names}
