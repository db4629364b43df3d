"""Refusing a second workload of one name, as the API server does."""

from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import NamedTuple

from scheduler.errors import InputError
from scheduler.model.cluster import Manifest
from scheduler.snapshot.kinds import resource_of
from scheduler.snapshot.scenario import Scenario, read_scenario
from scheduler.snapshot.workloads import makes_pods


class Name(NamedTuple):
    workload: str
    """`namespace/name`."""
    kind: str
    group: str


def check_names(plan: Scenario, stored: str = "") -> None:
    """Those that the `stored` text already repeats may stay, so that an old scenario can be edited."""
    repeated = repeated_names(plan)
    if repeated and stored:
        with suppress(InputError):
            repeated -= repeated_names(read_scenario(stored))
    for name in repeated:
        raise InputError(f"This scenario would add {name.kind} {name.workload} twice. Give one of them another name.")


def repeated_names(plan: Scenario, *, of_any_kind: bool = False) -> Counter[Name]:
    """How often each is added while it exists. A `delete` event frees its name."""
    existing: dict[str, set[Name]] = {}
    repeated = Counter[Name]()

    def add(names: Iterable[Name]) -> None:
        for name in names:
            namesakes = existing.setdefault(name.workload, set())
            if name in namesakes or (of_any_kind and namesakes):
                repeated[name] += 1
            namesakes.add(name)

    add(_names(plan.add))
    first = 1
    for copies in plan.add_copies:
        names = list(_names(copies.manifests))
        for number in range(first, first + copies.count):
            add(name._replace(workload=name.workload.replace("/", f"/copy{number}-", 1)) for name in names)
        first += copies.count
    for event in sorted(plan.events, key=lambda event: event.at):
        if event.action == "delete":
            existing.pop(event.target if "/" in event.target else f"default/{event.target}", None)
        add(_names(event.manifests))
    return repeated


def _names(manifests: Iterable[Manifest]) -> Iterator[Name]:
    for manifest in manifests:
        meta, resource = manifest["metadata"], resource_of(manifest)
        is_workload = resource and (makes_pods(manifest) or resource.kind in ("PodGroup", "SparkApplication"))
        if resource and is_workload and not meta["name"].startswith(meta.get("generateName") or "/"):
            yield Name(f"{meta.get('namespace') or 'default'}/{meta['name']}", resource.kind, resource.group)
