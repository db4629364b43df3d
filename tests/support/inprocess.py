"""For tests that use Django's test database, which no worker process can see."""

from console.celery import app
from console.work.models import State, work_models


def work_off():
    """Run the real task of every queued row, here and now."""
    app.loader.import_default_modules()
    while rows := [
        row for model in work_models() for row in model.objects.filter(state=State.QUEUED).order_by("created")
    ]:
        for row in rows:
            app.tasks[row.task](str(row.pk))
