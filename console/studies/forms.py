from typing import Any

from django import forms

from console.pages.fields import CodeField, NameForm
from console.pages.versions import VersionedForm
from console.runs.forms import RevisionChoice, RunForm
from console.scenarios.models import Scenario
from console.studies.models import Suite
from console.studies.records import ASKED, USUAL_LIMITS
from scheduler import limits
from scheduler.analysis.comparison import DEFAULT_SEEDS
from scheduler.analysis.goals import DEFAULT_TRIALS, Goal, read_limit
from scheduler.errors import InputError
from scheduler.simulation.metrics import METRICS

_METRICS = [(name, f"{metric.label} ({metric.better})") for name, metric in METRICS.items()]


def _inflate() -> forms.FloatField:
    return forms.FloatField(
        required=False,
        help_text="For a trace: each seed draws pods until they ask for so many times the GPUs, such as 1.3.",
    )


class _SuiteChoice(forms.ModelChoiceField):  # type: ignore[type-arg]
    def label_from_instance(self, suite: Any) -> str:
        return f"{suite} ({suite.profile})"


class ComparisonForm(RunForm):
    revision = RevisionChoice("Baseline", "What runs today.")
    candidate = RevisionChoice("Candidate", "The verdicts are about this one.")
    suite = _SuiteChoice(
        Suite.objects.select_related("profile"),
        required=False,
        empty_label="None",
        label="Or a suite",
        help_text="Compares on each of its scenarios.",
    )
    seeds = forms.IntegerField(
        min_value=2,
        max_value=limits.SEEDS.most,
        initial=DEFAULT_SEEDS,
        help_text="Both run on each. More seeds show smaller differences.",
    )
    inflate = _inflate()
    field_order = ["snapshot", "revision", "candidate", "scenario", "suite", "seeds"]


class SearchForm(RunForm):
    objective = forms.ChoiceField(choices=_METRICS)
    second = forms.ChoiceField(
        choices=[("", "None"), *_METRICS],
        required=False,
        label="Second objective",
        help_text="With two, the search shows their trade-off.",
    )
    keep = forms.MultipleChoiceField(
        choices=[(name, METRICS[name].label) for name in USUAL_LIMITS],
        required=False,
        initial=["pods_pending"],
        widget=forms.CheckboxSelectMultiple,
        label="No worse than today",
    )
    limit = forms.CharField(
        required=False,
        label="Other limits",
        widget=forms.TextInput({"placeholder": "nodes_used<=40, gpu_allocated>=90%, queue_fairness"}),
    )
    trials = forms.IntegerField(
        min_value=1, max_value=limits.TRIALS.most, initial=DEFAULT_TRIALS, help_text="How many configs to try."
    )
    inflate = _inflate()
    field_order = ["snapshot", "revision", "scenario", "objective", "second", "keep", "limit", "trials"]

    def clean_limit(self) -> dict[str, float | None]:
        try:
            return dict(read_limit(each) for each in self.cleaned_data["limit"].split(",") if each.strip())
        except InputError as error:
            raise forms.ValidationError(error.cause) from error

    def arguments(self) -> dict[str, Any]:
        data = dict(self.cleaned_data)
        goal = Goal(
            objectives=tuple(filter(None, (data.pop("objective"), data.pop("second")))),
            limits=dict.fromkeys(data.pop("keep")) | data.pop("limit"),
            trials=data.pop("trials"),
            seed=data.pop("seed"),
        )
        return {**data, "goal": goal}


class CapacityForm(RunForm):
    asked = forms.ChoiceField(choices=list(ASKED.items()), label="Question")
    name = forms.CharField(
        required=False,
        max_length=600,
        label="The workload, gang or node",
        widget=forms.TextInput({"placeholder": "namespace/name, or a node's name"}),
        help_text="One that the snapshot has. “Which nodes could go?” needs none.",
    )
    manifests = CodeField(required=False, rows=8, label="Or its manifests")
    field_order = ["asked", "name", "manifests", "snapshot", "revision"]


class SuiteForm(VersionedForm, NameForm):
    scenarios = forms.ModelMultipleChoiceField(
        Scenario.objects.defer("text").order_by("name"), widget=forms.CheckboxSelectMultiple
    )
