from django.urls import path

from console.runs.views import drafting, lifecycle, picture, result, tuning

urlpatterns = [
    path("runs/", lifecycle.runs, name="runs"),
    path("runs/new/", lifecycle.new, name="run-new"),
    path("runs/<uuid:pk>/cancel/", lifecycle.cancel, name="run-cancel"),
    path("runs/<uuid:pk>/delete/", lifecycle.delete, name="run-delete"),
    path("runs/<uuid:pk>/", result.overview, name="run"),
    path("runs/<uuid:pk>/placements/", result.placements, name="run-placements"),
    path("runs/<uuid:pk>/moves/", result.moves, name="run-moves"),
    path("runs/<uuid:pk>/jobs/", result.jobs, name="run-jobs"),
    path("runs/<uuid:pk>/queues/", result.queues, name="run-queues"),
    path("runs/<uuid:pk>/evictions/", result.evictions, name="run-evictions"),
    path("runs/<uuid:pk>/findings/", result.findings, name="run-findings"),
    path("runs/<uuid:pk>/node/", result.node, name="run-node"),
    path("runs/<uuid:pk>/pod/", result.pod, name="run-pod"),
    path("runs/<uuid:pk>/download/", result.download, name="run-download"),
    path("runs/<uuid:pk>/picture/", picture.picture, name="tune-picture"),
    path("runs/<uuid:pk>/picture/queues/", picture.queues, name="tune-queues"),
    path("profiles/<uuid:pk>/tune/", tuning.page, name="tune"),
    path("profiles/<uuid:pk>/tune/move/", drafting.move, name="tune-move"),
    path("profiles/<uuid:pk>/tune/save/", drafting.save, name="tune-save"),
]
