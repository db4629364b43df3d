"""Pods whose claims differ only in name share filter results and scores, which changes no result."""

from collections import Counter

import pytest

import scheduler
from scheduler.model.stand_ins import StandIns
from scheduler.model.state import State
from scheduler.plugins.nodevolumelimits import NodeVolumeLimits
from scheduler.simulation.caveats.storage import Volumes
from tests.support import storage
from tests.support.builders import apart, live
from tests.support.storage import DRIVER, bound_claim, csi_node, mounts
from tests.support.timelines import SCHEDULERS, inputs, node, pod
from tests.support.volume_clusters import volume_cluster


def outcome(objects, family, **scenario):
    cluster, setup, scenario = inputs(objects, scenario.pop("events", []), family, **scenario)
    result = scheduler.simulate(cluster, setup, scenario=scenario).result
    result.seconds = {}
    return result


@pytest.mark.parametrize("family", SCHEDULERS)
@pytest.mark.parametrize("seed", range(8))
def test_a_run_without_stand_ins_has_the_same_result(seed, family, monkeypatch):
    objects, scenario = volume_cluster(seed, family)
    replaced, stand_in = Counter(), StandIns.of

    def counted(self, template):
        found = stand_in(self, template)
        replaced[found is not template] += 1
        return found

    monkeypatch.setattr(StandIns, "of", counted)
    shared = outcome(objects, family, **scenario)
    monkeypatch.setattr(StandIns, "of", lambda _, template: template)
    monkeypatch.setattr(Volumes, "_likeness", lambda _, template, __: template)

    assert outcome(objects, family, **scenario) == shared
    assert replaced[True] > 0


@pytest.mark.parametrize("family", SCHEDULERS)
def test_a_stateful_set_with_local_disks_checks_attach_limits_once(family, monkeypatch):
    objects, asked, checks = [], [], NodeVolumeLimits.checks
    for number in range(12):
        name, source = f"db-{number}", {"driver": DRIVER, "volumeHandle": str(number)}
        member = pod(name, "", ("StatefulSet", "db"), family, volumes=mounts(name), affinity=apart({"app": "db"}))
        member["metadata"]["labels"]["index"] = str(number)
        objects += [node(f"n{number}"), csi_node(f"n{number}", 1), member]
        objects += bound_claim(name, on=f"n{number}", csi=source)
    monkeypatch.setattr(NodeVolumeLimits, "checks", lambda *given: asked.append(given) or checks(*given))

    result = outcome(objects, family)

    assert result.placements == {f"lab/db-{number}": f"n{number}" for number in range(12)}
    assert len(asked) == 1


def stand_ins(*objects):
    cluster = inputs([node("n0"), storage.storage_class("local"), *objects], [])[0]
    state = State(cluster, cluster.nodes)
    return state, lambda name: state.ledger(StandIns).of(state.pods[f"lab/{name}"].template)


@pytest.mark.parametrize(
    "other",
    [
        pytest.param([pod("b", volumes=mounts("a"))], id="the-claim"),
        pytest.param([live(storage.claim("b", of_class="", volumeName="a"))], id="the-volume"),
        pytest.param(bound_claim("b", csi={"driver": DRIVER, "volumeHandle": "a"}), id="the-handle"),
    ],
)
def test_a_claim_keeps_its_name_if_another_pod_could_use(other):
    _, of = stand_ins(pod("a", volumes=mounts("a")), *bound_claim("a"), *other)

    assert [claim.key for claim in of("a").wanted] == ["lab/a"]


def test_pods_with_one_claim_in_common_and_one_each_have_one_stand_in():
    members = [own for name in "ab" for own in (pod(name, volumes=mounts("data", name)), *bound_claim(name))]
    _, of = stand_ins(*members, *bound_claim("data"))

    assert of("a") is of("b")
    assert [claim.key for claim in of("a").wanted] == ["lab/data", ""]


def test_a_pod_loses_its_stand_in_once_the_run_has_bound_its_claim():
    state, of = stand_ins(*(own for name in "ab" for own in (pod(name, volumes=mounts(name)), storage.claim(name))))
    first, before = state.pods["lab/a"], of("a")

    state.bind(first, 0)
    state.delete(first)
    epoch = state.epoch
    state.create(first)

    assert before is of("b") is not first.template
    assert of("a") is first.template
    assert state.epoch > epoch
