"""A plan in the forms that deployment tools take."""

import json
import re
from collections.abc import Callable
from typing import Any, NamedTuple

import yaml

from console.live.targets import restarts
from console.live.targets.edits import QUEUE, Edit
from console.live.targets.plan import Plan
from scheduler.config.versions import format_version
from scheduler.snapshot.kinds import VOLCANO, YUNIKORN
from scheduler.snapshot.yaml_scalars import Dumper

_CHART_TAKES_CONFIG = {VOLCANO: (1, 10), YUNIKORN: (1, 2)}
"""The first release of each chart that reads the value that we set. An older one would ignore it without a word."""
_VOLCANO_CHART_KEY = "data/volcano-scheduler.conf"


class Form(NamedTuple):
    label: str
    filename: str
    render: Callable[[Plan], str]
    suits: Callable[[Plan], bool]


class _Dumper(Dumper):
    """Writes a config as a literal block wherever that keeps its bytes."""


_Dumper.add_representer(
    str, lambda dumper, text: dumper.represent_scalar("tag:yaml.org,2002:str", text, "|" if "\n" in text else None)
)


def forms(plan: Plan) -> dict[str, Form]:
    return {name: form for name, form in FORMS.items() if form.suits(plan)}


def _yaml(*documents: Any) -> str:
    return yaml.dump_all(documents, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=2**20)


def _manifests(plan: Plan) -> str:
    note = "# Only the keys that the change owns. Merge them into your manifests, which may hold others.\n"
    return note + _yaml(*(edit.manifest("after") for edit in plan.written))


def _patches(plan: Plan) -> str:
    return _yaml({"patches": [_patch(edit) for edit in plan.written if edit.before is not None]})


def _patch(edit: Edit) -> dict[str, Any]:
    head = {key: value for key, value in edit.manifest("after").items() if key in ("apiVersion", "kind", "metadata")}
    # Kustomize trims a patch's text, which would cost a config at its end its last newline.
    return {"patch": _yaml(edit.patch(edit.before or {}, "after") | head)}


def _suits_helm(plan: Plan) -> bool:
    if not plan.config.writes or plan.scheduler not in _CHART_TAKES_CONFIG or plan.flavour == "cce":
        return False
    # With the override, the chart's ConfigMap has this one key, whichever file the scheduler is told to read.
    if plan.scheduler == VOLCANO and plan.config.keys != (_VOLCANO_CHART_KEY,):
        return False
    release = tuple(map(int, re.findall("[0-9]+", plan.version)[:2]))
    return not release or release >= _CHART_TAKES_CONFIG[plan.scheduler]


def _helm_values(plan: Plan) -> str:
    since = format_version(_CHART_TAKES_CONFIG[plan.scheduler])
    return f"# The chart reads these values from {since} on.\n{_values(plan)}"


def _values(plan: Plan) -> str:
    text = plan.config.text("after")
    if plan.scheduler == VOLCANO:
        return _queues_note(plan) + _yaml({"custom": {"scheduler_config_override": text}})
    note = "# The chart writes yunikorn-defaults. Remove queues.yaml from yunikorn-configs, which overrides it.\n"
    return ("" if plan.others else note) + _yaml({"yunikornDefaults": {"queues.yaml": text}})


def _queues_note(plan: Plan) -> str:
    has_queues = any(edit.kind == QUEUE for edit in plan.written)
    return "# The chart has no values for Queues. Take the change's Queues from its manifests.\n" if has_queues else ""


def _add_on(plan: Plan) -> str:
    return json.dumps({"default_scheduler_conf": restarts.plain(plan.config.text("after"))}, indent=2) + "\n"


FORMS = {
    "manifests": Form("Manifests", "manifests.yaml", _manifests, lambda plan: True),
    "helm": Form("Helm values", "values.yaml", _helm_values, _suits_helm),
    # A patch cannot create an object, and half a change is not what was approved.
    "patch": Form(
        "Patches for a kustomization",
        "patches.yaml",
        _patches,
        lambda plan: all(edit.before is not None for edit in plan.written),
    ),
    "cce": Form("CCE add-on JSON", "add-on.json", _add_on, lambda plan: plan.config.writes and plan.flavour == "cce"),
}
