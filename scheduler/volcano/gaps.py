"""Whether the parts of a config that the engine lacks could act in a run, and on which pods.

Reading the config lists each as an approximation. Where it could act, an entry from here marks it as decisive.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property

from scheduler.config.arguments import argument_feature
from scheduler.model.cluster import PodGroup, Unmodelled
from scheduler.model.pods import Pod
from scheduler.snapshot.draft import group_key
from scheduler.volcano.node_plugins.deviceshare import OLD_TOTALS
from scheduler.volcano.options import PRIORITY_CLASS_OFF
from scheduler.volcano.session import Session
from scheduler.volcano.traps import DRF_HIERARCHY

# The keys of the pods that a gap touches, or whether it touches any pod at all.
Reach = list[str] | bool

_VGPU = "volcano.sh/vgpu-"
_PREEMPTABLE, _REVOCABLE, _COOLDOWN = "volcano.sh/preemptable", "volcano.sh/revocable-zone", "volcano.sh/cooldown-time"
_VICTIM_VOTERS = frozenset({"priority", "gang", "conformance", "drf", "pdb"})


@dataclass
class Run:
    session: Session

    @cached_property
    def waiting(self) -> list[Pod]:
        jobs = self.session.jobs
        return [
            *(task.pod for job in jobs for task in job.pending.values()),
            *(pod for job in jobs for pod in job.group.unborn),
        ]

    @cached_property
    def pods(self) -> list[Pod]:
        """Those that it had to place."""
        state = self.session.state
        given = (pod for pod in state.cluster.pods if not pod.node and not pod.finished)
        pods = {pod.key: pod for pod in (*given, *state.created.values(), *self.waiting)}
        return [pod for pod in pods.values() if pod.template.scheduler in self.session.config.scheduler_names]

    def asking(self, *prefixes: str) -> list[str]:
        return [pod.key for pod in self.pods if any(name.startswith(prefixes) for name in pod.template.requests)]

    def in_groups(self, test: Callable[[PodGroup], object]) -> list[str]:
        state = self.session.state
        groups = {group.key for group in (*state.cluster.groups, *state.groups.values()) if test(group)}
        return [pod.key for pod in self.pods if group_key(pod) in groups]

    @property
    def contended(self) -> bool:
        """Whether some pod found no room, so that the choice of victims matters."""
        return bool(self.waiting or self.session.state.evictions)

    def runs(self, *actions: str) -> bool:
        return any(action in self.session.config.actions for action in actions)

    def node_has(self, key: str) -> bool:
        return any(key in node.labels or key in node.annotations for node in self.session.state.nodes.list)


def decisive_gaps(run: Run) -> Iterator[Unmodelled]:
    for entry in run.session.config.unmodelled:
        if entry.feature in _REACH and (touched := _REACH[entry.feature](run)):
            yield Unmodelled(entry.feature, () if touched is True else tuple(touched), decisive=True)


def _has(thing: Pod | PodGroup, key: str) -> bool:
    return key in thing.annotations or key in (thing.template.labels if isinstance(thing, Pod) else thing.labels)


def _cooldown(run: Run) -> Reach:
    """cdp offers as a victim every pod that is not cooling down, which changes nothing beside another voter."""
    config, state = run.session.config, run.session.state
    if not run.runs("preempt", "reclaim") or not run.contended:
        return False
    victims = {eviction.pod for eviction in state.evictions}
    pods = (*state.cluster.pods, *state.created.values())
    alone = _VICTIM_VOTERS.isdisjoint(plugin.name for plugin in config.tiers[config.left_out["cdp"]])
    return alone or any(pod.key in victims and _has(pod, _COOLDOWN) for pod in pods)


def _time_division(run: Run) -> Reach:
    """tdm also orders jobs, and lets preempt take only the pods that are marked preemptable."""
    marked = any(_has(group, _PREEMPTABLE) for group in run.session.state.groups.values())
    return run.node_has(_REVOCABLE) or (run.contended and (marked or run.runs("preempt")))


def _under_quota(run: Run) -> Reach:
    cluster = run.session.state.cluster
    limited = {quota["metadata"].get("namespace") or "default" for quota in cluster.manifests.get("ResourceQuota", ())}
    admitted = {group.key for group in cluster.groups if group.phase != "Pending"}
    return run.in_groups(
        lambda group: group.min_resources and group.key not in admitted and group.key.partition("/")[0] in limited
    )


def _task_topology(run: Run) -> Reach:
    return run.in_groups(lambda group: any(key.startswith("volcano.sh/task-topology-") for key in group.annotations))


def _shared_cce_gpus(run: Run) -> Reach:
    return run.asking("volcano.sh/gpu-mem", "volcano.sh/gpu-core")


def _on_local_volumes(run: Run) -> Reach:
    """CCE's local storage class. A volume that is bound already ties its pod to a node by its own affinity."""
    cluster = run.session.state.cluster
    if not any(each["metadata"]["name"].startswith("csi-local") for each in cluster.manifests.get("StorageClass", ())):
        return False
    return [
        pod.key
        for pod in run.pods
        for name in pod.template.claims
        if (claim := cluster.claims.get(f"{pod.template.namespace}/{name}")) and not claim.volume
    ]


def _several_queues_contend(run: Run) -> Reach:
    return run.contended and len({job.group.queue for job in run.session.jobs}) > 1


_PLUGINS: dict[str, Callable[[Run], Reach]] = {
    "cdp": _cooldown,
    "tdm": _time_division,
    "resourcequota": _under_quota,
    "task-topology": _task_topology,
    "cce-gpu": _shared_cce_gpus,
    "xgpu": _shared_cce_gpus,
    "nodelocalvolume": _on_local_volumes,
    "lifecycle": lambda run: len(run.pods) > len(run.waiting),
    "oversubscription": lambda run: run.node_has("volcano.sh/oversubscription"),
}
_ARGUMENTS: dict[tuple[str, str], Callable[[Run], Reach]] = {
    ("predicates", "predicate.GPUSharingEnable"): lambda run: run.asking("volcano.sh/gpu-memory"),
    ("predicates", "predicate.GPUNumberEnable"): lambda run: run.asking("volcano.sh/gpu-number"),
    ("predicates", "predicate.VGPUEnable"): lambda run: run.asking(_VGPU),
    ("deviceshare", "deviceshare.GPUExclusiveRules"): lambda run: run.asking(_VGPU),
    ("deviceshare", "deviceshare.AscendMindClusterVNPUEnable"): lambda run: run.asking("huawei.com/"),
    ("deviceshare", "deviceshare.AscendHAMiVNPUEnable"): lambda run: run.asking("huawei.com/"),
    ("capacity", "ancestorReclaimLevel"): lambda run: run.runs("reclaim") and run.contended,
    ("preempt", "enableTopologyAwarePreemption"): lambda run: run.runs("preempt") and run.contended,
}
_REACH: dict[str, Callable[[Run], Reach]] = {
    **{f"Volcano's plugin {name}": reach for name, reach in _PLUGINS.items()},
    **{argument_feature(*argument): reach for argument, reach in _ARGUMENTS.items()},
    **dict.fromkeys(("Volcano's action gangpreempt", "Volcano's action gangreclaim"), lambda run: run.contended),
    DRF_HIERARCHY: _several_queues_contend,
    OLD_TOTALS: lambda run: run.contended and run.asking(_VGPU),
    PRIORITY_CLASS_OFF: lambda run: run.contended and any(job.group.priority_class for job in run.session.jobs),
}
