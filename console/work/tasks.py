from collections.abc import Callable

from console.celery import app
from console.work import fanout, messages, turns
from console.work.claims import Claim, claim_and_run
from console.work.models import ParentWork, TaskQueue, W


def register(
    model: type[W], job: Callable[[Claim[W]], None], parent: type[ParentWork] | None = None
) -> Callable[[str], None]:
    """Define the model's Celery task, which claims a row by its id and runs `job`. A part then joins its `parent`."""

    @app.task(name=model.task)
    def task(pk: str) -> None:
        claim_and_run(model, pk, job)
        if parent:
            fanout.join(parent, pk)

    return task


@app.task(name=messages.TAKE_TURNS_TASK)
def take_turns(queue: str) -> None:
    turns.take_turns(TaskQueue(queue))
