import pytest
from django.core.exceptions import PermissionDenied

import scheduler
from console.clusters.models import Snapshot
from console.examples.services import examples, install_example
from console.runs.services import start_preview
from tests.support.inprocess import work_off


@pytest.mark.parametrize("slug", examples())
def test_an_example_installs_once_ready_and_marked(slug, editor, viewer):
    with pytest.raises(PermissionDenied):
        install_example(actor=viewer, slug=slug)

    installed = install_example(actor=editor, slug=slug)

    assert installed.snapshot.is_done, installed.snapshot.error
    assert {row.example for row in installed} == {slug}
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
