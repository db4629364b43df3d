"""Nodes failing and recovering, as the node lifecycle and taint eviction controllers see it."""

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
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
_HEALTH_KEYS = (UNREACHABLE, NOT_READY, OUT_OF_SERVICE.key)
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
        """The nodes that are silent, noticed or not."""
        old = timeline.config.id.name == KUBE and timeline.config.version < (1, 32, 0)
        self._grace = 40.0 if old else 50.0
        self._changed: dict[str, Node] = {}
        self._deferred: dict[str, list[Callable[[], None]]] = defaultdict(list)
        self._timers: dict[str, list[Timer]] = defaultdict(list)
        self._doomed: set[str] = set()
        self._noticing: set[str] = set()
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
        if name in self.down:
            self._deferred[name].append(action)
        else:
            action()

    def start(self) -> None:
        for name in sorted(self.down):
            for pod in self._timeline.pods.on(name):
                self.pod_placed(pod, name)

    def fail(self, name: str) -> None:
        if name in self.down:
            return
        self.down.add(name)
        self._noticing.add(name)
        self._timeline.note("node-failed", node=name)
        self._timers[name].append(self._timeline.clock.after(self._grace, partial(self._notice, name)))
        for each in self._timeline.controllers:
            each.node_failed(name)

    def recover(self, name: str) -> None:
        timeline, node, was_down = self._timeline, self[name], name in self.down
        self.down.discard(name)
        self._noticing.discard(name)
        self._untainted[node.zone].pop(name, None)
        for timer in self._timers.pop(name, ()):
            timer.cancel()
        pods = timeline.pods.on(name)
        self._doomed.difference_update(pod.key for pod in pods)
        self.update(name, ready=True, taints=tuple(each for each in node.taints if each.key not in _HEALTH_KEYS))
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
        taints = [each for each in self[node].taints if each.effect == "NoExecute" and each.key in _HEALTH_KEYS]
        if taints and not is_tied_to_node(pod) and (seconds := _tolerated_for(pod, taints)) < inf:
            self._doomed.add(pod.key)
            self._timers[node].append(self._timeline.pods.after(seconds, pod, partial(self._expel, pod, node, seconds)))

    def pod_gone(self, pod: Pod) -> None:
        self._doomed.discard(pod.key)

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
        if pod.key in self._doomed:
            return True, f"{pod.name} still tolerates the loss of {name}."
        return False, f"{pod.name} tolerates the loss of {name} for ever."

    def _notice(self, name: str) -> None:
        timeline, node = self._timeline, self[name]
        self._noticing.discard(name)
        self.update(name, ready=False)
        self._taint(name, Taint(UNREACHABLE, "NoSchedule"))
        self._untainted[node.zone][name] = None
        self._count(node, 1)
        timeline.note("node-unready", node=name)
        for pod in timeline.pods.on(name):
            timeline.pods.set_ready(pod, False)
        for each in timeline.controllers:
            each.node_unready(name)
        if OUT_OF_SERVICE in node.taints:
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
            self._timeline.note("node-tainted", node=name, detail=f"{UNREACHABLE}:NoExecute")
            self._taint(name, Taint(UNREACHABLE, "NoExecute"))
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
                self.pod_placed(pod, name)
                self._collect(pod, name)

    def _expel(self, pod: Pod, node: str, seconds: float) -> None:
        cause = f"its toleration of {seconds:.0f} s ran out" if seconds else "it does not tolerate the taint"
        self._timeline.pods.evict(pod, "taint", rule=cause, budgets=False)
        self._collect(pod, node)

    def _collect(self, pod: Pod, name: str) -> None:
        """The pod garbage collector removes Terminating pods from a node that is unready and out of service."""
        found, node = self._timeline.pods.current(pod), self[name]
        if found and found.template.terminating and not node.ready and OUT_OF_SERVICE in node.taints:
            self._timeline.pods.remove(found)


def _tolerated_for(pod: Pod, taints: Sequence[Taint]) -> float:
    """For each taint, only the first toleration that matches counts."""
    used = [next((each for each in pod.template.tolerations if each.tolerates(taint)), None) for taint in taints]
    return min(0 if each is None else inf if each.seconds is None else max(each.seconds, 0) for each in used)
