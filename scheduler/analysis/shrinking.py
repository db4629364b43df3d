"""Which nodes could go."""

from collections import Counter, defaultdict
from collections.abc import Collection

from msgspec import structs

from scheduler.analysis.answers import NO_ANSWER, Answer, CitedRun, features_of
from scheduler.analysis.evictability import DO_NOT_DISRUPT, Evictability
from scheduler.analysis.occupancy import Ground, Progress
from scheduler.analysis.pools import affected_in
from scheduler.config.setup import Setup
from scheduler.model.cluster import Cluster
from scheduler.model.nodes import Node
from scheduler.model.pods import Pod
from scheduler.model.result import NodeReport
from scheduler.model.words import counted
from scheduler.snapshot import moving
from scheduler.snapshot.scenario import Scenario

MOST_RUNS = 200
_CONTROL_PLANE = ("node-role.kubernetes.io/control-plane", "node-role.kubernetes.io/master")
_KEEP_MARKS = ("cluster-autoscaler.kubernetes.io/scale-down-disabled", DO_NOT_DISRUPT)
_QUESTION = (
    "Which nodes can be drained at once and removed, within every disruption budget and with no loss of local data, so "
    "that no workload has more pods evicted or left pending than with them?"
)


class SpareNodes(Answer, kw_only=True):
    """Its one run is that without `nodes`."""

    nodes: list[str]
    """They can all go together. Empty if it is withheld."""
    pods_moved: int
    kept: dict[str, str]
    """Why each other node stays. If it is withheld, only those that stay whatever the scheduler does."""


def spare_nodes(
    cluster: Cluster, setup: Setup, *, scenario: Scenario | None = None, seed: int = 0, progress: Progress | None = None
) -> SpareNodes:
    """Take nodes away, the emptiest first, for as long as a run leaves no more pods pending or evicted than today."""
    ground = Ground.of(cluster, setup, scenario, seed, progress)
    evictability, residents = Evictability(ground.cluster, ground.served), _residents(ground.cluster)
    reports, proof = ground.today.nodes, ground.today
    staying = _kept_by_scenario(ground, residents)
    for node in ground.cluster.nodes:
        if why := _must_stay(node, residents[node.name]) or evictability.refusal(residents[node.name]):
            staying[node.name] = why
    staying = {name: why for name, why in sorted(staying.items()) if name in reports}
    today = affected_in(ground, ground.scenario, ground.today)
    unknown = {name: today.reasons for name in today.nodes if name not in staying}
    kept = staying | {name: _not_known(reasons) for name, reasons in unknown.items()}
    waiting = sorted(reports.keys() - kept.keys(), key=lambda name: (_fullness(reports[name]), name))
    gone: list[str] = []
    stride, runs, spent = 1, 0, Counter[str]()
    while waiting and runs < MOST_RUNS:
        batch = waiting[:stride]
        disruptions = spent + evictability.disruptions(pod for name in batch for pod in residents[name])
        if not (obstacle := evictability.over_budget(disruptions)):
            without = _without(ground, [*gone, *batch])
            result, runs = ground.run(without), runs + 1
            moving_pods = (pod.key for name in (*gone, *batch) for pod in residents[name])
            if harm := ground.harm(result):
                obstacle = f"Without it{' too' * bool(gone)}, {harm}"
            elif reasons := affected_in(ground, without, result).reasons_about(moving_pods):
                obstacle = _not_known(reasons)
                unknown |= dict.fromkeys(batch if len(batch) == 1 else (), reasons)
            else:
                gone, waiting, proof, spent, stride = gone + batch, waiting[stride:], result, disruptions, stride * 2
                continue
        if len(batch) == 1:
            kept[waiting.pop(0)] = obstacle
        stride = max(len(batch) // 2, 1)
    moved = [pod for name in gone for pod in residents[name]]
    answer = SpareNodes(
        question=_QUESTION,
        nodes=[],
        pods_moved=0,
        kept=staying,
        message=NO_ANSWER,
        withheld=[] if gone else list(dict.fromkeys(reason for reasons in unknown.values() for reason in reasons)),
        unmodelled=[*features_of([ground.today, proof]), *evictability.assumptions(moved)],
    )
    if answer.withheld:
        return answer
    kept |= dict.fromkeys(waiting, f"Not tried: the search ends after {MOST_RUNS} runs.")
    answer.nodes, answer.pods_moved, answer.kept = sorted(gone), len(moved), dict(sorted(kept.items()))
    answer.message = "No node can go."
    if gone:
        answer.runs = [CitedRun.of(f"Without {counted(len(gone), 'node')}", _without(ground, gone))]
        answer.message = (
            f"{len(gone):,} of {len(reports):,} nodes could go together. Running pods to move: {len(moved):,}."
        )
    if gone and proof.pending:
        answer.message += f" Pods that are pending today stay so: {len(proof.pending):,}."
    if unknown:
        answer.message += f" Whether {len(unknown):,} more could go rests on something that is not modelled."
    if waiting:
        answer.message += f" The fullest {len(waiting):,} were not tried."
    return answer


def _not_known(reasons: list[str]) -> str:
    return f"Whether it could go rests on something that is not modelled: {reasons[0].rstrip('.')}."


def _residents(cluster: Cluster) -> dict[str, list[Pod]]:
    """By node, the pods that a drain would evict."""
    residents = defaultdict(list)
    for pod in cluster.pods:
        if moving.is_running(pod) and not moving.is_tied_to_node(pod) and not pod.template.terminating:
            residents[pod.node].append(pod)
    return residents


def _without(ground: Ground, names: Collection[str]) -> Scenario:
    """The scenario that removes these nodes too, and so says nothing else of them."""
    gone, scenario = set(names), ground.extended(remove_nodes=sorted(names))
    patches = (
        structs.replace(patch, nodes=tuple(name for name in patch.nodes if name not in gone))
        for patch in scenario.patch
        if patch.workloads or not gone.issuperset(patch.nodes)
    )
    return structs.replace(
        scenario,
        usage={name: usage for name, usage in scenario.usage.items() if name not in gone},
        patch=tuple(patches),
    )


def _kept_by_scenario(ground: Ground, residents: dict[str, list[Pod]]) -> dict[str, str]:
    """A scenario removes nodes before it places pods afresh or adds manifests, so it cannot remove these."""
    had, kept = {pod.key: pod for pod in ground.snapshot.pods}, {}
    for pod in ground.pods.values():
        if pod.key not in had and pod in residents.get(pod.node, ()):
            kept[pod.node] = f"The scenario binds {pod.key} to it."
        elif pod.key in had and had[pod.key].node and not pod.node and not pod.template.owner:
            kept[had[pod.key].node] = f"No controller would recreate {pod.key}."
    added = (manifest for manifest in ground.scenario.all_added() if manifest["kind"] == "Node")
    return kept | {manifest["metadata"]["name"]: "The scenario adds it." for manifest in added}


def _must_stay(node: Node, pods: list[Pod]) -> str:
    if any(label in node.labels for label in _CONTROL_PLANE):
        return "It is part of the control plane."
    if mark := next((mark for mark in _KEEP_MARKS if node.annotations.get(mark) == "true"), None):
        return f"It is marked {mark}."
    return next((f"No controller would recreate {pod.key}." for pod in pods if pod.template.owner is None), "")


def _fullness(node: NodeReport) -> float:
    return max((node.requested.get(name, 0) / amount for name, amount in node.allocatable.items() if amount), default=0)
