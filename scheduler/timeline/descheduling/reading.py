"""From a policy as it is written to one that can run. What the real descheduler would refuse is an error."""

from collections.abc import Iterator
from typing import Any, TypeVar

from msgspec import Struct, structs

from scheduler.errors import InputError
from scheduler.model.durations import parse_duration
from scheduler.snapshot.validation import suggest, typed, within
from scheduler.timeline.descheduling import written
from scheduler.timeline.descheduling.policy import (
    CRITICAL_PRIORITY,
    DEFAULT_PROTECTIONS,
    HIGH,
    LOAD_AWARE,
    LOW,
    EvictorRules,
    Policy,
    Protection,
    Strategy,
)

S = TypeVar("S", bound=Struct)

_EVICTOR = "DefaultEvictor"
_MODELLED = (LOW, HIGH, LOAD_AWARE)
_BALANCE = (*_MODELLED, "RemoveDuplicates", "RemovePodsViolatingTopologySpreadConstraint")
_DESCHEDULE = (
    "PodLifeTime",
    "RemoveFailedPods",
    "RemovePodsHavingTooManyRestarts",
    "RemovePodsViolatingInterPodAntiAffinity",
    "RemovePodsViolatingNodeAffinity",
    "RemovePodsViolatingNodeTaints",
)
_KNOWN = (_EVICTOR, *_BALANCE, *_DESCHEDULE)
_COUNTED = ("cpu", "memory", "pods", "ephemeral-storage", "MetricResource")


def build_policy(value: Any, interval_seconds: float, *, vendor: bool = False) -> Policy:
    """`vendor` is for CCE, whose source is closed: an argument that we do not know is then no error."""
    return _Reader(value, vendor).policy(interval_seconds)


class _Reader:
    def __init__(self, value: Any, vendor: bool) -> None:
        self._vendor = vendor
        self._ignored: list[str] = []
        self._unmodelled: list[str] = []
        self._top = typed(value, written.DeschedulerPolicy)
        if self._top.api_version not in ("", "descheduler/v1alpha2") or "strategies" in value:
            raise InputError("since 0.31 the descheduler reads only descheduler/v1alpha2, which has `profiles`")
        self._ignored += [f"The descheduler does not read {each}." for each in _strays(value, self._top, "")]

    def policy(self, interval_seconds: float) -> Policy:
        top, strategies = self._top, []
        for number, profile in enumerate(top.profiles):
            with within(f"profiles[{number}]"):
                strategies += self._strategies(profile)
        if not strategies and not self._unmodelled and not self._ignored:
            self._ignored.append("The descheduler's policy enables no strategy, so it evicts nothing.")
        return Policy(
            strategies=tuple(strategies),
            interval_seconds=interval_seconds,
            nodes=written.parse_selector(top.node_selector),
            most_per_node=top.max_no_of_pods_to_evict_per_node,
            most_per_namespace=top.max_no_of_pods_to_evict_per_namespace,
            most_in_all=top.max_no_of_pods_to_evict_total,
            grace_seconds=top.grace_period_seconds,
            ignored=tuple(self._ignored),
            unmodelled=tuple(self._unmodelled),
        )

    def _strategies(self, profile: written.Profile) -> list[Strategy]:
        configs = {each.name: each.args for each in reversed(profile.plugin_config)}
        points = {"balance": profile.plugins.balance.enabled, "deschedule": profile.plugins.deschedule.enabled}
        enabled = [name for names in points.values() for name in names]
        for name in (*configs, *enabled):
            if name not in _KNOWN:
                raise InputError(f"the descheduler has no plugin {name!r:.60}{suggest(name, _KNOWN)}")
        for point, known in (("balance", _BALANCE), ("deschedule", _DESCHEDULE)):
            for name in points[point]:
                if name not in known:
                    raise InputError(f"{name} is not a `{point}` plugin", place=f"plugins.{point}.enabled")
                if name not in configs and name in _MODELLED:
                    raise InputError(f"{name} is enabled, but has no entry in pluginConfig")
                if name not in configs:
                    self._ignored.append(f"{name} has no entry in pluginConfig, so the real profile would not start.")
                if name not in _MODELLED:
                    self._unmodelled.append(f"The descheduler's strategy {name}: the real one may evict more")
        with within(_EVICTOR):
            evictor = self._evictor(self._args(configs.get(_EVICTOR, {}), written.EvictorArgs))
        built = {}
        for name, args in configs.items():
            if name != _EVICTOR and name not in enabled:
                self._ignored.append(f"The descheduler's {name} is configured, but not enabled under `plugins`.")
            if name in _MODELLED:
                with within(name):
                    built[name] = self._strategy(name, args, evictor, enabled=name in enabled)
        return [strategy for name in enabled if (strategy := built.get(name))]

    def _args(self, value: dict[str, Any], kind: type[S]) -> S:
        args = typed(value, kind)
        for stray in _strays(value, args, ""):
            if not self._vendor:
                raise InputError(f"the descheduler refuses an argument that it does not know: {stray}")
            self._unmodelled.append(f"The argument {stray} of CCE's descheduler")
        return args

    def _evictor(self, args: written.EvictorArgs) -> EvictorRules:
        flags: dict[Protection, bool] = {
            "PodsWithLocalStorage": args.evict_local_storage_pods,
            "DaemonSetPods": args.evict_daemon_set_pods,
            "SystemCriticalPods": args.evict_system_critical_pods,
            "FailedBarePods": args.evict_failed_bare_pods,
            "PodsWithPVC": args.ignore_pvc_pods,
            "PodsWithoutPDB": args.ignore_pods_without_pdb,
        }
        flagged = {name for name, on in flags.items() if on}
        listed: set[Protection] = {*args.pod_protections.default_disabled, *args.pod_protections.extra_enabled}
        if flagged and listed:
            raise InputError("the older `evict…` and `ignore…` flags cannot stand beside podProtections")
        threshold = args.priority_threshold
        if threshold.name and threshold.value is not None:
            raise InputError("give a name or a value, not both", place="priorityThreshold")
        if (threshold.value or 0) > CRITICAL_PRIORITY:
            raise InputError(f"it cannot be above {CRITICAL_PRIORITY}", place="priorityThreshold")
        if args.pod_protections.config:
            self._unmodelled.append("The descheduler's protectedStorageClasses: every pod with a claim is spared here")
        with within("minPodAge"):
            age = None if args.min_pod_age is None else parse_duration(args.min_pod_age)
        return EvictorRules(
            protections=DEFAULT_PROTECTIONS ^ (flagged | listed),
            priority_threshold=threshold.name or (CRITICAL_PRIORITY if threshold.value is None else threshold.value),
            pods=args.label_selector.build(),
            namespaces=args.namespace_label_selector.build(),
            fit_among=written.parse_selector(args.node_selector) if args.node_fit else None,
            min_replicas=args.min_replicas,
            min_age_seconds=age,
            obeys_no_eviction=args.no_eviction_policy == "Mandatory",
        )

    def _strategy(self, name: str, value: dict[str, Any], evictor: EvictorRules, *, enabled: bool) -> Strategy | None:
        """None for one that would evict nothing, or that is not modelled."""
        args: written.HighArgs | written.LowArgs | written.LoadAwareArgs
        own: dict[str, Any]
        if name == HIGH:
            args = self._args(value, written.HighArgs)
            own = {"targets": dict.fromkeys(args.thresholds, 100.0), "only_askers": bool(args.eviction_modes)}
        else:
            args = self._args(value, written.LowArgs) if name == LOW else self._args(value, written.LoadAwareArgs)
            own = {"targets": args.target_thresholds, "from_mean": args.use_deviation_thresholds}
            own["by_load"] = not isinstance(args, written.LowArgs) or args.metrics_utilization is not None
        if isinstance(args, written.LowArgs):
            own["most_per_node"] = args.eviction_limits.node
        if args.evictable_namespaces.include:
            raise InputError("only `exclude` can be set", place="evictableNamespaces")
        strategy = Strategy(
            name=name,
            evictor=evictor,
            thresholds=args.thresholds,
            spare_nodes=args.number_of_nodes,
            excluded_namespaces=frozenset(args.evictable_namespaces.exclude),
            **own,
        )
        _check_thresholds(strategy)
        if not enabled or (isinstance(args, written.LowArgs) and not self._is_fed(args.metrics_utilization)):
            return None
        for resource in strategy.thresholds:
            if resource not in _COUNTED and "/" not in resource and not resource.startswith("hugepages-"):
                hint = "; did you mean memory?" if resource == "mem" else suggest(resource, _COUNTED) or "."
                self._ignored.append(f"{name} has thresholds for `{resource:.60}`, which is no resource{hint}")
        if isinstance(args, written.LoadAwareArgs) and (args.node_fit or strategy.from_mean):
            self._unmodelled.append("LoadAware's own `nodeFit` and `useDeviationThresholds`, which go by requests too")
        return strategy

    def _is_fed(self, metrics: written.Metrics | None) -> bool:
        if metrics is None:
            return True
        if metrics.source == "Prometheus":
            self._unmodelled.append(f"{LOW} by a Prometheus query: it evicts nothing here")
            return False
        if not metrics.source and not metrics.metrics_server:
            self._ignored.append(f"{LOW} fails on every pass, as its metricsUtilization names no source.")
            return False
        sources = {each.source for each in self._top.metrics_providers}
        if "KubernetesMetrics" in sources or self._top.metrics_collector.enabled:
            return True
        self._ignored.append(f"{LOW} fails on every pass, as `metricsProviders` lacks the source KubernetesMetrics.")
        return False


def _check_thresholds(strategy: Strategy) -> None:
    if not strategy.thresholds:
        raise InputError("it lacks thresholds")
    if strategy.thresholds.keys() != strategy.targets.keys():
        raise InputError("thresholds and targetThresholds must name the same resources")
    for resource, low in strategy.thresholds.items():
        if low > strategy.targets[resource] and not strategy.from_mean:
            raise InputError(
                f"{low:g} is above its target, {strategy.targets[resource]:g}", place=f"thresholds.{resource}"
            )


def _strays(value: Any, read: Any, path: str) -> Iterator[str]:
    """The keys that reading a value as a struct passed over."""
    if isinstance(read, tuple):
        for number, (item, each) in enumerate(zip(value or (), read, strict=False)):
            yield from _strays(item, each, f"{path}[{number}]")
    elif isinstance(read, Struct) and isinstance(value, dict):
        names = {each.encode_name: each.name for each in structs.fields(read)}
        for key, item in value.items():
            place = f"{path}.{key:.60}".lstrip(".")
            if key in names:
                yield from _strays(item, getattr(read, names[key]), place)
            else:
                nearest = suggest(key, names).removeprefix("; ")
                yield f"`{place}`" + (f" ({nearest})" if nearest else "")
