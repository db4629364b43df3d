import gc

from console.celery import app
from console.clusters import contents, reading
from console.clusters.models import Snapshot
from console.work.claims import perform


@app.task(name=Snapshot.task)
def read_upload(pk: str) -> None:
    """A snapshot with no uploaded files is read from its cluster."""
    perform(Snapshot, pk, reading.read)


@app.task(name=contents.PRELOAD)
def preload(pk: str) -> None:
    if snapshot := Snapshot.objects.filter(pk=pk).exclude(content=None).first():
        # A template adds up its requests when first asked, and a collection is due after so many new objects.
        for template in {pod.template for pod in contents.cluster_of(snapshot).pods}:
            _ = template.demand, template.non_zero
        gc.collect()
