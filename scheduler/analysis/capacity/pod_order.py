"""When neither the order of pods nor a tie can decide whether they all fit, so that one run stands for several."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable
from math import inf

import numpy as np

from scheduler.analysis.capacity.answers import Baseline
from scheduler.analysis.occupancy import FreeResources
from scheduler.model.annotations import TASK_GROUP
from scheduler.model.columns import Mask
from scheduler.model.index import TemplateIndex
from scheduler.model.nodes import HOSTNAME
from scheduler.model.pods import Pod, Template, set_name
from scheduler.model.volume_bindings import uses_claims
from scheduler.workloads.plans import sum_resources

# With these, a scheduler fits pods to parts of nodes, or to groups of nodes.
_TOPOLOGY_KINDS = ("Numatopology", "HyperNode")


class AmpleRoom:
    """Whether the pods of some nodes fit on the others, wherever a scheduler puts each.

    It knows resources, node selectors, taints and anti-affinity by host. A pod that needs more has no ample room.
    """

    def __init__(self, baseline: Baseline) -> None:
        cluster, today = baseline.cluster, baseline.today
        self._room = FreeResources(cluster, today)
        self._placed = [pod for key, pod in baseline.pods.items() if today.placements.get(key)]
        self._pending = [pod for key, pod in baseline.pods.items() if key in today.pending]
        self._repelling = _repelling(baseline)
        # A pod that waits for something other than room may come to preempt as others move.
        lowest = min((pod.template.priority for pod in baseline.pods.values()), default=0)
        urgent = {pod.template for pod in self._pending if pod.template.priority > lowest}
        self._is_known = _is_simple(baseline) and all(_is_plain(pod) and pod not in self._repelling for pod in urgent)

    def without(self, names: Collection[str], moved: Iterable[Pod]) -> bool:
        """Whether a node is sure to be left for each moved pod, and for each that is placed today."""
        room, pods = self._room, Counter(pod.template for pod in (*moved, *self._placed))
        if not self._is_known or not all(map(_is_plain, pods)):
            return False
        demands = [(template.demand, count) for template, count in pods.items()]
        total = sum_resources([*demands, *((pod.template.demand, 1) for pod in self._pending)])
        staying = room.nodes.everywhere.copy()
        staying[[room.nodes.row[name] for name in names]] = False
        alike = {(pod.base, pod.node_affinity, self._repelling.get(pod, 0)): pod for pod in pods}
        for (_, _, repelling), pod in alike.items():
            nodes = staying & room.open_to(pod)
            for name, amount in pod.demand.items():
                nodes = nodes & (room.free[name] >= amount)
            filled = sum(self._most_filled(nodes, name, amount, total[name]) for name, amount in pod.demand.items())
            if filled + repelling >= np.count_nonzero(nodes):
                return False
        return True

    def _most_filled(self, nodes: Mask, resource: str, amount: int, total: int) -> int:
        """On how many of the nodes pods that ask for `total` could leave less than `amount`."""
        spare = np.sort(self._room.free[resource][nodes]) - amount
        return int(np.searchsorted(np.cumsum(spare + 1), total, "right"))


def are_interchangeable(baseline: Baseline, pods: Collection[Pod]) -> bool:
    """Whether copies of these pods are the only pods to place, and each node holds a fixed number of any of them."""
    templates = {pod.template for pod in pods}
    return (
        _is_simple(baseline)
        and not baseline.today.placements
        and len({(template.base, template.node_affinity) for template in templates}) == 1
        and all(_is_plain(template) and not template.anti_affinity for template in templates)
        and not any(pod.start_rule or TASK_GROUP in pod.annotations for pod in pods)
    )


def _is_simple(baseline: Baseline) -> bool:
    """Whether nothing is evicted today, and pods are fitted to whole nodes."""
    cluster = baseline.cluster
    return not (baseline.today.evictions or cluster.dra.classes or any(map(cluster.manifests.get, _TOPOLOGY_KINDS)))


def _is_plain(pod: Template) -> bool:
    shares_cards = any(name.startswith("volcano.sh/") for name in pod.requests)
    follows_others = pod.affinity or any(constraint.hard for constraint in pod.spread) or pod.scheduling_group
    takes_more = uses_claims(pod) or pod.resource_claims or pod.has_host_ports or shares_cards
    return not (follows_others or takes_more or pod.annotations or set_name(pod))


def _repelling(baseline: Baseline) -> dict[Template, float]:
    """For each template, on how many nodes at most required anti-affinity, its own or others', can refuse it."""
    pods = Counter(pod.template for pod in baseline.pods.values())
    index, holding = TemplateIndex(lambda: baseline.cluster), defaultdict(list)
    for template in pods:
        index.add(template)
        for term in template.anti_affinity:
            holding[term].append(template)
    found: dict[Template, float] = defaultdict(float)
    for term, holders in holding.items():
        picked = index.picked_by(term, unlabelled_too=True)
        for refused, others in ((holders, picked), (picked, holders)):
            nodes = sum(map(pods.__getitem__, others)) if term.topology_key == HOSTNAME else inf
            for template in refused:
                found[template] += nodes
    return found
