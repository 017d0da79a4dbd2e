"""What an architecture gives the trainer: its network, its data, its loss and its validation."""

import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
from torch import Tensor, nn

from homolog.models import Job


class Stopwatch:
    """Adds up the CPU time of blocks, or of calls to a decorated function. They may nest."""

    seconds = 0.0

    @contextmanager
    def __call__(self) -> Iterator[None]:
        before, start = self.seconds, time.process_time()
        yield
        self.seconds = before + time.process_time() - start


@dataclass(frozen=True)
class Sources:
    """Where a run's data comes from."""

    seed: int
    cache: Path  # a folder for synthesised data that is worth keeping across a resume
    material: Path | None = None  # poses, animals, objects and rooms; procedural shapes if None
    shapes: Path | None = None  # the user's own shapes, in place of synthetic ones
    progress: Callable[[str], None] = lambda message: None
    # `with sources.preparation():` keeps work that `batch` does only once out of the budget.
    preparation: Stopwatch = field(default_factory=Stopwatch)


@dataclass(frozen=True)
class Signature:
    """How a network's `forward` is exported."""

    inputs: dict[str, Tensor]  # an example of each argument, in order
    outputs: tuple[str, ...]
    free_axes: dict[str, dict[int, str]]  # per input, the axes of any length and their names


class Task(ABC):
    """One architecture. A recipe's [network] and [data] tables fill its two dataclasses."""

    architecture: ClassVar[str]
    job: ClassVar[Job]
    network_settings: ClassVar[type]
    data_settings: ClassVar[type]

    def __init__(self, network: Any, data: Any, sources: Sources) -> None:
        self.network, self.data, self.sources = network, data, sources

    @staticmethod
    @abstractmethod
    def build(settings: Any) -> nn.Module:
        """A fresh network. Needs no data, so that a model file can be loaded back into torch."""

    @staticmethod
    @abstractmethod
    def signature(settings: Any) -> Signature: ...

    def advance(self, number: int) -> None:  # noqa: B027
        """Called with each batch's number before it is drawn, for data that changes over a run."""

    @abstractmethod
    def batch(self, rng: np.random.Generator) -> dict[str, Tensor]:
        """One step's data, from `rng` and its number alone, so that a resumed run repeats it."""

    @abstractmethod
    def loss(self, network: nn.Module, batch: dict[str, Tensor]) -> Tensor:
        """One number, whose gradient is followed."""

    @abstractmethod
    def validate(self, network: nn.Module) -> dict[str, float]:
        """Figures on shapes kept out of training. The first picks the best weights; low is good."""
