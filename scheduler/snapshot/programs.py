"""Telling a scheduler's container and ConfigMap from all the others."""

import re
from collections.abc import Collection, Iterable, Mapping
from typing import Any

from scheduler.snapshot.kinds import KUBE, VOLCANO, YUNIKORN

_IMAGE = re.compile(r"(?:.*/)?([^/:@]*)(?::([^/@]*))?(?:@.*)?", re.DOTALL)
_VERSION = re.compile(r"[0-9]+\.[0-9]+(?:\.[0-9]+)?")
_KUBERNETES_VERSION = re.compile(r"v?(1\.[0-9]{2}(?:\.[0-9]{1,4})?)(?![0-9])")
_CONTAINERS = {"kube-scheduler": KUBE, "volcano-scheduler": VOLCANO, "yunikorn-scheduler-k8s": YUNIKORN}
_KUBE_CONFIG = re.compile(r"""kind["']?: *["']?KubeSchedulerConfiguration""")
_DESCHEDULER_POLICY = re.compile(r"""kind["']?: *["']?DeschedulerPolicy""")

# The flags that bear on placement or say where the config is, each with whether it takes a value. None is a secret.
_FLAGS = {
    VOLCANO: {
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
    KUBE: {"config": True, "emulated-version": True, "feature-gates": True},
    YUNIKORN: {},
}
_REPEATED = frozenset({"scheduler-name", "node-selector", "ignored-provisioners", "feature-gates"})
YUNIKORN_SWITCHES = ("DISABLE_RESERVATION",)
_KEPT_UNREAD = frozenset({"csi-storage", "default-queue", "ignored-provisioners"})
_YUNIKORN_KEYS = (
    *YUNIKORN_SWITCHES,
    "admissionController.filtering.generateUniqueAppId",
    "service.disableGangScheduling",
    "weighbridge.sparkAtOnce",
)


def known_flags(scheduler: str) -> Collection[str]:
    """Those that a run reads. YuniKorn's are its variables, and the keys of its ConfigMap."""
    return _YUNIKORN_KEYS if scheduler == YUNIKORN else _FLAGS[scheduler].keys() - _KEPT_UNREAD


def scheduler_in(image: str) -> tuple[str, str] | None:
    """The scheduler that an image holds, and its version if the tag tells."""
    if "scheduler" not in image or not (found := _IMAGE.fullmatch(image[-500:])):
        return None
    name, tag = found.groups("")
    version = found[0] if (found := _VERSION.search(tag)) else ""
    if name.startswith(("vc-scheduler", "volcano-scheduler")):
        return VOLCANO, version
    if re.fullmatch(r"kube-scheduler(-(amd64|arm64|ppc64le|s390x))?", name) and "scheduler-plugins" not in image:
        return KUBE, version
    return (YUNIKORN, version) if name == "yunikorn" and tag.startswith("scheduler") else None


def scheduler_of(container: Mapping[str, Any]) -> tuple[str, str] | None:
    """The scheduler that a container runs, and its version if the image tells.

    A distribution such as RKE2 or OpenShift has an image of its own, but keeps the container's name.
    """
    image = str(container.get("image", ""))
    if found := scheduler_in(image):
        return (KUBE, kubernetes_version(found[1])) if found[0] == KUBE else found
    name = _CONTAINERS.get(str(container.get("name")))
    # A snapshot that lacks the command line cannot tell which config the container runs.
    if not name or not container.keys() & {"command", "args", "env"}:
        return None
    parts = _IMAGE.fullmatch(image[-500:])
    # The tag of a vendor's own build of another scheduler may count its own releases.
    return name, kubernetes_version(parts[2] or "") if parts and name == KUBE else ""


def kubernetes_version(text: str) -> str:
    """`1.31.4` of `v1.31.4-eks-aeac579`. Empty for a number of a distribution's own, such as OpenShift's 4.18."""
    found = _KUBERNETES_VERSION.match(text)
    return found[1] if found else ""


def flags_in(scheduler: str, command: Iterable[str]) -> dict[str, str]:
    """The allowed flags of a command line, which may be wrapped in `sh -c`. Repeats of a list flag are joined."""
    words = [word.strip("\"';") for part in command for word in part.split()]
    flags: dict[str, str] = {}
    for word, following in zip(words, [*words[1:], ""], strict=False):
        name, equals, value = word.removeprefix("--").partition("=")
        if word.startswith("--") and name in _FLAGS[scheduler]:
            value = value.strip("\"'") if equals else following if _FLAGS[scheduler][name] else "true"
            flags[name] = f"{flags[name]},{value}" if name in flags and name in _REPEATED else value
    return flags


def config_for(config_map: str, key: str, text: str) -> str:
    """Whose config one key of a ConfigMap holds: a scheduler's name, `descheduler`, `ascend`, or nothing."""
    if config_map in ("yunikorn-configs", "yunikorn-defaults"):
        return YUNIKORN
    if config_map.startswith("mindx-dl-deviceinfo-"):
        return "ascend"
    if _KUBE_CONFIG.search(text):
        return KUBE
    if key.endswith(".conf") and (key.startswith("volcano-scheduler") or config_map.endswith("-scheduler-configmap")):
        return VOLCANO
    if re.search(r"^actions:", text, re.MULTILINE) and re.search(r"^tiers:", text, re.MULTILINE):
        return VOLCANO
    return "descheduler" if _DESCHEDULER_POLICY.search(text) else ""
