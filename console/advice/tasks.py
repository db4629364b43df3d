import scheduler
from console.advice.models import Question
from console.clusters.contents import cluster_of
from console.serialisation import pack
from console.work.claims import Claim
from console.work.tasks import register


def _answer(claim: Claim[Question]) -> None:
    pod, node, run = claim.row.pod, claim.row.node, claim.row.run
    cluster, scenario = cluster_of(run.snapshot), run.parsed_scenario
    advice = (
        scheduler.steer(cluster, run.setup, pod, node, scenario=scenario, seed=run.seed, progress=claim.progress)
        if node
        else scheduler.remedies(cluster, run.setup, pod, scenario=scenario, seed=run.seed, progress=claim.progress)
    )
    claim.finish(packed_answer=pack(advice))


answer = register(Question, _answer)
