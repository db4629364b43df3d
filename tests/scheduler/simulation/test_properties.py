"""What holds on any cluster, checked by plain sums over the manifests."""

import copy
import random
from collections import Counter, defaultdict

import pytest

import scheduler
from scheduler.framework.scheduler import Options
from scheduler.schedulers.volcano.jobs import TaskStatus
from scheduler.schedulers.volcano.scheduler import VolcanoScheduler
from scheduler.schedulers.volcano.statement import NodeChoice
from tests.support.builders import (
    GPU,
    ZONE,
    apart,
    cluster,
    group,
    kube,
    node,
    pod,
    priority_class,
    queue,
    spread,
    volcano,
)

SEEDS = range(40)
TAINT = {"key": "dedicated", "effect": "NoSchedule"}
EVICTING = "enqueue, allocate, preempt, reclaim, backfill"


def random_objects(seed, *, for_volcano):
    rng = random.Random(seed)
    nodes = [
        node(
            f"n{i}",
            rng.choice([4, 8, 16]),
            labels={ZONE: f"z{i % 3}", "disk": rng.choice(["ssd", "hdd"])},
            spec={"taints": [TAINT] * (rng.random() < 0.2), "unschedulable": rng.random() < 0.1},
            gpu=rng.choice([0, 4]),
        )
        for i in range(rng.randint(2, 9))
    ]
    free = {manifest["metadata"]["name"]: int(manifest["status"]["allocatable"]["cpu"]) for manifest in nodes}
    objects = [*nodes, priority_class("high", 10)]
    for name in "abc":
        sizes = sorted(rng.randint(1, 24) for _ in range(3))
        guarantee, deserved, capability = ({"cpu": str(size)} for size in (sizes[0] // 4, sizes[1], sizes[2]))
        objects.append(
            queue(name, rng.randint(1, 4), guarantee={"resource": guarantee}, deserved=deserved, capability=capability)
        )
    for index in range(rng.randint(4, 14)):
        app, size, cpu, running = f"app{index}", rng.randint(1, 5), rng.randint(1, 3), index < 4
        labels, urgent = {"app": app}, not running and rng.random() < 0.3
        rules = rng.choice(
            [
                {},
                {"gpu": 1},
                {"nodeSelector": {"disk": "ssd"}},
                {"tolerations": [{"key": "dedicated", "operator": "Exists"}]},
                {"affinity": apart(labels)},
                {"affinity": apart({"app": f"app{rng.randrange(12)}"}, ZONE)},
                {"topologySpreadConstraints": spread(labels)},
                {"topologySpreadConstraints": spread(labels, when="ScheduleAnyway")},
            ]
        )
        if for_volcano:
            minimum = 1 if running else rng.randint(1, size)
            classed = {"priorityClassName": "high"} if urgent else {}
            objects.append(group(app, minimum, rng.choice("abc"), "Running" if running else None, index, **classed))
        for replica in range(size):
            host = rng.choice(list(free)) if running else None
            if host and free[host] < cpu:
                continue
            if host:
                free[host] -= cpu
            fields = {"priority": 10 * urgent, "labels": labels, "at": index, **({} if running else rules)}
            objects.append(pod(f"{app}-w-{replica}", cpu, on=host, group=app if for_volcano else None, **fields))
    return objects


def final_placements(objects, result):
    gone = {eviction.pod for eviction in result.evictions}
    pods = {f"lab/{manifest['metadata']['name']}": manifest for manifest in objects if manifest["kind"] == "Pod"}
    placements = {key: pod["spec"].get("nodeName") or result.placements[key] for key, pod in pods.items()}
    return [(pods[key], host) for key, host in placements.items() if host and key not in gone]


def asked(manifest, resource="cpu"):
    return int(manifest["spec"]["containers"][0]["resources"]["requests"].get(resource, 0))


def of_kind(objects, kind):
    return {manifest["metadata"]["name"]: manifest for manifest in objects if manifest["kind"] == kind}


def by_queue(objects, template_counts):
    groups, totals = of_kind(objects, "PodGroup"), Counter()
    for manifest, _ in template_counts:
        totals[groups[manifest["metadata"]["labels"]["app"]]["spec"]["queue"]] += asked(manifest)
    return totals


def with_queues(plugin, actions="enqueue, allocate, backfill"):
    return volcano(["priority", "gang", "conformance", "drf", "predicates", plugin, "nodeorder"], actions=actions)


SETUPS = {"kube": kube(), "volcano": volcano(), "volcano-evicting": volcano(actions=EVICTING)}


@pytest.mark.parametrize("name", SETUPS)
@pytest.mark.parametrize("seed", SEEDS)
def test_no_placement_overfills_a_node_or_breaks_a_hard_constraint(seed, name):
    objects = random_objects(seed, for_volcano=name != "kube")
    nodes = of_kind(objects, "Node")

    result = scheduler.simulate(cluster(objects), SETUPS[name], seed=seed).result

    placements = final_placements(objects, result)
    for node_name, node_manifest in nodes.items():
        for resource in ("cpu", GPU):
            total = sum(asked(manifest, resource) for manifest, host in placements if host == node_name)
            assert total <= int(node_manifest["status"]["allocatable"][resource])
    excused = {
        key[4:] for finding in result.findings if finding.code == "anti-affinity-missed" for key in finding.objects
    }
    zones = defaultdict(Counter)
    for manifest, host in placements:
        spec, labels = manifest["spec"], nodes[host]["metadata"]["labels"]
        if "nodeName" in spec:
            continue
        assert not nodes[host]["spec"]["unschedulable"]
        assert not nodes[host]["spec"]["taints"] or "tolerations" in spec
        assert spec.get("nodeSelector", {}).items() <= labels.items()
        for term in next(iter(spec.get("affinity", {}).get("podAntiAffinity", {}).values()), ()):
            key, shunned = term["topologyKey"], term["labelSelector"]["matchLabels"]
            assert excused >= {
                other["metadata"]["name"]
                for other, there in placements
                if other is not manifest
                and other["metadata"]["labels"] == shunned
                and nodes[there]["metadata"]["labels"][key] == labels[key]
            }
        if any(
            constraint["whenUnsatisfiable"] == "DoNotSchedule"
            for constraint in spec.get("topologySpreadConstraints", ())
        ):
            zones[manifest["metadata"]["labels"]["app"]][labels[ZONE]] += 1
    for counts in zones.values() if not result.evictions else ():
        every = [counts[candidate["metadata"]["labels"][ZONE]] for candidate in nodes.values()]
        assert max(every) - min(every) <= 1


@pytest.mark.parametrize("seed", SEEDS)
def test_a_gang_is_whole_or_absent(seed):
    objects = random_objects(seed, for_volcano=True)

    result = scheduler.simulate(cluster(objects), with_queues("proportion", EVICTING), seed=seed).result

    counts = Counter(manifest["metadata"]["labels"]["app"] for manifest, _ in final_placements(objects, result))
    for name, pod_group in of_kind(objects, "PodGroup").items():
        assert counts[name] == 0 or counts[name] >= pod_group["spec"]["minMember"]


@pytest.mark.parametrize("name", SETUPS)
@pytest.mark.parametrize("seed", SEEDS[:10])
def test_the_same_seed_gives_the_same_run(seed, name):
    objects = random_objects(seed, for_volcano=name != "kube")

    first, second = (scheduler.simulate(cluster(copy.deepcopy(objects)), SETUPS[name], seed=seed) for _ in range(2))

    first.result.seconds = second.result.seconds
    assert (first.result, first.log) == (second.result, second.log)


@pytest.mark.parametrize("name", SETUPS)
@pytest.mark.parametrize("seed", SEEDS[:12])
def test_cached_decisions_equal_those_worked_out_afresh(seed, name):
    given = cluster(random_objects(seed, for_volcano=name != "kube"))
    run = scheduler.simulate(given, SETUPS[name], seed=seed)

    for key, host in run.result.placements.items():
        explanation = scheduler.explain(given, SETUPS[name], run.log, key, seed=seed)
        assert not any("differently" in note for note in explanation.notes)
        assert host is None or next(iter(explanation.nodes)) == host


@pytest.mark.parametrize("plugin", ["proportion", "capacity"])
@pytest.mark.parametrize("seed", SEEDS)
def test_no_placement_takes_a_queue_past_its_limit(seed, plugin):
    objects = random_objects(seed, for_volcano=True)
    before = by_queue(objects, [(manifest, None) for manifest in objects if "nodeName" in manifest.get("spec", {})])

    result = scheduler.simulate(cluster(objects), with_queues(plugin, EVICTING), seed=seed).result

    for name, cpu in by_queue(objects, final_placements(objects, result)).items():
        assert cpu <= max(before[name], int(of_kind(objects, "Queue")[name]["spec"]["capability"]["cpu"]))


@pytest.mark.parametrize("seed", SEEDS)
def test_reclaim_leaves_every_guarantee_whole_and_takes_only_from_borrowers(seed):
    objects = random_objects(seed, for_volcano=True)
    before = by_queue(objects, [(manifest, None) for manifest in objects if "nodeName" in manifest.get("spec", {})])
    setup = volcano(["gang", "predicates", "capacity"], actions="enqueue, allocate, reclaim")

    result = scheduler.simulate(cluster(objects), setup, seed=seed).result

    after = by_queue(objects, final_placements(objects, result))
    for name, manifest in of_kind(objects, "Queue").items():
        assert after[name] >= min(before[name], int(manifest["spec"]["guarantee"]["resource"]["cpu"]))
        # The last victim, of at most 3 cores, may take the queue below what it deserves.
        assert after[name] >= min(before[name], result.queues[name].deserved.get("cpu", 0) - 2)


def accounting(instance, session):
    state = instance.state
    tables = (state.requested, state.used, state.future_used, state.non_zero)
    return copy.deepcopy(
        [
            [{name: column.tolist() for name, column in table.items() if column.any()} for table in tables],
            (
                state.where,
                state.evicted,
                state.pipelined,
                set(state.unbound),
                [set(pods) for pods in state.pods_on_node],
            ),
            {id(template): rows for template, rows in state.template_counts.items() if rows},
            [
                (job.counts, job.ready, +Counter(job.ready_roles), +Counter(job.allocated), set(job.pending))
                for job in session.jobs
            ],
            [session.plugins.allocatable(task) is None for task in session.tasks.values()],
        ]
    )


@pytest.mark.parametrize("seed", SEEDS)
def test_a_discarded_statement_leaves_the_state_as_it_was(seed):
    rng, given = random.Random(seed), cluster(random_objects(seed, for_volcano=True))
    instance = VolcanoScheduler(given, scheduler.resolve(volcano()), Options())
    session = instance.session
    before, statement = accounting(instance, session), session.statement()

    for task in rng.sample(list(session.tasks.values()), len(session.tasks)):
        if task.status is TaskStatus.Pending:
            statement.place(task, NodeChoice(rng.randrange(len(given.nodes)), idle=rng.random() < 0.5))
        else:
            statement.evict(task, action="preempt", by="", rule="")
    changed = accounting(instance, session)
    statement.discard()

    assert changed != before == accounting(instance, session)
