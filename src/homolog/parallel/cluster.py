"""Run tasks on a Dask cluster whose workers see the same files."""

import warnings
from collections.abc import Callable
from concurrent.futures import CancelledError
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import homolog
from homolog.parallel.task import Task
from homolog.shape import InputError

_CONNECT_SECONDS = 10
_QUEUED = 4  # tasks for each of the cluster's threads, to hide the trips to the scheduler


def require_dask() -> None:
    if find_spec("distributed") is None:
        raise InputError("--scheduler needs Dask: pip install distributed")


class Cluster:
    """Dask gives a lost worker's tasks to the others."""

    def __init__(self, address: str, tell: Callable[[str], None]) -> None:
        from distributed import Client, as_completed

        try:
            self._client = Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
        except (OSError, ValueError) as error:
            raise InputError(f"{address}: cannot reach a Dask scheduler there: {error}") from error
        self._address, self._tell = address, tell
        self._running: dict[Any, Task[Any]] = {}
        self._finished = as_completed(loop=self._client.loop)
        self._checked: set[frozenset[Path]] = set()

    @property
    def capacity(self) -> int:
        """Asked anew each time, since workers come and go."""
        try:
            return _QUEUED * max(sum(self._client.nthreads().values()), 1)
        except (CancelledError, OSError) as error:
            raise self._lost() from error

    def start(self, task: Task[Any]) -> None:
        if (folders := frozenset(path.parent for path in task.files)) not in self._checked:
            self._check_workers(task.files)
            self._checked.add(folders)
        with warnings.catch_warnings():
            # Arrays go with their task, since scattered ones would be lost with their worker.
            warnings.filterwarnings("ignore", "Sending large graph")
            future = self._client.submit(task.work, pure=False)
        self._running[future] = task
        self._finished.add(future)

    def next_finished(self) -> tuple[Task[Any], Any]:
        from distributed import KilledWorker

        future = next(self._finished)
        task = self._running.pop(future)
        try:
            return task, future.result()
        except KilledWorker:
            return task, task.lost("it ended several workers, perhaps for lack of memory")
        except (CancelledError, OSError) as error:
            raise self._lost() from error
        finally:
            future.release()

    def close(self) -> None:
        self._client.close()

    def _lost(self) -> InputError:
        return InputError(f"{self._address}: the cluster was lost; run the same command to resume")

    def _check_workers(self, paths: tuple[Path, ...]) -> None:
        if not self._client.nthreads():
            self._tell(f"{self._address}: waiting for a worker")
            self._client.wait_for_workers(1)
        try:
            answers = self._client.run(_version_and_unseen, paths, on_error="return")
        except ImportError as error:
            raise InputError(f"the cluster cannot import homolog: {error}") from error
        for worker, answer in answers.items():
            if isinstance(answer, OSError):  # it is gone, and will get no work
                continue
            if isinstance(answer, BaseException):
                raise InputError(f"the worker {worker} cannot run homolog: {answer!r}")
            version, unseen = answer
            if version != homolog.__version__:
                raise InputError(
                    f"the worker {worker} has homolog {version}, not {homolog.__version__}"
                )
            if unseen:
                raise InputError(
                    f"{unseen[0]}: the worker {worker} does not see it; inputs and outputs must "
                    "be on a shared file system, at the same paths"
                )


def _version_and_unseen(paths: tuple[Path, ...]) -> tuple[str, list[Path]]:
    return homolog.__version__, [path for path in paths if not path.exists()]
