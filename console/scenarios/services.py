from django.db import transaction

import scheduler
from console.accounts.models import Role, User
from console.accounts.roles import require_role
from console.audit import services as audit
from console.packing import digest
from console.records import checked_name
from console.scenarios.models import Scenario
from console.scenarios.redaction import redacted_scenario
from console.texts import check_text
from scheduler.timeline.descheduling import read_policy


def create_scenario(*, actor: User, name: str, text: str, description: str = "", example: str = "") -> Scenario:
    require_role(actor, Role.EDITOR)
    name = checked_name(name)
    text = checked_scenario(text, name)
    with transaction.atomic():
        scenario = Scenario.objects.create(
            name=name, description=description, text=text, example=example, created_by=actor
        )
        audit.record(actor, "scenario.created", scenario, digest=digest(text))
    return scenario


def update_scenario(*, actor: User, scenario: Scenario, name: str, text: str, description: str = "") -> Scenario:
    require_role(actor, Role.EDITOR)
    name = checked_name(name)
    scenario.name, scenario.text, scenario.description = name, checked_scenario(text, name), description
    with transaction.atomic():
        scenario.save(update_fields=["name", "text", "description", "updated"])
        audit.record(actor, "scenario.changed", scenario, digest=digest(scenario.text))
    return scenario


@transaction.atomic
def delete_scenario(*, actor: User, scenario: Scenario) -> None:
    """Its runs stay, with the text that they ran."""
    require_role(actor, Role.EDITOR)
    audit.record(actor, "scenario.deleted", scenario)
    scenario.delete()


def checked_scenario(text: str, name: str) -> str:
    """The text to store. It is written afresh, and so loses its comments, since pasted manifests may hold secrets."""
    check_text(text, name)
    plan = scheduler.read_scenario(text, name)
    if plan.descheduler:
        read_policy(plan.descheduler)
    return redacted_scenario(scheduler.write_scenario(plan))
