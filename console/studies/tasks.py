from console.serialisation import pack, unpack
from console.studies.kinds import KINDS
from console.studies.kinds.base import case_inputs
from console.studies.models import Study, StudyRun
from console.work import fanout
from console.work.claims import Claim
from console.work.tasks import register
from scheduler.analysis.sampling import Sample, SampleRequest
from scheduler.errors import InputError


def _advance(claim: Claim[Study]) -> None:
    if fanout.gather(claim):
        packed_samples = claim.row.runs.values_list("packed_sample", flat=True)
        KINDS[claim.row.kind].advance(claim, [unpack(packed, Sample) for packed in packed_samples if packed])


def _sample(claim: Claim[StudyRun]) -> None:
    run = claim.row
    study = Study.objects.listed().get(pk=run.study_id)
    try:
        result = case_inputs(study, run.case).sample(unpack(run.packed_probe, SampleRequest), claim.progress)
    except InputError as error:
        file = study.question.cases[run.case].name if error.file == "scenario" else error.file
        raise InputError(error.cause, file, error.place) from error
    claim.finish(packed_sample=pack(result))


advance = register(Study, _advance)
sample = register(StudyRun, _sample, parent=Study)
