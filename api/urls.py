from django.urls import path
from drf_spectacular.views import SpectacularJSONAPIView, SpectacularSwaggerSplitView
from rest_framework.routers import DefaultRouter

from api import (
    advice,
    audit,
    clusters,
    examples,
    profiles,
    rehearsals,
    revisions,
    rollouts,
    runs,
    scenarios,
    snapshots,
    studies,
    users,
)

app_name = "api"

router = DefaultRouter(use_regex_path=False)
router.include_format_suffixes = False
router.register("snapshots", snapshots.Snapshots)
router.register("profiles", profiles.Profiles)
router.register("revisions", revisions.Revisions)
router.register("scenarios", scenarios.Scenarios)
router.register("runs", runs.Runs)
router.register("examples", examples.Examples, "example")
router.register("users", users.Users)
router.register("audit", audit.Audit)
for module in (clusters, rehearsals, advice, studies, rollouts):
    module.register(router)

urlpatterns = [
    path("schema/", SpectacularJSONAPIView.as_view(), name="schema"),
    # The split view serves its script apart, as the content security policy demands.
    path("docs/", SpectacularSwaggerSplitView.as_view(url_name="api:schema"), name="docs"),
    *router.urls,
]
