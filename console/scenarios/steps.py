"""A scenario as a list of steps in words, each of which can be changed or taken out."""

import re
from collections import Counter
from collections.abc import Iterator
from typing import Any, NamedTuple

from msgspec import structs

from console.errors import ConflictError
from console.packing import digest
from console.pages import units
from scheduler.model.cluster import Manifest
from scheduler.model.durations import format_duration
from scheduler.model.nodes import Usage
from scheduler.snapshot.events import TimedEvent
from scheduler.snapshot.job_traces import count_jobs
from scheduler.snapshot.scenario import Scenario


class Step(NamedTuple):
    field: str
    """The scenario's field that holds it, at `position`."""
    position: int
    verb: str
    subject: str
    value: Any
    content: str
    """A digest of all that it holds."""
    key: str
    """It names the step wherever it moves, but not once it is changed, nor among more or fewer equal steps."""


def steps(plan: Scenario) -> Iterator[Step]:
    described = {
        "add": [("Add", _title(manifest)) for manifest in plan.add],
        "add_copies": [
            ("Add copies", f"{copies.count:,} of {', '.join(map(_title, copies.manifests))}")
            for copies in plan.add_copies
        ],
        "clone": [
            ("Clone", f"{each.copies} like {each.workload}" + (f", {each.replicas} pods each" if each.replicas else ""))
            for each in plan.clone
        ],
        "afresh": [("Place afresh", name) for name in (["all that can move"] if plan.afresh == "all" else plan.afresh)],
        "add_nodes": [("Add nodes", f"{each.count} like {each.like}") for each in plan.add_nodes],
        "remove_nodes": [("Remove node", name) for name in plan.remove_nodes],
        "usage": [("Set usage", _used(*each)) for each in plan.usage.items()],
        "patch": [("Patch", ", ".join(each.workloads)) for each in plan.patch],
        "remove_groups": [("Remove PodGroup", name) for name in plan.remove_groups],
        "startup": [("Start-up", f"pods take {format_duration(plan.startup)} to be ready")] if plan.startup else [],
        "descheduler": [("Deschedule", _descheduling(plan))] if plan.descheduler else [],
        "trace": [("Replay", _trace(plan.trace))] if plan.trace else [],
        "events": [(f"At {format_duration(event.at)}", _happening(event)) for event in plan.events],
        "until": [] if plan.until is None else [("Stop", f"after {format_duration(plan.until)}")],
    }
    for field, rows in described.items():
        values = _values(plan, field) if rows else []
        contents = [digest([field, value])[:16] for value in values]
        equal, seen = Counter(contents), Counter[str]()
        for position, (row, value, content) in enumerate(zip(rows, values, contents, strict=True)):
            seen[content] += 1
            yield Step(field, position, *row, value, content, f"{content}-{seen[content]}-{equal[content]}")


def step_of(plan: Scenario, key: str) -> Step:
    if step := next((step for step in steps(plan) if step.key == key), None):
        return step
    raise ConflictError("That step has been changed or removed since the page was opened.")


def without(plan: Scenario, step: Step) -> Scenario:
    return replaced(plan, step, Scenario())


def replaced(plan: Scenario, step: Step, new: Scenario) -> Scenario:
    """With what `new` has in the step's field, in the step's place."""
    if step.field == "descheduler":
        return structs.replace(plan, descheduler=new.descheduler, descheduler_interval=new.descheduler_interval)
    held, given = getattr(plan, step.field), getattr(new, step.field)
    if step.field in ("until", "startup", "trace") or "all" in (held, given):
        return structs.replace(plan, **{step.field: given})
    items = _values(plan, step.field)
    del items[step.position]
    added = [item for item in _values(new, step.field) if not (isinstance(item, str) and item in items)]
    items[step.position : step.position] = added
    return structs.replace(plan, **{step.field: dict(items) | given if step.field == "usage" else tuple(items)})


def _values(plan: Scenario, field: str) -> list[Any]:
    held = getattr(plan, field)
    if field == "descheduler":
        return [(held, plan.descheduler_interval)]
    return list(held.items()) if field == "usage" else list(held) if isinstance(held, tuple) else [held]


def _title(manifest: Manifest) -> str:
    metadata = manifest.get("metadata", {})
    name = "/".join(filter(None, (metadata.get("namespace"), metadata.get("name"))))
    return f"{manifest['kind']} {name}"


def _used(node: str, used: Usage) -> str:
    return f"{node}: CPU {units.percent(used.cpu)}, memory {units.percent(used.memory)}"


def _descheduling(plan: Scenario) -> str:
    named = dict.fromkeys(re.findall(r"\b(?:LowNodeUtilization|HighNodeUtilization|LoadAware)\b", plan.descheduler))
    every = f", every {format_duration(plan.descheduler_interval)}" if plan.descheduler_interval else ""
    return f"by {' and '.join(named) or 'a policy'}{every}"


def _happening(event: TimedEvent) -> str:
    if event.action == "submit":
        lasting = "" if event.duration is None else f", to run for {format_duration(event.duration)}"
        return f"submit {', '.join(map(_title, event.manifests))}{lasting}"
    if event.action == "usage":
        return f"usage of {'; '.join(_used(*each) for each in event.usage.items())}"
    if event.action == "scale":
        return f"scale {event.target} to {event.replicas:,}"
    if fault := event.fault:
        return f"{fault.resource or 'device'} {', '.join(map(str, fault.devices))} of {event.target} is {fault.level}"
    return f"{event.action.replace('_', ' ')} {event.target}"


def _trace(text: str) -> str:
    jobs = count_jobs(text)
    return f"a trace of {jobs:,} job{'s' * (jobs > 1)}"
