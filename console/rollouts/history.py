"""The history of a change and the state of its objects, for pages and the API."""

from datetime import datetime
from typing import NamedTuple

from msgspec import Struct

from console.audit.models import Entry
from console.live.targets.writer import JournalEntry
from console.rollouts.models import ChangeRequest, Rollout

_ACTION_PHRASES = {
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
_STATE_PHRASES = {
    "before": "carries no write of this change",
    "after": "holds the change",
    "other": "holds something else, from another writer",
    "unknown": "may or may not have been written: the write got no answer",
}


class Event(NamedTuple):
    at: datetime
    who: str
    action: str
    text: str


class ObjectState(Struct):
    object: str
    holds: str
    """`before`, `after`, `other` or `unknown`. `before` means that no write of this change stands."""

    @property
    def words(self) -> str:
        return _STATE_PHRASES[self.holds]


def events(change: ChangeRequest) -> list[Event]:
    subjects = [change.pk, *(rollout.pk for rollout in change.rollouts.all())]
    entries = Entry.objects.filter(subject_id__in=subjects, action__in=_ACTION_PHRASES).select_related("actor")
    comments = change.comments.select_related("author")
    found = [Event(comment.created, str(comment.author), "commented", comment.text) for comment in comments]
    for entry in entries:
        action = _ACTION_PHRASES[entry.action].format(**entry.detail)
        text = entry.detail.get("cause") or entry.detail.get("reason", "")
        found.append(Event(entry.created, str(entry.actor or "Weighbridge"), action, text))
    return sorted(found)


def object_states(rollout: Rollout) -> list[ObjectState]:
    known = rollout.journal.objects
    entries = {edit.title: known.get(edit.title, JournalEntry()) for edit in rollout.change.plan.written}
    return [ObjectState(title, "unknown" if entry.intent else entry.holds) for title, entry in entries.items()]
