"""A worker's part in studies."""

from msgspec import structs

import scheduler
from console.clusters.contents import cluster_of
from console.packing import pack, unpack
from console.studies import rounds
from console.studies.models import Kind, Study, StudyRun
from console.studies.records import CaseComparison, StudyAnswer
from console.work.claims import Claim
from scheduler.analysis import comparison, tuning
from scheduler.analysis.copies import capacity
from scheduler.analysis.making_room import make_room
from scheduler.analysis.sampling import Probe, Sample, Subject
from scheduler.analysis.search import Search, Searcher
from scheduler.analysis.shapes import node_shape
from scheduler.analysis.shrinking import spare_nodes
from scheduler.analysis.sizing import nodes_needed
from scheduler.errors import InputError
from scheduler.simulation.metrics import METRICS


def advance(claim: Claim[Study]) -> None:
    if (samples := rounds.gather(claim)) is None:
        return
    if claim.row.kind == Kind.COMPARISON:
        _compare(claim, samples)
    elif claim.row.kind == Kind.SEARCH:
        _search(claim, samples)
    else:
        _capacity(claim)


def sample(claim: Claim[StudyRun]) -> None:
    run = claim.row
    study = Study.objects.listed().get(pk=run.study_id)
    try:
        found = _subject(study, run.case).sample(unpack(run.packed_probe, Probe), claim.progress)
    except InputError as error:
        file = study.question.cases[run.case].name if error.file == "scenario" else error.file
        raise InputError(error.cause, file, error.place) from error
    claim.finish(packed_sample=pack(found))


def _compare(claim: Claim[Study], samples: list[Sample]) -> None:
    """A round for each case."""
    study = claim.row
    question, answer = study.question, study.answer
    cases = question.cases
    if samples:
        case = len(answer.comparisons)
        judged = comparison.judge(_subject(study, case), samples[0::2], samples[1::2], among=len(cases))
        answer.comparisons.append(CaseComparison(scenario=cases[case].name, **structs.asdict(judged)))
    if len(answer.comparisons) < len(cases):
        assert study.candidate
        setups, traced = (study.revision.setup, study.candidate.setup), question.inflate is None
        probes = comparison.probes(*setups, question.seeds, question.seed, with_homes=traced)
        total = len(probes) * len(cases)
        rounds.fan_out(claim, probes, len(answer.comparisons), packed_answer=pack(answer), steps_total=total)
        return
    better, worse = (
        [
            f"{each.scenario}: {METRICS[name].label}" if study.suite_name else METRICS[name].label
            for each in answer.comparisons
            for name in each.named(verdict)
        ]
        for verdict in ("better", "worse")
    )
    withheld = list(dict.fromkeys(reason for case in answer.comparisons for reason in case.withheld))
    if better or worse:
        headline = f"Better on {len(better)}, worse on {len(worse)}." + " No verdict on some metrics." * bool(withheld)
    elif withheld:
        headline = "No verdict: something that is not modelled could change it."
    else:
        headline = "The same on every metric."
    rounds.finish(
        claim, packed_answer=pack(answer), headline=headline, improvements=better, regressions=worse, withheld=withheld
    )


def _search(claim: Claim[Study], samples: list[Sample]) -> None:
    study = claim.row
    assert study.question.goal
    search = unpack(study.packed_search, Search) if study.packed_search else Search(goal=study.question.goal)
    subject = _subject(study, 0)
    searcher = Searcher(subject, study.revision.setup, search)
    if samples:
        searcher.tell(samples)
    if probes := searcher.ask():
        answer = pack(StudyAnswer(trials=tuning.trials_of(searcher)))
        rounds.fan_out(
            claim, probes, 0, packed_search=pack(search), packed_answer=answer, steps_total=search.runs_expected
        )
        return
    report = tuning.report(subject, searcher)
    answer = pack(StudyAnswer(trials=report.trials, tuning=structs.replace(report, trials=[])))
    rounds.finish(claim, packed_answer=answer, headline=report.message, withheld=report.withheld)


def _capacity(claim: Claim[Study]) -> None:
    """Each run depends on the last, so there is nothing to fan out."""
    study = claim.row
    question, subject, setup, answer = study.question, _subject(study, 0), study.revision.setup, StudyAnswer()
    cluster, scenario, seed = subject.cluster, subject.scenario, question.seed
    manifests = scheduler.read_scenario(question.manifests).add if question.manifests else ()

    def progress(done: int, total: int) -> None:
        claim.progress(0, 0)

    headline = ""
    if question.asked == "copies":
        workload = manifests or question.name
        answer.copies = capacity(cluster, setup, workload, scenario=scenario, seed=seed, progress=progress)
        if (fits := answer.copies.fits) is not None:
            headline = "1 more copy fits." if fits == 1 else f"{fits:,} more copies fit."
    elif question.asked == "nodes":
        like = node_shape(manifests) if manifests else question.name
        answer.nodes = nodes_needed(cluster, setup, like, scenario=scenario, seed=seed, progress=progress)
    elif question.asked == "room":
        gang = manifests or question.name
        answer.room = make_room(cluster, setup, gang, scenario=scenario, seed=seed, progress=progress)
    else:
        answer.spare = spare_nodes(cluster, setup, scenario=scenario, seed=seed, progress=progress)
    assert answer.capacity
    headline = headline or answer.capacity.message
    rounds.finish(claim, packed_answer=pack(answer), headline=headline, withheld=answer.capacity.withheld)


def _subject(study: Study, case: int) -> Subject:
    text = study.question.cases[case].text
    return Subject(cluster_of(study.snapshot), scheduler.read_scenario(text) if text else None, study.question.inflate)
