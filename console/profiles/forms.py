from typing import Any

from django import forms

import scheduler
from console.pages.forms import CodeField, FilesField, NameDescriptionForm, NameForm
from console.pages.versioned_forms import VersionedForm
from console.profiles.services import read_documents
from scheduler.config.setup import Document, Setup
from scheduler.registry import SCHEDULERS

PASTED_NAME = "config.yaml"


class ImportForm(NameForm):
    text = CodeField(
        required=False,
        label="Paste the config",
        file=PASTED_NAME,
        help_text="Bare, in a ConfigMap, or anywhere in Helm values. Its comments and order are kept.",
    )
    uploads = FilesField(
        required=False, label="Or choose files", help_text="The config and, for Volcano, any Queue objects."
    )
    version = forms.CharField(
        required=False,
        max_length=40,
        label="Scheduler version (optional)",
        help_text="If empty, it comes from the snapshot.",
    )

    def clean(self) -> dict[str, Any]:
        data = self.cleaned_data
        if not self.errors and not data["text"].strip() and not data["uploads"]:
            raise forms.ValidationError("Paste a config, or choose a file.")
        return data

    def setup(self) -> Setup:
        text = self.cleaned_data["text"]
        pasted = (Document(PASTED_NAME, text),) if text.strip() else ()
        return Setup(
            documents=pasted + read_documents(self.cleaned_data["uploads"]), version=self.cleaned_data["version"]
        )


class ProfileForm(NameDescriptionForm, VersionedForm):
    pass


def _stock_choices(name: str) -> dict[str, str]:
    versions = {f"{name} upstream {version}": f"{name} {version}" for version in scheduler.VERSIONS[name]}
    flavours = SCHEDULERS[name].flavours.items()
    others = {f"{name} {flavour}": f"{name}, {label}" for flavour, label in flavours if flavour != "upstream"}
    return {f"{name} upstream": f"{name}, in the snapshot's version", **versions, **others}


def _defaults() -> dict[str, dict[str, str]]:
    return {name: _stock_choices(name) for name in scheduler.VERSIONS}


class DefaultForm(NameForm):
    default = forms.ChoiceField(choices=_defaults, label="Scheduler", help_text="Its config as it ships.")

    def setup(self) -> Setup:
        return scheduler.default_setup(*self.cleaned_data["default"].split())
