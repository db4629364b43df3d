"""A scenario as a list of steps in words, each of which can be taken out."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from msgspec import structs

from console.errors import ConflictError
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

    @property
    def key(self) -> str:
        """Its place and its words, so that a stale page cannot remove another step."""
        return f"{self.field} {self.position} {self.subject}"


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
        yield from (Step(field, position, *row) for position, row in enumerate(rows))


def without(plan: Scenario, wanted: str) -> Scenario:
    step = next((step for step in steps(plan) if step.key == wanted), None)
    if step is None:
        raise ConflictError("The scenario has changed, and no longer has that step.")
    held = getattr(plan, step.field)
    rest: object
    if step.field == "descheduler":
        return structs.replace(plan, descheduler="", descheduler_interval=None)
    if step.field in ("until", "startup", "trace"):
        rest = getattr(Scenario(), step.field)
    elif step.field == "usage":
        rest = dict(item for position, item in enumerate(held.items()) if position != step.position)
    else:
        rest = () if held == "all" else held[: step.position] + held[step.position + 1 :]
    return structs.replace(plan, **{step.field: rest})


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
