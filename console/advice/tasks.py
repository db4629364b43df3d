import scheduler
from console.advice.models import Question
from console.celery import app
from console.clusters.contents import cluster_of
from console.packing import pack
from console.work.claims import Claim, perform


@app.task(name=Question.task)
def answer(pk: str) -> None:
    perform(Question, pk, _answer)


def _answer(claim: Claim[Question]) -> None:
    pod, node, run = claim.row.pod, claim.row.node, claim.row.run
    cluster = cluster_of(run.snapshot)
    scenario = scheduler.read_scenario(run.scenario_text) if run.scenario_text else None
    found = (
        scheduler.steer(cluster, run.setup, pod, node, scenario=scenario, seed=run.seed, progress=claim.progress)
        if node
        else scheduler.remedies(cluster, run.setup, pod, scenario=scenario, seed=run.seed, progress=claim.progress)
    )
    claim.finish(packed_answer=pack(found))
