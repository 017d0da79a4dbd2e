"""Where a wrap starts from: `match`'s map, and more starts only while none fits well."""

from typing import NamedTuple

from homolog.stages import Proposer, StageLog, escalate
from homolog.threads import Workers
from homolog.wrapping.fitting import Fit, Problem, coarse_fit
from homolog.wrapping.judge import Evidence, evidence_of
from homolog.wrapping.settings import SETTINGS
from homolog.wrapping.similarity import aligned, closest_similarity
from homolog.wrapping.starts import Start


class Hypothesis(NamedTuple):
    fit: Fit
    evidence: Evidence


def ranked_fits(problem: Problem, mapped: Start, team: Workers, log: StageLog) -> list[Hypothesis]:
    """Coarse fits, the best first."""
    level = problem.template.finest
    motion, distance = closest_similarity(level, mapped)
    solid = distance < SETTINGS.solid_within
    mapped = mapped._replace(manner=SETTINGS.solid) if solid else mapped

    def tried(start: Start) -> Hypothesis:
        fit = coarse_fit(problem, start)
        return Hypothesis(fit, evidence_of(problem, fit))

    def refine(
        _: Problem, found: list[Hypothesis], starts: list[Start], name: str
    ) -> list[Hypothesis]:
        return sorted(found + team.map(tried, starts), key=lambda each: each.evidence.misfit)

    proposers: list[Proposer[Problem, list[Hypothesis], list[Start]]] = [
        Proposer("map", lambda *_: [mapped]),
        Proposer("similarity", lambda _, found: [aligned(problem, motion, found[0].fit.side, "similarity")], lambda *_: solid),
    ]
    return escalate(proposers, problem, [], refine, log)


