from typing import Any, ClassVar

from django import forms
from django.http import HttpRequest

from console.pages.forms import NameForm
from console.pages.versioned_forms import VersionedForm
from console.runs.forms import RunForm, suggested_inputs
from console.scenarios.models import Scenario


class StudyForm(RunForm):
    """Its cleaned data are the keyword arguments of the kind's `start`."""

    title: ClassVar[str]
    subtitle: ClassVar[str]
    submit: ClassVar[str]

    @classmethod
    def initial_for(cls, request: HttpRequest) -> dict[str, Any]:
        return suggested_inputs(request)


class SuiteForm(VersionedForm, NameForm):
    scenarios = forms.ModelMultipleChoiceField(
        Scenario.objects.defer("text").order_by("name"), widget=forms.CheckboxSelectMultiple
    )


def inflate_field() -> forms.FloatField:
    return forms.FloatField(
        required=False,
        help_text="For a trace: each seed draws pods until they ask for so many times the GPUs, such as 1.3.",
    )
