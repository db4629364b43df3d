"""The new pods that a ResourceQuota or a LimitRange could refuse or resize. Neither is modelled."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain

from scheduler.formats.objects.metadata import synthetic_uid
from scheduler.formats.objects.quotas import (
    LimitRangeItem,
    LimitRangeObject,
    ResourceQuotaObject,
    ResourceQuotaSpec,
    ScopeRequirement,
)
from scheduler.formats.validation import parse_as
from scheduler.model.pods import Pod, Template
from scheduler.model.requests import Thousandths
from scheduler.model.state import State
from scheduler.simulation.caveats.admission import is_new
from scheduler.snapshot.resources import resource_of
from scheduler.workloads.cron_job import SUPERSEDED_JOBS

# A quota on one of these refuses a pod with a container that does not state it.
_MANDATORY = ("cpu", "memory")
_WITHOUT_PREFIX = (*_MANDATORY, "ephemeral-storage", "hugepages-")


def constraints(state: State, pods: Sequence[Pod]) -> Iterator[tuple[str, str]]:
    """A feature and a pod's key, for each new pod that a quota or limit range could affect."""
    cluster = state.cluster
    if not cluster.manifests.get("LimitRange") and not cluster.manifests.get("ResourceQuota"):
        return
    if not (new := [pod for pod in pods if is_new(pod, state)]):
        return
    arriving: dict[str, dict[Template, list[str]]] = defaultdict(lambda: defaultdict(list))
    for pod in new:
        arriving[pod.template.namespace][pod.template].append(pod.key)
    for manifest in cluster.manifests.get("LimitRange", ()):
        limit_range = parse_as(manifest, LimitRangeObject)
        feature = f"LimitRange {limit_range.metadata.key} is not modelled: it would resize or refuse these pods."
        for template, keys in arriving[limit_range.metadata.effective_namespace].items():
            if any(_applies(item, template) for item in limit_range.spec.limits):
                yield from ((feature, key) for key in keys)
    quotas = [parse_as(manifest, ResourceQuotaObject) for manifest in cluster.manifests.get("ResourceQuota", ())]
    if not (quotas := [quota for quota in quotas if arriving[quota.metadata.effective_namespace]]):
        return
    # At worst a quota counts every pod that the run created together with every other unfinished pod.
    unfinished = {key: pod for key, pod in state.pods.items() if not pod.finished}
    superseded = state.memory.get(SUPERSEDED_JOBS, ())
    charged = _by_namespace((unfinished | {pod.key: pod for pod in new if pod.workload not in superseded}).values())
    live = _by_namespace(pod for pod in cluster.pods if not pod.finished and pod.uid != synthetic_uid("Pod", pod.key))
    objects: dict[str, Counter[str]] = defaultdict(Counter)
    for manifest in chain.from_iterable(cluster.manifests.values()):
        if resource := resource_of(manifest):
            objects[manifest["metadata"].get("namespace") or "default"][f"count/{resource.name}"] += 1
    for quota in quotas:
        namespace = quota.metadata.effective_namespace
        feature = f"ResourceQuota {quota.metadata.key} is not modelled, and could refuse these pods."
        hard, covered = _remaining_limits(quota, live[namespace]), _covered(quota.spec, charged[namespace])
        for template in _refusable(hard, arriving[namespace], covered, objects[namespace]):
            yield from ((feature, key) for key in arriving[namespace][template])


def _remaining_limits(quota: ResourceQuotaObject, live: Counter[Template]) -> dict[str, int]:
    """The quota's limits, less the usage in its status that the snapshot's pods do not account for."""
    hard: dict[str, int] = dict(quota.spec.hard)
    seen = _covered(quota.spec, live)
    for name in hard.keys() & quota.status.used.keys():
        if name == "count/pods" or not name.startswith("count/"):
            hard[name] -= max(quota.status.used[name] - _total(seen, name), 0)
    return {name: max(amount, 0) for name, amount in hard.items()}


def _covered(quota: ResourceQuotaSpec, pods: Counter[Template]) -> Counter[Template]:
    scopes = [*(ScopeRequirement(name) for name in quota.scopes), *quota.scope_selector.match_expressions]
    return Counter({pod: count for pod, count in pods.items() if all(_in_scope(pod, scope) for scope in scopes)})


def _total(pods: Counter[Template], name: str) -> int:
    return sum(_charge(pod, name) * count for pod, count in pods.items())


def _by_namespace(pods: Iterable[Pod]) -> dict[str, Counter[Template]]:
    counts: dict[str, Counter[Template]] = defaultdict(Counter)
    for pod in pods:
        counts[pod.template.namespace][pod.template] += 1
    return counts


def _refusable(
    hard: dict[str, int], new: Iterable[Template], covered: Counter[Template], objects: Counter[str]
) -> list[Template]:
    new = [pod for pod in new if pod in covered]
    if any(1000 * objects[name] > limit for name, limit in hard.items()):
        return new
    full = [name for name, limit in hard.items() if _total(covered, name) > limit]
    return [pod for pod in new if any(_charge(pod, name) for name in full) or any(_omits(pod, name) for name in hard)]


def _in_scope(pod: Template, scope: ScopeRequirement) -> bool:
    """A scope that is not modelled is taken to cover the pod."""
    if scope.scope_name == "PriorityClass":
        has = pod.priority_class in scope.values if scope.operator in ("In", "NotIn") else bool(pod.priority_class)
        return has == (scope.operator in ("In", "Exists"))
    if scope.scope_name in ("BestEffort", "NotBestEffort"):
        return (pod.qos == "BestEffort") == (scope.scope_name == "BestEffort")
    return True


def _split(name: str) -> tuple[str, str]:
    """What a quota's entry counts, `requests` or `limits`, and of which resource."""
    if name.startswith(_WITHOUT_PREFIX):
        return "requests", name
    counted, _, resource = name.partition(".")
    return counted, resource


def _charge(pod: Template, name: str) -> int:
    """The pod's charge in thousandths. Limits are summed over every container, which is an upper bound."""
    if name in ("pods", "count/pods"):
        return 1000
    counted, resource = _split(name)
    if counted == "requests":
        return int(pod.requests.get(resource, 0)) * (1 if resource == "cpu" else 1000)
    if counted == "limits":
        limits = sum(container.limits.get(resource, 0) for container in pod.all_containers)
        return limits + pod.overhead.get(resource, 0)
    return 0


def _omits(pod: Template, name: str) -> bool:
    counted, resource = _split(name)
    stated = (container.requests if counted == "requests" else container.limits for container in pod.all_containers)
    return resource in _MANDATORY and any(resource not in amounts for amounts in stated)


def _applies(item: LimitRangeItem, pod: Template) -> bool:
    """Whether the limit range would give the pod a default request, or refuse it."""
    if item.type == "Pod":
        bounded = {*item.min, *item.max, *item.max_limit_request_ratio}
        requests = {name: _charge(pod, f"requests.{name}") for name in bounded}
        limits = {name: limit for name in bounded if (limit := _charge(pod, f"limits.{name}"))}
        return _out_of_bounds(item, requests, limits)
    if item.type != "Container":
        return False
    # The API server takes `max` for a missing default limit, and that or `min` for a missing default request.
    default_limits = {**item.max, **item.default}
    defaulted = {*item.min, *default_limits, *item.default_request}
    return any(
        not defaulted.issubset(container.requests)
        or _out_of_bounds(item, container.requests, default_limits | dict(container.limits))
        for container in pod.all_containers
    )


def _out_of_bounds(item: LimitRangeItem, requests: Thousandths, limits: Thousandths) -> bool:
    return (
        any(requests.get(name, 0) < least for name, least in item.min.items())
        or any(name not in limits or limits[name] > most for name, most in item.max.items())
        or any(requests.get(name, 0) > limit for name, limit in limits.items())
        or any(
            not limits.get(name) or 1000 * limits[name] > ratio * requests.get(name, 0)
            for name, ratio in item.max_limit_request_ratio.items()
        )
    )
