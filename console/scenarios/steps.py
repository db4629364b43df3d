"""A scenario as a list of described steps, each of which can be edited or removed."""

import re
from collections import Counter
from collections.abc import Iterator
from typing import Any, NamedTuple

from msgspec import structs

from console.errors import ConflictError
from console.pages import units
from console.serialisation import digest
from scheduler.formats.validation import object_title
from scheduler.model.durations import format_duration
from scheduler.model.events import TimedEvent
from scheduler.model.nodes import Usage
from scheduler.model.words import counted
from scheduler.scenario.job_traces import count_jobs
from scheduler.scenario.schema import Scenario


class Step(NamedTuple):
    field: str
    """The scenario's field that holds it, at `position`."""
    position: int
    verb: str
    subject: str
    value: Any
    content: str
    """A digest of the step's field and value."""
    key: str
    """Identifies the step even if it moves. It changes if the step does, or if the number of equal steps does."""


def steps(plan: Scenario) -> Iterator[Step]:
    described = {
        "add": [("Add", object_title(manifest)) for manifest in plan.add],
        "add_copies": [
            ("Add copies", f"{copies.count:,} of {', '.join(map(object_title, copies.manifests))}")
            for copies in plan.add_copies
        ],
        "clone": [
            ("Clone", f"{clone.copies} like {clone.workload}" + f", {clone.replicas} pods each" * bool(clone.replicas))
            for clone in plan.clone
        ],
        "afresh": [("Reschedule", name) for name in (["all that can move"] if plan.afresh == "all" else plan.afresh)],
        "add_nodes": [("Add nodes", f"{nodes.count} like {nodes.like}") for nodes in plan.add_nodes],
        "remove_nodes": [("Remove node", name) for name in plan.remove_nodes],
        "usage": [("Set usage", _describe_usage(*entry)) for entry in plan.usage.items()],
        "patch": [("Patch", ", ".join(patch.workloads)) for patch in plan.patch],
        "remove_groups": [("Remove PodGroup", name) for name in plan.remove_groups],
        "startup": [("Start-up", f"pods take {format_duration(plan.startup)} to be ready")] if plan.startup else [],
        "descheduler": [("Deschedule", _describe_descheduler(plan))] if plan.descheduler else [],
        "trace": [("Replay", f"a trace of {counted(count_jobs(plan.trace), 'job')}")] if plan.trace else [],
        "events": [(f"At {format_duration(event.at)}", _describe_event(event)) for event in plan.events],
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


def without_step(plan: Scenario, step: Step) -> Scenario:
    return replace_step(plan, step, Scenario())


def replace_step(plan: Scenario, step: Step, new: Scenario) -> Scenario:
    """The scenario with `step` replaced by what `new` has in the same field."""
    if step.field == "descheduler":
        return structs.replace(plan, descheduler=new.descheduler, descheduler_interval=new.descheduler_interval)
    current, given = getattr(plan, step.field), getattr(new, step.field)
    if step.field in ("until", "startup", "trace") or "all" in (current, given):
        return structs.replace(plan, **{step.field: given})
    items = _values(plan, step.field)
    del items[step.position]
    added = [item for item in _values(new, step.field) if not (isinstance(item, str) and item in items)]
    items[step.position : step.position] = added
    return structs.replace(plan, **{step.field: dict(items) | given if step.field == "usage" else tuple(items)})


def _values(plan: Scenario, field: str) -> list[Any]:
    current = getattr(plan, field)
    if field == "descheduler":
        return [(current, plan.descheduler_interval)]
    return list(current.items()) if field == "usage" else list(current) if isinstance(current, tuple) else [current]


def _describe_usage(node: str, used: Usage) -> str:
    return f"{node}: CPU {units.percent(used.cpu)}, memory {units.percent(used.memory)}"


def _describe_descheduler(plan: Scenario) -> str:
    named = dict.fromkeys(re.findall(r"\b(?:LowNodeUtilization|HighNodeUtilization|LoadAware)\b", plan.descheduler))
    every = f", every {format_duration(plan.descheduler_interval)}" if plan.descheduler_interval else ""
    return f"by {' and '.join(named) or 'a policy'}{every}"


def _describe_event(event: TimedEvent) -> str:
    if event.action == "submit":
        lasting = "" if event.duration is None else f", to run for {format_duration(event.duration)}"
        return f"submit {', '.join(map(object_title, event.manifests))}{lasting}"
    if event.action == "usage":
        return f"usage of {'; '.join(_describe_usage(*entry) for entry in event.usage.items())}"
    if event.action == "scale":
        return f"scale {event.target} to {event.replicas:,}"
    if fault := event.fault:
        return f"{fault.resource or 'device'} {', '.join(map(str, fault.devices))} of {event.target} is {fault.level}"
    return f"{event.action.replace('_', ' ')} {event.target}"
