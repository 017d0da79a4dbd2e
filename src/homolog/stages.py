"""What the jobs' pipelines share: a record of the stages that ran, and the loop over proposers."""

import logging
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, Generic, NamedTuple, TypeVar

Problem = TypeVar("Problem")
Hypotheses = TypeVar("Hypotheses")
Proposals = TypeVar("Proposals")

logger = logging.getLogger("homolog")


class Stage(NamedTuple):
    name: str  # "describe", or for a proposer "propose NAME" and "refine NAME"
    seconds: float  # of wall time


@dataclass
class StageLog:
    """The stages of one call, in the order in which they ended."""

    job: str
    stages: list[Stage] = field(default_factory=list)

    @contextmanager
    def stage(self, name: str) -> Iterator[None]:
        start = time.perf_counter()
        yield
        self.stages.append(Stage(name, time.perf_counter() - start))
        logger.debug("%s: %s took %.1f ms", self.job, name, 1000 * self.stages[-1].seconds)


def stages_json(stages: Iterable[Stage]) -> list[dict[str, Any]]:
    return [{"name": name, "seconds": round(seconds, 6)} for name, seconds in stages]


@dataclass(frozen=True)
class Proposer(Generic[Problem, Hypotheses, Proposals]):
    """A named source of hypotheses. Both functions see those that were found before."""

    name: str
    propose: Callable[[Problem, Hypotheses], Proposals]
    needed: Callable[[Problem, Hypotheses], bool] = lambda problem, found: True


def escalate(
    proposers: Iterable[Proposer[Problem, Hypotheses, Proposals]],
    problem: Problem,
    found: Hypotheses,
    refine: Callable[[Problem, Hypotheses, Proposals, str], Hypotheses],
    log: StageLog,
) -> Hypotheses:
    """Run each proposer that is still needed, cheap and likely ones first.

    `refine(problem, found, proposals, proposer's name)` returns old and new hypotheses, ranked.
    """
    for proposer in proposers:
        if proposer.needed(problem, found):
            with log.stage(f"propose {proposer.name}"):
                proposals = proposer.propose(problem, found)
            with log.stage(f"refine {proposer.name}"):
                found = refine(problem, found, proposals, proposer.name)
    return found
