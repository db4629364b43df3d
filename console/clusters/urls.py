from django.urls import path

from console.clusters import views

urlpatterns = [
    path("snapshots/", views.snapshots, name="snapshots"),
    path("snapshots/new/", views.upload, name="snapshot-new"),
    path("snapshots/<uuid:pk>/", views.overview, name="snapshot"),
    path("snapshots/<uuid:pk>/workloads/", views.workloads, name="snapshot-workloads"),
    path("snapshots/<uuid:pk>/reality/", views.reality, name="snapshot-reality"),
    path("snapshots/<uuid:pk>/runs/", views.runs, name="snapshot-runs"),
    path("snapshots/<uuid:pk>/configs/<int:index>/import/", views.import_config, name="snapshot-import"),
    path("snapshots/<uuid:pk>/rename/", views.rename, name="snapshot-rename"),
    path("snapshots/<uuid:pk>/delete/", views.delete, name="snapshot-delete"),
]
