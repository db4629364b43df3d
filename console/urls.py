from django.conf import settings
from django.urls import include, path

urlpatterns = [
    path("", include("console.examples.urls")),
    path("", include("console.accounts.urls")),
    path("", include("console.clusters.urls")),
    path("", include("console.profiles.urls")),
    path("", include("console.scenarios.urls")),
    path("", include("console.runs.urls")),
    path("", include("console.rehearsals.urls")),
    path("", include("console.advice.urls")),
    path("", include("console.studies.urls")),
    path("", include("console.rollouts.urls")),
    path("api/v1/", include("api.urls")),
]
if settings.OIDC_NAME:
    urlpatterns.append(path("sso/", include("allauth.urls")))

handler500 = "console.server.error_responses.server_error"
