"""One piece of work, the same in this process, in another, or on a cluster."""

import threading
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Generic, TypeVar

from homolog.shape import InputError

T = TypeVar("T")

_held: dict[Hashable, Any] = {}
_building = threading.Lock()


@dataclass(frozen=True, eq=False)
class Task(Generic[T]):
    name: str  # for messages
    work: Callable[[], T]  # it may be sent away: a `partial` of a module's function
    # A `fingerprint` of all that the result depends on. The result, `Arrays`, is then journalled.
    key: str = ""
    files: tuple[Path, ...] = ()  # absolute paths that a cluster's workers must see
    if_lost: Callable[[str], T] | None = None  # the result, given why its workers keep dying

    def lost(self, cause: str) -> T:
        if self.if_lost is None:
            raise InputError(f"{self.name}: {cause}")
        return self.if_lost(cause)


def per_process(key: Hashable, build: Callable[[], T]) -> T:
    """What a worker's tasks share, such as a prepared template. A process holds the latest one."""
    with _building:
        if key not in _held:
            _held.clear()
            _held[key] = build()
        return _held[key]
