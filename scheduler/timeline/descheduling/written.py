"""A DeschedulerPolicy as it is written, in `descheduler/v1alpha2`."""

import re
from typing import Annotated, Any, Literal

from msgspec import Meta, field

from scheduler.errors import InputError
from scheduler.model.selectors import Requirement, Selector
from scheduler.snapshot.builders.metadata import Count, Int32, Written
from scheduler.snapshot.builders.selectors import LabelSelector

Percentages = dict[str, Annotated[float, Meta(ge=0, le=100)]]

_NAME = r"[\w./-]+"
_REQUIREMENT = re.compile(
    rf"\s*(?:!\s*(?P<absent>{_NAME})|(?P<key>{_NAME})"
    rf"(?:\s*(?P<sign>==|!=|=|>|<)\s*(?P<value>[\w.-]*)|\s+(?P<word>in|notin)\s*\((?P<values>[\w.,\s-]*)\))?)\s*(?:,|\Z)"
)
_OPERATORS = {"=": "In", "==": "In", "in": "In", "!=": "NotIn", "notin": "NotIn", ">": "Gt", "<": "Lt"}


class Enabled(Written):
    enabled: tuple[str, ...] = ()
    disabled: tuple[str, ...] = ()


class Plugins(Written):
    balance: Enabled = field(default_factory=Enabled)
    deschedule: Enabled = field(default_factory=Enabled)
    filter: Enabled = field(default_factory=Enabled)
    preevictionfilter: Enabled = field(default_factory=Enabled)
    presort: Enabled = field(default_factory=Enabled)
    sort: Enabled = field(default_factory=Enabled)


class PluginConfig(Written):
    name: str
    args: dict[str, Any] = {}


class Profile(Written):
    name: str = ""
    plugin_config: tuple[PluginConfig, ...] = ()
    plugins: Plugins = field(default_factory=Plugins)


class Provider(Written):
    source: str = ""
    prometheus: Any = None


class Collector(Written):
    enabled: bool = False


class Typed(Written):
    api_version: str = ""
    kind: str = ""


class DeschedulerPolicy(Typed):
    profiles: tuple[Profile, ...] = ()
    node_selector: str = ""
    max_no_of_pods_to_evict_per_node: Count | None = None
    max_no_of_pods_to_evict_per_namespace: Count | None = None
    max_no_of_pods_to_evict_total: Count | None = None
    metrics_collector: Collector = field(default_factory=Collector)
    metrics_providers: tuple[Provider, ...] = ()
    grace_period_seconds: Count | None = None
    eviction_failure_event_notification: bool = False


class PriorityThreshold(Written):
    value: Int32 | None = None
    name: str = ""


class PodProtections(Written):
    default_disabled: tuple[
        Literal["PodsWithLocalStorage", "DaemonSetPods", "SystemCriticalPods", "FailedBarePods"], ...
    ] = ()
    extra_enabled: tuple[Literal["PodsWithPVC", "PodsWithoutPDB", "PodsWithResourceClaims"], ...] = ()
    config: dict[str, Any] = {}


class SharedEvictorArgs(Typed):
    node_selector: str = ""
    label_selector: LabelSelector = field(default_factory=LabelSelector)
    priority_threshold: PriorityThreshold = field(default_factory=PriorityThreshold)
    node_fit: bool = False
    evict_local_storage_pods: bool = False
    evict_system_critical_pods: bool = False
    evict_failed_bare_pods: bool = False
    ignore_pvc_pods: bool = False


class EvictorArgs(SharedEvictorArgs):
    namespace_label_selector: LabelSelector = field(default_factory=LabelSelector)
    min_replicas: Count = 0
    min_pod_age: str | None = None
    no_eviction_policy: Literal["", "Preferred", "Mandatory"] = ""
    pod_protections: PodProtections = field(default_factory=PodProtections)
    evict_daemon_set_pods: bool = False
    ignore_pods_without_pdb: bool = field(default=False, name="ignorePodsWithoutPDB")


class Namespaces(Written):
    include: tuple[str, ...] = ()
    exclude: tuple[str, ...] = ()


class Metrics(Written):
    metrics_server: bool = False
    source: Literal["", "KubernetesMetrics", "Prometheus"] = ""
    prometheus: Any = None


class EvictionLimits(Written):
    node: Count | None = None


class HighArgs(Typed):
    thresholds: Percentages = {}
    number_of_nodes: Int32 = 0
    evictable_namespaces: Namespaces = field(default_factory=Namespaces)
    eviction_modes: tuple[Literal["OnlyThresholdingResources"], ...] = ()


class LowArgs(Typed):
    thresholds: Percentages = {}
    target_thresholds: Percentages = {}
    use_deviation_thresholds: bool = False
    number_of_nodes: Int32 = 0
    evictable_namespaces: Namespaces = field(default_factory=Namespaces)
    metrics_utilization: Metrics | None = None
    eviction_limits: EvictionLimits = field(default_factory=EvictionLimits)


class LoadAwareArgs(SharedEvictorArgs):
    thresholds: Percentages = {}
    target_thresholds: Percentages = {}
    use_deviation_thresholds: bool = False
    number_of_nodes: Int32 = 0
    evictable_namespaces: Namespaces = field(default_factory=Namespaces)
    metrics: Any = None
    duration: str = ""


def parse_selector(text: str) -> Selector:
    """As kubectl's `--selector` takes it: `pool=a,zone notin (b,c),!spot`."""
    requirements, position = [], 0
    while position < len(text.rstrip()):
        if not (found := _REQUIREMENT.match(text, position)):
            raise InputError(f"{text!r:.60} is not a selector such as pool=a,zone!=b", place="nodeSelector")
        position = found.end()
        if operator := found["sign"] or found["word"]:
            values = (found["value"] or found["values"] or "").split(",")
            requirements.append(Requirement(found["key"], _OPERATORS[operator], tuple(map(str.strip, values))))
        else:
            requirements.append(
                Requirement(found["key"] or found["absent"], "Exists" if found["key"] else "DoesNotExist")
            )
    return Selector(tuple(requirements))
