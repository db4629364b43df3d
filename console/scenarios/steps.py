"""A scenario as a list of steps in words, each of which can be taken out."""

from collections.abc import Iterator
from typing import NamedTuple

from msgspec import structs

from console.errors import ConflictError
from console.pages import units
from scheduler.model.cluster import Manifest
from scheduler.model.durations import format_duration
from scheduler.snapshot.events import TimedEvent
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
        "clone": [
            ("Clone", f"{each.copies} like {each.workload}" + (f", {each.replicas} pods each" if each.replicas else ""))
            for each in plan.clone
        ],
        "afresh": [("Place afresh", name) for name in (["all that can move"] if plan.afresh == "all" else plan.afresh)],
        "add_nodes": [("Add nodes", f"{each.count} like {each.like}") for each in plan.add_nodes],
        "remove_nodes": [("Remove node", name) for name in plan.remove_nodes],
        "usage": [
            ("Set usage", f"{node}: CPU {units.percent(used.cpu)}, memory {units.percent(used.memory)}")
            for node, used in plan.usage.items()
        ],
        "events": [(f"At {format_duration(event.at)}", f"{event.action} {_target(event)}") for event in plan.events],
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
    if step.field == "until":
        rest = None
    elif step.field == "usage":
        rest = dict(item for position, item in enumerate(held.items()) if position != step.position)
    else:
        rest = () if held == "all" else held[: step.position] + held[step.position + 1 :]
    return structs.replace(plan, **{step.field: rest})


def _title(manifest: Manifest) -> str:
    metadata = manifest.get("metadata", {})
    name = "/".join(filter(None, (metadata.get("namespace"), metadata.get("name"))))
    return f"{manifest['kind']} {name}"


def _target(event: TimedEvent) -> str:
    return event.target or ", ".join([*map(_title, event.manifests), *event.usage])
