"""The fields and widgets of the steps' forms."""

from collections.abc import Sequence
from typing import Any

from django import forms
from django.forms.utils import flatatt
from django.utils.html import format_html, format_html_join
from django.utils.safestring import SafeString

from console.clusters.models import Snapshot
from console.work.models import State
from scheduler.errors import InputError
from scheduler.model.durations import format_duration, parse_duration

CHOICES_SHOWN = 500


class DurationField(forms.CharField):
    """A duration such as `1h30m`. It cleans to seconds, or to None if it is empty."""

    def __init__(self, placeholder: str = "", **options: Any) -> None:
        super().__init__(widget=forms.TextInput({"placeholder": placeholder}), **options)

    def prepare_value(self, value: Any) -> Any:
        return format_duration(value) if isinstance(value, int | float) else value

    def clean(self, value: Any) -> float | None:
        text = super().clean(value).lower().replace(" ", "")
        try:
            seconds = parse_duration(text) if text else None
        except InputError:
            raise forms.ValidationError("Write it with a unit, as 30s, 5m or 1h30m.") from None
        if seconds is not None and seconds < 0:
            raise forms.ValidationError("It cannot be negative.")
        return seconds


class SuggestingInput(forms.TextInput):
    """A box for any text, with a list of suggestions."""

    suggestions: Sequence[str] = ()

    def render(self, name: str, value: Any, attrs: dict[str, Any] | None = None, renderer: Any = None) -> SafeString:
        listed = f"{name}-suggestions"
        box = super().render(name, value, {**(attrs or {}), "list": listed, "autocomplete": "off"}, renderer)
        options = format_html_join("", '<option value="{}">', ([text] for text in self.suggestions[:CHOICES_SHOWN]))
        return format_html('{}<datalist id="{}">{}</datalist>', box, listed, options)


class SuggestingField(forms.CharField):
    def __init__(self, label: str, placeholder: str = "", *, required: bool = False, **options: Any) -> None:
        widget = SuggestingInput({"placeholder": placeholder})
        super().__init__(label=label, required=required, widget=widget, **options)


class LabelsField(SuggestingField):
    def prepare_value(self, value: Any) -> Any:
        return ", ".join(f"{key}={text}" for key, text in value.items()) if isinstance(value, dict) else value

    def clean(self, value: Any) -> dict[str, str]:
        pairs = [pair.partition("=") for pair in super().clean(value).split(",") if pair.strip()]
        if not all(key.strip() and sign for key, sign, _ in pairs):
            raise forms.ValidationError("Write each label as key=value, with commas between.")
        if len(labels := {key.strip(): text.strip() for key, _, text in pairs}) < len(pairs):
            raise forms.ValidationError("Give each key once.")
        return labels


class _Checkboxes(forms.CheckboxSelectMultiple):
    """Django renders a template for each box, which takes seconds for thousands of nodes."""

    def render(self, name: str, value: Any, attrs: dict[str, Any] | None = None, renderer: Any = None) -> SafeString:
        ticked = set(value or ())
        box = '<div><label><input type="checkbox" class="choices" name="{}" value="{}"{}> {}</label></div>'
        boxes = ((name, choice, " checked" * (choice in ticked), label) for choice, label in self.choices)
        return format_html("<div{}>{}</div>", flatatt(attrs or {}), format_html_join("", box, boxes))


class CheckboxesField(forms.MultipleChoiceField):
    widget = _Checkboxes

    def validate(self, value: list[str]) -> None:
        """Skip Django's check when all values are valid: it scans the choices once per value."""
        if not value or not set(value) <= dict(self.choices).keys():  # type: ignore[arg-type]
            super().validate(value)


def set_suggestions(field: forms.Field, names: Sequence[str]) -> None:
    assert isinstance(field.widget, SuggestingInput)
    field.widget.suggestions = names


class SnapshotField(forms.ModelChoiceField):  # type: ignore[type-arg]
    def __init__(self, **options: Any) -> None:
        usable = Snapshot.objects.filter(state=State.DONE).defer(*Snapshot.LARGE_FIELDS)
        super().__init__(usable, required=False, **options)

    def label_from_instance(self, snapshot: Any) -> str:
        """Most uploads are called snapshot.json, so their label has the time too."""
        is_named = snapshot.example or snapshot.expires
        return str(snapshot) if is_named else f"{snapshot} · {snapshot.created:%Y-%m-%d %H:%M}"
