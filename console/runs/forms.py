from contextlib import suppress
from typing import Any
from uuid import UUID

from django import forms
from django.http import HttpRequest

from console.clusters.models import Snapshot
from console.profiles.models import Revision
from console.runs.models import Run
from console.runs.services import MAX_SEED
from console.scenarios.models import Scenario
from console.work.models import State


def last_run_inputs(profile: UUID) -> dict[str, Any]:
    """The snapshot, scenario and seed of a profile's latest run, if it has one."""
    runs = Run.objects.filter(revision__profile=profile, snapshot__state=State.DONE)
    return dict(runs.values("snapshot", "scenario", "seed").first() or {})


def suggested_inputs(request: HttpRequest) -> dict[str, Any]:
    """A form's initial values: those in the URL, and the rest from the latest run that matches them.

    The newest snapshot and the newest profile may have nothing to do with each other.
    """
    given: dict[str, Any] = request.GET.dict()
    runs = Run.objects.filter(snapshot__state=State.DONE)
    with suppress(forms.ValidationError):
        if given.get("scenario") and "snapshot" not in given:
            own = Scenario.objects.filter(pk=given["scenario"], snapshot__state=State.DONE)
            given |= own.values("snapshot").first() or {}
        if "snapshot" in given:
            runs = runs.filter(snapshot=given["snapshot"])
        if "revision" in given:
            runs = runs.filter(revision__profile__revisions=given["revision"])
        if last := runs.select_related("revision__profile").first():
            inputs = {"revision": last.revision.profile.latest.pk, "snapshot": last.snapshot_id}
            # A URL with a snapshot names all the run's inputs, and a suite brings its own scenarios.
            is_complete = "snapshot" in given or "suite" in given
            return inputs | ({} if is_complete else {"scenario": last.scenario_id}) | given
    return given


class _SnapshotChoice(forms.ModelChoiceField):  # type: ignore[type-arg]
    def label_from_instance(self, snapshot: Any) -> str:
        """Uploads get their date too, since most are called snapshot.json."""
        return (
            snapshot.name if snapshot.example or snapshot.expires else f"{snapshot} · {snapshot.created:%Y-%m-%d %H:%M}"
        )


class RevisionChoice(forms.ModelChoiceField):  # type: ignore[type-arg]
    def __init__(self, label: str, help_text: str = "") -> None:
        rows = Revision.objects.select_related("profile").defer("documents").order_by("-created")
        super().__init__(rows, empty_label=None, label=label, help_text=help_text)


class RunInputsForm(forms.Form):
    """The snapshot, scenario and seed that a setup runs on."""

    snapshot = _SnapshotChoice(Snapshot.objects.done().defer(*Snapshot.LARGE_FIELDS), empty_label=None)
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


class RunForm(RunInputsForm):
    revision = RevisionChoice("Profile and revision")
    field_order = ["snapshot", "revision"]


class TuningForm(RunInputsForm):
    """The query of the tuning page's URL."""

    revision = forms.IntegerField(required=False, min_value=1)
    draft = forms.UUIDField(required=False)
    """A preview's id. The page starts from its setup, or offers it if the user has a draft."""


class MomentForm(forms.Form):
    """The time, in a pod's URL, of the decision to explain."""

    at = forms.FloatField(required=False, min_value=0)
