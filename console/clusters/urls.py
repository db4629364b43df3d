from django.urls import path

from console.clusters.models import Snapshot
from console.clusters.views import clusters, snapshots
from console.work.views import delete

urlpatterns = [
    path("clusters/", clusters.clusters, name="clusters"),
    path("clusters/new/", clusters.new, name="cluster-new"),
    path("clusters/<uuid:pk>/", clusters.detail, name="cluster"),
    path("clusters/<uuid:pk>/capture/", clusters.capture, name="cluster-capture"),
    path("clusters/<uuid:pk>/edit/", clusters.edit, name="cluster-edit"),
    path("clusters/<uuid:pk>/remove/", clusters.remove, name="cluster-remove"),
    path("snapshots/", snapshots.snapshots, name="snapshots"),
    path("snapshots/new/", snapshots.upload, name="snapshot-new"),
    path("snapshots/<uuid:pk>/", snapshots.overview, name="snapshot"),
    path("snapshots/<uuid:pk>/workloads/", snapshots.workloads, name="snapshot-workloads"),
    path("snapshots/<uuid:pk>/reality/", snapshots.reality, name="snapshot-reality"),
    path("snapshots/<uuid:pk>/configs/<int:index>/import/", snapshots.import_config, name="snapshot-import"),
    path("snapshots/<uuid:pk>/rename/", snapshots.rename, name="snapshot-rename"),
    path("snapshots/<uuid:pk>/delete/", delete, {"model": Snapshot, "also": "its runs"}, name="snapshot-delete"),
]
