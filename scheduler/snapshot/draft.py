"""A cluster while it is being put together or changed."""

from collections import defaultdict
from collections.abc import Iterable

from scheduler import limits
from scheduler.model.cluster import Cluster, Manifest, Unmodelled
from scheduler.model.pods import GROUP_ANNOTATION, Pod

ObjectKey = tuple[str, str, str]


def group_key(pod: Pod) -> str:
    """The key of the PodGroup that it names, or nothing."""
    name = pod.annotations.get(GROUP_ANNOTATION)
    return f"{pod.template.namespace}/{name}" if name else ""


def object_key(manifest: Manifest) -> ObjectKey:
    """API group, namespace and name, which tell apart the objects of one kind."""
    meta = manifest["metadata"]
    return str(manifest.get("apiVersion", "")).rpartition("/")[0], meta.get("namespace") or "default", meta["name"]


class Draft:
    """Each collection is keyed and keeps its order, so that a later object replaces an earlier one in place."""

    def __init__(self, cluster: Cluster) -> None:
        self.nodes = {each.name: each for each in cluster.nodes}
        self.pods = {each.key: each for each in cluster.pods}
        self.groups = {each.key: each for each in cluster.groups}
        self.queues = {each.name: each for each in cluster.queues}
        self.budgets = {(each.namespace, each.name): each for each in cluster.budgets}
        self.priority_classes = dict(cluster.priority_classes)
        self.namespaces = dict(cluster.namespaces)
        self.claims = dict(cluster.claims)
        self.volumes = dict(cluster.volumes)
        self.services = dict(cluster.services)
        self.controllers = dict(cluster.controllers)
        self.kinds = set(cluster.kinds)
        self.held = dict(cluster.held)
        self.now = cluster.now
        self._assumptions = {(entry.feature, entry.decisive): list(entry.pods) for entry in cluster.assumptions}
        self._manifests = cluster.manifests
        self._indexed: dict[str, dict[ObjectKey, Manifest]] = {}
        self._made = 0

    def manifests(self, kind: str) -> dict[ObjectKey, Manifest]:
        if kind not in self._indexed:
            self._indexed[kind] = {object_key(each): each for each in self._manifests.get(kind, ())}
        return self._indexed[kind]

    def assume(self, feature: str, pods: Iterable[str] = (), *, decisive: bool = False) -> None:
        self._assumptions.setdefault((feature, decisive), []).extend(pods)

    def assume_of(self, feature: str, pods: Iterable[Pod], *, decisive: bool = False) -> None:
        """Note an assumption only if it touches some pod."""
        if keys := [each.key for each in pods]:
            self.assume(feature, keys, decisive=decisive)

    def count_made(self, pods: int) -> None:
        """Call before making pods, so that too many are refused at once."""
        self._made += pods
        limits.REPLICAS.check(self._made)

    def by_group(self) -> dict[str, list[Pod]]:
        members = defaultdict(list)
        for pod in self.pods.values():
            members[group_key(pod)].append(pod)
        return members

    def freeze(self) -> Cluster:
        indexed = {kind: tuple(each.values()) for kind, each in self._indexed.items() if each}
        return Cluster(
            nodes=tuple(self.nodes.values()),
            pods=tuple(self.pods.values()),
            groups=tuple(self.groups.values()),
            queues=tuple(self.queues.values()),
            budgets=tuple(self.budgets.values()),
            priority_classes=self.priority_classes,
            namespaces=self.namespaces,
            claims=self.claims,
            volumes=self.volumes,
            services=self.services,
            controllers=self.controllers,
            manifests={**self._manifests, **indexed},
            kinds=frozenset(self.kinds),
            held=self.held,
            now=self.now,
            assumptions=tuple(
                Unmodelled(feature, tuple(dict.fromkeys(pods)), decisive)
                for (feature, decisive), pods in self._assumptions.items()
            ),
        )
