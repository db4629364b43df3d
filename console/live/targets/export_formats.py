"""What the export formats of all targets share."""

import re
from collections.abc import Callable
from typing import Any, NamedTuple

import yaml

from console.live.targets.plan import Plan
from scheduler.config.versions import format_version
from scheduler.formats.yaml_scalars import Dumper


class ExportFormat(NamedTuple):
    label: str
    filename: str
    render: Callable[[Plan], str]


class _Dumper(Dumper):
    """Writes a multi-line string as a literal block wherever that keeps its bytes."""


_Dumper.add_representer(
    str, lambda dumper, text: dumper.represent_scalar("tag:yaml.org,2002:str", text, "|" if "\n" in text else None)
)


def dump_yaml(*documents: Any) -> str:
    return yaml.dump_all(documents, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=2**20)


def helm_format(plan: Plan, section: str, key: str, *, since: tuple[int, int], note: str) -> dict[str, ExportFormat]:
    """Values that set `section.key` to the config. None for a chart older than `since`, which would ignore them."""
    release = tuple(map(int, re.findall("[0-9]+", plan.version)[:2]))
    if release and release < since:
        return {}
    head = f"# The chart reads these values from {format_version(since)} on.\n" + (f"# {note}\n" if note else "")
    values = {section: {key: plan.config.text("after")}}
    return {"helm": ExportFormat("Helm values", "values.yaml", lambda _: head + dump_yaml(values))}
