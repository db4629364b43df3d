"""What a version of the scheduler will really use of a revision."""

from uuid import UUID

from django.http import HttpResponse
from django.shortcuts import get_object_or_404, render
from msgspec import structs

import scheduler
from console.accounts.roles import SignedInRequest
from console.pages.paging import page_of, search_text
from console.profiles.models import Profile
from scheduler.analysis.linting import lint_report

ORIGINS = [("", "All settings"), ("ignored", "Ignored"), ("written", "Written"), ("default", "Defaults")]
ROWS = 200


def effective(request: SignedInRequest, pk: UUID) -> HttpResponse:
    profile = get_object_or_404(Profile, pk=pk)
    numbers = {str(each): each for each in profile.revisions.values_list("number", flat=True)}
    revision = profile.revisions.get(number=numbers.get(request.GET.get("revision", ""), max(numbers.values())))
    versions = list(dict.fromkeys(filter(None, [revision.version, *scheduler.VERSIONS[revision.scheduler]])))
    version = request.GET["version"] if request.GET.get("version") in versions else versions[0]
    setup = structs.replace(revision.setup, version=version)
    settings, text, origin = scheduler.effective(setup), search_text(request).lower(), request.GET.get("show", "")
    rows = [each for each in settings if text in each.key.lower() and origin in ("", each.origin)]
    report = lint_report(setup)
    context = {
        "profile": profile,
        "shown": revision,
        "numbers": numbers.values(),
        "version": version,
        "versions": versions,
        "origins": ORIGINS,
        "ignored": sum(each.origin == "ignored" for each in settings),
        "errors": [finding for finding in report.findings if finding.severity == "error"],
        "unmodelled": report.unmodelled,
        "page": page_of(request, sorted(rows, key=lambda each: each.origin != "ignored"), ROWS),
    }
    return render(request, "advice/effective.html", context)
