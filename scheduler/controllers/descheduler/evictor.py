"""Which pods the descheduler may evict, as its pkg/framework/plugins/defaultevictor decides."""

from collections import Counter
from functools import cached_property
from math import inf

import numpy as np

from scheduler.controllers.descheduler.policy import CRITICAL_PRIORITY, EvictorRules
from scheduler.errors import InputError
from scheduler.formats.validation import did_you_mean
from scheduler.model.columns import Mask
from scheduler.model.pods import Owner, Pod, Template
from scheduler.model.selectors import Selector
from scheduler.model.state import State
from scheduler.plugins.nodeaffinity import selected_nodes
from scheduler.plugins.tainttoleration import tolerated_nodes

NO_EVICTION = "descheduler.alpha.kubernetes.io/prefer-no-eviction"
YOUNG = "younger than minPodAge"

_EVICT = "descheduler.alpha.kubernetes.io/evict"
_SYSTEM_CLASSES = ("system-cluster-critical", "system-node-critical")


class DefaultEvictor:
    """An instance caches its answers, so it serves one pass only."""

    def __init__(self, rules: EvictorRules, state: State, now: float) -> None:
        self._rules, self._state, self._now = rules, state, now
        self._threshold = _priority(rules.priority_threshold, state)
        self._fits: dict[Template, Mask] = {}

    def protects(self, pod: Pod) -> str:
        """Why the pod must not be evicted, as the end of a sentence. Empty if it may be."""
        rules, template = self._rules, pod.template
        if template.terminating:
            return "already terminating"
        if _EVICT not in pod.annotations and (protection := self._protection(pod)):
            return protection
        if not rules.namespaces.matches(self._state.cluster.namespaces.get(template.namespace, {})):
            return "outside namespaceLabelSelector"
        return "fit for no other node" if rules.fit_among and not self._fits_elsewhere(pod, rules.fit_among) else ""

    def _protection(self, pod: Pod) -> str:
        rules, template, on = self._rules, pod.template, self._rules.protections
        owners = _owners(template)
        # A pod that no kubelet has admitted has no startTime, and so no age.
        age = -inf if pod.phase == "Pending" and pod.started is None else self._now - (pod.started or pod.created)
        reasons = {
            "marked prefer-no-eviction": rules.obeys_no_eviction and NO_EVICTION in pod.annotations,
            "static": pod.is_mirror or pod.annotations.get("kubernetes.io/config.source", "api") != "api",
            "without an owner": not owners,
            "of a DaemonSet": "DaemonSetPods" in on and any(owner.kind == "DaemonSet" for owner in owners),
            "at or above the priority threshold": "SystemCriticalPods" in on and template.priority >= self._threshold,
            "with local storage": "PodsWithLocalStorage" in on and "local-storage" in template.features,
            "with a volume claim": "PodsWithPVC" in on and set(template.claims) - set(pod.ephemeral_claims),
            "with resource claims": "PodsWithResourceClaims" in on and "resource-claims" in template.features,
            "without a disruption budget": "PodsWithoutPDB" in on and not self._has_budget(template),
            "outside labelSelector": not rules.pods.matches(template.labels),
            "with too few siblings": rules.min_replicas > 1
            and len(owners) == 1
            and self._siblings[template.namespace, owners[0]] < rules.min_replicas,
            YOUNG: rules.min_age_seconds is not None and age < rules.min_age_seconds,
        }
        return next((why for why, applies in reasons.items() if applies), "")

    @cached_property
    def _siblings(self) -> Counter[tuple[str, Owner]]:
        templates = (pod.template for pod in self._state.pods.values())
        return Counter((template.namespace, owner) for template in templates for owner in _owners(template))

    def _has_budget(self, template: Template) -> bool:
        return any(
            budget.namespace == template.namespace and budget.selector and budget.selector.matches(template.labels)
            for budget in self._state.budgets
        )

    def _fits_elsewhere(self, pod: Pod, among: Selector) -> bool:
        """Upstream's `PodFitsAnyOtherNode`. Terminating pods keep their resources, so it holds for the whole pass."""
        state, template = self._state, pod.template
        if template not in self._fits:
            nodes = state.nodes
            fits = nodes.memo("ready", lambda: nodes.mask(lambda node: node.ready)) & ~nodes.unschedulable
            fits &= nodes.selected(among) & selected_nodes(template, nodes) & tolerated_nodes(template, nodes)
            for resource, amount in template.demand.items():
                fits &= state.used[resource] + amount <= nodes.allocatable[resource]
            # The descheduler checks only the node's own pods, whatever the term's topology key.
            for term in template.anti_affinity:
                matching = state.templates.picked_by(term)
                rows = np.array([row for other in matching for row in state.template_counts[other]], np.intp)
                fits[rows] &= ~nodes.domains(term.topology_key).present[rows]
            self._fits[template] = fits
        return int(self._fits[template].sum()) > int(self._fits[template][state.where[pod.key]])


def _owners(template: Template) -> tuple[Owner, ...]:
    """The descheduler counts any owner reference, though only a controller replaces the pod."""
    return (template.owner, *template.other_owners) if template.owner else template.other_owners


def _priority(threshold: int | str, state: State) -> int:
    classes = state.cluster.priority_classes
    if isinstance(threshold, int):
        return threshold
    if threshold in classes or threshold in _SYSTEM_CLASSES:
        return min(classes[threshold].value, CRITICAL_PRIORITY) if threshold in classes else CRITICAL_PRIORITY
    for template in state.templates:
        if template.priority_class == threshold:
            return template.priority
    cause = f"the snapshot has no PriorityClass {threshold!r:.60}{did_you_mean(threshold, classes)}"
    raise InputError(cause, "descheduler", "priorityThreshold")
