"""A pod's checks, split into those of NodeResourcesFit and the others.

Dry runs add pods to a node, or take them off it, and check it again. If only NodeResourcesFit counts those pods, the
outcome is arithmetic, which can be done for all nodes at once.
"""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from scheduler.dra.extended import is_backed, needs_claims
from scheduler.framework.filter_failures import FilterFailure, failed_checks
from scheduler.framework.fits import Fit
from scheduler.framework.interface import Check, Scope
from scheduler.model.columns import ALL, Mask, Nodes, Vector
from scheduler.model.pods import Template
from scheduler.model.state import State
from scheduler.model.volume_bindings import uses_claims
from scheduler.plugins.interpodaffinity import existing_anti_affinity
from scheduler.plugins.noderesources import NodeResourcesFit
from scheduler.plugins.podtopologyspread import PodTopologySpreadFilter, constraints_of
from scheduler.schedulers.kube.config import Profile

_RESOURCES = "NodeResourcesFit"
_READ_ONLY_NODES = ("NodeUnschedulable", "TaintToleration", "NodeAffinity")
_COUNT_TEMPLATES = ("NodePorts", "PodTopologySpread", "InterPodAffinity")


class ResourceChecks:
    def __init__(self, pod: Template, fit: Fit, state: State, profile: Profile, checks: dict[str, Check]) -> None:
        self._pod, self._fit, self._state, self._profile, self._checks = pod, fit, state, profile, checks
        self.resources = tuple(checks)
        self.asked = np.array([[pod.demand[name]] for name in checks], float)
        self._others = {
            plugin: varying
            for plugin, (members,) in fit.checks.items()
            if members and plugin != _RESOURCES
            if (varying := [check for check in members if check.scope is not Scope.FIXED])
        }

    @classmethod
    def of(cls, pod: Template, fit: Fit, state: State, profile: Profile) -> "ResourceChecks | None":
        """None if the profile checks no resources, or if DRA may supply some."""
        plugin = profile.filters.get(_RESOURCES)
        if not isinstance(plugin, NodeResourcesFit) or needs_claims(pod, state):
            return None
        if (
            plugin.dra
            and state.cluster.dra.classes
            and any(is_backed(name, state, plugin.dra) for name in pod.requests)
        ):
            return None
        return state.memo((cls, fit, uses_claims(pod)), lambda: cls._split(pod, fit, state, profile))

    @classmethod
    def _split(cls, pod: Template, fit: Fit, state: State, profile: Profile) -> "ResourceChecks | None":
        (members,) = fit.checks[_RESOURCES]
        by_reason = {check.reason: check for check in members}
        reasons = {name: "Too many pods" if name == "pods" else f"Insufficient {name}" for name in pod.demand}
        checks = {name: by_reason[reason] for name, reason in reasons.items() if reason in by_reason}
        return cls(pod, fit, state, profile, checks) if len(checks) == len(members) else None

    def slack(self, taken: Vector) -> Vector:
        """By resource and node, what is left beside the pod if so much is taken."""
        slack: Vector = allocatable(self._state.nodes, self.resources) - taken - self.asked
        return slack

    def admitted(self, slack: Vector) -> Mask:
        """The feasible nodes, given their slack."""
        mask: Mask = self._fit.fixed & (slack >= 0).all(0)
        for checks in self._others.values():
            for check in checks:
                mask = mask & check.admits(ALL)
        return mask

    def failures(self, slack: Vector, scope: Mask) -> list[FilterFailure]:
        """What the nodes in `scope` report in a dry run, given their slack."""
        has_room = dict(zip(self._checks.values(), slack >= 0, strict=True))
        return failed_checks(self._fit.checks, scope, has_room)

    @property
    def are_all(self) -> bool:
        """Whether no other check depends on the pods that are placed."""
        return not self._others

    @property
    def counts_volumes(self) -> bool:
        """Whether any pod with volumes may change the result of the other checks."""
        return any(plugin not in _COUNT_TEMPLATES for plugin in self._others)

    @cached_property
    def counted(self) -> set[Template]:
        """The templates whose pods may change the result of the other checks, apart from their volumes."""
        pod, state, found = self._pod, self._state, set[Template]()
        if "NodePorts" in self._others:
            found.update(state.templates.with_ports)
        spread = self._profile.filters.get("PodTopologySpread")
        if "PodTopologySpread" in self._others and isinstance(spread, PodTopologySpreadFilter):
            for constraint in constraints_of(pod, spread.defaults, state.cluster):
                found.update(state.templates.selected(constraint.selector, [pod.namespace]) if constraint.hard else ())
        if "InterPodAffinity" in self._others:
            for term in (*pod.affinity, *pod.anti_affinity):
                found.update(state.templates.picked_by(term, unlabelled_too=True))
            found.update(*existing_anti_affinity(pod, state).values())
        return found

    @cached_property
    def nodes_to_wait_for(self) -> Mask | None:
        """The nodes that the pod could use, as far as that depends on the nodes alone.

        None if a check that counts pods elsewhere comes before those of resources. The pod's message could then change
        while it waits for room.
        """
        nodes, is_before = self._state.nodes.everywhere, True
        for plugin, (members,) in self._fit.checks.items():
            is_before = is_before and plugin != _RESOURCES
            for check in members:
                if plugin in _READ_ONLY_NODES:
                    nodes = nodes & check.admits(ALL)
                elif is_before and check.scope is Scope.CLUSTER:
                    return None
        return nodes

    @cached_property
    def nodes_to_preempt_on(self) -> Mask | None:
        """Those of them that preemption tries if none has room. None if that depends on more than the nodes."""
        nodes, plugins = self.nodes_to_wait_for, list(self._fit.checks)
        if nodes is None or uses_claims(self._pod) or np.count_nonzero(nodes != self._fit.fixed):
            return None
        place = plugins.index(_RESOURCES)
        if not self._others.keys().isdisjoint(plugins[:place]):
            return None
        # A full node reports its lack of room first, so preemption tries it although a later filter refuses it.
        if any(self._fit.checks[plugin][0] for plugin in plugins[place:] if plugin in _READ_ONLY_NODES):
            return None
        for check in self._checks.values():
            if check.incurable:
                nodes = nodes & ~check.incurable(ALL)
        return nodes


def allocatable(nodes: Nodes, resources: Sequence[str]) -> Vector:
    """By resource and node."""
    return nodes.memo(("allocatable", *resources), lambda: np.array([nodes.allocatable[name] for name in resources]))
