"""The meter keeps running totals. The oracle reads every pod again at each step of a run."""

import random
from collections import Counter, defaultdict

import pytest

from scheduler.model.applications import is_placeholder
from scheduler.model.quantities import to_amounts
from scheduler.model.result import QueueReport
from scheduler.simulation.timeline import gauges
from scheduler.simulation.timeline.loop import Timeline
from scheduler.simulation.timeline.pod_counts import queue_by_label
from tests.support import devices
from tests.support.timelines import GPU, KUBE, SCHEDULERS, VOLCANO, at, node, play, pod, priority


def plain_gauges(state, family):
    placed = [state.pods[key] for key in state.where]
    pending = [pod for pod in state.unbound.values() if not is_placeholder(pod)]
    requests = [pod.template.requests for pod in (*placed, *pending, *state.uncreated_pods)]
    used = state.nodes.mask(lambda node: bool(state.pods_on_node[state.nodes.row[node.name]]))
    found = gauges.node_gauges(state, used, requests)
    if family == KUBE:
        held, wanted = defaultdict(Counter), defaultdict(Counter)
        for table, pods in ((held, placed), (wanted, pending)):
            for member in pods:
                table[queue_by_label(member.template)].update(member.template.demand)
        queues = {
            name: QueueReport(deserved={}, allocated=to_amounts(held[name]), pending=to_amounts(wanted[name]))
            for name in sorted({*held, *wanted})
        }
        found["queue_fairness"] = gauges.queue_fairness(state, queues)
    return found


@pytest.mark.parametrize("family", SCHEDULERS)
@pytest.mark.parametrize("seed", range(3))
def test_the_running_totals_equal_a_count_of_every_pod(family, seed, monkeypatch):
    draw = random.Random(seed)
    nodes = [node(f"n{index}", draw.choice((8, 16)), extra={GPU: draw.choice("248")}) for index in range(4)]
    columns = (range(300), range(50, 400), (1, 1, 2, 3), range(1, 7), (0, 1, 2, 4, 8), ("", "high"), "abc")
    rows = [",".join(str(draw.choice(values)) for values in columns) for _ in range(20)]
    trace = "\n".join(["arrival,duration,pods,cpu,gpu,priority_class,namespace", *rows])
    step, checked = Timeline._step, []

    def check_and_step(timeline, time):
        if time > timeline.clock.now:
            expected, found = plain_gauges(timeline.state, family), timeline.meter.gauges()
            assert {name: found.get(name) for name in expected} == expected
            assert timeline.meter.has_uncreated_pods() == bool(timeline.state.uncreated_pods)
            checked.append(bool(timeline.state.uncreated_pods))
        step(timeline, time)

    monkeypatch.setattr(Timeline, "_step", check_and_step)
    events = at(100, drain="n0"), at(150, fail="n1"), at(250, uncordon="n0"), at(600, recover="n1")
    play([*nodes, priority("high", 10)], *events, family=family, trace=trace, until="30m")

    assert len(checked) > 20
    assert any(checked) == (family == VOLCANO)


def test_a_job_that_only_joins_the_backlog_costs_no_reading_of_the_nodes(monkeypatch):
    read, readings = gauges.NodeGauges.read, []
    monkeypatch.setattr(gauges.NodeGauges, "read", lambda *inputs: readings.append(1) or read(*inputs))
    trace = "\n".join(["arrival,duration,gpu", *(f"{arrival},1h,1" for arrival in range(30))])

    play([node("a", extra={GPU: "1"})], trace=trace, until="1m")

    # One is for the mean, and one for the result's metrics.
    assert len(readings) == 2


def test_a_pod_that_leaves_takes_away_what_it_was_counted_as_asking_for():
    objects = [node("a"), devices.device_class(), devices.resource_slice("a", 3), devices.claim_template("one")]
    objects += [pod("small", **devices.from_template("one")), pod("early", **devices.from_template("all"))]
    # `early` is counted as asking for no GPU, since its template comes later.
    template = devices.claim_template("all", devices.exactly(3))
    events = at(10, submit=[template]), at(10, delete="lab/early"), at(100, finish="lab/small")

    result = play(objects, *events)

    # `small` is then the only pod, and the two free GPUs would hold another like it.
    assert result.metrics["gpus_stranded"] == 0
