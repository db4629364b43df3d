"""The Celery app. It finds each app's tasks.py."""

from celery import Celery

app = Celery("weighbridge")
app.config_from_object("django.conf:settings", namespace="CELERY")
app.autodiscover_tasks()
