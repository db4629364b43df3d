from django.urls import path

from console.studies.kinds import KINDS
from console.studies.models import Study
from console.studies.views import lifecycle, results, suites
from console.work import views as work_views

urlpatterns = [
    path("studies/", lifecycle.studies, name="studies"),
    *(path(f"studies/{kind.slug}/", lifecycle.new, {"kind": kind}, f"study-{kind.slug}") for kind in KINDS.values()),
    path("studies/<uuid:pk>/", results.study, name="study"),
    path("studies/<uuid:pk>/cancel/", work_views.cancel, {"model": Study}, name="study-cancel"),
    path("studies/<uuid:pk>/delete/", work_views.delete, {"model": Study}, name="study-delete"),
    path("studies/<uuid:pk>/<slug:table>.csv", results.download, name="study-csv"),
    path("studies/<uuid:pk>/trials/<int:trial>/save/", results.save, name="study-save"),
    path("studies/<uuid:pk>/runs/<int:index>/", results.repeat, name="study-repeat"),
    path("studies/<uuid:pk>/runs/<int:index>/scenario/", results.scenario, name="study-scenario"),
    path("studies/suites/<uuid:pk>/", suites.suite, name="suite"),
    path("studies/suites/<uuid:pk>/edit/", suites.edit, name="suite-edit"),
    path("studies/suites/<uuid:pk>/delete/", suites.delete, name="suite-delete"),
    path("profiles/<uuid:pk>/studies/", lifecycle.of_profile, name="profile-studies"),
    path("profiles/<uuid:pk>/studies/suites/new/", suites.new, name="suite-new"),
]
