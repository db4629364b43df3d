from django.urls import path

from console.rollouts.views import changes, rollouts

urlpatterns = [
    path("changes/", changes.changes, name="changes"),
    path("changes/new/", changes.new, name="change-new"),
    path("changes/<uuid:pk>/", changes.change, name="change"),
    path("changes/<uuid:pk>/review/", changes.review, name="change-review"),
    path("changes/<uuid:pk>/cite/<uuid:study>/", changes.cite, name="change-cite"),
    path("changes/<uuid:pk>/withdraw/", changes.withdraw, name="change-withdraw"),
    path("changes/<uuid:pk>/export/<slug:form>/", changes.export, name="change-export"),
    path("changes/<uuid:pk>/roll-out/", rollouts.start, {"back": False}, name="change-roll-out"),
    path("changes/<uuid:pk>/roll-back/", rollouts.start, {"back": True}, name="change-roll-back"),
    path("changes/rollouts/<uuid:pk>/", rollouts.rollout, name="rollout"),
    path("changes/rollouts/<uuid:pk>/watch/", rollouts.watch, name="rollout-watch"),
]
