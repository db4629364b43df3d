"""What has happened to a change and to its objects, as rows for pages and the API."""

from datetime import datetime
from typing import NamedTuple

from msgspec import Struct

from console.audit.models import Entry
from console.live.targets.writing import Standing
from console.rollouts.models import ChangeRequest, Rollout

_DEEDS = {
    "change.requested": "requested this change",
    "change.cited": "cited {study}",
    "change.approved": "approved it",
    "change.self-approved": "approved their own change, as WEIGHBRIDGE_SELF_APPROVAL allows",
    "change.rejected": "rejected it",
    "change.withdrawn": "withdrew it",
    "change.voided": "found it void",
    "rollout.started": "started a rollout",
    "rollout.finished": "rolled it out",
    "rollout.failed": "had a rollout fail",
    "rollback.started": "started a rollback",
    "rollback.finished": "rolled it back",
    "rollback.failed": "had a rollback fail",
}
_HOLDS = {
    "before": "carries no write of this change",
    "after": "holds the change",
    "other": "holds something else, from another writer",
    "unknown": "may or may not have been written: the write got no answer",
}


class Event(NamedTuple):
    at: datetime
    who: str
    deed: str
    text: str


class ObjectState(Struct):
    object: str
    holds: str
    """`before`, `after`, `other` or `unknown`. `before` means that no write of this change stands."""

    @property
    def words(self) -> str:
        return _HOLDS[self.holds]


def events(change: ChangeRequest) -> list[Event]:
    subjects = [change.pk, *(rollout.pk for rollout in change.rollouts.all())]
    entries = Entry.objects.filter(subject_id__in=subjects, action__in=_DEEDS).select_related("actor")
    deeds = [
        Event(
            e.created,
            str(e.actor or "Weighbridge"),
            _DEEDS[e.action].format(**e.detail),
            e.detail.get("cause") or e.detail.get("reason", ""),
        )
        for e in entries
    ]
    comments = change.comments.select_related("author")
    return sorted([*deeds, *(Event(each.created, str(each.author), "commented", each.text) for each in comments)])


def object_states(rollout: Rollout) -> list[ObjectState]:
    known = rollout.journal.objects
    standings = {edit.title: known.get(edit.title, Standing()) for edit in rollout.change.plan.written}
    return [ObjectState(title, "unknown" if each.intent else each.holds) for title, each in standings.items()]
