"""Catching up with what others have done to the cluster, as YuniKorn's shim does by watching it."""

from scheduler.model.log import Op
from scheduler.model.pods import Pod
from scheduler.yunikorn import metadata
from scheduler.yunikorn.applications import Application, Ask
from scheduler.yunikorn.books import Books
from scheduler.yunikorn.gangs import Gangs
from scheduler.yunikorn.resources import reported


class Intake:
    def __init__(self, books: Books, gangs: Gangs, *, restarted: bool) -> None:
        self._books, self._gangs, self._restarted = books, gangs, restarted
        self._read: int | None = None
        """How much of the state's log is known. None until the first look."""

    def skip(self) -> None:
        """The steps since the last look were the scheduler's own."""
        self._read = len(self._books.state.log)

    def catch_up(self) -> None:
        books, state = self._books, self._books.state
        recovering = self._read is None
        if recovering or books.nodes.nodes is not state.nodes:
            books.refresh_nodes()
        if recovering:
            for key in books.nominations():
                state.nominate(state.pods[key], -1)
        keys = list(state.pods) if recovering else [step[1] for step in state.log[self._read :] if step[0] != Op.CYCLE]
        arrivals, gone = self._changes(keys)
        for ask in gone:
            self._after_leaving(ask)
        # A placeholder is never older than the pod that it stands for.
        arrivals.sort(key=lambda pod: (int(pod.created), metadata.is_placeholder(pod)))
        asks = [books.add(pod) for pod in arrivals]
        for app in dict.fromkeys(ask.app for ask in asks):
            if not app.begun:
                self._gangs.begin(app, restarted=recovering and self._restarted)
        for ask in asks:
            self._admit(ask)
        for app in dict.fromkeys(ask.app for ask in (*gone, *asks)):
            self._review(app)
        if books.history.allocated_before is None:
            books.history.allocated_before = {queue.path: reported(queue.allocated) for queue in books.root.walk()}
            books.history.pending_before = {queue.path: reported(queue.pending) for queue in books.root.walk()}
        self.skip()

    def _changes(self, keys: list[str]) -> tuple[list[Pod], list[Ask]]:
        """The pods that are new to the books, and the asks that it has just taken off them."""
        books = self._books
        arrivals, gone = [], []
        for key in dict.fromkeys(keys):
            pod, ask = books.state.pods.get(key), books.asks.get(key)
            if ask and pod and self._goes_on(ask, pod):
                ask.pod = pod
                books.note_leaving(ask)
                continue
            if ask:
                books.remove(ask)
                gone.append(ask)
            if pod and self._wants(pod):
                arrivals.append(pod)
            elif not ask:
                books.freed()
        return arrivals, gone

    def _goes_on(self, ask: Ask, pod: Pod) -> bool:
        """Whether it is the pod that the books know, perhaps now terminating, and still where they have it."""
        row = self._books.row_of(pod.key)
        same = pod is ask.pod or (row >= 0 and (pod.uid, pod.created) == (ask.pod.uid, ask.pod.created))
        return same and row == ask.row and not pod.finished

    def _wants(self, pod: Pod) -> bool:
        books, template = self._books, pod.template
        if template.scheduler != metadata.SCHEDULER or pod.finished or books.history.has_failed(pod):
            return False
        waits = pod.key in books.state.unbound and not metadata.held_back(pod, books.state.cluster)
        return waits or books.row_of(pod.key) >= 0

    def _after_leaving(self, ask: Ask) -> None:
        app, pod = ask.app, self._books.state.pods.get(ask.pod.key)
        if ask.originator and not (pod and pod.finished):
            self._gangs.clear(app, "placeholder-released", f"its owner, {ask.pod.key}, has gone")
        elif ask.placeholder and ask.was_victim and app.reserving:
            # The shim takes any release by the core for the end of reserving.
            app.running = True
            self._gangs.release_pods(app)

    def _admit(self, ask: Ask) -> None:
        if self._books.row_of(ask.pod.key) >= 0 or ask.listed:
            return
        if ask.app.failure:
            self._books.fail(ask)
        elif ask.placeholder or not ask.app.reserving:
            self._books.submit(ask)

    def _review(self, app: Application) -> None:
        """Its pods have come or gone."""
        if app.reserving and not any(app.placeholders.values()):
            self._gangs.release_pods(app)
        waits = app.priorities or app.reserving
        if not waits and not app.placed and app.idle_since is None and (app.ran or not app.placeholders_placed):
            app.idle_since = self._books.now
            app.stop_running()
        self._gangs.advance(app)
        self._gangs.replace(app)
