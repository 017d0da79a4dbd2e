"""Run tasks in local processes."""

import multiprocessing
import os
import signal
import threading
from concurrent.futures import FIRST_COMPLETED, Future, ProcessPoolExecutor, wait
from concurrent.futures.process import BrokenProcessPool
from contextlib import suppress
from multiprocessing.connection import Connection
from typing import Any

from homolog.parallel.task import Failure, Task


class Processes:
    """Each worker is a pool of one, so a crash costs only its own task, which is tried again."""

    def __init__(self, count: int) -> None:
        self.capacity = count
        self._context = multiprocessing.get_context("spawn")  # a fork copies libraries' threads
        self._lifeline, self._held = self._context.Pipe(duplex=False)
        self._pools: list[ProcessPoolExecutor] = []
        self._idle: list[ProcessPoolExecutor] = []
        self._running: dict[Future[Any], tuple[Task[Any], ProcessPoolExecutor]] = {}
        self._crashed: set[Task[Any]] = set()

    def start(self, task: Task[Any]) -> None:
        if not self._idle:
            self._idle = [ProcessPoolExecutor(1, self._context, _start_worker, (self._lifeline,))]
            self._pools += self._idle
        pool = self._idle.pop()
        try:
            self._running[pool.submit(task.attempt)] = task, pool
        except BrokenProcessPool:  # it died between two tasks
            self.start(task)

    def next_finished(self) -> tuple[Task[Any], Any]:
        while True:
            future = wait(self._running, return_when=FIRST_COMPLETED).done.pop()
            task, pool = self._running.pop(future)
            if not isinstance(future.exception(), BrokenProcessPool):
                self._idle.append(pool)
                return task, future.result()
            if task in self._crashed:
                return task, Failure("its process died twice, perhaps for lack of memory")
            self._crashed.add(task)
            self.start(task)

    def close(self) -> None:
        if self._running:
            self._held.close()
        for pool in self._pools:
            pool.shutdown(cancel_futures=True)
        self._held.close()
        self._lifeline.close()


def _start_worker(lifeline: Connection) -> None:
    """End at once when the main process lets go of the lifeline, or is killed."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)

    def watch() -> None:
        with suppress(EOFError, OSError):
            lifeline.recv()
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()
