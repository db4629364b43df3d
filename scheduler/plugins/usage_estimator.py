"""Volcano's estimate of the load that pods add before the metrics show it (`usage/estimator.go`, `shadow_cache.go`)."""

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from scheduler.model.columns import At, Nodes, Vector
from scheduler.model.pods import Pod, Template
from scheduler.model.requests import total_requests
from scheduler.model.state import State

_RESOURCES = ("cpu", "memory")


class Estimator(Struct, frozen=True):
    request_ratio: float = 0.7
    burst_ratio: float = 0.0
    """The share that counts of what a pod's limit has over its request."""
    risk_threshold: float = 0.6
    risk_factor: float = 1.2
    """Multiplies the estimate on a node whose load has reached the threshold."""
    best_effort_milli_cpu: float = 250
    best_effort_bytes: float = 200 * 2**20
    interval_seconds: float = 30
    """How long after its start a pod is still estimated."""

    @property
    def reads_limits(self) -> bool:
        return self.burst_ratio > 0 or self.request_ratio * self.risk_factor > 1

    def estimate(self, pod: Template, *, at_risk: bool) -> Vector:
        """Millicores and bytes."""
        factor = self.risk_factor if at_risk else 1.0
        if not pod.requests:
            return np.array([self.best_effort_milli_cpu, self.best_effort_bytes]) * factor
        requests = np.array([pod.requests.get(name, 0) for name in _RESOURCES], float)
        limits = np.maximum(_limits(pod), requests) if self.reads_limits else requests
        expected = requests * self.request_ratio + (limits - requests) * self.burst_ratio
        estimate: Vector = np.minimum(expected * factor, limits)
        return estimate


def _limits(pod: Template) -> list[int]:
    """The containers' limits, summed as their requests are. Overhead adds only to a resource that has a limit."""
    containers, init = (
        [replace(container, requests=container.limits, resized=None) for container in part]
        for part in (pod.containers, pod.init_containers)
    )
    limited, total = (total_requests(containers, init, {}, overhead) for overhead in ({}, pod.overhead))
    return [total[name] if name in limited else 0 for name in _RESOURCES]


class ShadowLoad:
    """The estimates of the pods that have not yet run for one interval of the metrics. A cycle works them out anew."""

    def __init__(self, state: State, estimator: Estimator, weights: tuple[int, int]) -> None:
        self._state, self._estimator, self._weights = state, estimator, weights
        self._epoch, state.reads_cycles = -1, True
        self._estimates: dict[str, Vector | None] = dict.fromkeys(state.where)
        """By pod, in order of arrival. None until `warm_up` has looked at the pod."""
        self._totals = np.zeros((2, len(state.nodes)))
        self._measured = self._capacity = self._totals

    def warm_up(self) -> None:
        """Mirrors `warmUpShadowCache`, which takes a node's pods in Go's map order. These come in order of arrival."""
        state = self._state
        if self._epoch == state.epoch:
            return
        self._epoch, keys = state.epoch, self._estimates
        self._estimates, self._totals = {}, np.zeros((2, len(state.nodes)))
        self._measured, self._capacity = state.nodes.memo("measured and capacity", lambda: _measured(state.nodes))
        since = state.now - self._estimator.interval_seconds
        for key in keys:
            pod = state.pods[key]
            is_new = pod.phase == "Pending" or (pod.phase == "Running" and (pod.started is None or pod.started > since))
            if is_new and not pod.template.terminating:
                self.shift(pod, state.where[key], 1)

    def shift(self, pod: Pod, row: int, sign: int) -> None:
        if sign < 0:
            if (estimate := self._estimates.pop(pod.key, None)) is not None:
                self._totals[:, row] = np.maximum(self._totals[:, row] - estimate, 0.0)
            return
        at_risk = bool(self.load(row) >= self._estimator.risk_threshold) if self._epoch >= 0 else False
        self._estimates[pod.key] = estimate = self._estimator.estimate(pod.template, at_risk=at_risk)
        self._totals[:, row] += estimate

    def load(self, at: At) -> Vector:
        """The weighted mean of measured and estimated load, from 0 to 1."""
        cpu, memory = np.clip(self._measured[:, at] + self._totals[:, at] / self._capacity[:, at], 0.0, 1.0)
        mean: Vector = (cpu * self._weights[0] + memory * self._weights[1]) / sum(self._weights)
        return mean


def _measured(nodes: Nodes) -> tuple[Vector, Vector]:
    """The nodes' measured shares and their capacities, each with a row for cpu and one for memory."""
    shares = [(node.usage.cpu, node.usage.memory) if node.usage else (0.0, 0.0) for node in nodes.list]
    sizes = [[node.capacity.get(name) or np.inf for name in _RESOURCES] for node in nodes.list]
    return np.array(shares, float).reshape(-1, 2).T, np.array(sizes, float).reshape(-1, 2).T
