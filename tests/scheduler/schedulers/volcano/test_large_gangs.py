"""What the topology plugins keep about a gang, against working it out from all its tasks."""

import random
from functools import reduce

import scheduler
from scheduler.schedulers.volcano.jobs import TaskStatus
from scheduler.schedulers.volcano.plugins.buckets import AFFINITY, Bucket
from scheduler.schedulers.volcano.plugins.network_topology_aware import NetworkTopologyPlugin
from scheduler.schedulers.volcano.plugins.task_topology import TaskTopologyPlugin
from tests.scheduler.schedulers.volcano.gang_clusters import gang_cluster
from tests.support.builders import cluster, group, node, pod, volcano


def test_a_sub_jobs_hypernode_is_the_one_above_all_its_placed_tasks(monkeypatch):
    kept, spans = NetworkTopologyPlugin.allocated_hypernode, set()

    def checked(plugin, sub_job):
        tree, where = plugin.tree, plugin.info.state.where
        tasks = (task for task in sub_job.tasks.values() if TaskStatus.Pending < task.status < TaskStatus.Succeeded)
        rows = [where[task.pod.key] for task in tasks]
        leaves = [leaf for leaf in tree.top.subtree if leaf.tier == 1 and leaf.nodes[rows].any()]
        allocated = tree.by_name.get(sub_job.job.sub_job_hypernodes.get(sub_job.name, "")) if rows else None
        span = kept(plugin, sub_job)
        assert span is reduce(tree.common_ancestor, leaves, allocated)
        spans.add(span and span.tier)
        return span

    monkeypatch.setattr(NetworkTopologyPlugin, "allocated_hypernode", checked)
    setup = volcano(["priority", "gang"], ["predicates", "nodeorder", "network-topology-aware"])
    for seed in range(30):
        scheduler.simulate(gang_cluster(seed)[0], setup, diagnosed=False)

    assert spans == {None, 1, 2}


def test_a_bucket_of_equal_demands_scores_as_any_other(monkeypatch):
    def roles(seed):
        rng, meta = random.Random(seed), {"annotations": {AFFINITY: "ps,worker"}}
        sizes = {"ps": rng.randint(1, 2), "worker": 1}
        pods = [
            pod(f"j-{role}-{index}", cpu, group="j", role=role, labels={"rank": str(index)})
            for role, cpu in sizes.items()
            for index in range(rng.randint(1, 6))
        ]
        nodes = [node(f"n{index}", rng.randint(2, 7)) for index in range(4)]
        return cluster(nodes, group("j", rng.randint(1, len(pods)), meta=meta), pods)

    def logs():
        setup = volcano(["gang"], ["predicates", "nodeorder", "task-topology"])
        return [scheduler.simulate(roles(seed), setup, diagnosed=False).log for seed in range(12)]

    needs, equal = TaskTopologyPlugin._needs, set()
    monkeypatch.setattr(TaskTopologyPlugin, "_needs", lambda *given: equal.add(bool(given[2].demand)) or needs(*given))
    with_shortcut = logs()
    assert equal == {True, False}

    monkeypatch.setattr(Bucket, "demand", property(lambda _: None, lambda *_: None))

    assert logs() == with_shortcut
