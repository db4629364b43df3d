"""Volcano's usage plugin (`usage/usage.go`), which filters and scores nodes by measured usage."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Annotated, ClassVar

import numpy as np

from scheduler.config.controls import Slider
from scheduler.framework.interface import MAX_NODE_SCORE, Check, Reads, Scope, Score, fixed_check
from scheduler.model.arrivals import arrivals
from scheduler.model.cluster import Unmodelled
from scheduler.model.columns import Nodes, Vector
from scheduler.model.pods import Template
from scheduler.model.state import State
from scheduler.plugins.usage_estimator import Estimator, ShadowLoad

_NAMES_SHOWN = 5


class _ReadsMetrics:
    def unmodelled(self, state: State) -> Iterator[Unmodelled]:
        if names := [node.name for node in state.nodes.list if node.usage is None]:
            shown = ", ".join(names[:_NAMES_SHOWN]) + (" and others" if len(names) > _NAMES_SHOWN else "")
            yield Unmodelled(
                f"usage: {len(names)} of {len(state.nodes)} nodes have no metrics ({shown}). They pass the thresholds "
                "and score 0, as in Volcano, but the real scheduler may have metrics for them",
                tuple(pod.key for pod in arrivals(state) if not pod.node),
            )


@dataclass(frozen=True)
class UsageFilter(_ReadsMetrics):
    """Reject nodes whose measured usage is above a threshold. A node without metrics passes."""

    reads: ClassVar[Reads] = Reads.BASE
    cpu: Annotated[float, Slider("CPU usage threshold (%)", 1, 100)] = 80
    memory: Annotated[float, Slider("Memory usage threshold (%)", 1, 100)] = 80

    def checks(self, pod: Template, state: State) -> Iterator[Check]:
        cpu, memory = usage_percentages(state.nodes)
        yield fixed_check("the CPU load of the node exceeds the upper limit.", ~(cpu > self.cpu))
        yield fixed_check("the memory load of the node exceeds the upper limit.", ~(memory > self.memory))


def usage_percentages(nodes: Nodes) -> Vector:
    """A row for cpu and one for memory, with NaN for a node without metrics."""

    def loads() -> Vector:
        shares = [(node.usage.cpu, node.usage.memory) if node.usage else (np.nan, np.nan) for node in nodes.list]
        # Unrounded, a load of 0.55 would be just above a threshold of 55.
        return np.round(100 * np.array(shares, float).reshape(-1, 2).T, 10)

    return nodes.memo("percent loads", loads)


@dataclass(frozen=True)
class UsageScorer(_ReadsMetrics):
    """Prefer the nodes with the lowest measured usage. Without metrics, score 0."""

    reads: ClassVar[Reads] = Reads.BASE
    weight: Annotated[int, Slider("Measured usage", 0, 200)]
    cpu: Annotated[int, Slider("CPU usage weight", 0, 200)] = 1
    memory: Annotated[int, Slider("Memory usage weight", 0, 200)] = 1
    estimator: Estimator | None = None
    """From 1.16 new pods add an estimate to their node's usage. Before that, placements change no score."""

    def score(self, pod: Template, state: State) -> Score | float:
        if not self.cpu + self.memory:
            return 0.0
        if self.estimator:
            shadow = state.ledger(self._shadow_load)
            shadow.warm_up()
            measured = state.nodes.memo("has metrics", lambda: ~np.isnan(usage_percentages(state.nodes)[0]))
            return Score(lambda at: (1.0 - shadow.load(at)) * MAX_NODE_SCORE * measured[at])

        def scores() -> Score:
            cpu, memory = (100 - usage_percentages(state.nodes)) / 100
            mean = (cpu * self.cpu + memory * self.memory) / (self.cpu + self.memory)
            return Score(np.nan_to_num(mean * MAX_NODE_SCORE).__getitem__, Scope.FIXED)

        return state.nodes.memo(("least loaded", self.cpu, self.memory), scores)

    def unmodelled(self, state: State) -> Iterator[Unmodelled]:
        yield from super().unmodelled(state)
        if self.estimator and self.estimator.reads_limits:
            feature = "usage: the estimate of a new pod reads its containers' limits, and not its pod-level limits"
            if pods := tuple(pod.key for pod in arrivals(state) if pod.template.pod_requests and not pod.node):
                yield Unmodelled(feature, pods, decisive=True)

    def _shadow_load(self, state: State) -> ShadowLoad:
        return ShadowLoad(state, self.estimator or Estimator(), (self.cpu, self.memory))
