"""Rollouts and rollbacks against a real API server, with the shipped roles."""

import base64
import gzip
from contextlib import nullcontext, suppress
from copy import deepcopy

import pytest

from console.audit.models import Entry
from console.clusters.connections import connection_to
from console.clusters.registration import add_cluster, remove_cluster, update_cluster
from console.errors import ConflictError
from console.live.errors import ClusterError
from console.live.retries import Retries
from console.live.targets.writer import Journal, Writer
from console.rollouts import history, reviews, services
from console.rollouts.models import ChangeRequest, Rollout
from console.work import sweep
from tests.console.live.objects import revoke_stored_token
from tests.console.rollouts.objects import (
    BINPACKING,
    KEY,
    KUBE_MAP,
    PACKING,
    QUEUES,
    VOLCANO,
    VOLCANO_MAP,
    YUNIKORN,
    YUNIKORN_MAP,
    config_map,
    queue,
)
from tests.support import samples
from tests.support.programs import wait_until
from tests.support.relay import hang_up, once

THEIRS = VOLCANO.replace("weight: 1", "weight: 3")
RESEARCH = f"{QUEUES}/research"
HEAVIER = queue("research", weight=5, capability={"cpu": "16"})


def config(plane):
    return plane.get(VOLCANO_MAP)["data"][KEY]


def specs(plane):
    return {item["metadata"]["name"]: item["spec"] for item in plane.get(QUEUES)["items"]}


def holds(rollout):
    return [state.holds for state in history.object_states(rollout)]


@pytest.mark.parametrize(
    ("path", "key", "text"),
    [(VOLCANO_MAP, KEY, PACKING), (YUNIKORN_MAP, "queues.yaml", BINPACKING), (KUBE_MAP, "config.yaml", samples.PACK)],
    ids=["volcano", "yunikorn", "kube-scheduler"],
)
def test_only_our_key_changes_and_its_bytes_come_back(team, plane, relay, path, key, text):
    before = plane.get(path)["data"]
    before[key] = before[key].replace("\n", " \r\n").rstrip()
    plane.patch(path, {"data": before})
    change = team.approved(config_map(path, {key: text}))
    assert relay.sent == []

    assert team.roll_out(change).is_done
    assert plane.get(path)["data"] == before | {key: text}
    assert relay.sent == [("PATCH", path, True), ("PATCH", path, False)]

    assert team.roll_back(change).is_done
    assert plane.get(path)["data"] == before
    assert change.stage == "rolled-back"
    with pytest.raises(ConflictError, match="needs an approved change"):
        team.roll_out(change)


def test_a_gzipped_config_stays_gzipped(team, plane):
    packed = {"queues.yaml.gz": base64.b64encode(gzip.compress(YUNIKORN.encode(), mtime=12345)).decode()}
    plane.patch(YUNIKORN_MAP, {"data": {"queues.yaml": None}, "binaryData": packed})
    change = team.approved(BINPACKING)

    team.roll_out(change)
    written = plane.get(YUNIKORN_MAP)["binaryData"]["queues.yaml.gz"]
    team.roll_back(change)

    assert gzip.decompress(base64.b64decode(written)).decode() == BINPACKING
    assert plane.get(YUNIKORN_MAP)["binaryData"] == packed


def test_a_key_that_was_absent_is_absent_again(team, plane):
    plane.patch(YUNIKORN_MAP, {"data": {"queues.yaml": None}})
    change = team.approved(BINPACKING)

    team.roll_out(change)
    assert plane.get(YUNIKORN_MAP)["data"]["queues.yaml"] == BINPACKING
    team.roll_back(change)
    assert plane.get(YUNIKORN_MAP)["data"] == {"log.level": "INFO"}


def test_queues_are_changed_created_and_put_back(team, plane):
    before = specs(plane)
    change = team.approved(PACKING, HEAVIER, queue("new", weight=3))

    team.roll_out(change)
    research = {"weight": 5, "capability": {"cpu": "16"}, "dequeueStrategy": "fifo"}
    assert specs(plane) == before | {"research": research, "new": {"weight": 3}}

    # Volcano's webhook and controller fill these in, which is no drift.
    plane.patch(f"{QUEUES}/new", {"spec": {"parent": "root", "reclaimable": True}})
    assert team.roll_back(change).is_done
    assert (specs(plane), config(plane)) == (before, VOLCANO)


def test_drift_after_approval_voids_it(team, plane, relay):
    change = team.approved()
    plane.patch(VOLCANO_MAP, {"data": {KEY: VOLCANO + "\n"}})

    rollout = team.roll_out(change)

    assert "volcano-scheduler-configmap has changed since the change was requested" in rollout.error_cause
    assert (rollout.state, change.stage, relay.sent) == ("failed", "void", [])
    plane.patch(VOLCANO_MAP, {"data": {KEY: VOLCANO}})
    with pytest.raises(ConflictError, match="void"):
        team.roll_out(change)


def test_a_change_of_queues_rests_on_the_config_that_it_was_run_with(team, plane, relay):
    change = team.approved(VOLCANO, HEAVIER)
    plane.patch(VOLCANO_MAP, {"data": {KEY: THEIRS}})

    team.roll_out(change)

    assert (change.stage, relay.sent) == ("void", [])


def test_a_rollback_checks_for_drift_too(team, plane):
    change = team.approved()
    team.roll_out(change)
    plane.patch(VOLCANO_MAP, {"data": {KEY: THEIRS}})

    refused = team.roll_back(change)
    assert "has changed since it was rolled out" in refused.error_cause
    assert (config(plane), holds(refused), change.status) == (THEIRS, ["other"], "rollback failed")

    plane.patch(VOLCANO_MAP, {"data": {KEY: PACKING}})
    assert team.roll_back(change).is_done
    assert config(plane) == VOLCANO


def test_a_conflict_over_another_key_is_retried(team, plane, relay):
    relay.before_write = once(lambda: plane.patch(VOLCANO_MAP, {"data": {"notes": "edited meanwhile"}}))

    assert team.roll_out(team.approved()).is_done

    assert plane.get(VOLCANO_MAP)["data"] == {KEY: PACKING, "notes": "edited meanwhile"}
    assert (len(relay.sent), len(relay.stored)) == (3, 1)


def test_a_conflict_over_our_key_loses_nobodys_write(team, plane, relay):
    relay.before_write = once(lambda: plane.patch(VOLCANO_MAP, {"data": {KEY: THEIRS}}))
    change = team.approved()

    rollout = team.roll_out(change)

    assert (rollout.state, change.stage, config(plane), relay.stored) == ("failed", "void", THEIRS, [])


def test_endless_conflicts_end_in_a_failure_that_can_be_retried(team, plane, relay):
    relay.before_write = lambda path: plane.patch(VOLCANO_MAP, {"data": {"notes": str(len(relay.sent))}})
    change = team.approved()

    assert "Someone else has changed" in team.roll_out(change).error_cause
    assert not change.may_be_on_cluster
    relay.reset()
    assert team.roll_out(change).is_done


def test_a_failure_midway_undoes_the_earlier_writes(team, plane, relay):
    before = specs(plane)
    relay.after_write = once(lambda: plane.patch(VOLCANO_MAP, {"data": {KEY: THEIRS}}), "research")
    change = team.approved(PACKING, HEAVIER, queue("new", weight=3))

    rollout = team.roll_out(change)

    assert (specs(plane), config(plane), holds(rollout)) == (before, THEIRS, ["before"] * 3)
    actions = list(Entry.objects.filter(subject_id=rollout.pk).order_by("created").values_list("action", flat=True))
    assert actions == [f"rollout.{verb}" for verb in ("started", "wrote", "wrote", "restored", "restored", "failed")]


def test_a_write_that_cannot_be_undone_is_named(team, plane, relay):
    def interfere():
        plane.patch(VOLCANO_MAP, {"data": {KEY: THEIRS}})
        relay.before_write = lambda path: hang_up()

    relay.after_write = once(interfere)
    change = team.approved(PACKING, HEAVIER)

    rollout = team.roll_out(change)
    assert "Queue research could not be put back" in rollout.error_cause
    assert (specs(plane)["research"]["weight"], change.stage, change.may_be_on_cluster) == (5, "void", True)

    relay.reset()
    assert team.roll_back(change).is_done
    assert (specs(plane)["research"]["weight"], config(plane)) == (2, THEIRS)


def test_nothing_is_written_if_one_dry_run_is_refused(team, plane, relay):
    change = team.approved(PACKING, HEAVIER)
    plane.patch(VOLCANO_MAP, {"immutable": True})

    rollout = team.roll_out(change)

    assert "immutable" in rollout.error_cause
    assert (relay.stored, change.stage, change.status) == ([], "approved", "rollout failed")


def test_a_queue_waits_for_the_write_that_admission_wants_first(team, plane, relay):
    policy = {"apiVersion": "admissionregistration.k8s.io/v1", "metadata": {"name": "under-research"}}
    rule = {
        "apiGroups": ["scheduling.volcano.sh"],
        "apiVersions": ["*"],
        "operations": ["UPDATE"],
        "resources": ["queues"],
    }
    check = "object.metadata.name != 'default' || object.spec.weight <= params.spec.weight"
    spec = {
        "paramKind": {"apiVersion": HEAVIER["apiVersion"], "kind": "Queue"},
        "matchConstraints": {"resourceRules": [rule]},
        "validations": [{"expression": check}],
    }
    binding = {
        "policyName": "under-research",
        "validationActions": ["Deny"],
        "paramRef": {"name": "research", "parameterNotFoundAction": "Allow"},
    }
    added = [
        policy | {"kind": "ValidatingAdmissionPolicy", "spec": spec},
        policy | {"kind": "ValidatingAdmissionPolicyBinding", "spec": binding},
    ]

    def admits(weight):
        options = {"params": {"dryRun": "All"}, "headers": {"Content-Type": "application/merge-patch+json"}}
        return plane.request("PATCH", f"{QUEUES}/default", json={"spec": {"weight": weight}}, **options).ok

    plane.apply(*added)
    try:
        wait_until(lambda: admits(2) and not admits(4), "the policy to count")
        relay.after_write = once(lambda: wait_until(lambda: admits(4), "the policy to see the write"))

        assert team.roll_out(team.approved(PACKING, queue("default", weight=4), HEAVIER)).is_done
        assert relay.stored == [RESEARCH, f"{QUEUES}/default", VOLCANO_MAP]
    finally:
        for manifest in reversed(added):
            plane.delete(plane.path(manifest))
        wait_until(lambda: admits(9), "the policy to go")


@pytest.mark.parametrize("moment", ["before_write", "after_write"])
def test_a_write_with_no_answer_is_read_back(team, plane, relay, moment):
    setattr(relay, moment, once(hang_up))

    assert team.roll_out(team.approved()).is_done

    assert (config(plane), relay.stored) == (PACKING, [VOLCANO_MAP])


@pytest.mark.parametrize("fails", [False, True], ids=["writing", "undoing"])
def test_a_crash_at_any_point_repeats_nothing(team, plane, relay, fails):
    """A worker dies just before each new entry of the journal is stored, and the next begins from the last one."""
    before, plan = specs(plane), team.approved(PACKING, HEAVIER, queue("new", weight=3)).plan
    if fails:
        relay.before_write = once(lambda: plane.patch(VOLCANO_MAP, {"data": {KEY: THEIRS}}), "configmap")
    stored, crashed = [Journal()], []

    def record(journal, written):
        entry = (journal.undoing, [(entry.holds, entry.intent) for entry in journal.objects.values()])
        if entry not in crashed:
            crashed.append(entry)
            raise SystemExit
        stored.append(deepcopy(journal))

    with connection_to(team.cluster) as connection, pytest.raises(ClusterError) if fails else nullcontext():
        for _ in range(30):
            with suppress(SystemExit):
                Writer(connection, plan, deepcopy(stored[-1]), record).apply()
                break

    written = [RESEARCH, QUEUES, *([f"{QUEUES}/new", RESEARCH] if fails else [VOLCANO_MAP])]
    in_doubt = [title for title, entry in stored[-1].objects.items() if entry.intent]
    assert (relay.stored, len(crashed) >= 6, in_doubt) == (written, True, [])
    assert (specs(plane) == before, config(plane)) == (fails, THEIRS if fails else PACKING)


def test_a_write_that_someone_took_back_is_not_made_again(team, plane, relay):
    def take_back():
        plane.patch(VOLCANO_MAP, {"data": {KEY: VOLCANO}})
        hang_up()

    relay.after_write = once(take_back)
    change = team.approved()

    team.roll_out(change)

    assert (change.stage, config(plane), relay.stored) == ("void", VOLCANO, [VOLCANO_MAP])


def test_an_api_server_that_goes_away_in_the_write(team, plane, relay, site, monkeypatch):
    def go_away():
        plane.stop()
        hang_up()

    relay.after_write = once(go_away)
    change = team.approved()
    try:
        with monkeypatch.context() as patch:
            patch.setattr(Retries, "_sleep", lambda self, seconds: None)
            lost = team.roll_out(change)
    finally:
        plane.start()
    assert (lost.state, holds(lost), change.stage) == ("failed", ["unknown"], "approved")
    assert "Once the cluster answers, try again" in site.get(lost.get_absolute_url()).text
    with pytest.raises(ConflictError, match="Roll it back first"):
        reviews.withdraw(actor=team.editor, change=change)

    assert team.roll_out(change).is_done
    assert (config(plane), relay.stored) == (PACKING, [VOLCANO_MAP])


def test_a_revoked_token(team, plane, relay, admin):
    change = team.approved()
    revoke_stored_token(plane, team.cluster, "weighbridge")
    plane.granted = plane.token()

    refused = team.roll_out(change)
    assert "expired or revoked" in refused.error_cause
    assert (refused.state, change.stage, config(plane)) == ("failed", "approved", VOLCANO)

    update_cluster(actor=admin, cluster=team.cluster, token=plane.granted)
    assert team.roll_out(change).is_done


def test_the_read_role_alone_writes_nothing_and_names_the_rule(team, plane):
    binding = "/apis/rbac.authorization.k8s.io/v1/namespaces/volcano-system/rolebindings/weighbridge-write-volcano"
    change = team.approved()
    log = "/api/v1/namespaces/volcano-system/pods/none/log"
    plane.delete(binding)
    try:
        wait_until(lambda: plane.request("GET", log, plane.granted).status_code == 403, "the role to go")
        refused = team.roll_out(change)
    finally:
        plane.grant()
        wait_until(lambda: plane.request("GET", log, plane.granted).status_code == 404, "the role to count")

    assert 'resources: ["configmaps"], verbs: ["patch"]' in refused.error_cause
    assert config(plane) == VOLCANO


def test_another_cluster_at_the_same_address_voids_the_approval(team, relay, monkeypatch):
    change = team.approved()
    monkeypatch.setattr("console.live.connection.Connection.identity", lambda self: "rebuilt")

    team.roll_out(change)

    assert (change.stage, relay.sent) == ("void", [])
    assert "is not the cluster that was added" in change.stage_reason


def test_content_that_is_not_what_was_approved_is_not_written(team, relay):
    change = team.approved()
    rollout = services.start_rollout(actor=team.approver, change=change)
    change.stored_plan["config"]["after"] = {f"data/{KEY}": THEIRS}
    ChangeRequest.objects.filter(pk=change.pk).update(stored_plan=change.stored_plan)

    assert "not what was approved" in team.done(rollout).error_cause
    assert relay.sent == []


def test_one_rollout_at_a_time_for_each_target(team, plane):
    first, second, elsewhere = team.approved(), team.approved(THEIRS), team.approved(BINPACKING)
    services.start_rollout(actor=team.approver, change=first)

    for change in (first, second):
        with pytest.raises(ConflictError, match="under way"):
            services.start_rollout(actor=team.approver, change=change)
    assert team.roll_out(elsewhere).is_done

    assert (config(plane), team.done(second).stage) == (PACKING, "void")


def test_a_queued_rollout_ends_with_its_approval(team, relay):
    change = team.approved()
    rollout = services.start_rollout(actor=team.approver, change=change)

    reviews.reject(actor=team.approver, change=change, text="On second thoughts")

    assert (team.done(rollout).state, relay.sent) == ("cancelled", [])


def test_a_rollout_whose_workers_all_died_frees_its_target(team, settings):
    change = team.approved()
    rollout = services.start_rollout(actor=team.approver, change=change)
    Rollout.objects.update(state="running", worker="gone", attempt=settings.MAX_ATTEMPTS)

    sweep.release_worker("gone")
    sweep.tidy()
    sweep.tidy()

    assert Entry.objects.filter(subject_id=rollout.pk, action="rollout.failed").count() == 1
    assert team.roll_out(change).is_done


def test_a_cluster_that_is_removed_and_added_again_can_be_rolled_back(team, plane, relay, admin):
    change = team.approved()
    team.roll_out(change)

    remove_cluster(actor=admin, cluster=team.cluster)
    with pytest.raises(ConflictError, match="removed"):
        team.roll_back(change)
    add_cluster(actor=admin, name="Lab again", address=relay.url, ca=plane.ca, token=plane.granted)

    assert team.roll_back(change).is_done
    assert config(plane) == VOLCANO
