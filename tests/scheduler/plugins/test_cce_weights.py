"""For each weight that CCE documents, a pod that lands elsewhere when that weight alone changes."""

from dataclasses import dataclass, field

import pytest
import yaml

from scheduler import Document, Setup, simulate
from scheduler.model.cluster import Cluster, PodGroup
from scheduler.model.nodes import HOSTNAME, Taint, Usage
from scheduler.model.numa import POLICY_ANNOTATION
from scheduler.model.pods import GROUP_ANNOTATION
from scheduler.model.selectors import (
    NodeAffinity,
    NodeSelectorTerm,
    PodAffinityTerm,
    Requirement,
    Selector,
    SpreadConstraint,
)
from tests.support.builders import GI, MI, bound_pods, container, model_node, model_pod, numatopology, template

WEB = {"app": "web"}
SIZE = {"cpu": 2, "memory": 4 * GI}
CONFIG = {
    "actions": "allocate, backfill",
    "metrics": {"type": "prometheus_adaptor"},
    "tiers": [{"plugins": [{"name": "gang"}, {"name": "predicates"}]}],
}


@dataclass
class Case:
    """Node `empty` is empty, and `half` is half full. So for the pod:

    | Score, at its default weight | empty | half |
    |------------------------------|-------|------|
    | binpack, 10                  | 250   | 750  |
    | leastrequested, 1            | 75    | 25   |
    | mostrequested, were it 1     | 25    | 75   |

    `half` leads by 450 and all else is level, until a case adds a reason to prefer `empty`.
    """

    plugin: str
    key: str
    half_wins: int
    empty_wins: int
    empty: dict = field(default_factory=dict)
    half: dict = field(default_factory=dict)
    incoming: dict = field(default_factory=dict)
    resident: dict = field(default_factory=dict)
    resident_size: dict = field(default_factory=lambda: {"cpu": 4, "memory": 8 * GI})
    cluster: dict = field(default_factory=dict)


ON_EMPTY = NodeSelectorTerm((Requirement(HOSTNAME, "In", ("empty",)),))
POOL = {"pool": "yearly"}
CASES = [
    Case("binpack", "binpack.weight", 10, 0),
    Case("nodeorder", "leastrequested.weight", 1, 11),
    # A pool worth 500 puts `empty` ahead by 50, which mostrequested's 2 * 50 overturns.
    Case("nodeorder", "mostrequested.weight", 2, 0, empty={"labels": POOL}),
    # With 6 cores and no memory taken, `half` leads by 375 - 38 and has balance 62 against 100.
    Case("nodeorder", "balancedresource.weight", 1, 10, resident_size={"cpu": 6, "memory": 0}),
    Case("nodeorder", "nodeaffinity.weight", 2, 5, incoming={"node_affinity": NodeAffinity(None, ((1, ON_EMPTY),))}),
    Case(
        "nodeorder",
        "podaffinity.weight",
        2,
        5,
        resident={"labels": WEB},
        incoming={"preferred": (PodAffinityTerm(HOSTNAME, Selector.of(WEB), ("default",), weight=-1),)},
    ),
    Case("nodeorder", "tainttoleration.weight", 3, 5, half={"taints": (Taint("old", "PreferNoSchedule"),)}),
    Case("nodeorder", "imagelocality.weight", 1, 5, empty={"images": {"train:1": 2000 * MI}}),
    # The Service brings default spreading too, which takes 2 * 33 from the lead.
    Case(
        "nodeorder",
        "selectorspread.weight",
        0,
        5,
        resident={"labels": WEB},
        incoming={"labels": WEB},
        cluster={"services": {("default", "app", "web"): [Selector.of(WEB)]}},
    ),
    Case(
        "nodeorder",
        "podtopologyspread.weight",
        2,
        5,
        resident={"labels": WEB},
        incoming={"labels": WEB, "spread": (SpreadConstraint(HOSTNAME, 1, False, Selector.of(WEB)),)},
    ),
    # One cell against two scores 50 against 0.
    Case(
        "numa-aware",
        "weight",
        1,
        10,
        incoming={"qos": "Guaranteed", "annotations": {POLICY_ANNOTATION: "best-effort"}},
        cluster={
            "manifests": {
                "Numatopology": [
                    numatopology("empty", "best-effort", (4, 4)),
                    numatopology("half", "best-effort", (1, 1)),
                ]
            }
        },
    ),
    Case("usage", "usage.weight", 5, 10, empty={"usage": Usage(0.1, 0.1)}, half={"usage": Usage(0.6, 0.6)}),
    Case("nodepoolaffinity", "nodepoolaffinity.weight", 4, 10000, empty={"labels": POOL}),
]


def winner(case, weight):
    arguments = {name: {} for name in ("binpack", "nodeorder", "numa-aware", "usage")}
    arguments["nodepoolaffinity"] = {"nodepoolaffinity.label": "pool=yearly", "nodepoolaffinity.weight": 5}
    arguments[case.plugin][case.key] = weight
    tier = {"plugins": [{"name": name, "arguments": values} for name, values in arguments.items()]}
    text = yaml.safe_dump({**CONFIG, "tiers": [*CONFIG["tiers"], tier]})
    incoming = template(containers=(container(SIZE, image="train:1"),), scheduler="volcano", **case.incoming)
    cluster = Cluster(
        nodes=[model_node("empty", **case.empty), model_node("half", **case.half)],
        pods=[
            *bound_pods(template(case.resident_size, **case.resident), half=1),
            model_pod("incoming", incoming, annotations={GROUP_ANNOTATION: "job"}),
        ],
        groups=[PodGroup(key="default/job", min_member=1)],
        **case.cluster,
    )
    setup = Setup(documents=(Document("config.yaml", text),), scheduler="volcano", flavour="cce")
    (found,) = {simulate(cluster, setup, seed=seed).result.placements["default/incoming"] for seed in range(4)}
    return found


@pytest.mark.parametrize("case", CASES, ids=lambda case: f"{case.plugin}:{case.key}")
def test_one_weight_moves_the_pod(case):
    assert winner(case, case.half_wins) == "half"
    assert winner(case, case.empty_wins) == "empty"
