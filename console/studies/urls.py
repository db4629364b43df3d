from django.urls import path

from console.studies.views import answers, asking, suites

urlpatterns = [
    path("studies/", asking.studies, name="studies"),
    path("studies/compare/", asking.compare, name="study-compare"),
    path("studies/search/", asking.search, name="study-search"),
    path("studies/capacity/", asking.capacity, name="study-capacity"),
    path("studies/<uuid:pk>/", answers.study, name="study"),
    path("studies/<uuid:pk>/cancel/", asking.cancel, name="study-cancel"),
    path("studies/<uuid:pk>/delete/", asking.delete, name="study-delete"),
    path("studies/<uuid:pk>/<slug:table>.csv", answers.download, name="study-csv"),
    path("studies/<uuid:pk>/trials/<int:trial>/save/", answers.save, name="study-save"),
    path("studies/<uuid:pk>/runs/<int:index>/", answers.repeat, name="study-repeat"),
    path("studies/<uuid:pk>/runs/<int:index>/scenario/", answers.scenario, name="study-scenario"),
    path("studies/suites/<uuid:pk>/", suites.suite, name="suite"),
    path("studies/suites/<uuid:pk>/edit/", suites.edit, name="suite-edit"),
    path("studies/suites/<uuid:pk>/delete/", suites.delete, name="suite-delete"),
    path("profiles/<uuid:pk>/studies/", asking.of_profile, name="profile-studies"),
    path("profiles/<uuid:pk>/studies/suites/new/", suites.new, name="suite-new"),
]
