from django.urls import path

from console.rehearsals.views import drills, timeline

urlpatterns = [
    path("runs/<uuid:pk>/timeline/", timeline.timeline, name="run-timeline"),
    path("runs/<uuid:pk>/recoveries/", timeline.recoveries, name="run-recoveries"),
    path("runs/<uuid:pk>/events/", timeline.events, name="run-events"),
    path("runs/<uuid:pk>/moment/", timeline.moment, name="run-moment"),
    path("drills/", drills.drills, name="drills"),
    path("drills/new/", drills.new, name="drill-new"),
    path("drills/<uuid:pk>/", drills.drill, name="drill"),
    path("drills/<uuid:pk>/failures/<int:number>/", drills.failure, name="drill-failure"),
    path("drills/<uuid:pk>/cancel/", drills.cancel, name="drill-cancel"),
    path("drills/<uuid:pk>/delete/", drills.delete, name="drill-delete"),
]
