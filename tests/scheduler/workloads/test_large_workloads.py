"""A controller does not read all its pods at each event of one."""

import random

import pytest

from scheduler.workloads.stateful_set import StatefulSetController
from scheduler.workloads.training_jobs import KubeflowJobController
from tests.support.timelines import NAMES, SCHEDULERS, at, node, play, priority, spec, thing, times, workload


@pytest.mark.parametrize("family", SCHEDULERS)
@pytest.mark.parametrize("seed", range(4))
def test_a_stateful_set_acts_as_if_it_checked_every_pod_each_time(family, seed, monkeypatch):
    draw, named = random.Random(seed), {"schedulerName": NAMES[family]}
    database = workload("StatefulSet", "db", 8, {"minReadySeconds": draw.choice((0, 7))}, **named)
    urgent = workload("Job", "urgent", 2, cpu=3, priorityClassName="high", **named)
    troubles = [{"fail": "n0"}, {"recover": "n0"}, {"drain": "n1"}, {"delete": "lab/db-1"}, {"finish": "lab/db-0"}]
    troubles += [{"submit": [urgent], "duration": "40s"}, {"scale": {"lab/db": draw.randint(2, 10)}}]
    events = [at(0, submit=[database]), *(at(draw.randint(40, 200), **own) for own in draw.sample(troubles, 6))]
    objects = [*(node(f"n{index}") for index in range(3)), priority("high", 10)]
    sync, skipped = StatefulSetController._sync, []

    def from_the_first(controller):
        skipped.append(controller._checked)
        controller._checked, controller._keys = 0, set()
        sync(controller)

    found = play(objects, *events, family=family, startup="10s", until="20m")
    monkeypatch.setattr(StatefulSetController, "_sync", from_the_first)

    assert found.events == play(objects, *events, family=family, startup="10s", until="20m").events
    assert any(skipped)


def test_a_stateful_set_that_starts_in_order_checks_each_pod_once(monkeypatch):
    check, checked = StatefulSetController._is_available, []
    monkeypatch.setattr(StatefulSetController, "_is_available", lambda *inputs: checked.append(1) or check(*inputs))

    result = play([node("a", 50)], at(0, submit=[workload("StatefulSet", "db", 50)]))

    assert len(times(result, "placed")) == len(checked) == 50


def test_a_job_of_workers_reads_a_few_as_each_ends(monkeypatch):
    workers = {"Worker": {"replicas": 50, "template": {"spec": spec()}}}
    job = thing("kubeflow.org/v1", "PyTorchJob", "train", spec={"pytorchReplicaSpecs": workers})
    of_type, read = KubeflowJobController._of_type, []

    def counted(*inputs, **options):
        return (read.append(pod) or pod for pod in of_type(*inputs, **options))

    monkeypatch.setattr(KubeflowJobController, "_of_type", counted)
    result = play([node("a", 50)], at(0, submit=[job], duration="1m"))

    assert (times(result, "finished"), times(result, "job-finished")) == ([60] * 50, [60])
    assert len(read) <= 7 * 50
