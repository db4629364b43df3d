"""An approval holds for one version and set of flags of the scheduler, and for a time."""

from datetime import timedelta

import pytest
from django.utils import timezone

import scheduler
from console.errors import ConflictError
from console.rollouts import reviews, services
from console.rollouts.concerns import concerns
from console.rollouts.models import Approval, ChangeRequest
from console.studies.kinds.comparison import start_comparison
from console.work import sweep
from scheduler import InputError
from tests.console.rollouts import objects
from tests.console.rollouts.objects import BINPACKING, KEY, PACKING, VOLCANO, VOLCANO_MAP, YUNIKORN_MAP, queue
from tests.support import samples
from tests.support.relay import once

PDB = "  - name: pdb\n"


def volcano(*args, image="volcanosh/vc-scheduler:v1.15.1"):
    pod = objects.volcano_pod(*args)
    pod["spec"]["containers"][0]["image"] = image
    return pod


OLD = volcano(image="volcanosh/vc-scheduler:v1.8.2")


@pytest.fixture
def replace(plane):
    """Call it to put a pod in the place of the one with its name."""

    def replace(pod):
        plane.request("DELETE", plane.path(pod))
        plane.apply(pod)

    return replace


def config(plane):
    return plane.get(VOLCANO_MAP)["data"][KEY]


def age(change, **time):
    Approval.objects.filter(change=change).update(created=timezone.now() - timedelta(**time))
    change.refresh_from_db()


def export(team, change):
    change.refresh_from_db()
    return services.export(actor=team.editor, change=change, form="manifests")


@pytest.mark.parametrize(
    ("pod", "cause"),
    [
        pytest.param(OLD, "runs vc-scheduler:v1.8.2, and ran vc-scheduler:v1.15.1", id="version"),
        pytest.param(volcano("--percentage-nodes-to-find", "5"), "percentage-nodes-to-find", id="flag"),
        pytest.param(volcano(image="volcanosh/vc-scheduler:latest"), "latest", id="no-version"),
    ],
)
def test_a_changed_scheduler_voids_an_approval(team, relay, replace, pod, cause):
    change = team.approved(PACKING + PDB)
    replace(pod)

    rollout = team.roll_out(change)

    assert (rollout.state, change.stage, relay.stored) == ("failed", "void", [])
    assert cause in change.stage_reason


def test_a_restart_a_mirror_and_more_logging_void_nothing(team, plane, replace):
    replace(volcano("--scheduler-name", "volcano", "--scheduler-name=batch", "--priority-class"))
    change = team.approved()
    flags = "--priority-class=true", "--scheduler-name=volcano", "--scheduler-name=batch", "--v=4"
    replace(volcano(*flags, image="mirror.example.com/vc-scheduler:v1.15.1"))

    assert (team.roll_out(change).state, config(plane)) == ("done", PACKING)


def test_an_upgrade_voids_a_request_at_approval(team, replace):
    change = team.request()
    replace(OLD)

    with pytest.raises(ConflictError, match=r"void.*v1\.8\.2"):
        team.approve(change)


def test_an_upgrade_between_two_writes_undoes_the_first(team, plane, relay, replace):
    change = team.approved(PACKING, queue("default", weight=3))
    relay.after_write = once(lambda: replace(OLD))

    team.roll_out(change)

    assert (change.stage, config(plane)) == ("void", VOLCANO)
    assert plane.get(f"{objects.QUEUES}/default")["spec"]["weight"] == 1


def test_nothing_is_written_while_no_pod_shows_the_version(team, plane, replace):
    change = team.approved()
    plane.delete(plane.path(objects.volcano_pod()))

    assert ("No pod" in str(team.roll_out(change).error), change.stage, config(plane)) == (True, "approved", VOLCANO)

    replace(objects.volcano_pod())
    assert team.roll_out(change).state == "done"


def test_yunikorns_switches_count_as_flags(team, plane, replace):
    pod = objects.yunikorn_pod()
    pod["spec"]["containers"][0]["env"] = [{"name": "DISABLE_RESERVATION", "value": "true"}]
    first = team.approved(BINPACKING)
    replace(pod)
    team.roll_out(first)
    second = team.approved(BINPACKING)
    plane.patch(YUNIKORN_MAP, {"data": {"log.level": "DEBUG", "service.disableGangScheduling": "true"}})
    team.roll_out(second)

    assert "scheduler's DISABLE_RESERVATION changed" in first.stage_reason
    assert "scheduler's service.disableGangScheduling changed" in second.stage_reason


@pytest.mark.parametrize(("pod", "stage"), [(volcano(), "rolled-out"), (OLD, "void")])
def test_a_plan_stored_without_the_scheduler_is_held_to_its_capture(team, replace, pod, stage):
    change = team.request()
    stored = {key: value for key, value in change.stored_plan.items() if key not in ("installation", "version")}
    ChangeRequest.objects.update(stored_plan=stored)
    team.approve(change)
    replace(pod)

    team.roll_out(change)

    assert change.stage == stage


def test_an_approval_expires_after_seven_days(team, client):
    change = team.approved()
    age(change, days=6, hours=23)
    sweep.tidy()
    assert export(team, change).filename == "manifests.yaml"

    age(change, days=7)
    with pytest.raises(ConflictError, match="expired"):
        team.roll_out(change)
    sweep.tidy()

    client.force_login(team.editor)
    assert "<b>Weighbridge</b> found it void" in " ".join(client.get(change.get_absolute_url()).text.split())


def test_a_rollout_that_waits_for_a_worker_past_the_expiry_writes_nothing(team, relay):
    change = team.approved()
    rollout = services.start_rollout(actor=team.approver, change=change)
    age(change, days=8)

    team.done(rollout, change)

    assert (change.stage, relay.stored) == ("void", [])


def test_an_export_is_checked_as_a_write_is_unless_the_cluster_holds_it(team, plane, replace):
    change = team.approved()
    plane.patch(VOLCANO_MAP, {"data": {KEY: PACKING}})
    replace(OLD)
    assert "binpack.weight: 10" in export(team, change).text

    plane.patch(VOLCANO_MAP, {"data": {KEY: VOLCANO}})
    with pytest.raises(ConflictError, match=r"v1\.8\.2"):
        export(team, change)
    assert ChangeRequest.objects.get().stage == "void"


def test_a_rollback_outlasts_the_expiry_and_an_upgrade(team, plane, replace):
    change = team.approved()
    team.roll_out(change)
    age(change, days=30)
    replace(OLD)

    assert (team.roll_back(change).state, config(plane)) == ("done", VOLCANO)


def test_a_rollback_writes_no_plugin_that_the_scheduler_has_lost(team, plane, replace):
    plane.patch(VOLCANO_MAP, {"data": {KEY: VOLCANO + PDB}})
    change = team.approved()
    team.roll_out(change)
    replace(OLD)

    assert ("pdb" in str(team.roll_back(change).error), config(plane)) == (True, PACKING)


def test_runs_by_another_engine_must_be_acknowledged(team, client, monkeypatch):
    change = team.request()
    seen = [concern.id for concern in concerns(change)]
    monkeypatch.setattr(scheduler, "ENGINE_VERSION", "another")
    client.force_login(team.approver)

    assert f"These runs are by engine {change.run.summary.engine}" in client.get(change.get_absolute_url()).text
    with pytest.raises(InputError, match="runs are by engine"):
        reviews.approve(actor=team.approver, change=change, acknowledged=seen)


def test_a_cited_comparison_tells_what_it_withholds_and_its_engine(team, client, monkeypatch):
    change = team.request(f"{samples.PACK}extenders:\n- {{urlPrefix: 'http://127.0.0.1:1', filterVerb: filter}}\n")
    study = start_comparison(
        actor=team.editor,
        snapshot=change.snapshot,
        revision=change.live_run.revision,
        candidate=change.revision,
        seeds=2,
    )
    reviews.cite(actor=team.editor, change=change, study=team.done(study))
    client.force_login(team.approver)

    of_runs, of_study = (concern.text for concern in concerns(change) if concern.kind == "unknown")

    assert ("extender" in of_runs, "extender" in of_study, "cannot tell" in of_study) == (True, True, True)
    page = client.get(change.get_absolute_url()).text
    assert ("status-good" in page, "on every metric" in page) == (False, False)

    monkeypatch.setattr(scheduler, "ENGINE_VERSION", "another")
    assert [concern.kind for concern in concerns(change)].count("other engine") == 2
