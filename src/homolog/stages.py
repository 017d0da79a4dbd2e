"""What the jobs' pipelines share: their result, a record of the stages, and the proposer loop."""

import logging
import math
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, Generic, NamedTuple, TypeVar

from homolog.shape import Verdict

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


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Result:
    """What every job returns."""

    verdict: Verdict
    reason: str
    notes: tuple[str, ...] = ()  # what else the caller should know, a sentence each
    stages: tuple[Stage, ...] = ()  # that ran, with their seconds

    def to_dict(self) -> dict[str, Any]:
        """A summary that JSON can hold."""
        stages = [{"name": name, "seconds": round(seconds, 6)} for name, seconds in self.stages]
        head = {"verdict": self.verdict, "reason": self.reason}
        return json_ready(head | self._details() | {"notes": self.notes, "stages": stages})

    def _details(self) -> dict[str, Any]:
        """The job's own part of `to_dict`. It may hold arrays and NaN."""
        return {}


def json_ready(value: Any) -> Any:
    """In JSON's types, with None for what is not finite."""
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, dict):
        return {key: json_ready(entry) for key, entry in value.items()}
    if isinstance(value, list | tuple):
        return [json_ready(entry) for entry in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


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
