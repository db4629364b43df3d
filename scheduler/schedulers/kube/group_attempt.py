"""A dry run of a PodGroup's pods, in turn (`podGroupSchedulingDefaultAlgorithm` in schedule_one_podgroup.go)."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from msgspec import Struct, field

from scheduler.dra.ledger import DeviceLedger
from scheduler.framework.filter_failures import FilterFailure
from scheduler.model.columns import Mask
from scheduler.model.pods import Pod
from scheduler.model.state import State
from scheduler.model.volume_bindings import VolumeBindings, uses_claims
from scheduler.schedulers.kube.algorithm import Algorithm, Choice
from scheduler.schedulers.kube.preemption import Candidate

UNSCHEDULABLE = "pod group is unschedulable"
BELOW_MINIMUM = "waiting for minCount pods from a gang to be scheduled"

PostFilter = Callable[[Pod, list[FilterFailure]], tuple[str, Candidate | None]]
"""Gives the message of a pod that fits nowhere, and the node on which it would preempt."""


class Step(Struct, frozen=True):
    """What became of one pod."""

    pod: Pod
    choice: Choice | None = None
    message: str = ""
    candidate: Candidate | None = None

    @property
    def row(self) -> int:
        """The node on which it is assumed, or -1."""
        return self.choice[0] if self.choice else self.candidate.row if self.candidate else -1


class Attempt(Struct):
    within: Mask | None = None
    """The nodes of the topology domain that it was confined to."""
    steps: list[Step] = field(default_factory=list)
    """The pods that were tried."""
    failure: str = ""
    """The group's message. Empty if the assumed pods may be bound."""

    def nodes(self, state: State) -> Mask:
        return state.nodes.everywhere if self.within is None else self.within

    @property
    def assumed(self) -> list[Step]:
        return [step for step in self.steps if step.row >= 0]


class GroupTrial(Struct, frozen=True):
    state: State
    algorithm: Algorithm
    pods: list[Pod]
    """The group's pending pods, in order."""
    minimum: int
    bound: int
    """How many of its pods have a node already."""
    post_filter: PostFilter | None = None
    """Given for 1.36, which tries every pod and lets each preempt. 1.37 stops once the minimum is out of reach."""

    def run(self, within: Mask | None = None) -> Attempt:
        attempt, scheduled, remaining = Attempt(within), self.bound, len(self.pods)
        with assuming(self.state) as assume:
            for pod in self.pods:
                if scheduled + remaining < self.minimum and not self.post_filter:
                    break
                attempt.steps.append(step := self._try(pod, attempt))
                remaining -= 1
                if step.row >= 0:
                    assume(pod, step.row)
                    scheduled += 1
        if scheduled < self.minimum:
            progress = f"minCount ({self.minimum}) cannot be satisfied: {scheduled} scheduled, {remaining} remaining"
            attempt.failure = BELOW_MINIMUM if self.post_filter else progress
        elif scheduled == self.bound:
            attempt.failure = UNSCHEDULABLE
        return attempt

    def _try(self, pod: Pod, attempt: Attempt) -> Step:
        within = attempt.within
        if choice := self.algorithm.choose(pod, within):
            return Step(pod, choice)
        failures = self.algorithm.failures(pod, attempt.nodes(self.state))
        if self.post_filter:
            return Step(pod, None, *self.post_filter(pod, failures))
        return Step(pod, None, self.algorithm.fit_error(failures, within))


@contextmanager
def assuming(state: State) -> Iterator[Callable[[Pod, int], None]]:
    """Yield a function that counts a pending pod on a node, in place of its nomination, until the block ends."""
    assumed: list[tuple[Pod, int]] = []
    nominated: dict[str, int] = {}
    devices = state.ledger(DeviceLedger) if state.cluster.dra.classes else None

    def assume(pod: Pod, row: int) -> None:
        assumed.append((pod, row))
        if uses_claims(pod.template):
            state.ledger(VolumeBindings).assume(pod, row, 1)
        state.count_pod(pod, row, 1)
        if devices:
            devices.assume(pod, row, 1)
        if pod.key in state.nominated:
            nominated[pod.key] = state.nominated.pop(pod.key)

    yield assume
    for pod, row in reversed(assumed):
        state.count_pod(pod, row, -1)
        if uses_claims(pod.template):
            state.ledger(VolumeBindings).assume(pod, row, -1)
        if devices:
            devices.assume(pod, row, -1)
    state.nominated |= nominated
