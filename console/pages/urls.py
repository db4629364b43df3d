from django.urls import path

from console.pages import views

urlpatterns = [
    path("", views.home, name="home"),
    path("examples/<slug:slug>/", views.open_example, name="example-open"),
]
