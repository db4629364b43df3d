import random

import pytest

import scheduler
from scheduler import InputError, compare
from scheduler.analysis.compare.comparison import judge
from scheduler.analysis.compare.differences import critical_t, differences
from scheduler.analysis.sampling import RESHUFFLE, SampleRequest, StudyInputs
from tests.scheduler.analysis.cases import PACKING, STOCK, scatter
from tests.support import samples
from tests.support.builders import ZONE, cluster, kube, node, pod

KUBE = scheduler.default_setup("kube-scheduler")


@pytest.mark.parametrize(
    ("risk", "freedom", "expected"),
    [(0.05, 1, 12.706), (0.05, 2, 4.303), (0.05, 9, 2.262), (0.01, 19, 2.861), (0.001, 30, 3.646), (0.05, 999, 1.962)],
)
def test_critical_values_are_those_of_the_tables(risk, freedom, expected):
    assert critical_t(risk, freedom) == pytest.approx(expected, abs=0.001)


def figures(**columns):
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


@pytest.mark.parametrize(
    ("a", "b", "verdict"),
    [
        pytest.param([9, 9, 9, 9], [6, 6, 6, 6], "better", id="no-noise"),
        pytest.param([10, 50, 90, 30], [13, 52, 93, 33], "worse", id="pairing-removes-what-seeds-share"),
        pytest.param([9, 9, 9, 9], [0, 14, 2, 12], "same", id="within-the-noise"),
        pytest.param([1000] * 4, [998] * 4, "same", id="real-but-too-small-to-matter"),
    ],
)
def test_verdicts(a, b, verdict):
    assert differences(figures(pods_pending=a), figures(pods_pending=b))["pods_pending"].verdict == verdict


def test_the_interval_widens_with_the_number_of_metrics_that_differ():
    # The changes have a mean of 4 and a standard error of 1. With 4 degrees of freedom t is 2.776 alone, 4.604 among 5.
    zeros, changes = [0] * 5, [1, 3, 4, 5, 7]
    names = ("pods_pending", "evictions", "nodes_used", "gpus_stranded", "gangs_pending")
    a = figures(**dict.fromkeys(names, zeros))

    alone = differences(a, figures(**dict.fromkeys(names, zeros) | {"evictions": changes}))["evictions"]
    among = differences(a, figures(**dict.fromkeys(names, changes)))["evictions"]

    assert (alone.verdict, alone.low) == ("worse", pytest.approx(4 - 2.776, abs=0.001))
    assert (among.verdict, among.low, among.is_undecided) == ("same", pytest.approx(4 - 4.604, abs=0.001), True)


def test_a_config_is_the_same_as_itself_on_other_seeds_in_90_of_100_trials():
    """Pods of a few sizes on equal nodes, with no score to tell those apart, so that ties decide most metrics."""
    chance = random.Random(1)
    nodes = [node(f"n{n}", cpu=8, gpu=4, labels={ZONE: f"z{n % 2}"}) for n in range(6)]
    sizes = [(1, 1), (3, 0), (2, 2), (1, 1), (4, 0), (2, 4)]
    pods = [pod(f"p{n:02}", sizes[n % 6][0], gpu=sizes[n % 6][1], at=n, labels={"app": f"a{n % 6}"}) for n in range(15)]
    subject, setup = (
        StudyInputs(cluster(nodes, pods)),
        kube(plugins={"score": {"disabled": [{"name": "*"}], "enabled": [{"name": "ImageLocality"}]}}),
    )
    pool = [subject.sample(SampleRequest(setup, seed, with_homes=True)) for seed in range(300)]

    trials = [judge(subject, drawn[:20], drawn[20:]) for drawn in (chance.sample(pool, 40) for _ in range(100))]

    assert sum(len({sample.metrics[name] for sample in pool}) > 1 for name in pool[0].metrics) >= 8
    assert sum(not trial.named("better") and not trial.named("worse") for trial in trials) >= 90
    assert sum(not trial.moved and bool(trial.moved_by_ties) for trial in trials) >= 90


def test_packing_is_better_for_the_gang_and_worse_for_spread():
    found = compare(scatter(), STOCK, PACKING, seeds=5)

    pending = found.metrics["pods_pending"]
    assert (pending.a, pending.b, pending.verdict) == (3, 0, "better")
    assert {"gangs_pending", "gpu_allocated", "gpus_stranded"} < set(found.named("better"))
    assert "busiest_node_share" in found.named("worse")
    # Of 2 on each of four nodes, 6 join the other two.
    assert (found.moved, found.moved_by_ties) == ({"lab/a-serve": 6, "lab/b-train": 3}, {})


def test_a_move_between_kinds_of_node_shows_though_ties_pick_the_node():
    nodes = [
        node(f"{name}-{n}", cpu, memory=f"{cpu}Gi") for name, cpu in (("small", 2), ("large", 16)) for n in range(30)
    ]
    snapshot = cluster(nodes, pod("lone", 1, memory="1Gi"))

    found = compare(snapshot, samples.setup(samples.SPREAD), samples.setup(samples.PACK), seeds=10)

    assert found.moved == found.moved_by_ties == {"lab/lone": 1}


def test_notes_say_what_the_figures_do_not():
    running = cluster(node("a"), pod("p", on="a"))

    notes = compare(running, KUBE, KUBE, scenario=scheduler.Scenario(afresh="all"), seeds=2).notes

    assert RESHUFFLE in notes
    assert [note for note in notes if "No pod waits" in note]
    assert [note for note in notes if "only 2 seeds" in note]


@pytest.mark.parametrize(
    ("options", "message"),
    [({"seeds": 1}, "at least 2"), ({"seeds": 1001}, "1,000 seeds"), ({"metrics": ["pod_pending"]}, "pods_pending")],
)
def test_refusals(options, message):
    with pytest.raises(InputError, match=message):
        compare(cluster(node("a")), KUBE, KUBE, **options)
