from collections.abc import Callable
from types import EllipsisType

from django.db import transaction

import scheduler
from console.accounts.models import Role, User
from console.accounts.roles import require_role
from console.audit import services as audit
from console.clusters.models import Snapshot
from console.packing import digest
from console.records import NAME_LENGTH, checked_name
from console.scenarios.editing import ScenarioText
from console.scenarios.models import Scenario
from console.scenarios.names import check_names
from console.scenarios.redaction import EMPTY, text_to_store
from console.scenarios.steps import Step, step_of, steps, without
from console.texts import check_text
from scheduler.errors import InputError
from scheduler.timeline.descheduling import read_policy


def create_scenario(
    *, actor: User, name: str, text: str, description: str = "", example: str = "", snapshot: Snapshot | None = None
) -> Scenario:
    require_role(actor, Role.EDITOR)
    name = checked_name(name)
    text = checked_scenario(text, name)
    check_names(scheduler.read_scenario(text, name))
    with transaction.atomic():
        scenario = Scenario.objects.create(
            name=name, description=description, text=text, example=example, snapshot=snapshot, created_by=actor
        )
        audit.record(actor, "scenario.created", scenario, digest=digest(text))
    return scenario


def begin_scenario(*, actor: User, plan: "scheduler.Scenario", snapshot: Snapshot | None) -> Scenario:
    """It is named after its first step."""
    text = ScenarioText(EMPTY).changed_to(plan)
    if (first := next(steps(scheduler.read_scenario(text)), None)) is None:
        raise InputError("This changes nothing, so there is no scenario to save.")
    name = f"{first.verb}: {first.subject}"[:NAME_LENGTH]
    return create_scenario(actor=actor, name=name, text=text, snapshot=snapshot)


def update_scenario(
    *,
    actor: User,
    scenario: Scenario,
    name: str | None = None,
    text: str | None = None,
    description: str | None = None,
    snapshot: Snapshot | EllipsisType | None = ...,
    resource_version: int | None = None,
) -> Scenario:
    """What is not given stays as it is."""
    require_role(actor, Role.EDITOR)
    name = None if name is None else checked_name(name)
    text = None if text is None else checked_scenario(text, name or scenario.name)
    with transaction.atomic():
        scenario.begin_edit(actor, resource_version)
        if text is not None:
            check_names(scheduler.read_scenario(text), stored=scenario.text)
            scenario.text = text
        scenario.name = name or scenario.name
        scenario.description = scenario.description if description is None else description
        if not isinstance(snapshot, EllipsisType):
            scenario.snapshot = snapshot
        scenario.save(update_fields=["name", "text", "description", "snapshot", "updated"])
        audit.record(actor, "scenario.changed", scenario, digest=digest(scenario.text))
    return scenario


@transaction.atomic
def change_steps(
    *,
    actor: User,
    scenario: Scenario,
    change: Callable[[ScenarioText, Step | None], "scheduler.Scenario"],
    key: str | None = None,
    snapshot: Snapshot | None = None,
    resource_version: int | None = None,
) -> Scenario:
    """Add a step, or change the one that `key` names, in the scenario as it is now.

    Only a change that replaces other steps, as a second trace does, must have begun from the present version.
    `snapshot` becomes the scenario's if it has none.
    """
    require_role(actor, Role.EDITOR)
    scenario.refresh_from_db(from_queryset=Scenario.objects.select_for_update(no_key=True))
    stored = stored_text(scenario)
    step = None if key is None else step_of(stored.plan, key)
    plan = change(stored, step)
    others = {other.content for other in steps(stored.plan) if other.key != key}
    if others - {kept.content for kept in steps(plan)}:
        scenario.check_version(actor, resource_version)
    return update_scenario(
        actor=actor,
        scenario=scenario,
        text=stored.changed_to(plan),
        snapshot=... if scenario.snapshot_id else snapshot,
        resource_version=scenario.resource_version,
    )


def remove_step(*, actor: User, scenario: Scenario, key: str) -> Scenario:
    return change_steps(
        actor=actor,
        scenario=scenario,
        key=key,
        change=lambda stored, _: without(stored.plan, step_of(stored.plan, key)),
    )


@transaction.atomic
def delete_scenario(*, actor: User, scenario: Scenario) -> None:
    """Its runs stay, with the text that they ran."""
    require_role(actor, Role.EDITOR)
    audit.record(actor, "scenario.deleted", scenario)
    scenario.delete()


def stored_text(scenario: Scenario) -> ScenarioText:
    return ScenarioText(scenario.redacted_text, scenario.name)


def checked_scenario(text: str, name: str) -> str:
    """The text to store: as it was typed, but for what redaction takes out."""
    check_text(text, name)
    plan = scheduler.read_scenario(text, name)
    if plan.descheduler:
        read_policy(plan.descheduler)
    return text_to_store(text)
