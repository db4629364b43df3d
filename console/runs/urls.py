from django.urls import path

from console.runs.models import Run
from console.runs.views import drafts, previews, runs, tabs, tuning
from console.work.views import cancel, delete

urlpatterns = [
    path("runs/", runs.runs, name="runs"),
    path("runs/new/", runs.new, name="run-new"),
    path("clusters/<uuid:pk>/run/", runs.new_live, name="cluster-run"),
    path("snapshots/<uuid:pk>/runs/", runs.of_snapshot, name="snapshot-runs"),
    path("profiles/<uuid:pk>/runs/", runs.of_profile, name="profile-runs"),
    path("runs/<uuid:pk>/cancel/", cancel, {"model": Run}, name="run-cancel"),
    path("runs/<uuid:pk>/delete/", delete, {"model": Run}, name="run-delete"),
    path("runs/<uuid:pk>/", tabs.overview, name="run"),
    path("runs/<uuid:pk>/placements/", tabs.placements, name="run-placements"),
    path("runs/<uuid:pk>/moves/", tabs.moves, name="run-moves"),
    path("runs/<uuid:pk>/jobs/", tabs.jobs, name="run-jobs"),
    path("runs/<uuid:pk>/queues/", tabs.queues, name="run-queues"),
    path("runs/<uuid:pk>/evictions/", tabs.evictions, name="run-evictions"),
    path("runs/<uuid:pk>/findings/", tabs.findings, name="run-findings"),
    path("runs/<uuid:pk>/node/", tabs.node, name="run-node"),
    path("runs/<uuid:pk>/pod/", tabs.pod, name="run-pod"),
    path("runs/<uuid:pk>/download/", tabs.download, name="run-download"),
    path("runs/<uuid:pk>/picture/", previews.picture, name="tune-picture"),
    path("runs/<uuid:pk>/picture/queues/", previews.queues, name="tune-queues"),
    path("profiles/<uuid:pk>/tune/", tuning.page, name="tune"),
    path("profiles/<uuid:pk>/tune/move/", drafts.move, name="tune-move"),
    path("profiles/<uuid:pk>/tune/save/", drafts.save, name="tune-save"),
]
