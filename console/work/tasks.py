from console.celery import app
from console.work import messages, turns
from console.work.models import Lane


@app.task(name=messages.TAKE_TURNS)
def take_turns(lane: str) -> None:
    turns.take_turns(Lane(lane))
