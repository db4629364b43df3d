"""Form fields that several pages use."""

from typing import Any

from django import forms
from django.http import HttpRequest, QueryDict

from console.pages.versions import VersionedForm
from console.records import NAME_LENGTH


def posted(request: HttpRequest) -> QueryDict | None:
    """What binds a form: nothing, unless it was sent."""
    return request.POST if request.method == "POST" else None


class CodeField(forms.CharField):
    """Text whose indentation matters."""

    def __init__(self, *, rows: int = 16, placeholder: str = "", file: str = "", **options: Any) -> None:
        attributes = {"class": "code", "rows": rows, "spellcheck": "false", "placeholder": placeholder}
        if file:
            # What errors call this text, so that the editor marks no line for an error in an upload.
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


class DescribedForm(NameForm):
    description = forms.CharField(required=False, widget=forms.Textarea({"rows": 2}))


class RenameForm(NameForm, VersionedForm):
    pass
