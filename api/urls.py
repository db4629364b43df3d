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
router.register("snapshots", snapshots.SnapshotViewSet)
router.register("profiles", profiles.ProfileViewSet)
router.register("revisions", revisions.RevisionViewSet)
router.register("scenarios", scenarios.ScenarioViewSet)
router.register("runs", runs.RunViewSet)
router.register("examples", examples.ExampleViewSet, "example")
router.register("users", users.UserViewSet)
router.register("audit", audit.AuditViewSet)
router.register("clusters", clusters.ClusterViewSet)
router.register("drills", rehearsals.DrillViewSet)
router.register("timelines", rehearsals.TimelineViewSet, "timeline")
router.register("trials", advice.TrialViewSet)
router.register("questions", advice.QuestionViewSet)
router.register("effective", advice.EffectiveConfigViewSet, "effective")
router.register("studies", studies.StudyViewSet)
router.register("suites", studies.SuiteViewSet)
router.register("changes", rollouts.ChangeViewSet, "change")
router.register("rollouts", rollouts.RolloutViewSet)

urlpatterns = [
    path("schema/", SpectacularJSONAPIView.as_view(), name="schema"),
    # The split view serves its script apart, as the content security policy demands.
    path("docs/", SpectacularSwaggerSplitView.as_view(url_name="api:schema"), name="docs"),
    *router.urls,
]
