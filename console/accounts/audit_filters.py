import json
from datetime import UTC, datetime, time
from typing import Any

from django import forms
from django.db.models import Q, QuerySet, TextField
from django.db.models.functions import Cast

from console.accounts.models import User
from console.audit.models import Entry


def _day(label: str) -> forms.DateField:
    return forms.DateField(required=False, label=label, widget=forms.DateInput({"type": "date"}))


class AuditFilterForm(forms.Form):
    """The filters in the query string of the audit log's page."""

    q = forms.CharField(required=False, label="Text", widget=forms.SearchInput({"placeholder": "A name or a detail"}))
    actor = forms.ModelChoiceField(User.objects.all(), required=False, label="Who", empty_label="Anyone")
    action = forms.ChoiceField(required=False)
    since = _day("From")
    until = _day("To")
    subject = forms.UUIDField(required=False, widget=forms.HiddenInput)

    def __init__(self, *args: Any, **options: Any) -> None:
        super().__init__(*args, **options)
        self.actions: dict[str, list[str]] = {}
        for action in Entry.objects.order_by("action").values_list("action", flat=True).distinct():
            self.actions.setdefault(action.partition(".")[0], []).append(action)
        groups = [
            (noun, [(noun, f"{noun}, any action"), *((action, action) for action in actions)])
            for noun, actions in self.actions.items()
        ]
        self.fields["action"] = forms.ChoiceField(choices=[("", "Any"), *groups], required=False)

    def entries(self) -> QuerySet[Entry]:
        """No entries if a filter is invalid, since an unfiltered list would be mistaken for the matches."""
        if not self.is_valid():
            return Entry.objects.none()
        data = self.cleaned_data
        wanted = {
            "actor": data["actor"],
            "subject_id": data["subject"],
            "action__in": data["action"] and self.actions.get(data["action"], [data["action"]]),
            "created__gte": data["since"] and datetime.combine(data["since"], time.min, UTC),
            "created__lte": data["until"] and datetime.combine(data["until"], time.max, UTC),
        }
        entries = Entry.objects.filter(**{lookup: value for lookup, value in wanted.items() if value})
        return _mentioning(entries, data["q"]) if data["q"] else entries


def _mentioning(entries: QuerySet[Entry], text: str) -> QuerySet[Entry]:
    found = Q(action__icontains=text) | Q(subject_name__icontains=text)
    found |= Q(actor__in=User.objects.filter(username__icontains=text))
    # SQLite keeps JSON with its escapes for letters outside ASCII, and PostgreSQL without.
    for written in {json.dumps(text, ensure_ascii=escaped)[1:-1] for escaped in (True, False)}:
        found |= Q(detail_text__icontains=written)
    return entries.alias(detail_text=Cast("detail", TextField())).filter(found)
