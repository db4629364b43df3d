"""Checkpoints of a run, so that a question about any point in it costs only the stretch since the last one.

A run in progress holds timers, closures and caches, and cannot be copied as data. So a checkpoint is a fork:

    worker ─ rerun process ─┬─ checkpoint ─ answering process
                            ├─ checkpoint
                            └─ ...

The rerun process plays the run once, and forks at intervals. Each checkpoint sleeps until it gets a question, and then
forks a process that runs on from there, answers and ends. Every process ends when its parent's connection closes.
"""

import gc
import os
import resource
import threading
import time
from collections.abc import Callable
from multiprocessing import Pipe
from multiprocessing.connection import Connection
from typing import NamedTuple, NoReturn

from console.serialisation import pack
from scheduler.errors import InputError
from scheduler.simulation.rerun import Position, Question, Rerun, RunInputs

SPACING_SECONDS = 0.1
"""The least processor time between two checkpoints."""
IDLE_SECONDS = 1800
"""The checkpoints end after this long without a question."""
_LISTEN_SECONDS = 0.02
_STDERR = 2
_LEAST_BYTES = 4 * 2**20
"""What a process is taken to cost besides the pages that it alone holds."""
_HEAD_START = 1 / 8
"""The share of the memory that may be spent before the run has made any progress."""

Reply = bytes | InputError | None


class Checkpoints:
    """The worker's end. The checkpoints are spread over the run's `steps`, and take about `memory` bytes at most."""

    def __init__(self, inputs: RunInputs, steps: int, memory: int) -> None:
        pid, self._connection = _fork()
        if not pid:
            _exit_after(lambda: _RerunProcess(self._connection, inputs, steps, memory).run())
        self._reaper = threading.Thread(target=os.waitpid, args=(pid, 0), daemon=True)
        self._reaper.start()

    @property
    def has_ended(self) -> bool:
        return not self._reaper.is_alive()

    def ask(self, question: Question, patience_seconds: float) -> bytes | None:
        """The packed answer. None if the rerun does not get that far in time, or cannot answer."""
        try:
            self._connection.send((question, time.monotonic() + patience_seconds))
            reply: Reply = self._connection.recv()
        except (EOFError, OSError):
            return None
        if isinstance(reply, InputError):
            raise reply
        return reply

    def close(self) -> None:
        self._connection.close()


class _Checkpoint(NamedTuple):
    position: Position
    connection: Connection


class _RerunProcess:
    def __init__(self, worker: Connection, inputs: RunInputs, steps: int, memory: int) -> None:
        self._parent, self._steps, self._memory = worker, max(steps, 1), memory
        self._checkpoints: list[_Checkpoint] = []
        self._waiting: tuple[Question, float] | None = None
        """A question that the rerun has not reached yet, and its deadline."""
        self._own_question: Question | None = None
        """It is set only in an answering process."""
        self._listened_at = self._forked_at = 0.0
        self._first_faults = 0
        self._rerun = Rerun(inputs, self._tick)

    def run(self) -> None:
        try:
            self._rerun.run()
            if self._own_question:
                self._parent.send(self._answer(self._own_question))
                return
            while self._waiting or self._parent.poll(IDLE_SECONDS):
                self._reply((self._waiting or self._parent.recv())[0])
        finally:
            # An orphan would be left to process 1, which in a container need not reap it.
            for checkpoint in self._checkpoints:
                checkpoint.connection.close()
            for _ in self._checkpoints:
                os.wait()

    def _tick(self) -> None:
        if self._own_question or time.monotonic() - self._listened_at < min(_LISTEN_SECONDS, SPACING_SECONDS):
            return
        if self._is_checkpoint_due():
            self._take_checkpoint()
        if not self._own_question:
            self._listen()

    def _is_checkpoint_due(self) -> bool:
        """Each page that this process writes to faults once, and its old copy then stays with the last checkpoint."""
        if not self._checkpoints:
            self._first_faults = _page_faults()
            return True
        spent = (_page_faults() - self._first_faults) * resource.getpagesize() + len(self._checkpoints) * _LEAST_BYTES
        progress = min(self._rerun.position.steps / self._steps, 1)
        allowed = self._memory * (_HEAD_START + (1 - _HEAD_START) * progress)
        return spent < allowed and time.process_time() - self._forked_at >= SPACING_SECONDS

    def _take_checkpoint(self) -> None:
        """Besides returning here, this returns in each answering process that the checkpoint ever starts."""
        pid, connection = _fork()
        if pid:
            self._checkpoints.append(_Checkpoint(self._rerun.position, connection))
            self._forked_at = time.process_time()
            return
        self._parent, self._checkpoints = connection, []
        gc.disable()
        while True:
            try:
                question = connection.recv()
            except EOFError:
                os._exit(0)
            if not (pid := os.fork()):
                self._own_question = question
                self._rerun.stop_at(question)
                return
            if os.waitpid(pid, 0)[1]:
                connection.send(None)

    def _listen(self) -> None:
        if not self._waiting and self._parent.poll():
            self._waiting = self._parent.recv()
        if self._waiting and not self._rerun.position.precedes(self._waiting[0]):
            self._reply(self._waiting[0])
        elif self._waiting and time.monotonic() > self._waiting[1]:
            self._waiting = None
            self._parent.send(None)
        self._listened_at = time.monotonic()

    def _reply(self, question: Question) -> None:
        self._waiting, reply = None, None
        if usable := [checkpoint for checkpoint in self._checkpoints if checkpoint.position.precedes(question)]:
            usable[-1].connection.send(question)
            reply = usable[-1].connection.recv()
        self._parent.send(reply)

    def _answer(self, question: Question) -> Reply:
        try:
            return pack(self._rerun.answer(question))
        except InputError as error:
            return error


def _fork() -> tuple[int, Connection]:
    """The child's id, or 0 in the child, and a connection between the two. The child keeps no other file open."""
    ours, theirs = Pipe()
    if pid := os.fork():
        theirs.close()
        return pid, ours
    # A collection would write to every object's page, and could close the database connections of a worker's threads.
    gc.freeze()
    # The descriptors are not closed, since the objects that own them would later close whatever took their numbers.
    inherited, null = os.listdir("/dev/fd"), os.open(os.devnull, os.O_RDWR)
    for descriptor in {*map(int, inherited)} - {null, theirs.fileno(), _STDERR}:
        os.dup2(null, descriptor)
    return 0, theirs


def _exit_after(work: Callable[[], None]) -> NoReturn:
    """End a forked process without returning to the worker's code. After a failure the worker answers by itself."""
    try:
        work()
        os._exit(0)
    finally:
        os._exit(1)


def _page_faults() -> int:
    return resource.getrusage(resource.RUSAGE_SELF).ru_minflt
