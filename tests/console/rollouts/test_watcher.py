"""The status after a write. The API server is real; logs, checksums and pods' states are played by the test."""

import hashlib
import json
import time

import pytest

from console.errors import ConflictError
from console.live.targets.volcano_log import read_volcano_log
from console.live.targets.yunikorn import checksum
from console.rollouts import services
from console.rollouts.concerns import concerns
from console.rollouts.models import Rollout
from console.work import sweep
from tests.console.rollouts import objects
from tests.console.rollouts.objects import BINPACKING, KEY, PACKING, VOLCANO, VOLCANO_MAP, YUNIKORN, queue
from tests.support import samples

NAMES = "[enqueue allocate backfill]", "[priority gang predicates proportion binpack]"
FINISHED = "I0101 scheduler.go:160] Finished loading scheduler config. Final state: actions={}, plugins={}\n"
LOADED = FINISHED.format(*NAMES)
INVALID = f"E0101 scheduler.go:196] Scheduler config {PACKING} is invalid: failed to find Action x\n"
POD_GROUP = 'E0101 10:00:00.000001       1 cache.go:90] PodGroup.scheduling.volcano.sh "a" is invalid: spec.queue\n'


def whole(config, between=""):
    """As `logLoadedSchedulerConf` writes it."""
    header = "I0101 10:00:00.000001       1 scheduler.go:{}] "
    lines = (f"{header.format(160)}{line}\n{between}" for line in config.strip().split("\n"))
    return f"{header.format(158)}Successfully loaded Scheduler conf as follows:\n{''.join(lines)}"


def sha(text):
    return hashlib.sha256(text.encode()).hexdigest().upper()


@pytest.mark.parametrize(
    ("log", "load"),
    [
        pytest.param("I0101 Start scheduling\n", None, id="silence"),
        pytest.param(LOADED, "reloaded, weights unconfirmed", id="from-1.14"),
        pytest.param(
            "Successfully loaded Scheduler conf, actions: {}, plugins: {}\n".format(*NAMES),
            "reloaded, weights unconfirmed",
            id="before-1.14",
        ),
        pytest.param(INVALID + LOADED, "refused by the scheduler", id="success-follows-a-failure"),
        pytest.param(INVALID + LOADED + LOADED, "reloaded, weights unconfirmed", id="a-later-load"),
        pytest.param(FINISHED.format(NAMES[0], "[priority gang]"), "written", id="other-plugins"),
        pytest.param(POD_GROUP, None, id="an-invalid-pod-group"),
        pytest.param(POD_GROUP + LOADED + POD_GROUP, "reloaded, weights unconfirmed", id="a-load-among-pod-groups"),
        pytest.param(INVALID.replace(PACKING, VOLCANO) + LOADED, "written", id="another-config-was-refused"),
        pytest.param(INVALID.replace("Scheduler", "scheduler"), "refused by the scheduler", id="refused-before-1.9"),
        pytest.param(
            "F0101 scheduler.go:199] Invalid scheduler configuration and default configuration fallback is disabled\n",
            "refused by the scheduler",
            id="refused-with-no-fallback",
        ),
        pytest.param(
            f"E0101 scheduler.go:189] Failed to read the Scheduler config in 'x', using previous\n{LOADED}",
            "written",
            id="the-file-was-unreadable",
        ),
        pytest.param(whole(PACKING), "loaded", id="from-1.16"),
        pytest.param(
            whole(PACKING, "I0101 10:00:00.000002       1 scheduler.go:125] Start scheduling ...\n") + POD_GROUP,
            "loaded",
            id="among-other-messages",
        ),
        pytest.param(whole(VOLCANO), "written", id="another-weight"),
        pytest.param(whole(f"{PACKING}      binpack.cpu: 5\n"), "written", id="a-longer-text"),
        pytest.param(whole(VOLCANO) + whole(PACKING), "loaded", id="after-the-built-in-config"),
        pytest.param(whole(PACKING) + whole(VOLCANO), "written", id="replaced-since"),
        pytest.param(whole(VOLCANO) + INVALID, "refused by the scheduler", id="refused-from-1.16"),
        pytest.param(INVALID + whole(PACKING), "loaded", id="no-false-success-follows-from-1.16"),
    ],
)
def test_what_volcanos_log_shows(log, load):
    assert getattr(read_volcano_log(log, PACKING), "load", None) == load


def test_nothing_of_a_logged_config_is_passed_on():
    config = f"{PACKING}\r\nmetrics:\r\n  elasticsearch.password: hunter2 # is invalid: hunter2\r\n"
    refusal = f"E0101 scheduler.go:201] Scheduler config {config.strip()} is invalid: yaml: unknown anchor 'hunter2'\n"

    observations = [read_volcano_log(log, text) for log in (whole(config), refusal) for text in (config, PACKING)]

    assert [observed.load for observed in observations] == ["loaded", "written", "refused by the scheduler", "written"]
    assert "hunter2" not in str(observations)


def test_volcano_is_loaded_once_it_logs_the_very_text(team, relay):
    relay.log = whole(PACKING)

    assert team.roll_out(team.approved()).load == "loaded"


def test_what_a_reload_leaves_undone_is_said_before_approval_and_outlasts_the_next_reload(team, relay):
    limited = f"{YUNIKORN}        maxapplications: 5\n"
    relay.rest = json.dumps({"Checksum": sha(limited)})
    change = team.request(limited)
    assert ["maxapplications" in c.text for c in concerns(change) if c.kind == "needs a restart"] == [True]
    assert team.roll_out(team.approve(change)).load == "needs a restart"

    packing = limited.replace("fair", "binpacking")
    relay.rest = json.dumps({"Checksum": sha(packing)})
    rollout = team.roll_out(team.approved(packing))

    assert (rollout.load, rollout.evidence.startswith("An earlier rollout")) == ("needs a restart", True)


def test_yunikorns_checksum_leaves_out_its_own_key():
    assert checksum(YUNIKORN) == sha(YUNIKORN)
    assert checksum(f"{YUNIKORN}checksum: {'A' * 64}\n") == sha(f"{YUNIKORN}\n")


def test_volcano_is_written_until_its_log_shows_a_load(team, relay):
    rollout = team.roll_out(team.approved())
    assert (rollout.load, "up to two minutes" in rollout.evidence) == ("written", True)

    relay.log = LOADED
    assert team.look(rollout).load == "reloaded, weights unconfirmed"

    relay.log = ""
    assert "never reports weights" in team.look(rollout).evidence


def test_a_change_of_queues_alone_is_never_called_loaded(team, relay):
    relay.log = LOADED

    assert team.roll_out(team.approved(VOLCANO, queue("default", weight=3))).load == "written"


def test_yunikorn_is_loaded_once_its_checksum_agrees(team, relay):
    relay.rest = json.dumps({"Partitions": [], "Checksum": sha(YUNIKORN)})
    change = team.approved(BINPACKING)
    rollout = team.roll_out(change)
    assert rollout.load == "written"

    relay.rest = f"partitions: []\nchecksum: {sha(BINPACKING)}\n"
    assert (team.look(rollout).load, sha(BINPACKING) in rollout.evidence) == ("loaded", True)

    assert team.roll_back(change).load == "written"
    with pytest.raises(ConflictError, match="Only the last"):
        team.look(rollout)


def test_kube_scheduler_needs_a_restart_until_every_pod_is_new(team, plane):
    rollout = team.roll_out(team.approved(samples.PACK))
    assert rollout.load == "needs a restart"

    # Creation times are in whole seconds.
    time.sleep(1)
    plane.apply(objects.kube_pod("replacement"))
    assert team.look(rollout).load == "needs a restart"

    plane.delete(plane.path(objects.kube_pod()))
    assert (team.look(rollout).load, "replacement" in rollout.evidence) == ("loaded", True)


def test_restarts_and_waiting_pods_stand_beside_the_prediction(team, plane):
    status = f"{plane.path(objects.volcano_pod())}/status"
    plane.patch(status, {"status": objects.running(restarts=4)})
    rollout = team.roll_out(team.approved())
    plane.patch(status, {"status": objects.running(restarts=7, state={"waiting": {"reason": "CrashLoopBackOff"}})})

    check = team.look(rollout).ended_checks[0]
    plane.patch(status, {"status": objects.running() | {"containerStatuses": []}})
    assert (rollout.load, check.restarts, check.ready) == ("scheduler is crashing", 3, 0)

    stray = objects.pod("stray", 1)
    stray["spec"]["schedulerName"] = "nobody"
    plane.apply(stray)
    check = team.roll_out(team.approved(samples.PACK)).ended_checks[0]
    plane.delete(plane.path(stray))
    assert (check.pending, check.unexpected) == (2 + 1, ["lab/p1-small", "lab/p2-large"])
    assert check.rollout.change.forecast.summary.pending == 1 + objects.UNSERVED


def test_a_write_that_a_sync_undoes_is_noticed(team, plane):
    plane.patch(VOLCANO_MAP, {"metadata": {"labels": {"kustomize.toolkit.fluxcd.io/name": "infra"}}})
    rollout = team.roll_out(team.approved())

    plane.patch(VOLCANO_MAP, {"data": {KEY: VOLCANO}})

    assert (team.look(rollout).load, "Flux (Kustomization infra)" in rollout.evidence) == ("overwritten", True)


def test_a_config_that_overrides_yunikorns_defaults_is_noticed(team, plane, relay):
    defaults = objects.YUNIKORN_MAP.replace("-configs", "-defaults")
    plane.apply(objects.config_map(defaults, {"queues.yaml": YUNIKORN}))
    plane.patch(objects.YUNIKORN_MAP, {"data": {"queues.yaml": None}})
    relay.rest = json.dumps({"Checksum": sha(BINPACKING)})
    rollout = team.roll_out(team.approved(BINPACKING))
    assert rollout.load == "loaded"

    plane.patch(objects.YUNIKORN_MAP, {"data": {"queues.yaml": YUNIKORN}})
    team.look(rollout)
    plane.delete(defaults)

    assert (rollout.load, "overrides" in rollout.evidence) == ("overwritten", True)


def test_the_watch_lasts_for_the_set_time_and_holds_no_worker(team, settings, django_capture_on_commit_callbacks):
    rollout = team.roll_out(team.approved())
    settings.WATCH_SECONDS = 600

    services.watch_again(actor=team.editor, rollout=rollout)
    with django_capture_on_commit_callbacks() as sent:
        sweep.sweep()

    assert sent == []
    assert rollout.checks.filter(state="queued").count() == 21
    assert 600 <= (Rollout.objects.with_watch().get().watched_until - rollout.finished).total_seconds() < 700


@pytest.mark.parametrize(
    "path",
    [
        "/api/v1/namespaces/volcano-system/pods/absent/log",
        "/api/v1/namespaces/yunikorn/services/yunikorn-service:9080/proxy/ws/v1/config",
    ],
)
def test_the_shipped_roles_allow_asking_the_schedulers(cluster, plane, path):
    assert plane.request("GET", path, plane.granted).status_code == 404
