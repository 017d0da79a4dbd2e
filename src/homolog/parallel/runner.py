"""Hand tasks to workers, skip those that an earlier run finished, and report progress."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any, Protocol, Self, TypeVar

from homolog.inputs.checks import checked_count
from homolog.parallel.cluster import Cluster, require_dask
from homolog.parallel.executors import CallingThread, Executor, Threads
from homolog.parallel.journal import Journal, open_journal
from homolog.parallel.task import Failure, Task
from homolog.parallel.threads import core_count, single_blas
from homolog.shape import InputError, PathLike
from homolog.stages import logger

T = TypeVar("T")


class Progress(Protocol):
    def tell(self, message: str) -> None: ...

    def begin(self, title: str, done: int, total: int) -> None: ...

    def advance(self, item: str, done: int, total: int) -> None: ...


class _Silent:
    def tell(self, message: str) -> None:
        logger.warning(message)

    def begin(self, title: str, done: int, total: int) -> None: ...

    def advance(self, item: str, done: int, total: int) -> None: ...


class Runner:
    """Where the tasks of one job run, and where their results are kept. Use it in a `with`.

    threads: tasks at once in this process (default: all cores); otherwise threads in each task.
    jobs: local processes, if above 1.
    scheduler: the address of a Dask cluster.
    journal: a folder for finished results, from which a later run resumes.
    redo: do not resume.
    """

    def __init__(
        self,
        *,
        threads: int | None = None,
        jobs: int = 1,
        scheduler: str | None = None,
        journal: PathLike | None = None,
        redo: bool = False,
        progress: Progress | None = None,
    ) -> None:
        threads = None if threads is None else checked_count(threads, "threads", least=1)
        jobs = checked_count(jobs, "jobs", least=1)
        if scheduler:
            if jobs > 1:
                raise InputError(
                    "give --jobs or --scheduler, not both: a cluster has its own workers"
                )
            require_dask()
        self.threads, self.jobs, self.scheduler = threads, jobs, scheduler
        self.journal, self.redo = journal, redo
        self.progress = progress or _Silent()
        self.reused = 0  # how many results came from the journal
        self._depth, self._resources = 0, ExitStack()
        self._journal: Journal | None = None
        self._executor: Executor | None = None

    @property
    def is_local(self) -> bool:
        """Whether tasks run in this process, and so share its memory."""
        return self.jobs == 1 and not self.scheduler

    @property
    def threads_each(self) -> int:
        """How many threads one task should use."""
        if self.is_local:
            return 1
        return self.threads or (1 if self.scheduler else max(1, core_count() // self.jobs))

    def __enter__(self) -> Self:
        if not self._depth:
            if self.journal is not None:
                self._journal = self._resources.enter_context(open_journal(Path(self.journal)))
            self._resources.enter_context(single_blas)
        self._depth += 1
        return self

    def __exit__(self, *error: Any) -> None:
        self._depth -= 1
        if not self._depth:
            journal, self._journal = self._journal, None
            with self._resources:
                self._stop()
                if journal is not None and error[0] is None:
                    journal.drop_unused_arrays()

    def map(self, title: str, tasks: Sequence[Task[T]]) -> Iterator[T]:
        """The results in the tasks' order. Only those that finish early are held."""
        early: dict[int, T] = {}
        following = 0
        self.progress.begin(title, 0, len(tasks))
        for done, (index, result) in enumerate(self.as_finished(tasks), 1):
            self.progress.advance(tasks[index].name, done, len(tasks))
            early[index] = result
            while following in early:
                yield early.pop(following)
                following += 1

    def counted(self, title: str, items: Sequence[T]) -> Iterator[T]:
        """The items, with progress as the caller works through them itself."""
        self.progress.begin(title, 0, len(items))
        for done, item in enumerate(items, 1):
            yield item
            self.progress.advance("", done, len(items))

    def as_finished(self, tasks: Sequence[Task[T]]) -> Iterator[tuple[int, T]]:
        """Each task's index and result, with no word of progress."""
        running: dict[Task[T], int] = {}
        try:
            for index, task in enumerate(tasks):
                if (kept := self._kept(task)) is not None:
                    yield index, kept
                    continue
                executor = self._started()
                executor.start(task)
                running[task] = index
                while len(running) >= executor.capacity:
                    yield self._collect(running)
            while running:
                yield self._collect(running)
        finally:
            if running:
                self._stop()

    def _kept(self, task: Task[Any]) -> Any:
        if not task.key or self._journal is None or self.redo:
            return None
        arrays = self._journal.arrays(task.key)
        self.reused += arrays is not None
        return arrays

    def _collect(self, running: dict[Task[T], int]) -> tuple[int, T]:
        task, result = self._started().next_finished()
        if isinstance(result, Failure):
            if task.if_failed is None:
                raise InputError(f"{task.name}: {result.cause}")
            result = task.if_failed(result.cause)
        elif task.key and self._journal is not None:
            self._journal.add_arrays(task.key, result)
        return running.pop(task), result

    def _started(self) -> Executor:
        if not self._depth:
            raise RuntimeError("a Runner works only inside a `with` block")
        if self._executor is None:
            self._executor = self._new_executor()
        return self._executor

    def _new_executor(self) -> Executor:
        if self.scheduler:
            return Cluster(self.scheduler, self.progress.tell)
        if self.jobs > 1:
            from homolog.parallel.processes import Processes

            return Processes(self.jobs)
        count = self.threads or core_count()
        return Threads(count) if count > 1 else CallingThread()

    def _stop(self) -> None:
        if self._executor is not None:
            executor, self._executor = self._executor, None
            executor.close()
