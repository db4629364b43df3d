"""A job that is split into parts. A drill stands for any."""

import pytest

from console.audit.models import Entry
from console.errors import ConflictError
from console.rehearsals import tasks
from console.rehearsals.models import Batch, Drill
from console.rehearsals.services import start_drill
from console.work import fanout, services
from console.work.claims import Claim, ClaimLostError
from console.work.models import State
from tests.support import samples


@pytest.fixture
def drill(editor):
    nodes = samples.dump(*(samples.node(f"node-{number}") for number in range(3)), samples.pod("web", 1))
    snapshot = samples.read_snapshot(editor, nodes)
    return start_drill(actor=editor, snapshot=snapshot, revision=samples.first_revision(editor))


def test_a_worker_that_was_presumed_dead_cannot_fan_out_again(drill):
    drill.attempt = 1
    stale = Claim(drill)
    tasks.drill(str(drill.pk))
    # Another worker resumes the job, with the same attempt number.
    Drill.objects.update(state=State.RUNNING, attempt=1)

    with pytest.raises(ClaimLostError):
        fanout.fan_out(stale, [Batch(drill=drill, targets={"node-0": 1})], failures=1)

    assert drill.batches.count() == 3


def test_cancelling_and_deleting_reach_the_parts_and_are_audited(drill, editor):
    tasks.drill(str(drill.pk))

    services.cancel(actor=editor, row=drill)
    assert {batch.state for batch in drill.batches.all()} == {State.CANCELLED}
    with pytest.raises(ConflictError, match="This drill has already ended"):
        services.cancel(actor=editor, row=drill)
    services.delete(actor=editor, row=drill)

    assert not Batch.objects.exists()
    actions = Entry.objects.filter(subject_kind="drill").order_by("created").values_list("action", flat=True)
    assert list(actions) == ["drill.started", "drill.cancelled", "drill.deleted"]
