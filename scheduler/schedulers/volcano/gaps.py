"""Whether the unmodelled parts of a config could act in a run, and on which pods.

Reading the config lists each such part as an assumption. Where it could act, this module marks it as decisive.
"""

from collections.abc import Callable, Iterator
from functools import cached_property

from msgspec import Struct

from scheduler.config.arguments import argument_feature
from scheduler.model.cluster import PodGroup, Unmodelled
from scheduler.model.pods import Pod, group_key
from scheduler.schedulers.volcano.config.lint import DRF_HIERARCHY
from scheduler.schedulers.volcano.config.options import PRIORITY_CLASS_OFF
from scheduler.schedulers.volcano.plugins.deviceshare import OLD_TOTALS
from scheduler.schedulers.volcano.session import Session

# The keys of the pods that an unmodelled part affects. True stands for all pods, and False for none.
AffectedPods = list[str] | bool

_VGPU = "volcano.sh/vgpu-"


class RunFacts(Struct, dict=True):
    session: Session

    @cached_property
    def waiting(self) -> list[Pod]:
        jobs = self.session.jobs
        pending = [task.pod for job in jobs for task in job.pending.values()]
        return pending + [pod for job in jobs for pod in job.group.uncreated_pods]

    @cached_property
    def pods(self) -> list[Pod]:
        """The pods that Volcano had to place."""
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


def decisive_gaps(run: RunFacts) -> Iterator[Unmodelled]:
    for entry in run.session.config.unmodelled:
        if entry.feature in _AFFECTED_BY and (touched := _AFFECTED_BY[entry.feature](run)):
            yield Unmodelled(entry.feature, () if touched is True else tuple(touched), decisive=True)


def _on_local_volumes(run: RunFacts) -> AffectedPods:
    """Pods with unbound claims, if CCE's local storage class exists. A bound volume has its own node affinity."""
    cluster = run.session.state.cluster
    classes = cluster.manifests.get("StorageClass", ())
    if not any(manifest["metadata"]["name"].startswith("csi-local") for manifest in classes):
        return False
    return [
        pod.key
        for pod in run.pods
        for name in pod.template.claims
        if (claim := cluster.claims.get(f"{pod.template.namespace}/{name}")) and not claim.volume
    ]


_PLUGINS: dict[str, Callable[[RunFacts], AffectedPods]] = {
    **dict.fromkeys(("cce-gpu", "xgpu"), lambda run: run.asking("volcano.sh/gpu-mem", "volcano.sh/gpu-core")),
    "nodelocalvolume": _on_local_volumes,
    "lifecycle": lambda run: len(run.pods) > len(run.waiting),
    "oversubscription": lambda run: run.node_has("volcano.sh/oversubscription"),
}
_ARGUMENTS: dict[tuple[str, str], Callable[[RunFacts], AffectedPods]] = {
    ("predicates", "predicate.GPUSharingEnable"): lambda run: run.asking("volcano.sh/gpu-memory"),
    ("predicates", "predicate.GPUNumberEnable"): lambda run: run.asking("volcano.sh/gpu-number"),
    ("predicates", "predicate.VGPUEnable"): lambda run: run.asking(_VGPU),
    ("deviceshare", "deviceshare.GPUExclusiveRules"): lambda run: run.asking(_VGPU),
    ("deviceshare", "deviceshare.AscendMindClusterVNPUEnable"): lambda run: run.asking("huawei.com/"),
    ("deviceshare", "deviceshare.AscendHAMiVNPUEnable"): lambda run: run.asking("huawei.com/"),
}
_AFFECTED_BY: dict[str, Callable[[RunFacts], AffectedPods]] = {
    **{f"Volcano's plugin {name}": affected for name, affected in _PLUGINS.items()},
    **{argument_feature(*argument): affected for argument, affected in _ARGUMENTS.items()},
    DRF_HIERARCHY: lambda run: run.contended and len({job.group.queue for job in run.session.jobs}) > 1,
    OLD_TOTALS: lambda run: run.contended and run.asking(_VGPU),
    PRIORITY_CLASS_OFF: lambda run: run.contended and any(job.group.priority_class for job in run.session.jobs),
}
