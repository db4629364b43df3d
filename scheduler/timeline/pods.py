"""Pods coming, starting, ending and going, as the API server and the kubelets have it."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import cached_property, partial
from itertools import count
from typing import TYPE_CHECKING

from msgspec.structs import replace

from scheduler.model.log import Op, Step
from scheduler.model.pods import Pod
from scheduler.model.result import Event, Eviction
from scheduler.snapshot.builders.metadata import made_uid
from scheduler.snapshot.draft import group_key
from scheduler.snapshot.expansion import NEW_VOLUMES
from scheduler.snapshot.moving import replacement
from scheduler.timeline.clock import Timer

if TYPE_CHECKING:
    from scheduler.timeline.loop import Timeline

_OVERDUE_SECONDS = 60
_OVERDUE = "These pods are Terminating well past their grace period. Whatever holds them is taken to let go at once."
_UNREADY_KUBELET = (
    "Why a node reports that it is not ready. Its kubelet is taken to stop these pods, which it cannot if its "
    "container runtime is down."
)


class PodLifecycle:
    """Each method takes a pod as it was at any time, and does nothing if that very pod has gone."""

    def __init__(self, timeline: "Timeline") -> None:
        self._timeline, self._state = timeline, timeline.state
        self._serial = count(1)
        self.disrupted: set[tuple[str, str]] = set()
        """By key and uid, those that were evicted, and so have the condition DisruptionTarget."""
        self._timers: dict[str, list[Timer]] = defaultdict(list)
        self._awaited: dict[str, Pod] = {}
        """What each pod that awaits its group's admission replaces."""

    def current(self, pod: Pod) -> Pod | None:
        """The pod as it is now. None if it has gone, even if another has its name."""
        found = self._state.pods.get(pod.key)
        return found if found and found.uid == pod.uid else None

    def node_of(self, pod: Pod) -> str | None:
        """Where it holds room."""
        row = self._state.where.get(pod.key, self._state.evicted.get(pod.key))
        return None if row is None else self._state.nodes.names[row]

    def on(self, node: str) -> list[Pod]:
        state = self._state
        return [state.pods[key] for key in state.residents[state.nodes.row[node]]]

    def like(self, pod: Pod, name: str = "") -> Pod:
        """A new pod from the same template, with the same name unless given another. It brings the same load."""
        name = name or pod.name
        key = f"{pod.template.namespace}/{name}"
        return replace(
            replacement(pod),
            key=key,
            name=name,
            uid=made_uid("Pod", f"{key}/{self._timeline.options.seed}/{next(self._serial)}"),
            created=self._timeline.stamp,
            usage=self._timeline.load.of(pod),
        )

    def create(self, pod: Pod, replaces: Pod | None = None) -> None:
        pod = self._state.create(self._timeline.submissions.grouped(pod))
        self._created(pod, replaces)
        if node := self.node_of(pod):
            self._placed(pod, node)
        self._timeline.wake()

    def create_once_admitted(self, pod: Pod, replaces: Pod | None = None) -> None:
        """As job controllers do: no pod is made while its PodGroup is Pending."""
        group = self._state.groups.get(group_key(pod))
        if group is None or group.phase != "Pending" or not self._timeline.engine.serves(pod):
            self.create(pod, replaces)
            return
        self._state.groups[group.key] = replace(group, unborn=(*group.unborn, pod))
        if replaces:
            self._awaited[pod.key] = replaces
        self._timeline.wake()

    def delete(self, pod: Pod, cause: str, *, grace: float | None = None, kind: str = "deleted") -> None:
        """Delete it, whatever its budget. It takes all of its grace period, and for ever on a silent node.

        A `grace` of 0 is by force, which also removes a pod that is already Terminating.
        """
        timeline, found = self._timeline, self.current(pod)
        if found is None:
            return
        node, seconds = self.node_of(found), found.template.grace if grace is None else grace
        at_once = node is None or seconds <= 0
        if found.template.terminating:
            if at_once:
                self.remove(found)
            return
        timeline.note(kind, found.key, node, cause)
        if kind == "evicted":
            self.disrupted.add((found.key, found.uid))
        if node is None or at_once:
            self._state.delete(found)
        else:
            self._cancel(found)
            self._state.terminate(found)
            self.by_kubelet(seconds, found, node, self._stop)
        for each in timeline.controllers:
            each.pod_deleted(found, cause)
        if at_once:
            self._gone(found, node)
        timeline.wake()

    def evict(self, pod: Pod, reason: str, *, rule: str = "", budgets: bool = True, grace: float | None = None) -> bool:
        """Ask the eviction API, and return whether the budgets let it go. It is listed among the run's evictions."""
        found = self.current(pod)
        if found is None or found.template.terminating:
            return True
        if budgets and self._timeline.budgets.refusal(found):
            return False
        if node := self.node_of(found):
            self._state.evictions.append(Eviction(pod=found.key, node=node, reason=reason, rule=rule))
        self.delete(found, f"{reason}: {rule}" if rule else reason, grace=grace, kind="evicted")
        return True

    def remove(self, pod: Pod) -> None:
        """A Terminating pod is gone."""
        if found := self.current(pod):
            node = self.node_of(found)
            self._state.delete(found)
            self._gone(found, node)
            self._timeline.wake()

    def finish(self, pod: Pod, phase: str = "Succeeded", cause: str = "") -> None:
        timeline, found = self._timeline, self.current(pod)
        if found is None or found.template.terminating or not (node := self.node_of(found)):
            return
        timeline.note("finished" if phase == "Succeeded" else "failed", found.key, node, cause)
        self._cancel(found)
        ended = self._state.finish(replace(found, node=node), phase)
        for each in timeline.controllers:
            each.pod_finished(ended, cause)
        timeline.wake()

    def set_ready(self, pod: Pod, ready: bool) -> None:
        found = self.current(pod)
        if found is None or found.finished or found.template.terminating or found.ready == ready:
            return
        self._state.set_ready(replace(found, ready_changed=self._timeline.now), ready)
        for each in self._timeline.controllers:
            (each.pod_ready if ready else each.pod_unready)(self._state.pods.get(found.key, found))
        self._timeline.clock.changed()

    def after(self, seconds: float, pod: Pod, action: Callable[[], object]) -> Timer:
        """A timer that goes when the pod does."""
        timer = self._timeline.clock.after(seconds, action)
        self._timers[pod.key].append(timer)
        return timer

    def by_kubelet(self, seconds: float, pod: Pod, node: str, action: Callable[[Pod], None]) -> Timer:
        """The same, for what must then wait until the node answers."""
        return self.after(seconds, pod, partial(self._timeline.nodes.once_up, node, partial(action, pod)))

    def start(self) -> None:
        """Let the snapshot's pods go on with what they were doing."""
        now = self._timeline.now
        for key, row in self._state.where.items():
            pod, node = self._state.pods[key], self._state.nodes.names[row]
            if pod.template.terminating:
                left = pod.template.grace if pod.grace_ends is None else pod.grace_ends - now
                is_overdue = left < -_OVERDUE_SECONDS
                if is_overdue and node in self._timeline.nodes.down:
                    # Its kubelet, silent or not, has shown that it cannot stop pods.
                    self._timeline.nodes.silent.add(node)
                self.by_kubelet(left, pod, node, self._stop)
                if is_overdue and node not in self._timeline.nodes.down:
                    self._timeline.assume(_OVERDUE, [key])
            else:
                self._set_deadline(pod, node, now if pod.started is None else pod.started)

    def follow(self, steps: Sequence[Step], evictions: Sequence[Eviction]) -> None:
        """Take in what the scheduler did in a cycle."""
        timeline, state = self._timeline, self._state
        own: list[Event] = getattr(timeline.engine, "events", [])
        said = defaultdict(list)
        for event in own:
            said[event.pod].append(event)
        own.clear()
        undone = {key: index for index, (op, key, *_) in enumerate(steps) if op is Op.UNBIND}
        # Looked up first, as a controller that hears of one step may replace the pod of a later one.
        moves = [
            (op, state.pods.get(key) or state.created.get(key) or self._originals[key], row)
            for index, (op, key, row, *_) in enumerate(steps)
            if op in (Op.CREATE, Op.DELETE) or (op is Op.BIND and index > undone.get(key, -1))
        ]
        victims = [(each, state.pods[each.pod]) for each in evictions if each.pod in state.evicted]
        for op, pod, row in moves:
            if op is Op.CREATE:
                self._created(pod, self._awaited.pop(pod.key, None))
            elif op is Op.BIND:
                self._placed(pod, state.nodes.names[row])
            else:
                told = said.pop(pod.key, [])
                for event in told:
                    timeline.note(event.kind, event.pod, event.node, event.detail)
                for controller in timeline.controllers:
                    controller.pod_deleted(pod, told[-1].kind if told else "deleted by the scheduler")
                self._gone(pod, told[-1].node if told else None)
        for event in (each for events in said.values() for each in events):
            timeline.note(event.kind, event.pod, event.node, event.detail)
        for each, victim in victims:
            if victim.template.terminating:
                state.restore(victim)
            self.delete(victim, f"{each.reason}, for {each.by}" if each.by else each.reason, kind="evicted")
        if moves:
            timeline.clock.changed()

    @cached_property
    def _originals(self) -> dict[str, Pod]:
        return {pod.key: pod for pod in self._state.cluster.pods}

    def _created(self, pod: Pod, replaces: Pod | None) -> None:
        if pod.template.ephemeral_volumes:
            self._timeline.assume(NEW_VOLUMES, [pod.key], decisive=True)
        self._timeline.note("created", pod.key, None, f"in place of {replaces.key}" if replaces else "")
        for each in self._timeline.controllers:
            each.pod_created(pod, replaces)

    def _placed(self, pod: Pod, node: str) -> None:
        self._timeline.note("placed", pod.key, node)
        for each in self._timeline.controllers:
            each.pod_placed(pod, node)
        self.by_kubelet(0, pod, node, partial(self._admit, node))

    def _admit(self, node: str, pod: Pod) -> None:
        """A pod's startTime is when the kubelet takes it on, before its images are pulled."""
        found, now = self.current(pod), self._timeline.now
        if found is None or found.template.terminating:
            return
        self._set_deadline(pod, node, now)
        if startup := self._timeline.scenario.startup:
            self.by_kubelet(startup, pod, node, partial(self._run, now))
        else:
            self._run(now, pod)

    def _set_deadline(self, pod: Pod, node: str, started: float) -> None:
        if (seconds := pod.template.active_deadline_seconds) is not None:
            fail = partial(self.finish, phase="Failed", cause="it passed its activeDeadlineSeconds")
            timer = self.by_kubelet(started + seconds - self._timeline.now, pod, node, fail)
            if pod.started is not None:
                self._timeline.snapshot_deadlines.add(timer)

    def _run(self, start_time: float, pod: Pod) -> None:
        found = self.current(pod)
        if found and found.key in self._state.where and not found.template.terminating:
            started = self._state.start(replace(found, ready_changed=self._timeline.now), start_time)
            for each in self._timeline.controllers:
                each.pod_ready(started)
            self._timeline.clock.changed()

    def _stop(self, pod: Pod) -> None:
        if (found := self.current(pod)) and self.node_of(found) in self._timeline.nodes.down:
            self._timeline.assume(_UNREADY_KUBELET, [pod.key], decisive=True)
        self.remove(pod)

    def _gone(self, pod: Pod, node: str | None) -> None:
        self._cancel(pod)
        self._timeline.note("gone", pod.key, node)
        for each in self._timeline.controllers:
            each.pod_gone(pod)

    def _cancel(self, pod: Pod) -> None:
        for timer in self._timers.pop(pod.key, ()):
            timer.cancel()
