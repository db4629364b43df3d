from django import forms

from console.pages.fields import FilesField
from console.records import NAME_LENGTH


class UploadForm(forms.Form):
    uploads = FilesField(label="Files", help_text="JSON or YAML, plain or gzipped. Several files make one snapshot.")
    name = forms.CharField(required=False, max_length=NAME_LENGTH, label="Name (optional)")
