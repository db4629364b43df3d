from console.celery import app
from console.clusters import reading
from console.clusters.models import Snapshot
from console.work.claims import perform


@app.task(name=Snapshot.task)
def read_upload(pk: str) -> None:
    """A snapshot with no uploaded files is read from its cluster."""
    perform(Snapshot, pk, reading.read)
