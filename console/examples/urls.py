from django.urls import path

from console.examples import views

urlpatterns = [
    path("", views.home, name="home"),
    path("examples/<slug:slug>/", views.open_example, name="example-open"),
    path("examples/<slug:slug>/trouble/", views.example, name="example"),
    path("examples/<slug:slug>/run/", views.run, name="example-run"),
    path("examples/<slug:slug>/prove/<int:index>/", views.prove, name="example-prove"),
]
