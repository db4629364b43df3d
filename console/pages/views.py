from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse
from django.views.decorators.http import require_POST

from console.accounts.roles import SignedInRequest
from console.clusters.models import Snapshot
from console.examples import services
from console.pages.refusals import shown_as_message
from console.profiles.models import Profile
from console.runs.models import Run

RECENT = 5


def home(request: SignedInRequest) -> HttpResponse:
    context = {
        "examples": services.examples().values(),
        "snapshots": Snapshot.objects.defer(*Snapshot.BULKY)[:RECENT],
        "profiles": Profile.objects.all()[:RECENT],
        "runs": Run.objects.saved()[:RECENT],
    }
    return render(request, "home.html", context)


@require_POST
def open_example(request: SignedInRequest, slug: str) -> HttpResponse:
    with shown_as_message(request):
        if not request.user.can_edit:
            return redirect(services.install_example(actor=request.user, slug=slug).snapshot)
        snapshot, profile, scenario = services.open_example(actor=request.user, slug=slug)
        # A later revision may have cured it.
        query = {"snapshot": snapshot.pk, "scenario": scenario.pk, "revision": 1}
        return redirect(reverse("tune", args=[profile.pk], query=query))
    return redirect("home")
