from django.urls import path

from console.rehearsals.models import Drill
from console.rehearsals.views import drills, timelines
from console.work.views import cancel, delete

urlpatterns = [
    path("runs/<uuid:pk>/timeline/", timelines.timeline, name="run-timeline"),
    path("runs/<uuid:pk>/recoveries/", timelines.recoveries, name="run-recoveries"),
    path("runs/<uuid:pk>/events/", timelines.events, name="run-events"),
    path("runs/<uuid:pk>/moment/", timelines.moment, name="run-moment"),
    path("drills/", drills.drills, name="drills"),
    path("drills/new/", drills.new, name="drill-new"),
    path("drills/<uuid:pk>/", drills.drill, name="drill"),
    path("drills/<uuid:pk>/failures/<int:number>/", drills.failure, name="drill-failure"),
    path("drills/<uuid:pk>/cancel/", cancel, {"model": Drill}, name="drill-cancel"),
    path("drills/<uuid:pk>/delete/", delete, {"model": Drill}, name="drill-delete"),
]
