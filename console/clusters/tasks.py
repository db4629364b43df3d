import gc

from console.celery import app
from console.clusters import contents, ingestion
from console.clusters.models import Snapshot
from console.work.tasks import register

ingest_snapshot = register(Snapshot, ingestion.ingest)


@app.task(name=contents.PRELOAD_TASK)
def preload(pk: str) -> None:
    if snapshot := Snapshot.objects.filter(pk=pk).exclude(content=None).first():
        # Do now what the first run would: sum each template's requests, and collect garbage after so many new objects.
        for template in {pod.template for pod in contents.cluster_of(snapshot).pods}:
            _ = template.demand, template.non_zero
        gc.collect()
