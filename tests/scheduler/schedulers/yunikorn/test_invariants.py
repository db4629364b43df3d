"""Seeded random clusters: what must always hold, and our short cuts against YuniKorn's plain loop."""

import random
from collections import Counter
from itertools import permutations

import pytest
from msgspec import structs

import scheduler
from tests.support.builders import clock, cluster, node, yunikorn, yunikorn_gang, yunikorn_pod, yunikorn_queue
from tests.support.runs import Drive

LEAVES = ("a.x", "a.y", "b")


def contest(seed):
    rng = random.Random(seed)
    most = {name: rng.randint(4, 12) for name in ("a", "b")}
    backoff = {"application.unschedasks.backoff": rng.choice("0013")}
    leaves = [yunikorn_queue(name, guaranteed=rng.randint(0, 2), props=backoff) for name in "xy"]
    setup = yunikorn(
        yunikorn_queue("a", *leaves, max=most["a"]),
        yunikorn_queue("b", max=most["b"], guaranteed=rng.randint(0, 4), maxapplications=rng.choice([0, 2])),
        nodesortpolicy={"type": rng.choice(["fair", "binpacking"])},
    )
    objects = [node(f"n{index}", 4, labels={"pool": rng.choice("pq")}) for index in range(3)]
    objects += [yunikorn_pod(f"old-{index}", q="a.x", on=f"n{index % 3}") for index in range(4)]
    for index in range(8):
        fields = {"q": rng.choice(LEAVES), "at": rng.randint(0, 60), "priority": rng.randint(0, 1)}
        fields |= {"nodeSelector": {"pool": "p"}} if rng.random() < 0.3 else {}
        size, cpu = rng.randint(1, 4), rng.randint(1, 3)
        if rng.random() < 0.4:
            policy = f"gangSchedulingStyle={rng.choice(['Soft', 'Hard'])}"
            objects += yunikorn_gang(
                f"g{index}", size, cpu, policy=policy, named=rng.choice(["work", "typo"]), **fields
            )
        else:
            objects += [yunikorn_pod(f"j{index}-{member}", cpu, **fields) for member in range(size)]
    return objects, setup, most


@pytest.mark.parametrize("seed", range(40))
def test_no_node_or_queue_is_overfilled_and_every_pod_is_accounted_for(seed):
    objects, setup, most = contest(seed)
    snapshot = cluster(*objects)

    run = scheduler.simulate(snapshot, setup, seed=seed)

    result = run.result
    used = [report.requested.get("cpu", 0) for report in result.nodes.values()]
    assert max(used) <= 4
    assert result.queues["root"].allocated.get("cpu", 0) == sum(used)
    assert all(result.queues[f"root.{name}"].allocated.get("cpu", 0) <= cores for name, cores in most.items())
    assert all(result.pending.values())
    assert not [entry for entry in result.unmodelled if "settled" in entry.feature]
    assert scheduler.simulate(snapshot, setup, seed=seed).log == run.log
    for key in list(result.placements)[seed % 7 :: 7]:
        why = scheduler.explain(snapshot, setup, run.log, key, seed=seed)
        assert why.node == result.placements[key] or key in {eviction.pod for eviction in result.evictions}
        assert why.node is None or why.node == next(iter(why.nodes))


def plain_loop(sizes, pools, guarantees, most, asks, packs, ties):
    """One decision a cycle, each from the top. An ask is (name, application, queue, priority, age, cores, pool)."""
    used, count, held, reserved, placed = Counter(), Counter(), Counter(), {}, {}

    def open_nodes(ask):
        order = sorted(sizes, key=lambda name: ((-1 if packs else 1) * used[name] / sizes[name], name))
        return [name for name in order if name not in reserved.values() and ask[5] <= sizes[name]]

    def spare(name, cores):
        free = sizes[name] - used[name]
        return (max(free - cores, 0) / free if free else 0) + 1 + (109 - count[name]) / (110 - count[name])

    def in_order():
        waiting = [ask for ask in asks if ask[0] not in placed]

        def key(ask):
            queue, app = (
                [other for other in waiting if other[2] == ask[2]],
                [other for other in waiting if other[1] == ask[1]],
            )
            pods_share = sum(other[2] == ask[2] and other[0] in placed for other in asks) / (110 * len(sizes))
            share = max(held[ask[2]] / guarantees[ask[2]], pods_share)
            pending = sum(ask[5] for ask in queue) / sum(sizes.values()) + len(queue) / (110 * len(sizes))
            submitted = min(other[4] for other in asks if other[1] == ask[1])
            turn = -max(ask[3] for ask in app), submitted
            return -max(ask[3] for ask in queue), share, -pending, ties.index(ask[2]), turn, -ask[3], ask[4]

        return sorted(waiting, key=key)

    def decide():
        for ask in in_order():
            name, _, queue, _, _, cores, pool = ask
            if held[queue] + cores > most[queue] or held.total() + cores > sum(sizes.values()):
                continue
            for home in open_nodes(ask):
                if used[home] + cores <= sizes[home] and pool in (None, pools[home]):
                    placed[name] = home
                    used[home], count[home], held[queue] = used[home] + cores, count[home] + 1, held[queue] + cores
                    return True
            closest = min(open_nodes(ask), key=lambda home: spare(home, cores), default=None)
            if closest and name not in reserved and pool in (None, pools[closest]):
                reserved[name] = closest
                return True
        return False

    while decide():
        pass
    return placed


@pytest.mark.parametrize("seed", range(60))
def test_the_engine_decides_as_the_plain_loop_does(seed):
    rng = random.Random(seed)
    sizes = {f"n{index}": rng.choice([4, 8, 16]) for index in range(5)}
    pools = {name: rng.choice("pq") for name in sizes}
    guarantees, most = {"a": 3, "b": 7, "c": 5}, {name: rng.randint(10, 30) for name in "abc"}
    app_queues, ages = [rng.choice("abc") for _ in range(7)], rng.sample(range(500), 30)
    asks = [
        (
            f"p{age}",
            f"app{app}",
            app_queues[app],
            rng.choice([0, 0, 0, 1]),
            age,
            rng.randint(1, 6),
            rng.choice([None, "p"]),
        )
        for age in ages
        for app in [rng.randrange(7)]
    ]
    packs = bool(seed % 2)
    setup = yunikorn(
        *(yunikorn_queue(name, guaranteed=guarantees[name], max=most[name]) for name in "abc"),
        nodesortpolicy={"type": "binpacking" if packs else "fair"},
        preemption={"enabled": False},
    )
    objects = [node(name, cores, labels={"pool": pools[name]}) for name, cores in sizes.items()]
    for name, app, leaf, priority, age, cores, pool in asks:
        selector = {"pool": pool} if pool else {}
        objects.append(yunikorn_pod(name, cores, app=app, q=leaf, priority=priority, at=age, nodeSelector=selector))

    placements = scheduler.simulate(cluster(*objects, clock()), setup).result.placements

    # Queues that tie in full come in a random order.
    possible = (plain_loop(sizes, pools, guarantees, most, asks, packs, ties) for ties in permutations("abc"))
    assert {key[4:]: home for key, home in placements.items() if home} in possible


@pytest.mark.parametrize("seed", range(30))
def test_the_partition_follows_the_state_through_faults_and_restarts(seed):
    rng, (objects, setup, most) = random.Random(seed), contest(seed)
    drive = Drive(setup, *objects)
    state = drive.state
    for step in range(12):
        drive.until(drive.now + rng.choice([1, 20, 400]))
        queues, used = drive.engine.report().queues, state.used["cpu"]
        assert queues["root"].allocated.get("cpu", 0) * 1000 == used.sum()
        assert used.max() <= 4000
        assert all(queues[f"root.{name}"].allocated.get("cpu", 0) <= cores for name, cores in most.items())
        action = rng.randrange(5)
        if action == 0:
            drive.restart()
        elif action == 1:
            state.update_nodes([structs.replace(rng.choice(state.nodes.list), unschedulable=rng.random() < 0.5)])
        elif action == 2:
            drive.create(*yunikorn_gang(f"late{step}", 2, q=rng.choice(LEAVES)))
        else:
            drive.delete(*(key[4:] for key in list(state.pods) if rng.random() < 0.2))
