"""Finds a descheduler's policy and interval: bare, in a ConfigMap, in Helm values or in CCE's add-on JSON."""

import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from scheduler.config.setup import Document, Setup
from scheduler.config.tree import YamlNode
from scheduler.config.wrappers import Signature, find_configs, find_objects
from scheduler.controllers.descheduler.policy import Policy, PolicyReader
from scheduler.errors import InputError
from scheduler.formats.validation import errors_at
from scheduler.model.durations import parse_duration

_KEY, _SWITCH, _INTERVAL = "deschedulerPolicy", "descheduler_enable", "deschedulingInterval"
_CHART_CRON_SECONDS, _CHART_DEPLOYMENT_SECONDS, _CCE_SECONDS = 120, 300, 600
_EVERY_FEW_MINUTES = re.compile(r"\*(?:/([1-9][0-9]?))?(?: +\*){4}")
_HOURLY = re.compile(r"[0-9]{1,2} +\*(?:/([1-9][0-9]?))?(?: +\*){3}")
_FLAG = re.compile(r"--descheduling-interval\W+(\w[\w.]*)")


def _is_policy(node: YamlNode) -> bool:
    if kind := node.text_of("kind"):
        return kind == "DeschedulerPolicy"
    return node.text_of("apiVersion").startswith("descheduler/") or bool(node.get("profiles"))


_SIGNATURE = Signature("descheduler", (_KEY, "policy.yaml"), "DeschedulerPolicy|descheduler/v1", _is_policy)


def read_policy(text: str, file: str = "descheduler", *, interval: float | None = None) -> Policy:
    """An `interval`, in seconds, overrides the one that the text gives."""
    setup = Setup(documents=(Document(file, text),))
    # kube-scheduler's config has `profiles` too.
    candidates = ((config, config.node.text_of("apiVersion")) for config in find_configs(setup, [_SIGNATURE]))
    found = [
        config for config, api in candidates if config.key in _SIGNATURE.keys or not api.startswith("kubescheduler")
    ]
    if len(found) != 1:
        cause = f"it holds {len(found)} descheduler policies; keep one" if found else "it holds no DeschedulerPolicy"
        raise InputError(cause, file)
    holder = found[0].holder
    values = holder.node.plain() if holder and found[0].key == _KEY else {}
    with errors_at("", file):
        if _SWITCH in values or "default_scheduler_conf" in values:
            return add_on_policy(values, interval)
        policy = PolicyReader(found[0].node.plain()).policy(_CHART_CRON_SECONDS)
        if interval:
            return replace(policy, interval_seconds=interval)
        if values.get("kind") == "Deployment":
            return replace(policy, interval_seconds=_interval(values.get(_INTERVAL), _CHART_DEPLOYMENT_SECONDS))
        specs = (cron_job.node.get("spec") for cron_job in find_objects(setup, "CronJob"))
        if schedule := values.get("schedule") or next((spec.text_of("schedule") for spec in specs if spec), ""):
            return _on_schedule(policy, str(schedule))
        if written := values.get(_INTERVAL) or _deployment_interval(setup):
            return replace(policy, interval_seconds=_interval(written, _CHART_DEPLOYMENT_SECONDS))
    assumed = "The descheduler's policy has no interval. It runs every 2m here, as its Helm chart has it"
    return replace(policy, unmodelled=(*policy.unmodelled, assumed))


def is_add_on_enabled(values: Mapping[str, Any]) -> bool:
    return values.get(_SWITCH) is True or values.get(_SWITCH) == "true"


def add_on_policy(values: Mapping[str, Any], interval: float | None = None) -> Policy:
    """The policy in the values of CCE's add-on."""
    interval = interval or _interval(values.get(_INTERVAL), _CCE_SECONDS)
    if not is_add_on_enabled(values):
        return Policy(interval_seconds=interval, ignored=(f'`{_SWITCH}` is not "true", so nothing is descheduled.',))
    with errors_at(_KEY):
        return PolicyReader(values.get(_KEY) or {}, vendor=True).policy(interval)


def _interval(written: object, default: float) -> float:
    with errors_at(_INTERVAL):
        seconds = default if written in (None, "") else parse_duration(written)
        if seconds < 1:
            raise InputError("it must be 1s or more")
    return seconds


def _on_schedule(policy: Policy, schedule: str) -> Policy:
    for pattern, seconds in ((_EVERY_FEW_MINUTES, 60), (_HOURLY, 3600)):
        if found := pattern.fullmatch(schedule.strip()):
            return replace(policy, interval_seconds=seconds * int(found[1] or 1))
    assumed = f"The descheduler's schedule `{schedule:.60}`. It runs every 2m here"
    return replace(policy, unmodelled=(*policy.unmodelled, assumed))


def _deployment_interval(setup: Setup) -> str:
    for deployment in find_objects(setup, "Deployment"):
        if found := _FLAG.search(deployment.layer.text, deployment.node.start, deployment.node.end):
            return found[1]
    return ""
