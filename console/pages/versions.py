"""Forms that edit a stored object, which someone else may save first."""

import difflib
from dataclasses import dataclass
from typing import Any, Self

from django import forms
from django.http import QueryDict
from django.utils.safestring import SafeString

from console.errors import StaleError
from console.merging import merge_text
from console.records import Editable


@dataclass(frozen=True)
class NewerValue:
    """What was saved in one field while the form was open."""

    label: str
    text: str
    is_diff: bool
    is_kept: bool
    """Whether the form took it up. If not, the user changed the same thing, and saving again replaces it."""


class VersionedForm(forms.Form):
    """Give it the object's present values and `resource_version` as `initial`, also when it is bound."""

    resource_version = forms.IntegerField(required=False, widget=forms.HiddenInput)

    def __init__(self, *args: Any, **options: Any) -> None:
        super().__init__(*args, **options)
        self.conflict = ""
        self.newer_values: list[NewerValue] = []
        for name, field in self.fields.items():
            field.show_hidden_initial = name in self.initial and name != "resource_version"
            if field.show_hidden_initial:
                # On Back, a browser would refill the present version's form with what was typed into an older one.
                field.widget.attrs["autocomplete"] = "off"

    @classmethod
    def of(cls, row: Editable, data: QueryDict | None) -> Self:
        """A form whose fields begin as the row's attributes of the same names."""
        return cls(data, initial={name: getattr(row, name) for name in cls.base_fields if hasattr(row, name)})

    def hidden_initials(self) -> list[SafeString]:
        """The values that the editing began from. They tell the user's changes from a colleague's."""
        return [bound.as_hidden(only_initial=True) for bound in self if bound.field.show_hidden_initial]

    def rebase(self, error: StaleError) -> None:
        """Show the form again as the user's changes to the present version, with what was saved meanwhile."""
        self.conflict, data = str(error), QueryDict(mutable=True)
        data.update(self.data)
        for bound in self:
            if bound.field.show_hidden_initial:
                present = bound.field.prepare_value(bound.initial)
                data.setlist(bound.html_name, _texts(self._rebased(bound, present)))
                data.setlist(bound.html_initial_name, _texts(present))
        data[self.add_prefix("resource_version")] = str(self.initial["resource_version"])
        self.data = data

    def _rebased(self, bound: forms.BoundField, present: Any) -> Any:
        field, is_text = bound.field, isinstance(bound.field.widget, forms.Textarea)
        began = field.hidden_widget().value_from_datadict(self.data, self.files, bound.html_initial_name)
        if is_text:
            # A browser sends every line end as CRLF.
            began, present = (began or "").replace("\r\n", "\n"), present.replace("\r\n", "\n")
        if began == present or not field.has_changed(bound.initial, began):
            return bound.data
        if bound.name not in self.changed_data or not field.has_changed(bound.initial, bound.data):
            merged = present
        else:
            merged = merge_text(began, bound.data, present) if is_text else None
        self.newer_values.append(_newer_value(bound, began, present, is_kept=merged is not None))
        return bound.data if merged is None else merged


def _texts(value: Any) -> list[str]:
    return [str(item) for item in (value if isinstance(value, list) else [value]) if item is not None]


def _newer_value(bound: forms.BoundField, began: Any, present: Any, *, is_kept: bool) -> NewerValue:
    field, label = bound.field, str(bound.label)
    if isinstance(field.widget, forms.Textarea):
        lines = difflib.unified_diff(began.splitlines(), present.splitlines(), lineterm="")
        return NewerValue(label, "\n".join(list(lines)[2:]), is_diff=True, is_kept=is_kept)
    if isinstance(field, forms.ChoiceField):
        chosen = field.widget.format_value(present) or []
        text = ", ".join(str(title) for value, title in field.choices if str(value) in chosen)  # type: ignore[misc,union-attr]
    elif isinstance(field, forms.BooleanField):
        text = "on" if present else "off"
    else:
        text = str(present)
    return NewerValue(label, text or "empty", is_diff=False, is_kept=is_kept)
