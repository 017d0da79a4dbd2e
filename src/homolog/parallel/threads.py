"""The threads of one call, and the limit on BLAS that lets them have the cores."""

import os
import sys
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import cache
from typing import TypeVar

from threadpoolctl import ThreadpoolController

from homolog.inputs.checks import checked_count

T = TypeVar("T")
Item = TypeVar("Item")

MOST_BY_DEFAULT = 8  # a pair's steps are too small to share among more


def core_count() -> int:
    """The cores that this process may use."""
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def checked_threads(threads: int | None) -> int:
    if threads is None:
        return min(core_count(), MOST_BY_DEFAULT)
    return checked_count(threads, "threads", least=1)


@dataclass(frozen=True)
class Workers:
    """Shares work among `count` threads, the calling one included."""

    count: int = 1
    pool: ThreadPoolExecutor | None = None

    def map(self, work: Callable[[Item], T], items: Iterable[Item]) -> list[T]:
        """The results in order. `work` may itself call `map`."""
        items = list(items)
        if self.pool is None or len(items) < 2:
            return [work(item) for item in items]
        futures = [self.pool.submit(work, item) for item in items[1:]]
        try:
            # Taking back what no thread has begun is what keeps nested calls from a deadlock.
            own = {0: work(items[0])}
            for index, future in enumerate(futures, 1):
                if future.cancel():
                    own[index] = work(items[index])
            return [own[k] if k in own else futures[k - 1].result() for k in range(len(items))]
        finally:
            for future in futures:
                future.cancel()

    def later(self, work: Callable[[], T]) -> Callable[[], T]:
        """Start `work` on a spare thread; call the result for its value."""
        if self.pool is None:
            return work
        future = self.pool.submit(work)
        return lambda: work() if future.cancel() else future.result()

    def both(self, work: Callable[[int], T]) -> tuple[T, T]:
        """`work(0)` for the source and `work(1)` for the target."""
        source, target = self.map(work, (0, 1))
        return source, target


SERIAL = Workers()


@contextmanager
def workers(threads: int | None) -> Iterator[Workers]:
    """Checks a caller's `threads`, and holds BLAS to one thread meanwhile."""
    count = checked_threads(threads)
    with single_blas:
        if count == 1:
            yield SERIAL
            return
        with ThreadPoolExecutor(count - 1, "homolog") as pool:
            yield Workers(count, pool)


@cache
def _controller(_has_scipy: bool) -> ThreadpoolController:
    """SciPy brings a BLAS of its own, which can be found only once it is loaded."""
    return ThreadpoolController()


class _SingleBlas:
    """Our products are small, and BLAS's idle threads would spin on the cores that we need.

    The limit is the whole process's, so the last of any overlapping calls lifts it.
    """

    def __init__(self) -> None:
        self._lock, self._users = threading.Lock(), 0
        self._limits, self._limited = ExitStack(), set[bool]()

    def __enter__(self) -> None:
        with self._lock:
            if (has_scipy := "scipy.linalg" in sys.modules) not in self._limited:
                self._limits.enter_context(_controller(has_scipy).limit(limits=1, user_api="blas"))
                self._limited.add(has_scipy)
            self._users += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._users -= 1
            if not self._users:
                self._limits.close()
                self._limited.clear()


single_blas = _SingleBlas()
