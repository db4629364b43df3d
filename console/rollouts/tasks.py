from console.celery import app
from console.rollouts import preparing, watching, writing
from console.rollouts.models import ChangeRequest, Check, Rollout
from console.work.claims import perform


@app.task(name=ChangeRequest.task)
def prepare(pk: str) -> None:
    perform(ChangeRequest, pk, preparing.prepare)


@app.task(name=Rollout.task)
def write(pk: str) -> None:
    perform(Rollout, pk, writing.write)


@app.task(name=Check.task)
def check(pk: str) -> None:
    perform(Check, pk, watching.check)
