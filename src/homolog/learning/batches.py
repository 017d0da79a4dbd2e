"""The row of batches that a run steps through, drawn on the spot or ahead by other processes."""

import multiprocessing
import time
from collections.abc import Generator
from dataclasses import dataclass
from itertools import count, islice
from typing import NamedTuple

import numpy as np
from torch import Tensor
from torch.utils.data import DataLoader, Dataset

from homolog.learning.processes import Processes
from homolog.learning.recipe import Recipe
from homolog.learning.settings import require
from homolog.learning.task import Task
from homolog.shape import InputError

_ROUND = 64  # batches that are all used once before any is used again


class Drawn(NamedTuple):
    batch: dict[str, Tensor]
    worker_seconds: float = 0.0  # CPU time that another process spent on it
    preparation: float = 0.0  # CPU time, here or there, in work that is done only once


def batches(
    task: Task, recipe: Recipe, processes: Processes, first_step: int
) -> Generator[Drawn, None, None]:
    """One for each step from `first_step`, on the device. They do not depend on the workers."""
    reuse, workers = recipe.optimizer.reuse, recipe.run.workers
    forks = "fork" in multiprocessing.get_all_start_methods()
    require(forks or not workers, "run.workers needs a system that can fork; set it to 0")
    size = _ROUND if reuse > 1 else 1
    rounds, done = divmod(first_step, size * reuse)
    loader = DataLoader(
        _Draws(task, recipe, processes.rank),
        batch_size=None,
        sampler=count(rounds * size),
        num_workers=workers,
        # Workers draw a whole round while the last is being reused.
        prefetch_factor=size // workers + 2 if workers else None,
        multiprocessing_context="fork" if workers else None,
    )

    def rounds_of_steps() -> Generator[Drawn, None, None]:
        held = []
        for drawn in loader:
            if isinstance(drawn, InputError):
                raise drawn
            # A copy, since each tensor that is shared with a worker holds a file open.
            held.append({k: v.to(processes.device, copy=True) for k, v in drawn.batch.items()})
            yield drawn._replace(batch=held[-1])
            if len(held) == size:
                yield from map(Drawn, held * (reuse - 1))
                held = []

    yield from islice(rounds_of_steps(), done, None)


@dataclass
class _Draws(Dataset):
    task: Task
    recipe: Recipe
    rank: int

    def __getitem__(self, number: int) -> Drawn | InputError:
        """Seeded by its number, so that a resumed run goes on as an unbroken one would."""
        stopwatch = self.task.sources.preparation
        start, prepared = time.process_time(), stopwatch.seconds
        try:
            self.task.advance(number)
            batch = self.task.batch(np.random.default_rng([self.recipe.seed, number, self.rank]))
        except InputError as error:  # raised in a worker, it would come back as a traceback
            return error
        seconds = time.process_time() - start if self.recipe.run.workers else 0.0
        return Drawn(batch, seconds, stopwatch.seconds - prepared)
