import json
import shutil
from pathlib import Path

import pytest
import yaml

from console.cli import main, studies
from tests.scheduler.analysis.cases import PACKING, SCATTER, workload
from tests.support.builders import node, queue

STOCK = "snapshot.json.gz --config config.yaml"


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """Run a command beside the scattered cluster's files and `packing.yaml`, for its status, output and errors."""
    shutil.copytree(SCATTER, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    Path("packing.yaml").write_text(PACKING.documents[0].text)

    def run(line, **files):
        for name, content in files.items():
            Path(name.replace("_", ".")).write_text(content if isinstance(content, str) else yaml.safe_dump(content))
        status, out, err = main(line.split()), *capsys.readouterr()
        return status, json.loads(out) if "--json" in line else out, err

    return run


def test_compare_prints_verdicts_and_moves(run):
    status, found, _ = run(f"compare {STOCK} --against packing.yaml --seeds 4 --json")

    assert status == 0
    assert found["metrics"]["pods_pending"].items() >= {"a": 3, "b": 0, "verdict": "better"}.items()
    assert found["moved"] == {"lab/a-serve": 6, "lab/b-train": 3}


@pytest.mark.parametrize(
    ("options", "status"),
    [
        ("--config packing.yaml --against config.yaml", 1),
        ("--config config.yaml --against config.yaml", 0),
        ("--config config.yaml --against packing.yaml --metric pods_pending --metric gpu_allocated", 0),
    ],
)
def test_compare_fails_on_a_regression(run, options, status):
    assert run(f"compare snapshot.json.gz {options} --seeds 3 --fail-on-regression")[0] == status


def test_several_processes_give_the_answer_of_one(run, monkeypatch):
    monkeypatch.setattr(studies, "_MIN_PARALLEL_SECONDS", 0)
    line = f"compare {STOCK} --against packing.yaml --seeds 3 --json --jobs"

    assert run(f"{line} 2") == run(f"{line} 1")


def test_capacity_counts_a_files_workload(run):
    status, found, _ = run(f"capacity {STOCK} --workload job.yaml --json", job_yaml=workload("VolcanoJob", gpus=4))

    # Each node has 6 GPUs free.
    assert (status, found["fits"]) == (0, 4)
    assert "nvidia.com/gpu runs out first" in found["message"]


@pytest.mark.parametrize(
    ("question", "words"),
    [
        ("--workload lab/a-serve", "3 more copies fit, of 8 pods each."),
        ("--nodes-like node.yaml", "would place every pending pod"),
        ("--spare-nodes", "3 of 4 nodes could go"),
        ("--make-room lab/b-train", "lab/a-serve (8 pods): from gpu-0, gpu-1, gpu-2, gpu-3 to"),
    ],
)
def test_capacity_reports_to_a_person(run, question, words):
    assert words in run(f"capacity {STOCK} {question}", node_yaml=node("big", cpu=64, memory="512Gi", gpu=32))[1]


def test_tune_writes_a_config_that_places_every_pod(run):
    line = "tune snapshot.json.gz --config queue.yaml --config config.yaml --objective pods_pending --trials 3"

    status, found, _ = run(f"{line} --check-seeds 4 --out best.yaml --json", queue_yaml=queue("default"))

    assert (status, found["before"], found["after"]) == (0, 3, 0)
    assert Path("best.yaml").read_text().startswith(Path("config.yaml").read_text())
    assert run("simulate snapshot.json.gz --config best.yaml --json")[1]["pending"] == {}


def test_tune_writes_the_given_config_if_none_is_better(run):
    line = (
        "tune snapshot.json.gz --config packing.yaml --objective pods_pending --trials 2 --check-seeds 2 --out o.yaml"
    )

    assert run(line)[1].startswith("Nothing better was found")
    assert Path("o.yaml").read_text() == Path("packing.yaml").read_text()


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("compare --against missing.yaml", "missing.yaml: it cannot be read"),
        ("compare --against packing.yaml --seeds 5000", "limit of 1,000 seeds"),
        ("compare --against packing.yaml --scenario bad.yaml", "bad.yaml: remove_nodes: the snapshot has no node"),
        ("capacity --workload missing.yaml", "missing.yaml: it cannot be read"),
        ("capacity --workload bad.yaml", "bad.yaml: it should hold only manifests"),
        ("capacity --workload other.yaml", "other.yaml: schedulerName: its pods are for other"),
        ("capacity --nodes-like other.yaml", "other.yaml: give one Node"),
        ("tune --objective gpus_allocated", "did you mean gpu_allocated"),
        ("tune --objective makespan", "timed events"),
        ("tune --objective nodes_used --trials 10001", "limit of 10,000 trials"),
        ("tune --objective nodes_used --only binpack.wieght", "binpack.weight"),
        ("tune --objective nodes_used --out nowhere/best.yaml", "nowhere/best.yaml: it cannot be written"),
    ],
)
def test_bad_input(run, line, message):
    status, _, err = run(f"{line} {STOCK}", bad_yaml="remove_nodes: [nope]", other_yaml=workload(scheduler="other"))

    assert status == 2
    assert message in err
