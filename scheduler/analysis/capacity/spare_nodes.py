"""Which nodes could be drained and removed."""

from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Mapping
from functools import partial

from msgspec import structs

from scheduler.analysis.capacity.answers import Answer, Baseline, CitedRun, unmodelled_features
from scheduler.analysis.capacity.evictability import DO_NOT_DISRUPT, Evictability
from scheduler.analysis.capacity.pod_order import AmpleRoom
from scheduler.analysis.capacity.pools import affected_in
from scheduler.analysis.uncertainty import NO_ANSWER
from scheduler.config.setup import Setup
from scheduler.model.cluster import Cluster
from scheduler.model.nodes import Node
from scheduler.model.pods import Pod, is_running, is_tied_to_node
from scheduler.model.result import NodeReport
from scheduler.model.words import counted
from scheduler.scenario.schema import Scenario
from scheduler.simulation.run import Progress
from scheduler.snapshot.draft import ClusterDraft
from scheduler.workloads.set_restarts import restarted_with

_MAX_RUNS = 200
"""It counts the runs that a later one stands for too."""
_CONTROL_PLANE = ("node-role.kubernetes.io/control-plane", "node-role.kubernetes.io/master")
_KEEP_ANNOTATIONS = ("cluster-autoscaler.kubernetes.io/scale-down-disabled", DO_NOT_DISRUPT)
_QUESTION = (
    "Which nodes can be drained at once and removed, within every disruption budget and with no loss of local data, so "
    "that no workload has more pods evicted or left pending than with them?"
)

# Given the nodes that go and a batch of more, why the batch cannot go too. Empty if it can.
_Obstacle = Callable[[list[str], list[str]], str]


class SpareNodes(Answer, kw_only=True):
    """Its one run is that without `nodes`."""

    nodes: list[str]
    """The nodes that can be removed together. Empty if the answer is withheld."""
    pods_moved: int
    kept: dict[str, str]
    """Why each other node stays. If the answer is withheld, only nodes that stay whatever the scheduler does."""


def spare_nodes(
    cluster: Cluster, setup: Setup, *, scenario: Scenario | None = None, seed: int = 0, progress: Progress | None = None
) -> SpareNodes:
    """Remove nodes, the emptiest first, for as long as a run leaves no more pods pending or evicted than today."""
    baseline = Baseline.of(cluster, setup, scenario, seed, progress)
    evictability, pods_to_evict = Evictability(baseline.cluster, baseline.served), defaultdict(list)
    for pod in baseline.cluster.pods:
        if is_running(pod) and not is_tied_to_node(pod) and not pod.template.terminating:
            pods_to_evict[pod.node].append(pod)
    reports = baseline.today.nodes
    staying = _kept_by_scenario(baseline, pods_to_evict)
    for node in baseline.cluster.nodes:
        if why := _must_stay(node, pods_to_evict[node.name]) or evictability.refusal(pods_to_evict[node.name]):
            staying[node.name] = why
    staying = {name: why for name, why in sorted(staying.items()) if name in reports}
    today = affected_in(baseline, baseline.scenario, baseline.today)
    unknown = {name: today.reasons for name in today.nodes if name not in staying}
    kept = staying | {name: _not_known(reasons) for name, reasons in unknown.items()}
    waiting = sorted(reports.keys() - kept.keys(), key=lambda name: (_fullness(reports[name]), name))
    trials = _Trials(baseline, pods_to_evict)
    search = partial(
        _search, waiting, {name: evictability.disruptions(pods_to_evict[name]) for name in waiting}, evictability
    )
    trials.skip_ahead(search)
    gone, obstacles = search(trials.obstacle)
    kept, unknown, proof = kept | obstacles, unknown | trials.unknown, trials.proof
    waiting = waiting[len(gone) + len(obstacles) :]
    moved = [pod for name in gone for pod in pods_to_evict[name]]
    if moved:
        # The runs have reported what is not known of these restarts.
        manifests = ClusterDraft(baseline.cluster).manifests
        moved += restarted_with(moved, baseline.cluster.pods, manifests, assume=lambda *_: None)
    answer = SpareNodes(
        question=_QUESTION,
        nodes=[],
        pods_moved=0,
        kept=staying,
        message=NO_ANSWER,
        withheld=[] if gone else list(dict.fromkeys(reason for reasons in unknown.values() for reason in reasons)),
        unmodelled=[*unmodelled_features([baseline.today, proof]), *evictability.assumptions(moved)],
    )
    if answer.withheld:
        return answer
    kept |= dict.fromkeys(waiting, f"Not tried: the search ends after {_MAX_RUNS} runs.")
    answer.nodes, answer.pods_moved, answer.kept = sorted(gone), len(moved), dict(sorted(kept.items()))
    answer.message = "No node can go."
    if gone:
        answer.runs = [CitedRun.of(f"Without {counted(len(gone), 'node')}", _without(baseline, gone))]
        answer.message = f"{len(gone):,} of {len(reports):,} nodes could go together."
        answer.message += f" Running pods to move: {len(moved):,}."
        if proof.pending:
            answer.message += f" Pods that are pending today stay so: {len(proof.pending):,}."
    if unknown:
        answer.message += f" Whether {len(unknown):,} more could go rests on something that is not modelled."
    if waiting:
        answer.message += f" The fullest {len(waiting):,} were not tried."
    return answer


def _search(
    names: list[str], disruptions: Mapping[str, Counter[str]], evictability: Evictability, obstacle: _Obstacle
) -> tuple[list[str], dict[str, str]]:
    """The nodes that go, and why others stay. A batch doubles after each success, and halves after each failure."""
    gone: list[str] = []
    kept: dict[str, str] = {}
    stride, runs, spent, order = 1, 0, Counter[str](), dict[str, int]()
    while runs < _MAX_RUNS and (batch := names[(done := len(gone) + len(kept)) : done + stride]):
        wanted = Counter[str]()
        for name in batch:
            wanted.update(disruptions[name])
        budgets = sorted(wanted, key=lambda key: order.get(key, len(order)))
        if not (why := evictability.over_budget(Counter({key: spent[key] + wanted[key] for key in budgets}))):
            why, runs = obstacle(gone, batch), runs + 1
        if why:
            kept |= {batch[0]: why} if len(batch) == 1 else {}
            stride = max(len(batch) // 2, 1)
        else:
            gone, stride = gone + batch, stride * 2
            spent.update(wanted)
            for key in budgets:
                order.setdefault(key, len(order))
    return gone, kept


class _Trials:
    """Runs without some nodes."""

    def __init__(self, baseline: Baseline, pods_to_evict: Mapping[str, list[Pod]]) -> None:
        self._baseline, self._pods_to_evict = baseline, pods_to_evict
        self.proof = baseline.today
        """The last run that met no obstacle."""
        self.unknown: dict[str, list[str]] = {}
        self._proved = 0

    def obstacle(self, gone: list[str], batch: list[str]) -> str:
        baseline, names = self._baseline, [*gone, *batch]
        if len(names) <= self._proved:
            return ""
        without = _without(baseline, names)
        result = baseline.run(without)
        if harm := baseline.harm(result):
            return f"Without it{' too' * bool(gone)}, {harm}"
        if reasons := affected_in(baseline, without, result).reasons_about(pod.key for pod in self._moved(names)):
            self.unknown |= dict.fromkeys(batch if len(batch) == 1 else (), reasons)
            return _not_known(reasons)
        self.proof, self._proved = result, len(names)
        return ""

    def skip_ahead(self, search: Callable[[_Obstacle], object]) -> None:
        """Let one run stand for the search's first steps, for as long as they leave ample room.

        Then neither the order of pods nor a tie can make a step fail. What else can, such as a queue's share, is at
        its worst in the last of them.
        """
        steps: list[list[str]] = []

        def note(gone: list[str], batch: list[str]) -> str:
            steps.append([*gone, *batch])
            return ""

        search(note)
        room = AmpleRoom(self._baseline)
        ample = bisect_left(steps, True, key=lambda names: not room.without(names, self._moved(names)))
        if ample > 1:
            self.obstacle([], steps[ample - 1])

    def _moved(self, names: list[str]) -> list[Pod]:
        return [pod for name in names for pod in self._pods_to_evict[name]]


def _not_known(reasons: list[str]) -> str:
    return f"Whether it could go rests on something that is not modelled: {reasons[0].rstrip('.')}."


def _without(baseline: Baseline, names: Collection[str]) -> Scenario:
    """The scenario that also removes these nodes, without its usage entries and patches for them."""
    gone, scenario = set(names), baseline.extended(remove_nodes=sorted(names))
    patches = (
        structs.replace(patch, nodes=tuple(name for name in patch.nodes if name not in gone))
        for patch in scenario.patch
        if patch.workloads or not gone.issuperset(patch.nodes)
    )
    usage = {name: usage for name, usage in scenario.usage.items() if name not in gone}
    return structs.replace(scenario, usage=usage, patch=tuple(patches))


def _kept_by_scenario(baseline: Baseline, pods_on_node: dict[str, list[Pod]]) -> dict[str, str]:
    """The nodes that the scenario needs, and why. It removes nodes before it reschedules pods or adds manifests."""
    had, kept = {pod.key: pod for pod in baseline.snapshot.pods}, {}
    for pod in baseline.pods.values():
        if pod.key not in had and pod in pods_on_node.get(pod.node, ()):
            kept[pod.node] = f"The scenario binds {pod.key} to it."
        elif pod.key in had and had[pod.key].node and not pod.node and not pod.template.owner:
            kept[had[pod.key].node] = f"No controller would recreate {pod.key}."
    added = (manifest for manifest in baseline.scenario.all_added() if manifest["kind"] == "Node")
    return kept | {manifest["metadata"]["name"]: "The scenario adds it." for manifest in added}


def _must_stay(node: Node, pods: list[Pod]) -> str:
    if any(label in node.labels for label in _CONTROL_PLANE):
        return "It is part of the control plane."
    if mark := next((mark for mark in _KEEP_ANNOTATIONS if node.annotations.get(mark) == "true"), None):
        return f"It is marked {mark}."
    return next((f"No controller would recreate {pod.key}." for pod in pods if pod.template.owner is None), "")


def _fullness(node: NodeReport) -> float:
    return max((node.requested.get(name, 0) / amount for name, amount in node.allocatable.items() if amount), default=0)
