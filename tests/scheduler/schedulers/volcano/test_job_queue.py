import heapq
import random
from types import SimpleNamespace

from scheduler.schedulers.volcano import waiting_jobs
from scheduler.schedulers.volcano.job_queue import JobQueue
from tests.scheduler.schedulers.volcano.gang_clusters import gang_cluster, outcome


def test_jobs_come_in_the_order_of_one_heap():
    rng = random.Random(1)
    heap = sorted(((rng.random(),), SimpleNamespace()) for _ in range(50))
    for key, waiting in heap:
        waiting.key = key
    queue = JobQueue([[waiting for _, waiting in heap]])

    while heap:
        assert sorted(id(waiting) for jobs in queue.rest() for waiting in jobs) == sorted(
            id(waiting) for _, waiting in heap
        )
        waiting = heapq.heappop(heap)[1]
        assert queue.pop() is waiting
        if rng.random() < 0.6:
            heapq.heappush(heap, (key := (rng.random(),), waiting))
            queue.push(key, waiting)

    assert not queue


def test_removing_changed_jobs_together_is_removing_each(monkeypatch):
    cases = [gang_cluster(seed) for seed in range(15)]
    one_by_one = [outcome(*case) for case in cases]

    monkeypatch.setattr(waiting_jobs, "_MANY_JOBS", -1)

    assert [outcome(*case) for case in cases] == one_by_one
