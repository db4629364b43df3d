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


def last_ground(profile: UUID) -> dict[str, Any]:
    """The snapshot, scenario and seed that a profile last ran on, if it has run."""
    runs = Run.objects.filter(revision__profile=profile, snapshot__state=State.DONE)
    return dict(runs.values("snapshot", "scenario", "seed").first() or {})


def suggested(request: HttpRequest) -> dict[str, Any]:
    """A form's first values: those in its link, and what last went with them. The newest of each may be strangers."""
    asked: dict[str, Any] = request.GET.dict()
    runs = Run.objects.filter(snapshot__state=State.DONE)
    with suppress(forms.ValidationError):
        if asked.get("scenario") and "snapshot" not in asked:
            own = Scenario.objects.filter(pk=asked["scenario"], snapshot__state=State.DONE)
            asked |= own.values("snapshot").first() or {}
        if "snapshot" in asked:
            runs = runs.filter(snapshot=asked["snapshot"])
        if "revision" in asked:
            runs = runs.filter(revision__profile__revisions=asked["revision"])
        if last := runs.select_related("revision__profile").first():
            usual = {"revision": last.revision.profile.latest.pk, "snapshot": last.snapshot_id}
            # A link that names the snapshot says all that the run is on, and a suite brings its own scenarios.
            is_whole = "snapshot" in asked or "suite" in asked
            return usual | ({} if is_whole else {"scenario": last.scenario_id}) | asked
    return asked


class _SnapshotChoice(forms.ModelChoiceField):  # type: ignore[type-arg]
    def label_from_instance(self, snapshot: Any) -> str:
        """Most uploads are called snapshot.json."""
        return (
            snapshot.name if snapshot.example or snapshot.expires else f"{snapshot} · {snapshot.created:%Y-%m-%d %H:%M}"
        )


class RevisionChoice(forms.ModelChoiceField):  # type: ignore[type-arg]
    def __init__(self, label: str, help_text: str = "") -> None:
        rows = Revision.objects.select_related("profile").defer("documents").order_by("-created")
        super().__init__(rows, empty_label=None, label=label, help_text=help_text)


class GroundForm(forms.Form):
    """What a setup is run on."""

    snapshot = _SnapshotChoice(Snapshot.objects.filter(state=State.DONE).defer(*Snapshot.BULKY), empty_label=None)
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
    revision = RevisionChoice("Profile and revision")
    field_order = ["snapshot", "revision"]


class TuningForm(GroundForm):
    """The tuning page's URL."""

    revision = forms.IntegerField(required=False, min_value=1)
    draft = forms.UUIDField(required=False)
    """A preview, whose setup the page begins with or, if the user has a draft, offers."""


class MomentForm(forms.Form):
    """The time, in a pod's URL, of the decision to explain."""

    at = forms.FloatField(required=False, min_value=0)
