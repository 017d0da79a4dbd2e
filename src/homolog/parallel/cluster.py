"""Run tasks on a Dask cluster whose workers see the same files."""

import warnings
from collections.abc import Callable
from concurrent.futures import CancelledError
from contextlib import suppress
from functools import partial
from pathlib import Path
from queue import Empty, SimpleQueue
from typing import Any

import homolog
from homolog.io.extras import check_installed
from homolog.parallel.task import Failure, Task
from homolog.shape import InputError

_CONNECT_SECONDS = 10
_LOOK_SECONDS = 2  # between looks at whether a silent cluster has any workers
_QUEUED = 4  # tasks for each of the cluster's threads, to hide the trips to the scheduler


def require_dask() -> None:
    check_installed("distributed", "dask", "--scheduler")


class Cluster:
    """Dask gives a lost worker's tasks to the others."""

    def __init__(self, address: str, tell: Callable[[str], None]) -> None:
        from distributed import Client

        try:
            self._client = Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
        except (OSError, ValueError) as error:
            raise InputError(f"{address}: cannot reach a Dask scheduler there: {error}") from error
        self._address, self._tell = address, tell
        self._running: dict[Any, Task[Any]] = {}
        self._finished: SimpleQueue[Any] = SimpleQueue()

    @property
    def capacity(self) -> int:
        """Asked anew each time, since workers come and go."""
        try:
            return _QUEUED * max(sum(self._client.nthreads().values()), 1)
        except (CancelledError, OSError) as error:
            raise self._lost() from error

    def start(self, task: Task[Any]) -> None:
        files = tuple(path for path in task.files if path.exists())
        with warnings.catch_warnings():
            # Arrays go with their task, since scattered ones would be lost with their worker.
            warnings.filterwarnings("ignore", "Sending large graph")
            work = partial(_on_worker, task.attempt, homolog.__version__, files)
            future = self._client.submit(work, pure=False)
        self._running[future] = task
        future.add_done_callback(self._finished.put)

    def next_finished(self) -> tuple[Task[Any], Any]:
        from distributed import KilledWorker

        try:
            future = self._wait()
            task = self._running.pop(future)
            return task, future.result()
        except KilledWorker:
            return task, Failure("it ended several workers, perhaps for lack of memory")
        except ImportError as error:
            raise InputError(f"{self._address}: a worker cannot run homolog: {error}") from error
        except (CancelledError, OSError) as error:
            raise self._lost() from error

    def close(self) -> None:
        self._client.close()

    def _wait(self) -> Any:
        told = False
        while True:
            with suppress(Empty):
                return self._finished.get(timeout=_LOOK_SECONDS)
            if not told and not self._client.nthreads():
                self._tell(f"{self._address}: the cluster has no workers; waiting for one")
                told = True

    def _lost(self) -> InputError:
        return InputError(f"{self._address}: the cluster was lost; run the same command to resume")


def _on_worker(work: Callable[[], Any], version: str, files: tuple[Path, ...]) -> Any:
    """Workers may join at any time, so each task checks the one that it has got."""
    from distributed import get_worker

    worker = f"the worker {get_worker().address}"
    if homolog.__version__ != version:
        raise InputError(f"{worker} has homolog {homolog.__version__}, not {version}")
    for path in files:
        if not path.exists():
            raise InputError(
                f"{worker} does not see {path}; inputs and outputs must be on a shared file "
                "system, at the same paths"
            )
    return work()
