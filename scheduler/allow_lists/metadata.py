"""The allow-lists of the parts that every kind has: metadata, annotations and conditions."""

import re
from functools import lru_cache
from typing import Any

import msgspec

from scheduler.allow_lists.filters import Filter, keys_where, only
from scheduler.model.annotations import TASK_GROUPS

# Every annotation in these domains and their subdomains affects scheduling.
_DOMAINS = (
    "volcano.sh",
    "yunikorn.apache.org",
    "scheduling.k8s.io",
    "scheduling.x-k8s.io",
    "kueue.x-k8s.io",
    "jobset.sigs.k8s.io",
    "leaderworkerset.sigs.k8s.io",
    "scheduler.alpha.kubernetes.io",
    "descheduler.alpha.kubernetes.io",
    "cluster-autoscaler.kubernetes.io",
    "autoscaling.x-k8s.io",
    "karpenter.sh",
    "resource.kubernetes.io",
    "storageclass.kubernetes.io",
    "storageclass.beta.kubernetes.io",
    "hami.io",
)
_KEYS = (
    r"kubernetes\.io/config\.(?:mirror|source)",
    r"controller\.kubernetes\.io/pod-deletion-cost",
    r"deployment\.kubernetes\.io/(?:revision|desired-replicas|max-replicas)",
    r"batch\.kubernetes\.io/job-(?:completion-index|index-failure-count|index-ignored-failure-count)",
    r"openshift\.io/node-selector",
    # Storage
    r"volume\.(?:beta\.)?kubernetes\.io/(?:storage-class|storage-provisioner|selected-node)",
    r"pv\.kubernetes\.io/(?:bind-completed|bound-by-controller|provisioned-by|migrated-to)",
    r"storage\.alpha\.kubernetes\.io/migrated-plugins",
    # Devices, and MindCluster's jobs
    r"nvidia\.com/(?:no)?use-gpu(?:type|uuid)",
    r"huawei\.com/(?:[Aa]scend|npu|schedule[_.-]|recover[_-]|affinity[_-]).*",
    r"hccl/rankIndex|superPodID|sp-block|sp-fit|ra-block|sla-waiting-time",
    r"ray\.io/(?:gang-scheduling-enabled|priority-class-name|scheduler-name|disable-provisioned-head-restart)",
    # A rollout warns if one of these GitOps tools would undo it.
    r"argocd\.argoproj\.io/(?:tracking-id|instance)|meta\.helm\.sh/release-name",
    r"(?:helm|kustomize)\.toolkit\.fluxcd\.io/name",
)
_ALLOWED = re.compile("|".join((rf"(?:[^/]*\.)?(?:{'|'.join(map(re.escape, _DOMAINS))})/.*", *_KEYS)))
_CREDENTIAL_OR_COPY = re.compile(r"passw|secret|token|credential|(?:api|access|private).?key|applied|original-", re.I)


@lru_cache(maxsize=4096)
def bears_on_scheduling(annotation: str) -> bool:
    return bool(_ALLOWED.fullmatch(annotation)) and not _CREDENTIAL_OR_COPY.search(annotation)


_by_key = keys_where(lambda key: isinstance(key, str) and bears_on_scheduling(key))


def keep_annotations(annotations: dict[str, Any]) -> None:
    _by_key(annotations)
    if isinstance(groups := annotations.get(TASK_GROUPS), str):
        annotations[TASK_GROUPS] = redact_task_groups(groups)


@lru_cache(maxsize=256)
def redact_task_groups(text: str) -> str:
    """Redact the placeholders' annotations inside YuniKorn's task-groups JSON, whose keys Go reads in any case."""
    if "annotations" not in text.lower():
        return text
    try:
        groups = msgspec.json.decode(text, type=list[dict[str, Any]])
    except (msgspec.DecodeError, RecursionError):
        # YuniKorn refuses invalid JSON, and the truncated text is still invalid.
        return text[: text.lower().index("annotations")]
    carried = [value for group in groups for key, value in group.items() if key.lower() == "annotations"]
    dropped = [(found, key) for found in carried if isinstance(found, dict) for key in found]
    dropped = [(found, key) for found, key in dropped if not bears_on_scheduling(key)]
    for found, key in dropped:
        del found[key]
    return msgspec.json.encode(groups).decode() if dropped else text


METADATA = only(
    "name generateName namespace uid labels finalizers generation"
    " creationTimestamp deletionTimestamp deletionGracePeriodSeconds",
    annotations=keep_annotations,
    ownerReferences=only("apiVersion kind name uid controller"),
)

_CONDITION = "type status reason lastTransitionTime lastHeartbeatTime lastUpdateTime"
CONDITIONS = only(_CONDITION)
"""Drops the messages, which may quote a program's output."""


def conditions_with_message(*types: str) -> Filter:
    """Keep the message in conditions of these types, where a scheduler says why something waits."""
    with_message = only(f"{_CONDITION} message")
    return lambda condition: (with_message if condition.get("type") in types else CONDITIONS)(condition)


def object_with(whole: str = "", **nested: Filter) -> Filter:
    """The allow-list of a whole object: these fields, and its apiVersion, kind and metadata."""
    return only(f"apiVersion kind {whole}", metadata=METADATA, **nested)
