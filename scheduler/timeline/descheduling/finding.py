"""Finding a descheduler's policy in what users keep it in: bare, a ConfigMap, Helm values or CCE's add-on JSON."""

import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from scheduler.config.setup import Document, Setup
from scheduler.config.tree import Node
from scheduler.config.wrappers import Signature, find_configs, find_objects
from scheduler.errors import InputError
from scheduler.model.durations import parse_duration
from scheduler.snapshot.validation import within
from scheduler.timeline.descheduling.policy import Policy
from scheduler.timeline.descheduling.reading import build_policy

_KEY, _SWITCH, _INTERVAL = "deschedulerPolicy", "descheduler_enable", "deschedulingInterval"
_CHART_CRON_SECONDS, _CHART_DEPLOYMENT_SECONDS, _CCE_SECONDS = 120, 300, 600
_EVERY_FEW_MINUTES = re.compile(r"\*(?:/([1-9][0-9]?))?(?: +\*){4}")
_HOURLY = re.compile(r"[0-9]{1,2} +\*(?:/([1-9][0-9]?))?(?: +\*){3}")
_FLAG = "--descheduling-interval"


def _is_policy(node: Node) -> bool:
    if kind := node.text_of("kind"):
        return kind == "DeschedulerPolicy"
    return node.text_of("apiVersion").startswith("descheduler/") or bool(node.get("profiles"))


_SIGNATURE = Signature("descheduler", (_KEY, "policy.yaml"), "DeschedulerPolicy|descheduler/v1", _is_policy)


def read_policy(text: str, file: str = "descheduler", *, interval: float | None = None) -> Policy:
    """An `interval`, in seconds, overrides the one that the text gives."""
    setup = Setup(documents=(Document(file, text),))
    found = [each for each in find_configs(setup, [_SIGNATURE]) if each.key in _SIGNATURE.keys or _is_own(each.node)]
    if len(found) != 1:
        cause = f"it holds {len(found)} descheduler policies; keep one" if found else "it holds no DeschedulerPolicy"
        raise InputError(cause, file)
    holder = found[0].holder
    values = holder.node.plain() if holder and found[0].key == _KEY else {}
    with within("", file):
        if _SWITCH in values or "default_scheduler_conf" in values:
            return add_on_policy(values, interval)
        policy = build_policy(found[0].node.plain(), _CHART_CRON_SECONDS)
        if interval:
            return replace(policy, interval_seconds=interval)
        if values.get("kind") == "Deployment":
            return replace(policy, interval_seconds=_interval(values.get(_INTERVAL), _CHART_DEPLOYMENT_SECONDS))
        if schedule := values.get("schedule") or _of_cron_job(setup):
            return _on_schedule(policy, str(schedule))
        if written := values.get(_INTERVAL) or _of_deployment(setup):
            return replace(policy, interval_seconds=_interval(written, _CHART_DEPLOYMENT_SECONDS))
    assumed = "The descheduler's policy has no interval. It runs every 2m here, as its Helm chart has it"
    return replace(policy, unmodelled=(*policy.unmodelled, assumed))


def is_switched_on(values: Mapping[str, Any]) -> bool:
    return values.get(_SWITCH) is True or values.get(_SWITCH) == "true"


def add_on_policy(values: Mapping[str, Any], interval: float | None = None) -> Policy:
    """From the keys of CCE's add-on."""
    interval = interval or _interval(values.get(_INTERVAL), _CCE_SECONDS)
    if not is_switched_on(values):
        return Policy(interval_seconds=interval, ignored=(f'`{_SWITCH}` is not "true", so nothing is descheduled.',))
    with within(_KEY):
        return build_policy(values.get(_KEY) or {}, interval, vendor=True)


def _is_own(node: Node) -> bool:
    """kube-scheduler's config has `profiles` too."""
    return not node.text_of("apiVersion").startswith("kubescheduler")


def _interval(written: object, default: float) -> float:
    with within(_INTERVAL):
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


def _of_cron_job(setup: Setup) -> str:
    specs = (each.node.get("spec") for each in find_objects(setup, "CronJob"))
    return next((each.text_of("schedule") for each in specs if each), "")


def _of_deployment(setup: Setup) -> str:
    for each in find_objects(setup, "Deployment"):
        if found := re.search(rf"{_FLAG}\W+(\w[\w.]*)", each.layer.text[each.node.start : each.node.end]):
            return found[1]
    return ""
