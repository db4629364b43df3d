from typing import Any

from django import forms

from console.clusters.models import Snapshot
from console.profiles.models import Revision
from console.runs.services import MAX_SEED
from console.scenarios.models import Scenario
from console.work.models import State


class GroundForm(forms.Form):
    """What a setup is run on."""

    snapshot = forms.ModelChoiceField(
        Snapshot.objects.filter(state=State.DONE).defer("summary", "reality", "live"), empty_label=None
    )
    scenario = forms.ModelChoiceField(
        Scenario.objects.defer("text"), required=False, empty_label="None: pending pods only"
    )
    seed = forms.IntegerField(
        min_value=0,
        max_value=MAX_SEED,
        initial=0,
        required=False,
        help_text="Breaks the ties that a scheduler draws at random.",
    )

    def clean_seed(self) -> Any:
        return self.cleaned_data["seed"] or 0


class RunForm(GroundForm):
    revision = forms.ModelChoiceField(
        Revision.objects.select_related("profile").defer("documents").order_by("-created"),
        empty_label=None,
        label="Profile and revision",
    )
    field_order = ["snapshot", "revision"]


class TuningForm(GroundForm):
    """The tuning page's URL."""

    revision = forms.IntegerField(required=False, min_value=1)
    draft = forms.UUIDField(required=False)
    """A preview, whose setup the page begins with."""


class MomentForm(forms.Form):
    """The time, in a pod's URL, of the decision to explain."""

    at = forms.FloatField(required=False, min_value=0)
