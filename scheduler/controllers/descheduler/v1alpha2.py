"""The fields of a DeschedulerPolicy and of its plugins' arguments, in `descheduler/v1alpha2`."""

import re
from contextlib import suppress
from typing import Annotated, Any, Literal

from msgspec import Meta, field

from scheduler.errors import InputError
from scheduler.formats.objects.metadata import ApiStruct, Count, Int32
from scheduler.formats.objects.selectors import LabelSelector
from scheduler.formats.selector_text import parse_requirements
from scheduler.model.selectors import Requirement, Selector

Percentages = dict[str, Annotated[float, Meta(ge=0, le=100)]]
DefaultProtection = Literal["PodsWithLocalStorage", "DaemonSetPods", "SystemCriticalPods", "FailedBarePods"]
ExtraProtection = Literal["PodsWithPVC", "PodsWithoutPDB", "PodsWithResourceClaims"]

# `parse_requirements` accepts these and `labels.Parse` does not: `IN` in capitals, a final comma, whitespace other than
# spaces, tabs and line ends, and a key's prefix that is no DNS subdomain.
_REFUSED = re.compile(r"(?<=(?i:in))(?<!\sin)(?<!\snotin)\s*\(|,\s*\Z|[^ -~\t\r\n]|(?:\.[.-]|-\.)[\w.-]{0,253}/")


class Enabled(ApiStruct):
    enabled: tuple[str, ...] = ()
    disabled: tuple[str, ...] = ()


class Plugins(ApiStruct):
    balance: Enabled = field(default_factory=Enabled)
    deschedule: Enabled = field(default_factory=Enabled)
    filter: Enabled = field(default_factory=Enabled)
    preevictionfilter: Enabled = field(default_factory=Enabled)
    presort: Enabled = field(default_factory=Enabled)
    sort: Enabled = field(default_factory=Enabled)


class PluginConfig(ApiStruct):
    name: str
    args: dict[str, Any] = {}


class Profile(ApiStruct):
    name: str = ""
    plugin_config: tuple[PluginConfig, ...] = ()
    plugins: Plugins = field(default_factory=Plugins)


class Provider(ApiStruct):
    source: str = ""
    prometheus: Any = None


class Collector(ApiStruct):
    enabled: bool = False


class Typed(ApiStruct):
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


class PriorityThreshold(ApiStruct):
    value: Int32 | None = None
    name: str = ""


class PodProtections(ApiStruct):
    default_disabled: tuple[DefaultProtection, ...] = ()
    extra_enabled: tuple[ExtraProtection, ...] = ()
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


class Namespaces(ApiStruct):
    include: tuple[str, ...] = ()
    exclude: tuple[str, ...] = ()


class Metrics(ApiStruct):
    metrics_server: bool = False
    source: Literal["", "KubernetesMetrics", "Prometheus"] = ""
    prometheus: Any = None


class EvictionLimits(ApiStruct):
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
    """Accept what `labels.Parse` in apimachinery does, for which `in ()` lists the empty value."""
    with suppress(InputError):
        terms = parse_requirements(text.replace("()", "( )"), of_nodes=True)
        found = tuple(Requirement(term["key"], term["operator"], (*term.get("values", ()),)) for term in terms)
        bounds = (int(term.values[0]) for term in found if term.operator in ("Gt", "Lt"))
        if not _REFUSED.search(text) and max(bounds, default=0) < 2**63:
            return Selector(found)
    raise InputError(f"{text!r:.60} is not a selector such as pool=a,zone!=b", place="nodeSelector")
