from console.celery import app
from console.rehearsals import computing
from console.rehearsals.models import Batch, Drill, Glimpse
from console.work.claims import perform


@app.task(name=Glimpse.task)
def glimpse(pk: str) -> None:
    perform(Glimpse, pk, computing.glimpse)


@app.task(name=Drill.task)
def drill(pk: str) -> None:
    perform(Drill, pk, computing.advance)


@app.task(name=Batch.task)
def batch(pk: str) -> None:
    perform(Batch, pk, computing.rehearse)
    computing.join(pk)
