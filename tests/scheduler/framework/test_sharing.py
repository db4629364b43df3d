"""What templates share, and what caches keep from cycle to cycle, changes no result."""

import pytest

import scheduler
from scheduler.formats.objects.templates import replace_template
from scheduler.framework import fits, interface, ranking, sampling
from scheduler.model.columns import ARRAYS
from scheduler.model.index import TemplateIndex
from scheduler.model.state import State
from scheduler.model.tally import Tally
from scheduler.plugins.interpodaffinity import InterPodAffinityFilter
from scheduler.plugins.noderesources import NodeResourcesFit
from tests.support.builders import apart, cluster, kube_object, node, pod
from tests.support.calls import count_calls
from tests.support.labelled_clusters import labelled_run
from tests.support.timelines import KUBE, SCHEDULERS


def outcome(given, family, scenario=None):
    result = scheduler.simulate(given, scheduler.default_setup(family), scenario=scenario).result
    result.seconds = {}
    return result


def share_nothing(monkeypatch):
    add, open_cycle = TemplateIndex.add, State.open_cycle
    monkeypatch.setattr(TemplateIndex, "may_use_dra", lambda *_: True)
    monkeypatch.setattr(TemplateIndex, "add", lambda *given: add(*given) or True)
    monkeypatch.setattr(State, "open_cycle", lambda state: (open_cycle(state), state.invalidate()))
    monkeypatch.setattr(Tally, "shared", lambda state, _, weights, *where: Tally(state, weights(), *where))
    monkeypatch.setattr(interface, "FLOATS", ARRAYS)
    monkeypatch.setattr(ranking, "_LONG_RUN", 0)
    monkeypatch.setattr(ranking, "FEW_STEPS", 0)
    monkeypatch.setattr(fits, "FEW_STEPS", 0)


@pytest.mark.parametrize("family", SCHEDULERS)
@pytest.mark.parametrize("seed", range(12))
def test_a_run_that_shares_nothing_has_the_same_result(seed, family, monkeypatch):
    given, scenario = labelled_run(seed, family)
    calls = count_calls(monkeypatch, InterPodAffinityFilter, "checks")
    shared, few = outcome(given, family, scenario), calls["checks"]
    share_nothing(monkeypatch)
    calls.clear()

    assert outcome(given, family, scenario) == shared
    assert calls["checks"] >= few > 0


@pytest.mark.parametrize("seed", range(4))
def test_scoring_only_the_sampled_nodes_changes_no_result(seed, monkeypatch):
    monkeypatch.setattr(
        sampling.Sampler, "take", lambda self, rows, _, nodes, take=sampling.Sampler.take: take(self, rows, 5, nodes)
    )
    given, scenario = labelled_run(seed, KUBE, nodes=30, workloads=14)
    calls = count_calls(monkeypatch, ranking._Sums, "_of_sample")
    sampled = outcome(given, KUBE, scenario)
    share_nothing(monkeypatch)

    assert calls["_of_sample"]
    assert outcome(given, KUBE, scenario) == sampled


def test_pods_that_differ_in_a_label_that_no_selector_reads_are_filtered_as_one(monkeypatch):
    pods = [pod(f"db-{i}", labels={"app": "db", "index": str(i)}, affinity=apart({"app": "db"})) for i in range(20)]
    calls = count_calls(monkeypatch, InterPodAffinityFilter, "checks")

    result = outcome(cluster([node(f"n{i}") for i in range(20)], pods), KUBE)

    assert len(set(result.placements.values())) == 20
    assert calls["checks"] == 1


def test_tenants_share_the_resource_filter_and_try_only_their_own_namespace():
    pods = [pod("web", labels={"app": "web"}, meta={"namespace": f"team-{i}"}) for i in range(20)]
    services = [
        kube_object("v1", "Service", "web", namespace=f"team-{i}", spec={"selector": {"app": "web"}}) for i in range(20)
    ]
    given = cluster(node("n0"), pods, services)
    state = State(given, given.nodes)
    fit_of = fits.Fits(state, {"fit": {"fit": NodeResourcesFit()}})
    first = given.pods[0].template

    assert len({id(fit_of(own.template)) for own in given.pods}) == 1
    assert state.templates.selected(given.default_selector(first), [first.namespace]) == [first]


def test_a_filter_that_does_not_say_what_it_reads_sees_each_template_whole():
    class ByIndex:
        def checks(self, pod, state):
            yield interface.fixed_check("another index", state.nodes.node_domains.having([pod.labels["index"]]))

    given = cluster(node("0"), node("1"), [pod(f"db-{i}", labels={"index": str(i)}) for i in range(2)])
    fit_of = fits.Fits(State(given, given.nodes), {"own": {"own": ByIndex()}})

    assert [fit_of(own.template).rows().tolist() for own in given.pods] == [[0], [1]]


def test_equal_templates_are_one_object_however_they_were_made():
    first, second, larger = (own.template for own in cluster(pod("a"), pod("b", labels={"x": "1"}), pod("c", 2)).pods)

    assert replace_template(first, labels={"x": "1"}) is second
    assert replace_template(larger, containers=first.containers) is first
    assert first.base is second.base is not larger.base
    assert replace_template(first, containers=larger.containers).requests == larger.requests
