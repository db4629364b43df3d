import pytest
from django.core.exceptions import PermissionDenied

import scheduler
from console.advice.services import try_cure
from console.advice.verdicts import measures_of
from console.clusters.models import Snapshot
from console.examples.catalogue import examples
from console.examples.services import install_example, run_example, try_example_cure
from console.runs import results
from console.runs.services import start_preview
from tests.support.inprocess import work_off


@pytest.mark.parametrize("slug", examples())
def test_an_example_installs_once_ready_and_marked(slug, editor, viewer):
    with pytest.raises(PermissionDenied):
        install_example(actor=viewer, slug=slug)

    installed = install_example(actor=editor, slug=slug)

    assert installed.snapshot.is_done, installed.snapshot.error
    assert {row.example for row in installed} == {slug}
    assert installed.scenario.snapshot == installed.snapshot
    assert install_example(actor=viewer, slug=slug) == installed
    assert Snapshot.objects.count() == 1


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("with_scenario", [False, True])
def test_packing_gpus_places_the_gang_that_the_stock_config_leaves_pending(editor, with_scenario, seed):
    snapshot, profile, scenario = install_example(actor=editor, slug="gpu-cluster")
    packed = scheduler.apply_preset(profile.latest.setup, "binpack-gpu")

    preview = start_preview(
        actor=editor,
        page="tab",
        snapshot=snapshot,
        revision=profile.latest,
        setup=packed,
        scenario=scenario if with_scenario else None,
        seed=seed,
    )
    work_off()

    preview.refresh_from_db()
    assert (preview.comparison.before.pending, preview.comparison.after.pending) == (8, 0)
    placed = {move.pod for move in preview.comparison.moves if move.before is None}
    assert placed == {f"research/llm-finetune-worker-{index}" for index in range(8)}


@pytest.mark.parametrize("slug", examples())
def test_an_example_shows_its_finding_and_proves_each_cure(slug, editor, viewer):
    example = examples()[slug]

    run = run_example(actor=editor, slug=slug)
    trials = [try_example_cure(actor=editor, slug=slug, index=index) for index in range(len(example.cures))]
    work_off()

    run.refresh_from_db()
    assert trials
    assert not example.finding or example.finding in {finding.code for finding in results.findings(run)}
    assert run_example(actor=viewer, slug=slug) == run
    for twin, trial in zip(example.cures, trials, strict=True):
        trial.refresh_from_db()
        assert trial.diff
        assert measures_of(trial.after)[example.measure] < measures_of(run)[example.measure], twin.title
        remains = example.finding in {finding.code for finding in results.findings(trial.after)}
        assert remains == (twin.keeps_finding and bool(example.finding)), twin.title


def test_the_five_situations_are_examples_with_their_findings():
    assert [(example.order, example.finding) for example in examples().values()][:5] == [
        (1, "gpu-not-packed"),
        (2, "gang-selector-overlap"),
        (3, "no-requests-skew"),
        (4, "task-group-mismatch"),
        (5, "repeated-failed-asks"),
    ]


@pytest.mark.parametrize("slug", [slug for slug, example in examples().items() if example.finding])
def test_the_cure_that_the_finding_itself_carries_works_too(slug, editor):
    example, run = examples()[slug], run_example(actor=editor, slug=slug)
    work_off()
    run.refresh_from_db()
    finding = next(finding for finding in results.findings(run) if finding.code == example.finding)

    trial = try_cure(actor=editor, run=run, cure=finding.cure, code=finding.code)
    work_off()

    trial.refresh_from_db()
    assert trial.verdict.cured
    assert measures_of(trial.after)[example.measure] < measures_of(run)[example.measure]
