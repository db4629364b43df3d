"""The effective config: the values that one version of the scheduler takes from a revision."""

from uuid import UUID

from django.http import HttpResponse
from django.shortcuts import get_object_or_404, render
from msgspec import structs

import scheduler
from console.accounts.roles import SignedInRequest
from console.pages.tables import Filter, Table
from console.profiles.models import Profile
from scheduler.analysis.lint import lint_report

ORIGINS = Filter("All settings", "origin", ["ignored", "written", ("default", "Defaults")])
SORT = {"key": "key", "origin": "origin", "line": ("file", "line")}
PAGE_SIZE = 200


def effective(request: SignedInRequest, pk: UUID) -> HttpResponse:
    profile = get_object_or_404(Profile, pk=pk)
    numbers = {str(number): number for number in profile.revisions.values_list("number", flat=True)}
    revision = profile.revisions.get(number=numbers.get(request.GET.get("revision", ""), max(numbers.values())))
    versions = list(dict.fromkeys(filter(None, [revision.version, *scheduler.VERSIONS[revision.scheduler]])))
    version = request.GET["version"] if request.GET.get("version") in versions else versions[0]
    setup = structs.replace(revision.setup, version=version)
    settings = sorted(scheduler.effective(setup), key=lambda setting: setting.origin != "ignored")
    report = lint_report(setup)
    context = {
        "profile": profile,
        "selected_revision": revision,
        "numbers": numbers.values(),
        "version": version,
        "versions": versions,
        "ignored_count": sum(setting.origin == "ignored" for setting in settings),
        "errors": [finding for finding in report.findings if finding.severity == "error"],
        "unmodelled": report.unmodelled,
        "table": Table(request, settings, search=["key"], sort=SORT, show=ORIGINS, size=PAGE_SIZE),
    }
    return render(request, "advice/effective_config.html", context)
