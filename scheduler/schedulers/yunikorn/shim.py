"""YuniKorn's Kubernetes shim, which watches pods and nodes and passes changes to the core (shim `cache/context.go`)."""

from scheduler.model.annotations import TASK_GROUP
from scheduler.model.applications import is_placeholder
from scheduler.model.log import Op
from scheduler.model.pods import Pod
from scheduler.schedulers.yunikorn import metadata
from scheduler.schedulers.yunikorn.applications import Application, Ask
from scheduler.schedulers.yunikorn.partition import PartitionContext
from scheduler.schedulers.yunikorn.placeholders import PlaceholderManager
from scheduler.schedulers.yunikorn.resources import result_amounts


class Shim:
    def __init__(self, partition: PartitionContext, placeholders: PlaceholderManager, *, restarted: bool) -> None:
        self._partition, self._placeholders, self._restarted = partition, placeholders, restarted
        self._seen: int | None = None
        """How many steps of the state's log have been processed. None before the first `catch_up`."""

    def skip_own_steps(self) -> None:
        self._seen = len(self._partition.state.log)

    def catch_up(self) -> None:
        partition, state = self._partition, self._partition.state
        recovering = self._seen is None
        if recovering or partition.nodes.nodes is not state.nodes:
            partition.refresh_nodes()
        if recovering:
            for key in partition.nominations():
                state.nominate(state.pods[key], -1)
        keys = list(state.pods) if recovering else [step[1] for step in state.log[self._seen :] if step[0] != Op.CYCLE]
        arrivals, gone = self._changes(keys)
        for ask in gone:
            self._handle_removal(ask)
        # A placeholder is never older than the pod that it stands for.
        arrivals.sort(key=lambda pod: 2 * int(pod.created) + (TASK_GROUP in pod.annotations and is_placeholder(pod)))
        asks = partition.add(arrivals)
        apps = dict.fromkeys([ask.app for ask in asks])
        for app in apps:
            if not app.begun:
                self._placeholders.begin(app, restarted=recovering and self._restarted)
        self._admit(asks)
        for app in dict.fromkeys(ask.app for ask in gone) | apps:
            self._update_state(app)
        if (history := partition.history).allocated_before is None:
            history.allocated_before = {queue.path: result_amounts(queue.allocated) for queue in partition.root.walk()}
            history.pending_before = {queue.path: result_amounts(queue.pending) for queue in partition.root.walk()}
        self.skip_own_steps()

    def _changes(self, keys: list[str]) -> tuple[list[Pod], list[Ask]]:
        """Return the pods that are new to the partition, and the asks that were just removed from it."""
        partition = self._partition
        arrivals, gone = [], []
        for key in dict.fromkeys(keys):
            pod, ask = partition.state.pods.get(key), partition.asks.get(key)
            if ask and pod and self._is_unchanged(ask, pod):
                ask.pod = pod
                partition.mark_if_evicted(ask)
                continue
            if ask:
                partition.remove(ask)
                gone.append(ask)
            if pod and self._needs_ask(pod):
                arrivals.append(pod)
            elif not ask:
                partition.count_release()
        return arrivals, gone

    def _is_unchanged(self, ask: Ask, pod: Pod) -> bool:
        """Whether this is still the ask's pod on the same node, though it may now be terminating."""
        row = self._partition.row_of(pod.key)
        same = pod is ask.pod or (row >= 0 and (pod.uid, pod.created) == (ask.pod.uid, ask.pod.created))
        return same and row == ask.row and not pod.finished

    def _needs_ask(self, pod: Pod) -> bool:
        partition, template = self._partition, pod.template
        if template.scheduler != metadata.SCHEDULER or pod.finished or partition.history.has_failed(pod):
            return False
        waits = pod.key in partition.state.unbound and not metadata.hold_reason(pod, partition.state.cluster)
        return waits or partition.row_of(pod.key) >= 0

    def _handle_removal(self, ask: Ask) -> None:
        app, pod = ask.app, self._partition.state.pods.get(ask.pod.key)
        if ask.originator and not (pod and pod.finished):
            self._placeholders.clear(app, "placeholder-released", f"its owner, {ask.pod.key}, has gone")
        elif ask.placeholder and ask.was_victim and app.reserving:
            # The shim treats any release by the core as the end of the Reserving state.
            app.running = True
            self._placeholders.release_pods(app)

    def _admit(self, asks: list[Ask]) -> None:
        partition, submitted = self._partition, []
        for ask in asks:
            if ask.listed or ask.row >= 0:
                continue
            if not ask.app.failure:
                if ask.placeholder or not ask.app.reserving:
                    submitted.append(ask)
            elif partition.row_of(ask.pod.key) < 0:
                partition.fail(ask)
        partition.submit(submitted)

    def _update_state(self, app: Application) -> None:
        """Update an application's state after pods were added or removed."""
        if app.reserving and not any(app.placeholders.values()):
            self._placeholders.release_pods(app)
        waits = app.priorities or app.reserving
        if not waits and not app.placed and app.idle_since is None and (app.ran or not app.placeholders_placed):
            app.idle_since = self._partition.now
            app.stop_running()
        self._placeholders.advance(app)
        self._placeholders.replace(app)
