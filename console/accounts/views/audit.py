"""The audit log, with links to the objects that still exist. It takes one query for each kind of object."""

from collections.abc import Sequence
from typing import Any, NamedTuple
from uuid import UUID

from django.apps import apps
from django.http import HttpResponse
from django.shortcuts import render
from django.urls import reverse

from console.accounts.audit_filters import AuditFilterForm
from console.accounts.models import Role, Token, User
from console.accounts.roles import SignedInRequest, require_role
from console.audit.details import Detail, details_of
from console.audit.models import Entry
from console.base_models import Record, large_fields
from console.pages.tables import Table


class Row(NamedTuple):
    entry: Entry
    url: str
    is_deleted: bool
    details: list[Detail]


def log(request: SignedInRequest) -> HttpResponse:
    require_role(request.user, Role.ADMIN)
    form = AuditFilterForm(request.GET)
    sort = {"created": "created", "actor": "actor__username", "action": "action", "subject": "subject_name"}
    # Actors are prefetched, not joined, so that a late page does not join every row that it skips.
    table = Table(request, form.entries().prefetch_related("actor"), sort=sort)
    context = {"form": form, "table": table, "rows": _rows(list(table.page), request.user)}
    return render(request, "accounts/audit.html", context)


def _rows(entries: Sequence[Entry], reader: User) -> list[Row]:
    """A subject's model may define `linked_audit_details`, to replace details that refer to other objects."""
    subjects: dict[UUID, Any] = {}
    linked = _token_owners(entries)
    for model in apps.get_models():
        model_entries = [entry for entry in entries if entry.subject_kind == model._meta.model_name]
        if model_entries and issubclass(model, Record):
            ids = {entry.subject_id for entry in model_entries}
            subjects |= model._default_manager.defer(*large_fields(model)).in_bulk(ids)
            if hasattr(model, "linked_audit_details"):
                linked |= model.linked_audit_details(model_entries)
    rows = []
    for entry in entries:
        subject, detail, links = subjects.get(entry.subject_id), entry.detail, []
        if isinstance(detail, dict):
            links = [linked[entry.pk, key] for key in detail if (entry.pk, key) in linked]
            detail = {key: value for key, value in detail.items() if (entry.pk, key) not in linked}
        rows.append(Row(entry, _url(subject, reader), subject is None, links + details_of(detail)))
    return rows


def _url(subject: Any, reader: User) -> str:
    if isinstance(subject, User):
        return reverse("user", args=[subject.pk])
    if isinstance(subject, Token):
        # Only its owner has a page that lists it.
        return reverse("tokens") if subject.user_id == reader.pk else ""
    return str(subject.get_absolute_url()) if hasattr(subject, "get_absolute_url") else ""


def _token_owners(entries: Sequence[Entry]) -> dict[tuple[UUID, str], Detail]:
    """Links to the owners of revoked tokens, by the entry's id and the detail's key."""
    names = {entry.pk: entry.detail.get("user") for entry in entries if entry.action == "token.revoked"}
    users = User.objects.in_bulk(set(names.values()), field_name="username")
    return {
        (pk, "user"): Detail("User", [name], reverse("user", args=[users[name].pk]))
        for pk, name in names.items()
        if name in users
    }
