"""Which nodes reach a volume, and where a StorageClass can provision one."""

from collections import defaultdict
from collections.abc import Iterable

import numpy as np

from scheduler.model.cluster import Cluster
from scheduler.model.columns import Mask, Nodes, Rows, Vector
from scheduler.model.nodes import HOSTNAME, REGION, ZONE
from scheduler.model.selectors import NodeSelectorTerm, Requirement
from scheduler.model.storage import StorageCapacity, StorageClass

# The topology labels of a volume, each with the label that a node may carry instead.
TOPOLOGY_LABELS = {
    ZONE: ZONE,
    REGION: REGION,
    "failure-domain.beta.kubernetes.io/zone": ZONE,
    "failure-domain.beta.kubernetes.io/region": REGION,
}
# Provisioners that are no CSI drivers, and make a directory on the node.
_NODE_LOCAL = ("rancher.io/local-path", "openebs.io/local")


def rows_with(nodes: Nodes, requirements: tuple[Requirement, ...]) -> list[int]:
    """The nodes whose labels pass. Local volumes each name another node, so the cost must not grow with the nodes."""
    listed = [requirement for requirement in requirements if requirement.operator == "In"]
    postings = ([_rows_by_value(nodes, rule.key).get(value, []) for value in set(rule.values)] for rule in listed)
    fewest = min(postings, key=lambda lists: sum(map(len, lists))) if listed else [list(range(len(nodes)))]
    rows = [row for posting in fewest for row in posting]
    if len(requirements) == len(listed) == 1:
        return rows
    return [row for row in rows if all(rule.accepts(nodes.list[row].labels.get(rule.key)) for rule in requirements)]


def rows_reaching(nodes: Nodes, terms: tuple[NodeSelectorTerm, ...] | None) -> Iterable[int]:
    """As in `CheckNodeAffinity`, which sees only a node's labels, so that `matchFields` exclude no node."""
    if terms is None:
        return range(len(nodes))
    return {row for term in terms if term.labels or term.fields for row in rows_with(nodes, term.labels)}


def local_rows(nodes: Nodes, terms: tuple[NodeSelectorTerm, ...] | None) -> list[int] | None:
    """`rows_reaching` for a local volume, which names one value of a label that differs on each node. Else None."""
    if terms and len(terms) == 1 and len(rules := terms[0].labels) == 1:
        rule = rules[0]
        if rule.operator == "In" and len(rule.values) == 1 and (domains := nodes.domains(rule.key)).are_nodes:
            return [domains.code_of[rule.values[0]]] if rule.values[0] in domains.code_of else []
    return None


def nodes_reaching(nodes: Nodes, terms: tuple[NodeSelectorTerm, ...] | None) -> Mask:
    if terms is None:
        return nodes.everywhere
    # The masks of local volumes are too many to keep.
    if (rows := local_rows(nodes, terms)) is not None:
        return nodes.at_rows(rows)
    return nodes.memo(("volume", terms), lambda: nodes.at_rows(list(rows_reaching(nodes, terms))))


def _rows_by_value(nodes: Nodes, key: str) -> dict[str | None, list[int]]:
    def index() -> dict[str | None, list[int]]:
        rows = defaultdict(list)
        for row, node in enumerate(nodes.list):
            rows[node.labels.get(key)].append(row)
        return rows

    return nodes.memo(("rows by value", key), index)


class ReportedCapacity:
    """For each node, the CSIStorageCapacity of one class that allows the largest volume there."""

    def __init__(self, nodes: Nodes, capacities: Iterable[StorageCapacity]) -> None:
        self.reports = sorted(capacities, key=lambda report: report.largest_volume or 0)
        self.report_at: Rows = np.full(len(nodes), -1, np.intp)
        for number, report in enumerate(self.reports):
            if report.nodes is not None and report.largest_volume is not None:
                self.report_at[rows_with(nodes, report.nodes.requirements)] = number
        largest = [*(report.largest_volume or 0 for report in self.reports), -1]
        self.largest_volume: Vector = np.array(largest, float)[self.report_at]
        """-1 on a node that has no report."""
        self.capacity: Vector = np.array([*(report.capacity or 0 for report in self.reports), 0], float)[self.report_at]


def topology_keys(storage_class: StorageClass, cluster: Cluster) -> frozenset[str] | None:
    """The node labels to which the class ties a new volume, or None if the snapshot does not tell.

    The class's own volumes are the best evidence, since a driver may list more keys than a class's parameters use.
    """
    provisioned = [
        frozenset(rule.key for term in volume.node_terms or () for rule in term.labels)
        for volume in cluster.volumes.values()
        if volume.storage_class == storage_class.name and volume.claim
    ]
    if len(set(provisioned)) == 1:
        return provisioned[0]
    if storage_class.provisioner in _NODE_LOCAL:
        return frozenset({HOSTNAME})
    return cluster.storage.topology_keys.get(storage_class.driver)
