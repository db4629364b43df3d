"""A page of entries, with links to what still exists. It takes one query for each kind of object."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any
from uuid import UUID

from django.apps import apps
from django.urls import reverse

from console.accounts.models import Token, User
from console.audit.details import Detail, details_of
from console.audit.models import Entry
from console.records import Record, bulky_fields
from console.rollouts.models import Citation, Comment


@dataclass(frozen=True)
class Row:
    entry: Entry
    url: str
    is_deleted: bool
    details: list[Detail]


def rows_of(entries: Sequence[Entry], reader: User) -> list[Row]:
    subjects, named = _subjects(entries), _named_objects(entries)
    rows = []
    for entry in entries:
        subject, detail = subjects.get(entry.subject_id), entry.detail
        linked = []
        if isinstance(detail, dict):
            found = {key: named.get((entry.pk, key)) for key in detail}
            linked = [shown for shown in found.values() if shown]
            detail = {key: value for key, value in detail.items() if not found[key]}
        rows.append(Row(entry, _url(subject, reader), subject is None, linked + details_of(detail)))
    return rows


def _subjects(entries: Sequence[Entry]) -> dict[UUID, Any]:
    ids = defaultdict(set)
    for entry in entries:
        ids[entry.subject_kind].add(entry.subject_id)
    found: dict[UUID, Any] = {}
    for model in apps.get_models():
        if issubclass(model, Record) and (kind := str(model._meta.model_name)) in ids:
            found |= model._default_manager.defer(*bulky_fields(model)).in_bulk(ids[kind])
    return found


def _url(subject: Any, reader: User) -> str:
    if isinstance(subject, User):
        return reverse("user", args=[subject.pk])
    if isinstance(subject, Token):
        # Only its owner has a page that lists it.
        return reverse("tokens") if subject.user_id == reader.pk else ""
    return str(subject.get_absolute_url()) if hasattr(subject, "get_absolute_url") else ""


def _named_objects(entries: Sequence[Entry]) -> dict[tuple[UUID, str], Detail]:
    """The details that name a comment, a user or a study, by entry and key."""
    found: dict[tuple[UUID, str], Detail] = {}
    by_id = _naming(entries, "change.commented", "comment")
    texts = Comment.objects.filter(pk__in={value for _, value in by_id}).values_list("pk", "text")
    comments = {str(pk): text for pk, text in texts}
    found |= {(entry.pk, "comment"): Detail("Comment", [comments[pk]]) for entry, pk in by_id if pk in comments}

    by_name = _naming(entries, "token.revoked", "user")
    users = User.objects.in_bulk({name for _, name in by_name}, field_name="username")
    for entry, name in by_name:
        if name in users:
            found[entry.pk, "user"] = Detail("User", [name], reverse("user", args=[users[name].pk]))

    cited = [entry for entry, _ in _naming(entries, "change.cited", "study")]
    citations = list(Citation.objects.filter(change__in={entry.subject_id for entry in cited}))
    for entry in cited:
        if study := _cited_study(entry, citations):
            found[entry.pk, "study"] = Detail("Study", [entry.detail["study"]], reverse("study", args=[study]))
    return found


def _naming(entries: Sequence[Entry], action: str, key: str) -> list[tuple[Entry, str]]:
    return [(entry, entry.detail[key]) for entry in entries if entry.action == action and key in entry.detail]


def _cited_study(entry: Entry, citations: Iterable[Citation]) -> UUID | None:
    """The entry holds only the study's name, and was written just after its citation."""
    earlier = [row for row in citations if row.change_id == entry.subject_id and row.created <= entry.created]
    return max(earlier, key=lambda citation: citation.created).study_id if earlier else None
