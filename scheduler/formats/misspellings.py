"""Refusing misspelled or misplaced fields in a pod spec, as kubectl does. Ignoring one would change a placement."""

from collections.abc import Mapping
from difflib import get_close_matches
from functools import lru_cache
from typing import Any, NamedTuple

from scheduler.errors import InputError
from scheduler.formats.objects.selectors import PREFERRED, REQUIRED


class _Shape(NamedTuple):
    fields: Mapping[str, "_Shape | None"]
    """The fields that affect placement, each with its own shape if that is checked too."""
    complete: bool = False
    """Whether Kubernetes has no other fields here. If it has, only a near miss is refused."""


_RESOURCES = _Shape(dict.fromkeys(("requests", "limits", "claims")), complete=True)
_CONTAINER = _Shape({"resources": _RESOURCES})
_AFFINITY = _Shape(dict.fromkeys((REQUIRED, PREFERRED)), complete=True)
_POD = _Shape(
    {
        **dict.fromkeys(("nodeName", "nodeSelector", "schedulerName", "schedulingGates", "topologySpreadConstraints")),
        **dict.fromkeys(("priority", "priorityClassName", "preemptionPolicy")),
        "containers": _CONTAINER,
        "initContainers": _CONTAINER,
        "resources": _RESOURCES,
        "affinity": _Shape(dict.fromkeys(("nodeAffinity", "podAffinity", "podAntiAffinity"), _AFFINITY), complete=True),
        "tolerations": _Shape(dict.fromkeys(("key", "operator", "value", "effect", "tolerationSeconds")), True),
    }
)
_TOO_DEEP = frozenset({"nodeSelector", "affinity", "tolerations", "schedulerName", "topologySpreadConstraints"})
_TOO_SHALLOW = {
    **dict.fromkeys(("requests", "limits"), "resources"),
    **dict.fromkeys(("nodeAffinity", "podAffinity", "podAntiAffinity"), "affinity"),
}


def check_pod_specs(value: Any, path: str) -> None:
    """Check each pod's spec at or under `value`, whose nesting must be within the limit."""
    if isinstance(value, list):
        for index, item in enumerate(value):
            check_pod_specs(item, f"{path}[{index}]")
    elif isinstance(value, dict) and isinstance(value.get("containers"), list):
        _check(value, _POD, path)
    elif isinstance(value, dict):
        for key, child in value.items():
            check_pod_specs(child, f"{path}.{key:.60}")


def _check(value: Any, shape: _Shape, path: str) -> None:
    if isinstance(value, list):
        for index, item in enumerate(value):
            _check(item, shape, f"{path}[{index}]")
    elif isinstance(value, dict):
        for key, child in value.items():
            if key not in shape.fields:
                if advice := _advice(key[:60], tuple(shape.fields), shape.complete):
                    raise InputError(f"{key!r:.60} is not a field here; {advice}", place=path)
            elif inner := shape.fields[key]:
                _check(child, inner, f"{path}.{key}")


@lru_cache(maxsize=1024)
def _advice(key: str, fields: tuple[str, ...], complete: bool) -> str:
    spellings = {field.lower(): field for field in fields}
    if near := get_close_matches(key.lower(), spellings, n=1, cutoff=0.8):
        return f"did you mean {spellings[near[0]]}?"
    if key in _TOO_DEEP:
        return "it belongs beside containers"
    if key in _TOO_SHALLOW:
        return f"it belongs under {_TOO_SHALLOW[key]}"
    return f"use {', '.join(fields)}" if complete else ""
