"""Running the engine on a small cluster, and reading its result."""

import scheduler
from scheduler.framework.scheduler import Options
from scheduler.setups import start_scheduler
from tests.support.builders import cluster


def run(setup, *objects, **options):
    return scheduler.simulate(cluster(*objects), setup, **options).result


def placed(result, prefix=""):
    return {key[4:]: node for key, node in result.placements.items() if node and key.startswith(f"lab/{prefix}")}


def evicted(result):
    return sorted(eviction.pod[4:] for eviction in result.evictions)


def assumed(cluster, words):
    """The pods of the one assumption that has these words."""
    (found,) = [assumption for assumption in cluster.assumptions if words in assumption.feature]
    return list(found.pods)


def codes(findings):
    return [finding.code for finding in findings]


def only(findings, code):
    (found,) = [finding for finding in findings if finding.code == code]
    return found


def cured(setup, finding):
    documents = [scheduler.Document(name, text) for name, text in finding.cure.documents.items()]
    return scheduler.Setup(documents=tuple(documents), version=setup.version)


class Drive:
    """A scheduler that is driven over time. Times are seconds since the snapshot."""

    def __init__(self, setup, *objects):
        self.cluster = cluster(*objects)
        self.config = scheduler.resolve(setup, self.cluster)
        self.engine = start_scheduler(self.cluster, self.config, Options())
        self.state, self.now = self.engine.state, 0.0
        self.bound_at = {}

    def until(self, end):
        start = self.cluster.now
        while True:
            self.engine.cycle(start + self.now)
            for key in self.state.where:
                self.bound_at.setdefault(key[4:], self.now)
            if victims := [self.state.pods[key] for key in self.state.evicted]:
                for victim in victims:
                    self.state.delete(victim)
                continue
            wakes = self.engine.wakes_at(start + self.now)
            if self.now == end:
                return self
            self.now = min(end, end if wakes is None else wakes - start)

    def restart(self):
        self.engine = start_scheduler(self.cluster, self.config, Options(), self.state)
        return self

    def delete(self, *names):
        for name in names:
            self.state.delete(self.state.pods[f"lab/{name}"])
        return self

    def create(self, *manifests):
        for pod in cluster(*manifests).pods:
            self.state.create(pod)
        return self

    def on_nodes(self, prefix):
        return sorted(key[4:] for key in self.state.where if key.startswith(f"lab/{prefix}"))
