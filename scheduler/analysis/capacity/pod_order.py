"""When neither the order of pods nor a tie can decide whether they all fit, so that one run stands for several."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable
from math import inf

import numpy as np
from msgspec.structs import replace

from scheduler.analysis.capacity.answers import Baseline
from scheduler.analysis.occupancy import FreeResources
from scheduler.config.resolved import Resolved
from scheduler.framework.fits import Fit, Fits
from scheduler.framework.interface import Scope
from scheduler.framework.scheduler import Options
from scheduler.model.annotations import TASK_GROUP
from scheduler.model.cluster import Cluster
from scheduler.model.columns import Mask, Nodes
from scheduler.model.index import TemplateIndex
from scheduler.model.nodes import HOSTNAME
from scheduler.model.pods import Pod, Template, set_name
from scheduler.model.volume_bindings import uses_claims
from scheduler.plugins.interpodaffinity import InterPodAffinityFilter
from scheduler.plugins.noderesources import checks_only_room
from scheduler.scenario.schema import Scenario
from scheduler.setups import start_scheduler
from scheduler.simulation.inputs import prepare
from scheduler.workloads.plans import sum_resources

# With these, a scheduler fits pods to parts of nodes, or to groups of nodes.
_TOPOLOGY_KINDS = ("Numatopology", "HyperNode")


class _OtherFilters:
    """The scheduler's filters as it is configured, less those of free resources and of inter-pod affinity."""

    def __init__(self, cluster: Cluster, config: Resolved) -> None:
        self._scheduler = start_scheduler(replace(cluster, pods=(), groups=()), config, Options())
        self._fits: dict[str, Fits | None] = {}
        self._are_fixed: dict[Template, bool] = {}

    def are_fixed(self, pod: Template) -> bool:
        """Whether they admit the pod to the same nodes wherever other pods go."""
        if pod not in self._are_fixed:
            fit = self._fit(pod)
            self._are_fixed[pod] = fit is not None and all(check.scope is Scope.FIXED for check in fit.all)
        return self._are_fixed[pod]

    def admitting(self, pod: Template, nodes: Nodes) -> Mask:
        fit, own = self._fit(pod), self._scheduler.state.nodes
        rows = nodes.memo(("rows in", own), lambda: np.array([own.row[name] for name in nodes.names], np.intp))
        return fit.fixed[rows] if fit else ~nodes.everywhere

    def _fit(self, pod: Template) -> Fit | None:
        if pod.scheduler not in self._fits:
            self._fits[pod.scheduler] = self._fits_of_profile(pod)
        fits = self._fits[pod.scheduler]
        return fits(pod) if fits else None

    def _fits_of_profile(self, pod: Template) -> Fits | None:
        if (rules := self._scheduler.filters(pod)) is None:
            return None
        others = (rule for rule in rules if not (checks_only_room(rule) or isinstance(rule, InterPodAffinityFilter)))
        return Fits(self._scheduler.state, {"": {str(place): rule for place, rule in enumerate(others)}})


class AmpleRoom:
    """Whether the pods of some nodes fit on the others, wherever a scheduler puts each.

    It knows resources, anti-affinity by host, and checks of the node alone. A pod that needs more has no ample room.
    """

    def __init__(self, baseline: Baseline) -> None:
        cluster, today = baseline.cluster, baseline.today
        self._room, self._filters = FreeResources(cluster, today), _OtherFilters(cluster, baseline.config)
        self._placed = [pod for key, pod in baseline.pods.items() if today.placements.get(key)]
        self._pending = [pod for key, pod in baseline.pods.items() if key in today.pending]
        self._repelling = _repelling(baseline)
        # A pod that waits for something other than room may come to preempt as others move.
        lowest = min((pod.template.priority for pod in baseline.pods.values()), default=0)
        urgent = {pod.template for pod in self._pending if pod.template.priority > lowest}
        self._is_known = _is_simple(baseline) and all(
            _is_plain(pod, self._filters) and pod not in self._repelling for pod in urgent
        )

    def without(self, names: Collection[str], moved: Iterable[Pod]) -> bool:
        """Whether a node is sure to be left for each moved pod, and for each that is placed today."""
        room, pods = self._room, Counter(pod.template for pod in (*moved, *self._placed))
        if not self._is_known or not all(_is_plain(pod, self._filters) for pod in pods):
            return False
        demands = [(template.demand, count) for template, count in pods.items()]
        total = sum_resources([*demands, *((pod.template.demand, 1) for pod in self._pending)])
        staying = room.nodes.everywhere.copy()
        staying[[room.nodes.row[name] for name in names]] = False
        alike = {(pod.base, pod.node_affinity, self._repelling.get(pod, 0)): pod for pod in pods}
        for (_, _, repelling), pod in alike.items():
            nodes = staying & room.open_to(pod) & self._filters.admitting(pod, room.nodes)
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


def are_interchangeable(baseline: Baseline, with_one_copy: Scenario, pods: Collection[Pod]) -> bool:
    """Whether copies of these pods are the only pods to place, and each node holds a fixed number of any of them."""
    templates = {pod.template for pod in pods}
    are_alike = (
        _is_simple(baseline)
        and not baseline.today.placements
        and len({(template.base, template.node_affinity) for template in templates}) == 1
        and not any(pod.template.anti_affinity or pod.start_rule or TASK_GROUP in pod.annotations for pod in pods)
        and (len(templates) == 1 or _are_repelled_alike(baseline, templates))
    )
    if not are_alike:
        return False
    # Default spread constraints go by the copy's own controllers and Services.
    filters = _OtherFilters(*prepare(baseline.snapshot, baseline.setup, with_one_copy))
    return all(_is_plain(template, filters) for template in templates)


def _are_repelled_alike(baseline: Baseline, templates: Collection[Template]) -> bool:
    """Whether each required anti-affinity term of today's pods matches all the templates or none."""
    index = TemplateIndex(lambda: baseline.cluster)
    terms = {term for template in {pod.template for pod in baseline.pods.values()} for term in template.anti_affinity}
    return all(len({index.covers(term, template) for template in templates}) == 1 for term in terms)


def _is_simple(baseline: Baseline) -> bool:
    """Whether nothing is evicted today, and pods are fitted to whole nodes."""
    cluster = baseline.cluster
    return not (baseline.today.evictions or cluster.dra.classes or any(map(cluster.manifests.get, _TOPOLOGY_KINDS)))


def _is_plain(pod: Template, filters: _OtherFilters) -> bool:
    shares_cards = any(name.startswith("volcano.sh/") for name in pod.requests)
    follows_others = pod.affinity or pod.scheduling_group
    takes_more = uses_claims(pod) or pod.resource_claims or pod.has_host_ports or shares_cards
    return not (follows_others or takes_more or pod.annotations or set_name(pod)) and filters.are_fixed(pod)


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
