"""One piece of work, the same in this process, in another, or on a cluster."""

import errno
import threading
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, Generic, NamedTuple, TypeVar

import numpy as np

from homolog.shape import InputError

T = TypeVar("T")
Arrays = dict[str, np.ndarray]

# With these, every later task would fail in the same way.
_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EROFS)
_held: dict[Hashable, Any] = {}
_building = threading.Lock()


@dataclass(frozen=True, eq=False)
class Task(Generic[T]):
    name: str  # for messages
    work: Callable[[], T]  # it may be sent away: a `partial` of a module's function
    # A `fingerprint` of all that the result depends on. The result, `Arrays`, is then journalled.
    key: str = ""
    files: tuple[Path, ...] = ()  # absolute paths that a cluster's workers must see
    # The result if it fails, given why. That is never journalled. With None, it ends the run.
    if_failed: Callable[[str], T] | None = None

    @property
    def attempt(self) -> "Callable[[], T | Failure]":
        """What an executor runs."""
        return self.work if self.if_failed is None else partial(_guarded, self.work)


class Failure(NamedTuple):
    cause: str


def _guarded(work: Callable[[], T]) -> T | Failure:
    """One odd file must not cost the others their results."""
    try:
        return work()
    except InputError as error:
        if getattr(error.__cause__, "errno", None) in _NO_ROOM:
            raise
        return Failure(str(error))
    except MemoryError:
        return Failure("it does not fit in the available memory")
    except (KeyboardInterrupt, SystemExit):
        raise
    except BaseException as error:  # a panic in a Rust library is no Exception
        return Failure(f"a fault in homolog or a library: {type(error).__name__}: {error}")


def per_process(key: Hashable, build: Callable[[], T]) -> T:
    """What a worker's tasks share, such as a prepared template. A process holds the latest one."""
    with _building:
        if key not in _held:
            _held.clear()
            _held[key] = build()
        return _held[key]
