"""Creating, starting, finishing and deleting pods, as the API server and the kubelets do."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import cached_property, partial
from itertools import chain, count

from msgspec.structs import replace

from scheduler.controllers.usage import UsageTracker
from scheduler.formats.objects.metadata import synthetic_uid
from scheduler.framework.clock import Timer
from scheduler.framework.controller import Controller
from scheduler.framework.handle import Handle
from scheduler.model.log import Op, Step
from scheduler.model.pods import Pod, group_key
from scheduler.model.result import Eviction
from scheduler.scenario.rescheduling import replacement_pod

_MOVES = frozenset({Op.CREATE, Op.REFUSE, Op.DELETE, Op.BIND, Op.UNBIND})
_OVERDUE_SECONDS = 60
_OVERDUE = "These pods are Terminating well past their grace period. They are taken to be removed at once."
_UNREADY_KUBELET = (
    "Why a node reports that it is not ready. Its kubelet is taken to stop these pods, which it cannot if its "
    "container runtime is down."
)


class PodLifecycle(Controller):
    """Each method accepts any earlier copy of a pod, and does nothing if the pod with that uid has gone."""

    order = 0

    def __init__(self, handle: Handle, startup_seconds: float) -> None:
        self._handle, self._state = handle, handle.state
        self._startup_seconds = startup_seconds
        self._serial = count(1)
        self.setbacks = 0
        self.disrupted: set[tuple[str, str]] = set()
        """The key and uid of each evicted pod. These have the condition DisruptionTarget."""
        self._timers: dict[str, list[Timer]] = defaultdict(list)
        self._awaited: dict[str, Pod] = {}
        """For each pod that awaits its group's admission, the pod that it replaces."""

    def current(self, pod: Pod) -> Pod | None:
        """The pod as it is now. None if it has gone, even if another has its name."""
        found = self._state.pods.get(pod.key)
        return found if found and found.uid == pod.uid else None

    def node_of(self, pod: Pod) -> str | None:
        """The node on which the pod holds resources."""
        row = self._state.where.get(pod.key, self._state.evicted.get(pod.key))
        return None if row is None else self._state.nodes.names[row]

    def on(self, node: str) -> list[Pod]:
        state = self._state
        return [state.pods[key] for key in state.pods_on_node[state.nodes.row[node]]]

    def like(self, pod: Pod, name: str = "") -> Pod:
        """A new pod with this one's template and measured usage, and its name unless given another."""
        name = name or pod.name
        key = f"{pod.template.namespace}/{name}"
        return replace(
            replacement_pod(pod),
            key=key,
            name=name,
            uid=synthetic_uid("Pod", f"{key}/{self._handle.options.seed}/{next(self._serial)}"),
            created=self._handle.creation_timestamp,
            usage=self._handle.controller(UsageTracker).of(pod),
        )

    def create(self, pod: Pod, replaces: Pod | None = None) -> None:
        """A pod that the API server refuses is announced too. It stays in `State.refused` until a retry succeeds."""
        if pod.start_rule:
            self._state.deferred[pod.key] = pod
            self._handle.wake()
            return
        pod = self._state.submit(self._handle.submissions.with_group(pod))
        self._created(pod, replaces)
        self.announce(pod)

    def announce(self, pod: Pod) -> None:
        """Hand a pod that has just been created to the scheduler, or to its kubelet if it names a node."""
        if node := self.node_of(pod):
            self._placed(pod, node)
        self._handle.wake()

    def create_once_admitted(self, pod: Pod, replaces: Pod | None = None) -> None:
        """Create the pod once its PodGroup is no longer Pending, as job controllers do."""
        group = self._state.groups.get(group_key(pod))
        if group is None or group.phase != "Pending" or not self._handle.scheduler.serves(pod):
            self.create(pod, replaces)
            return
        self._state.groups[group.key] = replace(group, uncreated_pods=(*group.uncreated_pods, pod))
        if replaces:
            self._awaited[pod.key] = replaces
        self._handle.wake()

    def delete(self, pod: Pod, cause: str, *, grace: float | None = None, kind: str = "deleted") -> None:
        """Delete the pod regardless of budgets. It is Terminating for its whole grace period, and for ever on a silent
        node. A `grace` of 0 deletes by force, which also removes a pod that is already Terminating.
        """
        handle, found = self._handle, self.current(pod)
        if found is None:
            return
        node, seconds = self.node_of(found), found.template.grace if grace is None else grace
        at_once = node is None or seconds <= 0
        if found.template.terminating:
            if at_once:
                self.remove(found)
            return
        handle.record_event(kind, found.key, node, cause)
        self.setbacks += 1
        if kind == "evicted":
            self.disrupted.add((found.key, found.uid))
        if node is None or at_once:
            self._state.delete(found)
        else:
            self._cancel(found)
            self._state.terminate(found)
            self.after_on_kubelet(seconds, found, node, self._stop)
        for controller in handle.controllers:
            controller.pod_deleted(found, cause)
        if at_once:
            self._gone(found, node)
        handle.wake()

    def evict(self, pod: Pod, reason: str, *, rule: str = "", budgets: bool = True, grace: float | None = None) -> bool:
        """Evict the pod through the eviction API and list it in the result. Return False if a budget refuses."""
        found = self.current(pod)
        if found is None or found.template.terminating:
            return True
        if budgets and self._handle.budgets.refusal(found):
            return False
        if node := self.node_of(found):
            self._state.evictions.append(Eviction(pod=found.key, node=node, reason=reason, rule=rule))
        self.delete(found, f"{reason}: {rule}" if rule else reason, grace=grace, kind="evicted")
        return True

    def remove(self, pod: Pod) -> None:
        """Remove a Terminating pod from the cluster."""
        if found := self.current(pod):
            node = self.node_of(found)
            self.setbacks += 1
            self._state.delete(found)
            self._gone(found, node)
            self._handle.wake()

    def finish(self, pod: Pod, phase: str = "Succeeded", cause: str = "") -> None:
        handle, found = self._handle, self.current(pod)
        if found is None or found.template.terminating or not (node := self.node_of(found)):
            return
        handle.record_event("finished" if phase == "Succeeded" else "failed", found.key, node, cause)
        self._cancel(found)
        self.setbacks += 1
        ended = self._state.finish(replace(found, node=node), phase)
        for controller in handle.controllers:
            controller.pod_finished(ended, cause)
        handle.wake()

    def set_ready(self, pod: Pod, ready: bool) -> None:
        found = self.current(pod)
        if found is None or found.finished or found.template.terminating or found.ready == ready:
            return
        self.setbacks += not ready
        self._state.set_ready(replace(found, ready_changed=self._handle.now), ready)
        for controller in self._handle.controllers:
            (controller.pod_ready if ready else controller.pod_unready)(self._state.pods.get(found.key, found))
        self._handle.clock.changed()

    def after(self, seconds: float, pod: Pod, action: Callable[[], object]) -> Timer:
        """Set a timer that is cancelled when the pod is deleted or finishes."""
        timer = self._handle.clock.after(seconds, action)
        self._timers[pod.key].append(timer)
        return timer

    def after_on_kubelet(self, seconds: float, pod: Pod, node: str, action: Callable[[Pod], None]) -> Timer:
        """Like `after`, for an action of the kubelet's, which also waits until the node answers."""
        return self.after(seconds, pod, partial(self._handle.nodes.when_responsive, node, partial(action, pod)))

    def start(self) -> None:
        """Set the timers of the snapshot's pods: grace periods and active deadlines."""
        now = self._handle.now
        for key, row in self._state.where.items():
            pod, node = self._state.pods[key], self._state.nodes.names[row]
            if pod.template.terminating:
                left = pod.template.grace if pod.grace_ends is None else pod.grace_ends - now
                is_overdue = left < -_OVERDUE_SECONDS
                if is_overdue and node in self._handle.nodes.down:
                    # The node's kubelet has failed to stop this pod, so it is treated as silent.
                    self._handle.nodes.silent.add(node)
                self.after_on_kubelet(left, pod, node, self._stop)
                if is_overdue and node not in self._handle.nodes.down:
                    self._handle.assume(_OVERDUE, [key])
            else:
                self._set_deadline(pod, node, now if pod.started is None else pod.started)

    def apply_cycle(self, steps: Sequence[Step], evictions: Sequence[Eviction]) -> None:
        """Record what the scheduler did in a cycle, notify the controllers, and delete its victims."""
        handle, state = self._handle, self._state
        events_by_pod = defaultdict(list)
        for event in handle.scheduler.events:
            events_by_pod[event.pod].append(event)
        handle.scheduler.events.clear()
        moves = [step for step in steps if step[0] in _MOVES]
        self.setbacks += any(step[0] is Op.DELETE for step in moves)
        undone = {step[1]: index for index, step in enumerate(moves) if step[0] is Op.UNBIND}
        # Pods are looked up first, because a controller notified of one step may replace the pod of a later one.
        changes = [
            (op, state.pods.get(key) or state.created.get(key) or self._originals[key], row)
            for index, (op, key, row, _, _) in enumerate(moves)
            if op is not Op.UNBIND and (op is not Op.BIND or index > undone.get(key, -1))
        ]
        victims = [(eviction, state.pods[eviction.pod]) for eviction in evictions if eviction.pod in state.evicted]
        for op, pod, row in changes:
            if op in (Op.CREATE, Op.REFUSE):
                self._created(pod, self._awaited.pop(pod.key, None))
            elif op is Op.BIND:
                self._placed(pod, state.nodes.names[row])
            else:
                events = events_by_pod.pop(pod.key, [])
                for event in events:
                    handle.record_event(event.kind, event.pod, event.node, event.detail)
                for controller in handle.controllers:
                    controller.pod_deleted(pod, events[-1].kind if events else "deleted by the scheduler")
                self._gone(pod, events[-1].node if events else None)
        for event in chain.from_iterable(events_by_pod.values()):
            handle.record_event(event.kind, event.pod, event.node, event.detail)
        for eviction, victim in victims:
            if victim.template.terminating:
                state.restore(victim)
            self.delete(victim, eviction.reason + (f", for {eviction.by}" if eviction.by else ""), kind="evicted")
        if changes:
            handle.clock.changed()

    @cached_property
    def _originals(self) -> dict[str, Pod]:
        return {pod.key: pod for pod in self._state.cluster.pods}

    def _created(self, pod: Pod, replaces: Pod | None) -> None:
        if pod.key in self._state.refused and self._state.admission:
            self._handle.record_event("refused", pod.key, None, self._state.admission.refusal(pod.key).reason)
        else:
            self._handle.record_event("created", pod.key, None, f"in place of {replaces.key}" if replaces else "")
        for controller in self._handle.controllers:
            controller.pod_created(pod, replaces)

    def _placed(self, pod: Pod, node: str) -> None:
        self._handle.record_event("placed", pod.key, node)
        for controller in self._handle.controllers:
            controller.pod_placed(pod, node)
        self.after_on_kubelet(0, pod, node, partial(self._admit, node))

    def _admit(self, node: str, pod: Pod) -> None:
        """A pod's startTime is when the kubelet admits it, before its images are pulled."""
        found, now = self.current(pod), self._handle.now
        if found is None or found.template.terminating:
            return
        self._set_deadline(pod, node, now)
        if self._startup_seconds:
            self.after_on_kubelet(self._startup_seconds, pod, node, partial(self._run, now))
        else:
            self._run(now, pod)

    def _set_deadline(self, pod: Pod, node: str, started: float) -> None:
        if (seconds := pod.template.active_deadline_seconds) is not None:
            fail = partial(self.finish, phase="Failed", cause="it passed its activeDeadlineSeconds")
            timer = self.after_on_kubelet(started + seconds - self._handle.now, pod, node, fail)
            if pod.started is not None:
                self._handle.snapshot_deadlines.add(timer)

    def _run(self, start_time: float, pod: Pod) -> None:
        found = self.current(pod)
        if found and found.key in self._state.where and not found.template.terminating:
            # A pod that is ready already begins its minReadySeconds again.
            self.setbacks += found.ready
            started = self._state.start(replace(found, ready_changed=self._handle.now), start_time)
            for controller in self._handle.controllers:
                controller.pod_ready(started)
            self._handle.clock.changed()

    def _stop(self, pod: Pod) -> None:
        if (found := self.current(pod)) and self.node_of(found) in self._handle.nodes.down:
            self._handle.assume(_UNREADY_KUBELET, [pod.key], decisive=True)
        self.remove(pod)

    def _gone(self, pod: Pod, node: str | None) -> None:
        self._cancel(pod)
        self._handle.record_event("gone", pod.key, node)
        for controller in self._handle.controllers:
            controller.pod_gone(pod)

    def _cancel(self, pod: Pod) -> None:
        for timer in self._timers.pop(pod.key, ()):
            timer.cancel()
