"""The two YuniKorn examples, as they ship and under other names and sizes."""

import io

import pytest

import scheduler
from console.examples.catalogue import examples
from tests.support.timelines import times

TIMEOUT, RESTART = 900, 120
RENAMINGS = {
    "misspelled-task-group": {
        "sleep-groupxxx": "wrokers",
        "sleep-group": "workers",
        "sleep": "render",
        "worker-": "host-",
        ": 5": ": 3",
        "2000M": "1Gi",
    },
    "doomed-asks": {
        "etl": "report",
        "parallelism: 48": "parallelism: 21",
        "count: 19": "count: 7",
        "dedicated": "team",
        "replicas: 60": "replicas: 25",
    },
}


@pytest.fixture(params=[False, True], ids=["as-shipped", "renamed"])
def run(request):
    def run_example(slug, cure=None):
        example = examples()[slug]
        example = example if cure is None else example.cured(example.cures[cure])
        texts = [example.text_of(example.manifests[0]), example.scenario_text]
        for old, new in RENAMINGS[slug].items() if request.param else ():
            texts = [text.replace(old, new) for text in texts]
        cluster = scheduler.load(scheduler.read([scheduler.Source("cluster.yaml", io.BytesIO(texts[0].encode()))]))
        return scheduler.simulate(cluster, example.setup, scenario=scheduler.read_scenario(texts[1])).result

    return run_example


def starts(result):
    return {event.at for event in result.events if event.kind == "placed" and "/tg-" not in event.pod}


def codes(result):
    return {finding.code for finding in result.findings}


def test_before_1_0_a_restart_strands_the_pods_of_a_misspelled_group(run):
    result = run("misspelled-task-group")

    assert set(times(result, "placeholder-timeout")) == {RESTART + TIMEOUT}
    assert set(result.placements.values()) == {None}
    assert result.metrics["memory_allocated"] == 0
    assert "task-group-mismatch" in codes(result)


@pytest.mark.parametrize(
    ("cure", "start", "factor"),
    [
        pytest.param(0, 0, 1, id="the-right-name"),
        pytest.param(1, TIMEOUT, 1, id="1.0-waits-for-the-timeout"),
        pytest.param(2, 0, 2, id="1.1-holds-twice-the-room"),
    ],
)
def test_the_cures_of_a_misspelled_group(run, cure, start, factor):
    result = run("misspelled-task-group", cure)

    assert (starts(result), result.pending) == ({start}, {})
    assert max(result.history.usage["root.sandbox"].amounts["pods"]) == factor * len(result.placements)
    assert ("task-group-mismatch" in codes(result)) == bool(cure)


@pytest.mark.parametrize("cure", [0, 1], ids=["backoff", "at-once"])
def test_skipping_doomed_asks_saves_attempts_and_starves_one_that_would_fit(run, cure):
    trouble, cured = run("doomed-asks"), run("doomed-asks", cure)

    [spark] = trouble.jobs.keys() - {"shop/api"}
    doomed, nodes = len(trouble.pending), len(trouble.nodes)
    assert trouble.jobs[spark].attempts > doomed * nodes > cured.jobs[spark].attempts
    assert cured.pending.keys() - trouble.pending.keys() == {f"{spark}-exec-small"}
    assert cured.jobs["shop/api"].placed == trouble.jobs["shop/api"].placed > 0
    assert "repeated-failed-asks" in codes(trouble) - codes(cured)
