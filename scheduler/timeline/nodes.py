"""Nodes failing and recovering, as the node lifecycle and taint eviction controllers see it."""

from collections import Counter, defaultdict
from collections.abc import Callable
from functools import partial
from math import inf
from typing import TYPE_CHECKING, Any

from msgspec.structs import replace

from scheduler.model.nodes import Node, Taint
from scheduler.model.pods import Pod
from scheduler.snapshot.kinds import KUBE
from scheduler.snapshot.moving import is_tied_to_node
from scheduler.timeline.clock import Timer
from scheduler.timeline.controller import Controller

if TYPE_CHECKING:
    from scheduler.timeline.loop import Timeline

UNREACHABLE, NOT_READY = "node.kubernetes.io/unreachable", "node.kubernetes.io/not-ready"
OUT_OF_SERVICE = Taint("node.kubernetes.io/out-of-service", "NoExecute", "nodeshutdown")
_CONDITION_KEYS = (UNREACHABLE, NOT_READY)
_HEALTH_KEYS = (*_CONDITION_KEYS, OUT_OF_SERVICE.key)
_UNDATED = "A NoExecute taint has no timeAdded, so these pods' tolerationSeconds count from the start of the run."
_EXCLUDED = "node.kubernetes.io/exclude-disruption"
# The controller manager's defaults: seconds between two nodes' NoExecute taints in a zone, and when it slows down.
_USUAL_PACE, _SLOW_PACE = 10.0, 100.0
_UNHEALTHY_SHARE, _LARGE_ZONE = 0.55, 50

Zone = tuple[str, str]


class NodeLifecycle(Controller):
    def __init__(self, timeline: "Timeline") -> None:
        self._timeline, self._state = timeline, timeline.state
        nodes = self._state.nodes.list
        self.down: set[str] = {node.name for node in nodes if not node.ready}
        """The nodes that have failed, noticed or not."""
        self.silent = self.down - {node.name for node in nodes if node.reports_unready}
        """Those of them whose kubelet does not answer."""
        old = timeline.config.id.name == KUBE and timeline.config.version < (1, 32, 0)
        self._grace = 40.0 if old else 50.0
        self._changed: dict[str, Node] = {}
        self._deferred: dict[str, list[Callable[[], None]]] = defaultdict(list)
        self._evictions: dict[str, Timer] = {}
        """By pod, for those that tolerate a NoExecute taint only for a time."""
        self._noticing: dict[str, Timer] = {}
        self._size = Counter(node.zone for node in nodes if _EXCLUDED not in node.labels)
        self._unready = Counter(node.zone for node in nodes if _EXCLUDED not in node.labels and not node.ready)
        self._untainted: dict[Zone, dict[str, None]] = defaultdict(dict)
        self._tainted_at: dict[Zone, float] = defaultdict(lambda: -inf)
        self._next_taint: dict[Zone, Timer] = {}

    def __getitem__(self, name: str) -> Node:
        return self._changed.get(name) or self._state.nodes.list[self._state.nodes.row[name]]

    def update(self, name: str, **fields: Any) -> None:
        self._changed[name] = replace(self[name], **fields)
        self._timeline.wake()

    def publish(self) -> None:
        """Bring `state.nodes` up to date. That drops every cache, so changes are gathered until a cycle needs them."""
        if self._changed:
            self._state.update_nodes(self._changed.values())
            self._changed = {}

    def once_up(self, name: str, action: Callable[[], None]) -> None:
        if name in self.silent:
            self.on_recovery(name, action)
        else:
            action()

    def on_recovery(self, name: str, action: Callable[[], None]) -> None:
        self._deferred[name].append(action)

    def start(self) -> None:
        """Go on from the snapshot: tolerations that are running out, and nodes that await their taint."""
        for node in self._state.nodes.list:
            taints = [taint for taint in node.taints if taint.effect == "NoExecute"]
            for pod in self._timeline.pods.on(node.name) if taints else ():
                self._time_eviction(pod, node.name, in_snapshot=True)
                self._collect(pod, node.name)
            if not node.ready and not any(taint.key in _CONDITION_KEYS for taint in taints):
                self._untainted[node.zone][node.name] = None
                self._plan(node.zone)

    def fail(self, name: str) -> None:
        self.silent.add(name)
        if name in self.down:
            return
        self.down.add(name)
        self._timeline.note("node-failed", node=name)
        self._noticing[name] = self._timeline.clock.after(self._grace, partial(self._notice, name))
        for each in self._timeline.controllers:
            each.node_failed(name)

    def recover(self, name: str) -> None:
        timeline, node, was_down = self._timeline, self[name], name in self.down
        self.down.discard(name)
        self.silent.discard(name)
        if timer := self._noticing.pop(name, None):
            timer.cancel()
        self._untainted[node.zone].pop(name, None)
        self.update(name, ready=True, taints=tuple(each for each in node.taints if each.key not in _HEALTH_KEYS))
        pods = timeline.pods.on(name)
        for pod in pods:
            self._time_eviction(pod, name)
        if not node.ready:
            self._count(node, -1)
        timeline.note("node-recovered", node=name)
        for each in timeline.controllers:
            each.node_recovered(name)
        for action in self._deferred.pop(name, ()):
            action()
        for pod in pods:
            if was_down and pod.phase == "Running":
                timeline.pods.set_ready(pod, True)

    def put_out_of_service(self, name: str) -> None:
        """The taint by which an operator says that a silent node is really off, so that its pods may go."""
        self._timeline.note("out-of-service", node=name)
        self._taint(name, OUT_OF_SERVICE)

    def pod_placed(self, pod: Pod, node: str) -> None:
        self._time_eviction(pod, node)

    def pod_gone(self, pod: Pod) -> None:
        self._evictions.pop(pod.key, None)

    def holds(self, pod: Pod, name: str) -> tuple[bool, str]:
        """Of a pod that nothing has deleted from a silent node: whether something will, and why nothing has."""
        if name in self._noticing:
            return True, f"The failure of {name} takes {self._grace:.0f} s to be noticed."
        zone = self[name].zone
        if name in self._untainted[zone]:
            if self._pace(zone) < inf:
                return True, f"{name} awaits its NoExecute taint: a zone's nodes get theirs one at a time."
            scope = "every node" if self._all_down() else f"{self._unready[zone]} of {self._size[zone]} in its zone"
            return False, f"The node controller evicts nothing from {name}, as it sees {scope} down."
        if pod.key in self._evictions:
            return True, f"{pod.name} still tolerates the loss of {name}."
        return False, f"{pod.name} tolerates the loss of {name} for ever."

    def _notice(self, name: str) -> None:
        timeline, node = self._timeline, self[name]
        del self._noticing[name]
        self.update(name, ready=False)
        self._taint(name, Taint(UNREACHABLE, "NoSchedule"))
        self._untainted[node.zone][name] = None
        self._count(node, 1)
        timeline.note("node-unready", node=name)
        for pod in timeline.pods.on(name):
            timeline.pods.set_ready(pod, False)
        for each in timeline.controllers:
            each.node_unready(name)
        if _is_out_of_service(node):
            for pod in timeline.pods.on(name):
                self._collect(pod, name)

    def _count(self, node: Node, sign: int) -> None:
        if _EXCLUDED not in node.labels:
            self._unready[node.zone] += sign
        for zone, waiting in self._untainted.items():
            if waiting:
                self._plan(zone)

    def _plan(self, zone: Zone) -> None:
        """A timer, even for now, so that nodes which fail together are all counted first."""
        if timer := self._next_taint.pop(zone, None):
            timer.cancel()
        if self._untainted[zone] and (pace := self._pace(zone)) < inf:
            time = max(self._tainted_at[zone] + pace, 0.0)
            self._next_taint[zone] = self._timeline.clock.at(time, partial(self._taint_next, zone))

    def _taint_next(self, zone: Zone) -> None:
        if name := next(iter(self._untainted[zone]), None):
            del self._untainted[zone][name]
            self._tainted_at[zone] = self._timeline.clock.now
            key = NOT_READY if any(taint.key == NOT_READY for taint in self[name].taints) else UNREACHABLE
            self._timeline.note("node-tainted", node=name, detail=f"{key}:NoExecute")
            self._taint(name, Taint(key, "NoExecute"))
        self._plan(zone)

    def _pace(self, zone: Zone) -> float:
        size, unready = self._size[zone], self._unready[zone]
        if self._all_down():
            return inf
        if 2 < unready < size and unready / size >= _UNHEALTHY_SHARE:
            return _SLOW_PACE if size > _LARGE_ZONE else inf
        return _USUAL_PACE

    def _all_down(self) -> bool:
        return 0 < self._size.total() == self._unready.total()

    def _taint(self, name: str, taint: Taint) -> None:
        if taint not in self[name].taints:
            self.update(name, taints=(*self[name].taints, taint))
        if taint.effect == "NoExecute":
            for pod in self._timeline.pods.on(name):
                self._time_eviction(pod, name)
                self._collect(pod, name)

    def _time_eviction(self, pod: Pod, name: str, *, in_snapshot: bool = False) -> None:
        """Once an eviction is timed, another taint changes that only if the pod does not tolerate it at all."""
        timeline, node = self._timeline, self[name]
        limits = {taint: _tolerated_for(pod, taint) for taint in node.taints if taint.effect == "NoExecute"}
        limits = {taint: seconds for taint, seconds in limits.items() if seconds < inf}
        if pod.key in self._evictions:
            if limits and all(map(pod.template.tolerates, limits)):
                return
            self._evictions.pop(pod.key).cancel()
        if not limits or pod.template.terminating:
            return

        def left(taint: Taint) -> float:
            added = node.tainted_at.get(taint.key) if in_snapshot else None
            return limits[taint] - (0 if added is None else timeline.now - max(added, pod.started or added))

        first = min(limits, key=left)
        if in_snapshot and limits[first] and first.key not in node.tainted_at:
            timeline.assume(_UNDATED, [pod.key])
        self._evictions[pod.key] = timeline.pods.after(left(first), pod, partial(self._expel, pod, name, limits[first]))

    def _expel(self, pod: Pod, node: str, seconds: float) -> None:
        cause = f"its toleration of {seconds:.0f} s ran out" if seconds else "it does not tolerate the taint"
        self._timeline.pods.evict(pod, "taint", rule=cause, budgets=False)
        self._collect(pod, node)

    def _collect(self, pod: Pod, name: str) -> None:
        """The pod garbage collector removes Terminating pods from a node that is unready and out of service."""
        found, node = self._timeline.pods.current(pod), self[name]
        if found and found.template.terminating and not node.ready and _is_out_of_service(node):
            self._timeline.pods.remove(found)


def _is_out_of_service(node: Node) -> bool:
    """The garbage collector looks at the key alone."""
    return any(taint.key == OUT_OF_SERVICE.key for taint in node.taints)


def _tolerated_for(pod: Pod, taint: Taint) -> float:
    """Only the first toleration that matches counts. A static pod runs on whatever becomes of its mirror."""
    owner = pod.template.owner
    if is_tied_to_node(pod) and (taint.key in _CONDITION_KEYS or owner is None or owner.kind != "DaemonSet"):
        return inf
    used = next((toleration for toleration in pod.template.tolerations if toleration.tolerates(taint)), None)
    return 0 if used is None else inf if used.seconds is None else max(used.seconds, 0)
