"""Which of a protocol's pairs are run, and how they are disguised."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeVar

from homolog.shape import InputError

T = TypeVar("T")


@dataclass(frozen=True)
class Selection:
    pairs: int | None = None  # evenly spaced among the protocol's; all if None
    subset: str | None = None  # a pattern for the names of shapes, categories or scenes
    shuffle: bool = True  # renumber each shape's vertices, whose order may give the answer away
    turn: bool = False  # give each deformable shape a random rotation
    points: int = 1000  # the most points at which a map is scored
    seed: int = 0
    shared_points: int = 1024  # drawn from each object for a rigid pair

    def __post_init__(self) -> None:
        if (self.pairs is not None and self.pairs < 1) or self.points < 1:
            raise InputError("pairs and points must be 1 or more")
        if self.shared_points < 32:
            raise InputError("the shared points must be 32 or more")
        if not 0 <= self.seed < 2**32:
            raise InputError("the seed must be a whole number from 0")
        try:
            re.compile(self.subset or "")
        except re.error as error:
            raise InputError(f"the subset {self.subset!r} is not a pattern: {error}") from error

    def wanted(self, names: Sequence[str], default: str = "") -> set[str]:
        pattern = default if self.subset is None else self.subset
        found = {name for name in names if re.search(pattern, name, re.IGNORECASE)}
        if not found:
            some = ", ".join(list(dict.fromkeys(names))[:5])
            raise InputError(f"the subset {pattern!r} fits no name; the first are {some}")
        return found

    def thinned(self, items: Sequence[T]) -> list[T]:
        count = min(self.pairs or len(items), len(items))
        return [items[k * len(items) // count] for k in range(count)]
