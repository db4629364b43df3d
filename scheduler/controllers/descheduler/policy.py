"""A descheduler's policy with its defaults, converted from v1alpha2. What the real one would refuse is an error."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, TypeVar, get_args

from msgspec import Struct, structs

from scheduler.controllers.descheduler import v1alpha2
from scheduler.errors import InputError
from scheduler.formats.validation import did_you_mean, errors_at, parse_as
from scheduler.model.durations import parse_duration
from scheduler.model.selectors import Selector

LOW, HIGH, LOAD_AWARE = "LowNodeUtilization", "HighNodeUtilization", "LoadAware"
CRITICAL_PRIORITY = 2_000_000_000

Protection = v1alpha2.DefaultProtection | v1alpha2.ExtraProtection
DEFAULT_PROTECTIONS: frozenset[Protection] = frozenset(get_args(v1alpha2.DefaultProtection))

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


@dataclass(frozen=True, kw_only=True)
class EvictorRules:
    """DefaultEvictor's arguments."""

    protections: frozenset[Protection] = DEFAULT_PROTECTIONS
    priority_threshold: int | str = CRITICAL_PRIORITY
    """A priority, or the name of a PriorityClass."""
    pods: Selector = field(default_factory=Selector)
    namespaces: Selector = field(default_factory=Selector)
    fit_among: Selector | None = None
    """With `nodeFit`, a pod is evicted only if it fits on another of these nodes."""
    min_replicas: int = 0
    min_age_seconds: float | None = None
    obeys_no_eviction: bool = False


@dataclass(frozen=True, kw_only=True)
class Strategy:
    """LowNodeUtilization, HighNodeUtilization or LoadAware. Thresholds are in percent."""

    name: str
    evictor: EvictorRules
    thresholds: Mapping[str, float]
    targets: Mapping[str, float]
    by_usage: bool = False
    """Whether utilization is measured usage, rather than requests."""
    use_deviation: bool = False
    number_of_nodes: int = 0
    excluded_namespaces: frozenset[str] = frozenset()
    max_per_node: int | None = None
    only_requesting: bool = False
    """Whether only pods that request a resource in `thresholds` are evicted."""


@dataclass(frozen=True, kw_only=True)
class Policy:
    strategies: tuple[Strategy, ...] = ()
    """The strategies of all profiles, in order."""
    interval_seconds: float
    nodes: Selector = field(default_factory=Selector)
    max_per_node: int | None = None
    max_per_namespace: int | None = None
    max_total: int | None = None
    grace_seconds: int | None = None
    ignored: tuple[str, ...] = ()
    """A message for each part of the policy that the real descheduler would ignore."""
    unmodelled: tuple[str, ...] = ()


class PolicyReader:
    def __init__(self, value: Any, *, vendor: bool = False) -> None:
        """`vendor` is for CCE's descheduler, which is closed source, so an unknown argument is no error."""
        self._vendor = vendor
        self._unmodelled: list[str] = []
        self._top = parse_as(value, v1alpha2.DeschedulerPolicy)
        if self._top.api_version not in ("", "descheduler/v1alpha2") or "strategies" in value:
            raise InputError("since 0.31 the descheduler reads only descheduler/v1alpha2, which has `profiles`")
        self._ignored = [f"The descheduler does not read {key}." for key in _unknown_keys(value, self._top, "")]

    def policy(self, interval_seconds: float) -> Policy:
        top, strategies = self._top, []
        for number, profile in enumerate(top.profiles):
            with errors_at(f"profiles[{number}]"):
                strategies += self._strategies(profile)
        if not strategies and not self._unmodelled and not self._ignored:
            self._ignored.append("The descheduler's policy enables no strategy, so it evicts nothing.")
        return Policy(
            strategies=tuple(strategies),
            interval_seconds=interval_seconds,
            nodes=v1alpha2.parse_selector(top.node_selector),
            max_per_node=top.max_no_of_pods_to_evict_per_node,
            max_per_namespace=top.max_no_of_pods_to_evict_per_namespace,
            max_total=top.max_no_of_pods_to_evict_total,
            grace_seconds=top.grace_period_seconds,
            ignored=tuple(self._ignored),
            unmodelled=tuple(self._unmodelled),
        )

    def _strategies(self, profile: v1alpha2.Profile) -> list[Strategy]:
        configs = {config.name: config.args for config in reversed(profile.plugin_config)}
        points = {"balance": profile.plugins.balance.enabled, "deschedule": profile.plugins.deschedule.enabled}
        enabled = [name for names in points.values() for name in names]
        for name in (*configs, *enabled):
            if name not in _KNOWN:
                raise InputError(f"the descheduler has no plugin {name!r:.60}{did_you_mean(name, _KNOWN)}")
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
        with errors_at(_EVICTOR):
            evictor = self._evictor(self._args(configs.get(_EVICTOR, {}), v1alpha2.EvictorArgs))
        built = {}
        for name, args in configs.items():
            if name != _EVICTOR and name not in enabled:
                self._ignored.append(f"The descheduler's {name} is configured, but not enabled under `plugins`.")
            if name in _MODELLED:
                with errors_at(name):
                    built[name] = self._strategy(name, args, evictor, enabled=name in enabled)
        return [strategy for name in enabled if (strategy := built.get(name))]

    def _args(self, value: dict[str, Any], kind: type[S]) -> S:
        args = parse_as(value, kind)
        for key in _unknown_keys(value, args, ""):
            if not self._vendor:
                raise InputError(f"the descheduler refuses an argument that it does not know: {key}")
            self._unmodelled.append(f"The argument {key} of CCE's descheduler")
        return args

    def _evictor(self, args: v1alpha2.EvictorArgs) -> EvictorRules:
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
        with errors_at("minPodAge"):
            age = None if args.min_pod_age is None else parse_duration(args.min_pod_age)
        return EvictorRules(
            protections=DEFAULT_PROTECTIONS ^ (flagged | listed),
            priority_threshold=threshold.name or (CRITICAL_PRIORITY if threshold.value is None else threshold.value),
            pods=args.label_selector.build(),
            namespaces=args.namespace_label_selector.build(),
            fit_among=v1alpha2.parse_selector(args.node_selector) if args.node_fit else None,
            min_replicas=args.min_replicas,
            min_age_seconds=age,
            obeys_no_eviction=args.no_eviction_policy == "Mandatory",
        )

    def _strategy(self, name: str, value: dict[str, Any], evictor: EvictorRules, *, enabled: bool) -> Strategy | None:
        """None if the strategy would evict nothing, or is not modelled."""
        args: v1alpha2.HighArgs | v1alpha2.LowArgs | v1alpha2.LoadAwareArgs
        if name == HIGH:
            args = self._args(value, v1alpha2.HighArgs)
            own: dict[str, Any] = {"targets": dict.fromkeys(args.thresholds, 100.0)}
            own["only_requesting"] = bool(args.eviction_modes)
        else:
            args = self._args(value, v1alpha2.LowArgs) if name == LOW else self._args(value, v1alpha2.LoadAwareArgs)
            own = {"targets": args.target_thresholds, "use_deviation": args.use_deviation_thresholds}
            own["by_usage"] = not isinstance(args, v1alpha2.LowArgs) or args.metrics_utilization is not None
        if isinstance(args, v1alpha2.LowArgs):
            own["max_per_node"] = args.eviction_limits.node
        if args.evictable_namespaces.include:
            raise InputError("only `exclude` can be set", place="evictableNamespaces")
        strategy = Strategy(
            name=name,
            evictor=evictor,
            thresholds=args.thresholds,
            number_of_nodes=args.number_of_nodes,
            excluded_namespaces=frozenset(args.evictable_namespaces.exclude),
            **own,
        )
        _check_thresholds(strategy)
        metrics = args.metrics_utilization if isinstance(args, v1alpha2.LowArgs) else None
        if not enabled or (metrics and not self._has_metrics_source(metrics)):
            return None
        for resource in strategy.thresholds:
            if resource not in _COUNTED and "/" not in resource and not resource.startswith("hugepages-"):
                hint = "; did you mean memory?" if resource == "mem" else did_you_mean(resource, _COUNTED) or "."
                self._ignored.append(f"{name} has thresholds for `{resource:.60}`, which is no resource{hint}")
        if isinstance(args, v1alpha2.LoadAwareArgs) and (args.node_fit or strategy.use_deviation):
            self._unmodelled.append("LoadAware's own `nodeFit` and `useDeviationThresholds`, which go by requests too")
        return strategy

    def _has_metrics_source(self, metrics: v1alpha2.Metrics) -> bool:
        if metrics.source == "Prometheus":
            self._unmodelled.append(f"{LOW} by a Prometheus query: it evicts nothing here")
            return False
        if not metrics.source and not metrics.metrics_server:
            self._ignored.append(f"{LOW} fails on every pass, as its metricsUtilization names no source.")
            return False
        sources = {provider.source for provider in self._top.metrics_providers}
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
        if low > (target := strategy.targets[resource]) and not strategy.use_deviation:
            raise InputError(f"{low:g} is above its target, {target:g}", place=f"thresholds.{resource}")


def _unknown_keys(value: Any, read: Any, path: str) -> Iterator[str]:
    """The keys of `value` that are not fields of `read`, the struct that it was parsed into."""
    if isinstance(read, tuple):
        for number, (item, parsed) in enumerate(zip(value or (), read, strict=False)):
            yield from _unknown_keys(item, parsed, f"{path}[{number}]")
    elif isinstance(read, Struct) and isinstance(value, dict):
        names = {field.encode_name: field.name for field in structs.fields(read)}
        for key, item in value.items():
            place = f"{path}.{key:.60}".lstrip(".")
            if key in names:
                yield from _unknown_keys(item, getattr(read, names[key]), place)
            else:
                nearest = did_you_mean(key, names).removeprefix("; ")
                yield f"`{place}`" + (f" ({nearest})" if nearest else "")
