from console.celery import app
from console.runs import computing
from console.runs.models import Inquiry, Run
from console.work.claims import perform


@app.task(name=Run.task)
def simulate(pk: str) -> None:
    perform(Run, pk, computing.simulate)


@app.task(name=Inquiry.task)
def explain(pk: str) -> None:
    perform(Inquiry, pk, computing.explain)
