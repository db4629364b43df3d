"""Forms and form fields that several apps use."""

from typing import Any

from django import forms
from django.http import HttpRequest, QueryDict

from console.base_models import NAME_LENGTH
from console.pages.versioned_forms import VersionedForm


def post_data(request: HttpRequest) -> QueryDict | None:
    """The data to bind a form to, or None for an unbound form if the request is not a POST."""
    return request.POST if request.method == "POST" else None


class CodeField(forms.CharField):
    """Text that keeps its indentation, and gets a code editor in the browser."""

    def __init__(self, *, rows: int = 16, placeholder: str = "", file: str = "", **options: Any) -> None:
        attributes = {"class": "code", "rows": rows, "spellcheck": "false", "placeholder": placeholder}
        if file:
            # The file name that errors give this text. editor.js marks no line for an error in another file.
            attributes["data-file"] = file
        super().__init__(strip=False, widget=forms.Textarea(attributes), **options)

    def to_python(self, value: Any) -> str:
        # A browser sends every line end as CRLF, whatever was typed.
        return (super().to_python(value) or "").replace("\r\n", "\n")


class _FilesInput(forms.FileInput):
    allow_multiple_selected = True


class FilesField(forms.FileField):
    widget = _FilesInput

    def clean(self, data: Any, initial: Any = None) -> list[Any]:
        clean_one = super().clean
        return [file for file in (clean_one(item) for item in data or [None]) if file]


class NameForm(forms.Form):
    name = forms.CharField(max_length=NAME_LENGTH)


class NameDescriptionForm(NameForm):
    description = forms.CharField(required=False, widget=forms.Textarea({"rows": 2}))


class RenameForm(NameForm, VersionedForm):
    pass
