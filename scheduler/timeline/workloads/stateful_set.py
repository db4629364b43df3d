"""A StatefulSet: a pod comes back under its own name, and only once the old one is gone."""

from collections.abc import Sequence
from functools import cached_property

from scheduler.model.pods import Pod
from scheduler.snapshot.builders.metadata import Written
from scheduler.timeline.workloads.base import SCALED_DOWN, Workload, is_active, ordinal


class _Spec(Written):
    replicas: int | None = None
    pod_management_policy: str = "OrderedReady"


class StatefulSet(Workload):
    has_scale = True

    def start(self) -> None:
        self._first = min(map(ordinal, self.members.values()))
        self._slots = {
            ordinal(pod): pod
            for pod in sorted(self.members.values(), key=ordinal)
            if is_active(pod) or self._spec.replicas is None or ordinal(pod) < self._spec.replicas
        }
        """The pods that it wants, each as it last was."""
        self._past: dict[int, Pod] = {}
        self._new: set[str] = set()
        self.replicas = len(self._slots)

    def held_back(self) -> Sequence[str]:
        self._new = {pod.key for pod in list(self._slots.values())[1:]} if self._in_turn else set()
        return list(self._new)

    def ready(self, pod: Pod) -> None:
        if self._in_turn:
            self._sync()

    def finished(self, pod: Pod) -> None:
        self.timeline.pods.delete(pod, "it has ended")

    def gone(self, pod: Pod) -> None:
        self._past[ordinal(pod)] = pod
        self._sync()

    def scale(self, replicas: int) -> None:
        self.resize(replicas)
        known = {ordinal(pod): pod for pod in self.live()} | self._past | self._slots
        self._slots = {}
        for number in range(self._first, self._first + replicas):
            self._slots[number] = known.get(number) or self.numbered(self.model, number)
            if number not in known:
                self._new.add(self._slots[number].key)
        self._sync()

    @cached_property
    def _spec(self) -> _Spec:
        return self.read("spec", _Spec)

    @property
    def _in_turn(self) -> bool:
        return self._spec.pod_management_policy != "Parallel"

    def _sync(self) -> None:
        """In turn, it does nothing while a pod before is missing, unready or Terminating."""
        pods = self.timeline.pods
        for number, pod in self._slots.items():
            found = self.state.pods.get(pod.key)
            if found is None:
                before = self._past.get(number, pod)
                pods.create(pods.like(before), None if pod.key in self._new else before)
                self._new.discard(pod.key)
            if self._in_turn and (found is None or not found.ready or not is_active(found)):
                return
        for pod in sorted(self.live(), key=ordinal, reverse=True):
            if ordinal(pod) not in self._slots:
                pods.delete(pod, SCALED_DOWN)
                if self._in_turn:
                    return
