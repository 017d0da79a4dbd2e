"""What the runner asks of threads, processes and clusters alike."""

from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from typing import Any, Protocol

from homolog.parallel.task import Task


class Executor(Protocol):
    @property
    def capacity(self) -> int:
        """How many tasks may be under way at once."""

    def start(self, task: Task[Any]) -> None: ...

    def next_finished(self) -> tuple[Task[Any], Any]:
        """Wait for a task and its result. A task's error is raised here."""

    def close(self) -> None: ...


class CallingThread:
    capacity = 1

    def start(self, task: Task[Any]) -> None:
        self._task = task

    def next_finished(self) -> tuple[Task[Any], Any]:
        return self._task, self._task.attempt()

    def close(self) -> None:
        pass


class Threads:
    def __init__(self, count: int) -> None:
        self.capacity = 2 * count  # no thread idles while a result is journalled
        self._pool = ThreadPoolExecutor(count, "homolog-task")
        self._running: dict[Future[Any], Task[Any]] = {}

    def start(self, task: Task[Any]) -> None:
        self._running[self._pool.submit(task.attempt)] = task

    def next_finished(self) -> tuple[Task[Any], Any]:
        future = wait(self._running, return_when=FIRST_COMPLETED).done.pop()
        return self._running.pop(future), future.result()

    def close(self) -> None:
        self._pool.shutdown(cancel_futures=True)
