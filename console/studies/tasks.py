from console.celery import app
from console.studies import computing, rounds
from console.studies.models import Study, StudyRun
from console.work.claims import perform


@app.task(name=Study.task)
def advance(pk: str) -> None:
    perform(Study, pk, computing.advance)


@app.task(name=StudyRun.task)
def sample(pk: str) -> None:
    perform(StudyRun, pk, computing.sample)
    rounds.join(pk)
