"""Forms that edit a stored object, which someone else may save first."""

import difflib
from dataclasses import dataclass
from typing import Any, Self

from django import forms
from django.http import QueryDict
from django.utils.safestring import SafeString

from console.base_models import Editable
from console.errors import StaleError
from console.text_merge import merge_text


@dataclass(frozen=True)
class NewerValue:
    """What was saved in one field while the form was open."""

    label: str
    text: str
    is_diff: bool
    is_kept: bool
    """Whether it was merged into the form. If not, the user changed the same thing, and saving again replaces it."""


class VersionedForm(forms.Form):
    """A form that survives a concurrent edit. `initial` must hold the current values and `resource_version`."""

    resource_version = forms.IntegerField(required=False, widget=forms.HiddenInput)

    def __init__(self, *args: Any, **options: Any) -> None:
        super().__init__(*args, **options)
        self.conflict = ""
        self.newer_values: list[NewerValue] = []
        for name, field in self.fields.items():
            field.show_hidden_initial = name in self.initial and name != "resource_version"
            if field.show_hidden_initial:
                # On Back, a browser would refill the current version's form with what was typed into an older one.
                field.widget.attrs["autocomplete"] = "off"

    @classmethod
    def of(cls, row: Editable, data: QueryDict | None) -> Self:
        """A form whose initial values are the row's attributes of the same names."""
        return cls(data, initial={name: getattr(row, name) for name in cls.base_fields if hasattr(row, name)})

    def hidden_initials(self) -> list[SafeString]:
        """Hidden inputs with the values that editing began from, to tell the user's changes from a colleague's."""
        return [bound.as_hidden(only_initial=True) for bound in self if bound.field.show_hidden_initial]

    def rebase(self, error: StaleError) -> None:
        """Reapply the user's changes to the current version, and list what was saved meanwhile."""
        self.conflict, data = str(error), QueryDict(mutable=True)
        data.update(self.data)
        for bound in self:
            if bound.field.show_hidden_initial:
                current = bound.field.prepare_value(bound.initial)
                data.setlist(bound.html_name, _texts(self._rebased(bound, current)))
                data.setlist(bound.html_initial_name, _texts(current))
        data[self.add_prefix("resource_version")] = str(self.initial["resource_version"])
        self.data = data

    def _rebased(self, bound: forms.BoundField, current: Any) -> Any:
        field, is_text = bound.field, isinstance(bound.field.widget, forms.Textarea)
        original = field.hidden_widget().value_from_datadict(self.data, self.files, bound.html_initial_name)
        if is_text:
            # A browser sends every line end as CRLF.
            original, current = (original or "").replace("\r\n", "\n"), current.replace("\r\n", "\n")
        if original == current or not field.has_changed(bound.initial, original):
            return bound.data
        if bound.name not in self.changed_data or not field.has_changed(bound.initial, bound.data):
            merged = current
        else:
            merged = merge_text(original, bound.data, current) if is_text else None
        self.newer_values.append(_newer_value(bound, original, current, is_kept=merged is not None))
        return bound.data if merged is None else merged


def _texts(value: Any) -> list[str]:
    return [str(item) for item in (value if isinstance(value, list) else [value]) if item is not None]


def _newer_value(bound: forms.BoundField, original: Any, current: Any, *, is_kept: bool) -> NewerValue:
    field, label = bound.field, str(bound.label)
    if isinstance(field.widget, forms.Textarea):
        lines = difflib.unified_diff(original.splitlines(), current.splitlines(), lineterm="")
        return NewerValue(label, "\n".join(list(lines)[2:]), is_diff=True, is_kept=is_kept)
    if isinstance(field, forms.ChoiceField):
        chosen = field.widget.format_value(current) or []
        text = ", ".join(str(title) for value, title in field.choices if str(value) in chosen)  # type: ignore[misc,union-attr]
    elif isinstance(field, forms.BooleanField):
        text = "on" if current else "off"
    else:
        text = str(current)
    return NewerValue(label, text or "empty", is_diff=False, is_kept=is_kept)
