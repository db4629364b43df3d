from django.urls import path

from console.audit.views.log import log

urlpatterns = [path("audit/", log, name="audit")]
