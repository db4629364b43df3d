import gc
import gzip
import json
import subprocess
import sys

import pytest

import scheduler
from console.cli import main
from tests.support.builders import deployment, kube_object, node, pod_manifest, pod_spec

KUBE = "apiVersion: kubescheduler.config.k8s.io/v1\nkind: KubeSchedulerConfiguration\n"
OBJECTS = [
    node("small", cpu=1),
    node("large", cpu=8),
    pod_manifest("fits", pod_spec({"cpu": 2})),
    pod_manifest("huge", pod_spec({"cpu": 9})),
]


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """Run a command among `dump.json`, `kube.yaml` and the files given, for its status, output and errors."""
    monkeypatch.chdir(tmp_path)

    def run(line, **files):
        for name, content in {"dump_json": OBJECTS, "kube_yaml": KUBE, **files}.items():
            (tmp_path / name.replace("_", ".")).write_text(content if isinstance(content, str) else json.dumps(content))
        return main(line.split()), *capsys.readouterr()

    return run


def test_simulate_prints_a_result(run):
    status, out, _ = run("simulate dump.json --config kube.yaml --json")
    result = json.loads(out)

    assert (status, result["placements"]) == (0, {"lab/fits": "large", "lab/huge": None})
    assert result["seconds"].keys() == {"load", "schedule"}


def test_simulate_reports_to_a_person(run):
    _, out, _ = run("simulate dump.json --config kube.yaml")

    assert "1 pod placed, 1 pending" in out
    assert "lab/huge: 0/2 nodes are available: 2 Insufficient cpu." in out


def test_the_config_may_come_from_the_snapshot(run):
    config = kube_object("v1", "ConfigMap", "scheduler", data={"config.yaml": KUBE})

    status, out, _ = run("simulate dump.json map.json --json", map_json=config)

    assert (status, json.loads(out)["scheduler"]["name"]) == (0, "kube-scheduler")


def test_a_scenario_adds_workloads(run):
    _, out, _ = run("simulate dump.json --config kube.yaml --scenario s.json --json", s_json=deployment("web", 3))

    assert len(json.loads(out)["placements"]) == 2 + 3


def test_replay(run):
    decisions = [{"pod": "lab/fits", "node": "large"}, {"pod": "lab/huge", "node": None}]
    line = "replay dump.json --config kube.yaml --decisions d.json"

    answers = json.loads(run(f"{line} --json", d_json=decisions)[1])["decisions"]

    assert [list(answer["nodes"]) for answer in answers] == [["large"], []]
    assert "lab/huge: no feasible node" in run(line)[1]


def test_lint_fails_only_on_an_error(run):
    status, out, _ = run("lint --config bad.yaml --json", bad_yaml=KUBE + "profile: []")

    assert (status, json.loads(out)["findings"][0]["code"]) == (1, "config-fatal")
    assert run("lint --config kube.yaml")[0] == 0


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("simulate absent.json --config kube.yaml", "absent.json: it cannot be read"),
        ("simulate . --config kube.yaml", ".: it cannot be read"),
        ("simulate odd.json --config kube.yaml", "odd.json: this has no kind"),
        (
            "simulate dump.json --config kube.yaml --scenario odd.json",
            "odd.json: remove_nodes: the snapshot has no node",
        ),
        ("simulate dump.json --config kube.yaml --prefer odd.json", "odd.json: [...]: expected text"),
        ("simulate dump.json --config kube.yaml --inflate 1.3", "inflate: it needs nodes with GPUs"),
        ("replay dump.json --config kube.yaml --decisions odd.json", "odd.json: expected a list"),
    ],
)
def test_bad_input(run, line, message):
    status, out, err = run(line, odd_json={"remove_nodes": ["x"]})

    assert (status, out) == (2, "")
    assert err.startswith(f"weighbridge: {message}")


def test_a_fault_of_our_own_has_its_own_status(run, monkeypatch):
    monkeypatch.setattr("console.cli.inputs.load_parsed", lambda objects: 1 / 0)

    assert run("simulate dump.json --config kube.yaml")[0] == 3


def test_a_command_leaves_nothing_hidden_from_the_garbage_collector(run):
    assert run("simulate dump.json --config kube.yaml")[0] == 0
    assert gc.get_freeze_count() == 0


def test_simulate_reads_standard_input_and_loads_no_django():
    program = "import sys; from console.cli import main; sys.exit(main() or 'django' in sys.modules)"
    command = [sys.executable, "-c", program, "simulate", "-", "--scheduler", "kube-scheduler"]

    done = subprocess.run(command, input=json.dumps(OBJECTS), capture_output=True, text=True, check=True)

    assert "lab/fits: large" in done.stdout


@pytest.mark.parametrize("name", scheduler.VERSIONS)
def test_a_plain_run_imports_nothing_slow_that_it_does_not_need(name):
    program = "import sys; from console.cli import main; main(); print(*sys.modules, file=sys.stderr)"
    command = [sys.executable, "-c", program, "simulate", "-", "--scheduler", name]
    unneeded = {"numpy.ma", "scheduler.analysis", "scheduler.controllers.registry", "scheduler.scenario.job_traces"}

    done = subprocess.run(command, input=json.dumps(OBJECTS), capture_output=True, text=True, check=True)

    assert "scheduler.simulation.run" in (imported := done.stderr.split())
    assert not unneeded.intersection(imported)


POLICY = "apiVersion: descheduler/v1alpha2\nkind: DeschedulerPolicy\n"


@pytest.mark.parametrize(
    ("line", "content", "cause"),
    [
        ("lint dump.json x.yaml --config kube.yaml", KUBE, "this is a scheduler's config"),
        ("lint dump.json --config kube.yaml --scenario x.yaml", POLICY, "this is a descheduler's policy"),
        ("capacity dump.json --config kube.yaml --workload x.yaml", "afresh: all", "only manifests"),
        ("replay dump.json --config kube.yaml --decisions x.yaml", "[{pod: lab/fits, Node: large}]", "it lacks node"),
        ("lint --config x.yaml", "[" * 100_000, "limit of 100 levels of nesting"),
    ],
    ids=["config", "policy", "scenario", "decision", "nesting"],
)
def test_a_file_that_would_be_ignored_is_refused(run, line, content, cause):
    status, _, errors = run(line, x_yaml=content)

    assert (status, errors.startswith("weighbridge: x.yaml"), cause in errors) == (2, True, True)


def test_an_empty_value_is_not_an_option_left_out(capsys):
    assert main(["simulate", "dump.json", "--scenario", ""]) == 2
    assert "--scenario: it is empty" in capsys.readouterr().err


def test_any_file_may_be_gzipped(run, tmp_path):
    (tmp_path / "kube.gz").write_bytes(gzip.compress(KUBE.encode("utf-16")))
    (tmp_path / "pod.gz").write_bytes(gzip.compress(json.dumps(pod_manifest("more", pod_spec({"cpu": 3}))).encode()))

    _, out, _ = run("capacity dump.json --config kube.gz --workload pod.gz --json")

    assert json.loads(out)["fits"] == (8 - 2) // 3
