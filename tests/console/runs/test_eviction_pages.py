"""Victims and unserved pods, on a run's pages and in a preview."""

import pytest
from django.urls import reverse

from console.runs import results
from console.runs.comparison import Move
from console.runs.services import request_explanation, start_preview
from tests.scheduler.simulation.test_victims import owned, web
from tests.support import samples
from tests.support.builders import node, pod
from tests.support.inprocess import work_off

PLAIN = "apiVersion: kubescheduler.config.k8s.io/v1\nkind: KubeSchedulerConfiguration\n"
NO_PREEMPTION = PLAIN + "profiles: [{plugins: {multiPoint: {disabled: [{name: DefaultPreemption}]}}}]"
RENAMED = PLAIN + "profiles: [{schedulerName: packer}]"
CONTEST = samples.dump(
    node("n1", 5), node("n2", 2), *web(owned()), pod("bare", 1, on="n1", priority=-1), pod("rush", 5, priority=100)
)


@pytest.fixture
def preview(admin):
    """Call it with a draft, which is run beside a revision without preemption."""
    asked = {
        "snapshot": samples.read_snapshot(admin, CONTEST),
        "revision": samples.first_revision(admin, NO_PREEMPTION),
    }

    def finished(text):
        run = start_preview(actor=admin, page="tab", setup=samples.setup(text), **asked)
        work_off()
        run.refresh_from_db()
        return run

    return finished


def test_the_evictions_say_what_became_of_each_victim(site, preview):
    rows = site.get(reverse("run-evictions", args=[preview(PLAIN).pk])).context["rows"]

    assert {row.pod: rest for row, *rest in rows} == {
        "lab/web-0": ["n2", True],
        "lab/web-1": [None, True],
        "lab/bare": [None, False],
    }


def test_a_victim_moves_from_the_node_where_it_ran(preview):
    assert results.moves(preview(PLAIN)) == [
        Move("lab/web-1", "n1", None),
        Move("lab/rush", None, "n1"),
        Move("lab/web-0", "n1", "n2"),
    ]


def test_a_draft_that_renames_the_profile_still_counts_and_explains_its_pods(site, admin, preview):
    run = preview(RENAMED)
    inquiry = request_explanation(actor=admin, run=run, pod="lab/rush")
    work_off()
    inquiry.refresh_from_db()

    assert (run.comparison.before.pending, run.comparison.after.pending) == (1, 1)
    assert inquiry.explanation.message == "Its schedulerName is default-scheduler, and this config serves only packer."
