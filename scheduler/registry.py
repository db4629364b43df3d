"""The schedulers that are modelled, and how to recognise each one's config, container and ConfigMap."""

import re
from collections.abc import Callable, Collection, Iterable, Mapping
from functools import lru_cache
from typing import Any

from msgspec import Struct, field

from scheduler.config.wrappers import Signature
from scheduler.model.scheduler_names import DEFAULT_SCHEDULER, KUBE, VOLCANO, YUNIKORN
from scheduler.model.scheduling_groups import SCHEDULING_GROUP

_IMAGE = re.compile(r"(?:.*/)?([^/:@]*)(?::([^/@]*))?(?:@.*)?", re.DOTALL)
_VERSION = re.compile(r"[0-9]+\.[0-9]+(?:\.[0-9]+)?")
_KUBERNETES_VERSION = re.compile(r"v?(1\.[0-9]{2}(?:\.[0-9]{1,4})?)(?![0-9])")
_KUBE_IMAGE = re.compile(r"kube-scheduler(-(amd64|arm64|ppc64le|s390x))?")
_KUBE_CONFIG = re.compile(r"""kind["']?: *["']?KubeSchedulerConfiguration""")
_DESCHEDULER_POLICY = re.compile(r"""kind["']?: *["']?DeschedulerPolicy""")
_REPEATABLE_FLAGS = frozenset({"scheduler-name", "node-selector", "ignored-provisioners", "feature-gates"})


class SchedulerEntry(Struct, frozen=True, kw_only=True):
    """What is known of a scheduler without importing its package."""

    spec: str
    """The dotted path of its `SchedulerSpec`, which `setups.get_spec` imports on first use."""
    scheduler_name: str
    """The `schedulerName` that it serves unless it is configured otherwise."""
    signature: Signature
    flavours: Mapping[str, str] = field(default_factory=lambda: {"upstream": "Upstream"})
    """Labels, by flavour."""
    is_default: bool = False
    """Whether it is part of Kubernetes: every cluster runs it, in the cluster's version, and it has profiles."""
    uses_pod_groups: bool = False
    """Whether it reads Volcano's PodGroup and Queue objects."""
    uses_task_groups: bool = False
    """Whether its gangs are task groups in pod annotations, for which it creates placeholder pods."""
    queue_legend: str = ""
    """What a queue's share and limit mean, for the pages. Empty if it has no queues."""
    queue_keys: tuple[str, ...] = ()
    """The pod labels that name a queue. The first is also read as an annotation."""
    resources: tuple[str, ...] = ()
    """The API resources that its `kubectl get` command adds."""
    own_kinds: frozenset[str] = frozenset()
    """The kinds of object that no other scheduler reads."""

    container: str = ""
    """Its container's usual name, which RKE2 and OpenShift keep though they use their own images."""
    is_image: Callable[[str, str, str], object] = lambda image, name, tag: False
    flags: Mapping[str, bool] = field(default_factory=dict)
    """The flags that a snapshot keeps, each with whether it takes a value. None may hold a secret."""
    unread_flags: frozenset[str] = frozenset()
    """The kept flags that a run does not read."""
    config_flag: str = ""
    name_flag: str = ""
    """The flag that lists the `schedulerName`s that it serves."""
    variables: tuple[str, ...] = ()
    """The environment variables that a snapshot keeps, in place of flags."""

    holds_config: Callable[[str, str, str], object] = lambda config_map, key, text: False
    config_maps: tuple[str, ...] = ()
    """The ConfigMaps that it reads by name from its namespace. A later one overrides an earlier one key by key."""
    config_key: str = ""
    """The key of `config_maps` that holds its config."""
    settings: tuple[str, ...] = ()
    """The other keys of `config_maps` that a run reads."""
    flavour_by_key: Mapping[str, str] = field(default_factory=dict)
    """The flavour that a ConfigMap's key implies."""

    @property
    def has_queues(self) -> bool:
        return bool(self.queue_legend)


_VOLCANO = SchedulerEntry(
    spec="scheduler.schedulers.volcano.spec.SPEC",
    scheduler_name="volcano",
    signature=Signature(
        VOLCANO,
        ("volcano-scheduler.conf", "default-scheduler.conf", "scheduler_config_override", "default_scheduler_conf"),
        r"\btiers\"?\s*:",
        lambda node: (
            "allocate" in node.text_of("actions")
            or bool(node.get("tiers") and "plugins" in str(node.value["tiers"].plain()))
        ),
        top_keys=("tiers", "actions"),
        object_kinds=("Queue",),
        grouping_keys=("tiers",),
    ),
    flavours={"upstream": "Upstream", "cce": "Huawei CCE"},
    uses_pod_groups=True,
    queue_legend=(
        "A queue's share is what it deserves. "
        "Its limit is its capability, or what the others' guarantees leave if that is less."
    ),
    resources=(
        "queues.scheduling.volcano.sh",
        "podgroups.scheduling.volcano.sh",
        "jobs.batch.volcano.sh",
        "numatopologies.nodeinfo.volcano.sh",
    ),
    own_kinds=frozenset({"Queue", "PodGroup", "Numatopology", "HyperNode", "NodeMetrics"}),
    container="volcano-scheduler",
    is_image=lambda image, name, tag: name.startswith(("vc-scheduler", "volcano-scheduler")),
    flags={
        "csi-storage": False,
        "default-queue": True,
        "disable-default-scheduler-config": False,
        "feature-gates": True,
        "ignored-provisioners": True,
        "minimum-feasible-nodes": True,
        "minimum-percentage-nodes-to-find": True,
        "node-selector": True,
        "percentage-nodes-to-find": True,
        "plugins-dir": True,
        "priority-class": False,
        "schedule-period": True,
        "scheduler-conf": True,
        "scheduler-name": True,
        "scheduler-sharding-mode": True,
    },
    unread_flags=frozenset({"default-queue"}),
    config_flag="scheduler-conf",
    name_flag="scheduler-name",
    holds_config=lambda config_map, key, text: (
        (key.endswith(".conf") and (key.startswith("volcano-scheduler") or config_map.endswith("-scheduler-configmap")))
        or (re.search(r"^actions:", text, re.MULTILINE) and re.search(r"^tiers:", text, re.MULTILINE))
    ),
    flavour_by_key={"default-scheduler.conf": "cce"},
)
_KUBE = SchedulerEntry(
    spec="scheduler.schedulers.kube.spec.SPEC",
    scheduler_name=DEFAULT_SCHEDULER,
    signature=Signature(
        KUBE,
        (),
        r"kubescheduler\.config\.k8s\.io/",
        lambda node: (
            node.text_of("kind") == "KubeSchedulerConfiguration"
            or node.text_of("apiVersion").startswith("kubescheduler.config.k8s.io/")
        ),
        top_keys=("profiles", "extenders"),
        kind="KubeSchedulerConfiguration",
    ),
    is_default=True,
    own_kinds=frozenset({SCHEDULING_GROUP}),
    container="kube-scheduler",
    is_image=lambda image, name, tag: _KUBE_IMAGE.fullmatch(name) and "scheduler-plugins" not in image,
    flags={"config": True, "emulated-version": True, "feature-gates": True},
    config_flag="config",
    holds_config=lambda config_map, key, text: _KUBE_CONFIG.search(text),
)
_YUNIKORN = SchedulerEntry(
    spec="scheduler.schedulers.yunikorn.spec.SPEC",
    scheduler_name="yunikorn",
    signature=Signature(
        YUNIKORN,
        ("queues.yaml",),
        r"\bpartitions\"?\s*:",
        lambda node: bool(node.get("partitions") and isinstance(node.value["partitions"].value, list)),
        top_keys=("partitions",),
        setting_prefixes=("service", "log", "kubernetes", "admissionController", "weighbridge"),
    ),
    uses_task_groups=True,
    queue_legend="A queue's share is its guarantee, and its limit is its own max. Its parents' limits also hold.",
    queue_keys=("yunikorn.apache.org/queue", "queue"),
    container="yunikorn-scheduler-k8s",
    is_image=lambda image, name, tag: name == "yunikorn" and tag.startswith("scheduler"),
    variables=("DISABLE_RESERVATION",),
    config_maps=("yunikorn-defaults", "yunikorn-configs"),
    config_key="queues.yaml",
    settings=(
        "admissionController.filtering.generateUniqueAppId",
        "service.disableGangScheduling",
        "weighbridge.sparkAtOnce",
    ),
)

SCHEDULERS = {VOLCANO: _VOLCANO, KUBE: _KUBE, YUNIKORN: _YUNIKORN}


def default_family() -> str:
    """The name of the scheduler that every cluster has."""
    return next(name for name, entry in SCHEDULERS.items() if entry.is_default)


def pod_group_family() -> str:
    """The name of the scheduler that PodGroup and Queue objects are for."""
    return next(name for name, entry in SCHEDULERS.items() if entry.uses_pod_groups)


def family_of(scheduler_name: str) -> str:
    """The scheduler that a `schedulerName` suggests: the one whose own name it contains, else the default."""
    named = (name for name, entry in SCHEDULERS.items() if not entry.is_default and name in scheduler_name)
    return next(named, "") or default_family()


def known_flags(scheduler: str) -> Collection[str]:
    """The flags, environment variables and ConfigMap keys that a run reads."""
    entry = SCHEDULERS[scheduler]
    return [*(flag for flag in entry.flags if flag not in entry.unread_flags), *entry.variables, *entry.settings]


def scheduler_of(container: Mapping[str, Any]) -> tuple[str, str] | None:
    """The scheduler that a container runs, and its version if the image's tag gives one."""
    has_command_line = "command" in container or "args" in container or "env" in container
    # No valid image or name is as long as these cuts, which bound the pattern's time and the cache's size.
    return _scheduler_of(str(container.get("image", ""))[-500:], str(container.get("name"))[:64], has_command_line)


@lru_cache(maxsize=4096)
def _scheduler_of(image: str, container_name: str, has_command_line: bool) -> tuple[str, str] | None:
    parts = _IMAGE.fullmatch(image)
    image_name, tag = parts.groups("") if parts else ("", "")
    for name, entry in SCHEDULERS.items():
        if entry.is_image(image, image_name, tag):
            version = image_version(tag)
            return name, kubernetes_version(version) if entry.is_default else version
    # A snapshot that lacks the command line cannot tell which config the container runs.
    for name, entry in SCHEDULERS.items() if has_command_line else ():
        if entry.container and entry.container == container_name:
            # A vendor may tag its build of another scheduler with its own release numbers.
            return name, kubernetes_version(tag) if entry.is_default else ""
    return None


def image_version(tag: str) -> str:
    """`1.7.0` of `scheduler-1.7.0`. Empty for a tag such as `latest`."""
    return found[0] if (found := _VERSION.search(tag)) else ""


def kubernetes_version(text: str) -> str:
    """`1.31.4` of `v1.31.4-eks-aeac579`. Empty for a distribution's own number, such as OpenShift's 4.18."""
    found = _KUBERNETES_VERSION.match(text)
    return found[1] if found else ""


def flags_in(scheduler: str, command: Iterable[str]) -> dict[str, str]:
    """The kept flags of a command line, which may be wrapped in `sh -c`. A repeated list flag's values are joined."""
    takes_value = SCHEDULERS[scheduler].flags
    words = [word.strip("\"';") for part in command for word in part.split()]
    flags: dict[str, str] = {}
    for word, following in zip(words, [*words[1:], ""], strict=False):
        name, equals, value = word.removeprefix("--").partition("=")
        if word.startswith("--") and name in takes_value:
            value = value.strip("\"'") if equals else following if takes_value[name] else "true"
            flags[name] = f"{flags[name]},{value}" if name in flags and name in _REPEATABLE_FLAGS else value
    return flags


def config_for(config_map: str, key: str, text: str) -> str:
    """Whose config one key of a ConfigMap holds: a scheduler's name, `descheduler`, `ascend`, or nothing."""
    if named := next((name for name, entry in SCHEDULERS.items() if config_map in entry.config_maps), ""):
        return named
    if config_map.startswith("mindx-dl-deviceinfo-"):
        return "ascend"
    # The default scheduler goes first: its config states its kind, which is surer than a key's name.
    for name, entry in sorted(SCHEDULERS.items(), key=lambda item: not item[1].is_default):
        if entry.holds_config(config_map, key, text):
            return name
    return "descheduler" if _DESCHEDULER_POLICY.search(text) else ""
