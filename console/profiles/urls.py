from django.urls import path

from console.profiles import forms, views

urlpatterns = [
    path("profiles/", views.profiles, name="profiles"),
    path("profiles/new/", views.new, {"form_class": forms.ImportForm}, name="profile-new"),
    path("profiles/new/default/", views.new, {"form_class": forms.DefaultForm}, name="profile-default"),
    path("profiles/<uuid:pk>/", views.revision, name="profile"),
    path("profiles/<uuid:pk>/history/", views.history, name="profile-history"),
    path("profiles/<uuid:pk>/edit/", views.edit, name="profile-edit"),
    path("profiles/<uuid:pk>/delete/", views.delete, name="profile-delete"),
    path("profiles/<uuid:pk>/revisions/<int:number>/", views.revision, name="revision"),
    path("profiles/<uuid:pk>/revisions/<int:number>/download/", views.download, name="revision-download"),
]
