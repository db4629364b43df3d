from typing import Any

from django import forms

from console.clusters.models import Cluster
from console.profiles.models import Revision
from console.rollouts.reviews import TEXT_LENGTH
from console.runs.services import MAX_SEED
from console.scenarios.models import Scenario


class ChangeForm(forms.Form):
    revision = forms.ModelChoiceField(
        Revision.objects.select_related("profile").defer("documents").order_by("-created"),
        empty_label=None,
        label="Profile and revision",
    )
    cluster = forms.ModelChoiceField(Cluster.objects.all())
    reason = forms.CharField(
        required=False,
        max_length=TEXT_LENGTH,
        widget=forms.Textarea({"rows": 3}),
        label="Why",
        help_text="For the reviewer.",
    )
    scenario = forms.ModelChoiceField(
        Scenario.objects.defer("text"),
        required=False,
        empty_label="None: pending pods only",
        help_text="Both runs use it. Choose one if few pods wait in the cluster, or the runs will show little.",
    )
    seed = forms.IntegerField(min_value=0, max_value=MAX_SEED, initial=0, required=False)
    config_map = forms.CharField(
        required=False,
        max_length=400,
        label="ConfigMap",
        widget=forms.TextInput({"placeholder": "namespace/name"}),
        help_text="Only if the cluster runs several schedulers of this kind.",
    )

    def clean_seed(self) -> Any:
        return self.cleaned_data["seed"] or 0
