"""A StatefulSet: a pod comes back under its own name, and only once the old one is gone."""

from collections.abc import Sequence
from functools import cached_property

from scheduler.model.pods import Pod
from scheduler.snapshot.builders.metadata import Count, Written
from scheduler.timeline.clock import Timer
from scheduler.timeline.workloads.base import SCALED_DOWN, Workload, is_active, ordinal


class _Ordinals(Written):
    start: Count = 0


class _Spec(Written):
    replicas: Count | None = None
    ordinals: _Ordinals | None = None
    min_ready_seconds: Count = 0
    pod_management_policy: str = "OrderedReady"


class StatefulSet(Workload):
    def start(self) -> None:
        spec = self._spec
        lowest = 0 if self.manifest else min(map(ordinal, self.members.values()))
        self._first = spec.ordinals.start if spec.ordinals else lowest
        self._slots = {
            ordinal(pod): pod
            for pod in sorted(self.members.values(), key=ordinal)
            if is_active(pod) or spec.replicas is None or ordinal(pod) < self._first + spec.replicas
        }
        """The pods that it wants, each as it last was."""
        self._past: dict[int, Pod] = {}
        self._new: set[str] = set()
        self._available: Timer | None = None
        self.replicas = len(self._slots)
        if self._in_turn and spec.replicas is not None and spec.replicas > self.replicas:
            # The snapshot caught it waiting for one pod before it makes the next.
            self.scale(spec.replicas)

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
        """In turn, it does nothing while a pod before is missing, Terminating, or not ready for `minReadySeconds`."""
        pods = self.timeline.pods
        for number, pod in self._slots.items():
            found = self.state.pods.get(pod.key)
            if found is None:
                before = self._past.get(number, pod)
                pods.create(pods.like(before), None if pod.key in self._new else before)
                self._new.discard(pod.key)
            if self._in_turn and (found is None or not self._is_available(found)):
                return
        for pod in sorted(self.live(), key=ordinal, reverse=True):
            if ordinal(pod) not in self._slots:
                pods.delete(pod, SCALED_DOWN)
                if self._in_turn:
                    return

    def _is_available(self, pod: Pod) -> bool:
        """If only time is lacking, it looks again when that is up."""
        if not pod.ready or not is_active(pod):
            return False
        seconds = self._spec.min_ready_seconds
        if not seconds or pod.ready_changed is None or round(pod.ready_changed + seconds - self.timeline.now, 3) <= 0:
            return True
        if self._available:
            self._available.cancel()
        self.delayed = f"The StatefulSet waits until {pod.name} has been ready for its minReadySeconds."
        self._available = self.at(pod.ready_changed + seconds, self._resume)
        return False

    def _resume(self) -> None:
        self.delayed = ""
        self._sync()
