"""A plan as files for deployment tools."""

from console.live.targets import TARGETS
from console.live.targets.edits import Edit
from console.live.targets.export_formats import ExportFormat, dump_yaml
from console.live.targets.plan import Plan

_EXTRA_FORMS = (name for target in TARGETS.values() for name in target.extra_forms)
FORMS = tuple(dict.fromkeys(("manifests", "helm", "patch", *_EXTRA_FORMS)))
"""The name of every format, in the order in which pages and the API list them."""


def available_formats(plan: Plan) -> dict[str, ExportFormat]:
    """The formats that can hold the whole change, by name."""
    formats = TARGETS[plan.scheduler].exports(plan) if plan.config.writes else {}
    formats["manifests"] = ExportFormat("Manifests", "manifests.yaml", _manifests)
    # A patch cannot create an object, and part of a change is not what was approved.
    if all(edit.before is not None for edit in plan.written):
        formats["patch"] = ExportFormat("Patches for a kustomization", "patches.yaml", _patches)
    return {name: formats[name] for name in FORMS if name in formats}


def _manifests(plan: Plan) -> str:
    note = "# Only the keys that the change owns. Merge them into your manifests, which may hold others.\n"
    return note + dump_yaml(*(edit.manifest("after") for edit in plan.written))


def _patches(plan: Plan) -> str:
    return dump_yaml({"patches": [{"patch": _patch(edit)} for edit in plan.written]})


def _patch(edit: Edit) -> str:
    identity = {key: edit.manifest("after")[key] for key in ("apiVersion", "kind", "metadata")}
    # The identity goes last: Kustomize trims a patch's text, so a config at its end would lose its final newline.
    return dump_yaml(edit.patch(edit.before or {}, "after") | identity)
