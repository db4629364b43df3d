"""What a result works out once for each template, against working it out for each pod."""

from collections import defaultdict

import pytest

from scheduler.framework.scheduler import Options
from scheduler.model.applications import is_placeholder, placeholder_workload
from scheduler.model.pods import workload_name
from scheduler.simulation import simulation
from scheduler.simulation.inputs import prepare_run
from tests.support.mixed_clusters import mixed_cluster
from tests.support.timelines import SCHEDULERS, inputs, pod


@pytest.mark.parametrize("family", SCHEDULERS)
@pytest.mark.parametrize("seed", range(4))
def test_each_pod_is_listed_under_its_own_workload(seed, family, monkeypatch):
    objects, fields = mixed_cluster(seed, family)
    bare = [pod(name, family=family) for name in ("first", "second")]
    cluster, setup, scenario = inputs([*objects, *bare], family=family, **fields)
    prepared, config, demand = prepare_run(cluster, setup, scenario)
    run, named = simulation.Simulation(prepared, config, scenario, Options(demand=demand)), []
    monkeypatch.setattr(simulation, "workload_name", lambda each: named.append(each) or workload_name(each))
    run.run()

    result = run.result()

    known = (*prepared.pods, *prepared.uncreated_pods, *run.state.created.values(), *run.state.pods.values())
    pods, expected = {each.key: each for each in (*known, *run.state.uncreated_pods)}, defaultdict(list)
    for each in map(pods.get, result.placements):
        expected[placeholder_workload(each) if is_placeholder(each) else workload_name(each)].append(each.key)
    assert list(result.workloads.items()) == list(expected.items())
    assert len(named) < len(result.placements)
