from django.urls import path

from console.scenarios import views

urlpatterns = [
    path("scenarios/", views.scenarios, name="scenarios"),
    path("scenarios/new/", views.text, name="scenario-new"),
    path("scenarios/new/<slug:step>/", views.step_form, name="scenario-begin"),
    path("scenarios/afresh/", views.reschedule_all, name="scenario-afresh"),
    path("scenarios/<uuid:pk>/", views.scenario, name="scenario"),
    path("scenarios/<uuid:pk>/yaml/", views.text, name="scenario-text"),
    path("scenarios/<uuid:pk>/add/<slug:step>/", views.step_form, name="scenario-add"),
    path("scenarios/<uuid:pk>/edit/<slug:step>/", views.step_form, {"is_edit": True}, name="scenario-edit"),
    path("scenarios/<uuid:pk>/remove/", views.remove_step, name="scenario-remove"),
    path("scenarios/<uuid:pk>/download/", views.download, name="scenario-download"),
    path("scenarios/<uuid:pk>/delete/", views.delete, name="scenario-delete"),
]
