import random

import pytest
from msgspec.structs import replace

from scheduler.model.columns import Nodes
from scheduler.model.nodes import Node, Taint

TAINTS = (Taint("a", "NoSchedule"), Taint("b", "NoExecute"))


def columns(nodes):
    masks = (nodes.ready, nodes.unschedulable, nodes.allocatable["cpu"], nodes.domains("zone").codes)
    taint_sets = [(taints, rows.tolist()) for taints, rows in nodes.taint_sets.items()]
    return list(nodes.list), [mask.tolist() for mask in masks], taint_sets


@pytest.mark.parametrize("seed", range(5))
def test_replacing_nodes_gives_the_columns_of_a_new_table(seed):
    draw = random.Random(seed)
    nodes = Nodes([Node(name=f"n{row}", allocatable={"cpu": row}, labels={"zone": "ab"[row % 2]}) for row in range(6)])

    for _ in range(30):
        before, is_resized = columns(nodes), draw.random() < 0.2
        changed = {
            node.name: replace(
                node,
                taints=tuple(draw.sample(TAINTS, draw.randint(0, 2))),
                ready=draw.random() < 0.5,
                unschedulable=draw.random() < 0.5,
                allocatable={"cpu": node.allocatable["cpu"] + is_resized},
            )
            for node in draw.sample(nodes.list, draw.randint(1, 3))
        }
        new = nodes.replaced(changed.values())

        assert columns(new) == columns(Nodes([changed.get(node.name, node) for node in nodes.list]))
        assert columns(nodes) == before
        assert (new.lasting is nodes.lasting) != is_resized
        nodes = new
