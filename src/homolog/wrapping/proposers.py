"""Where a wrap starts from: `match`'s map, and more starts only while none fits well."""

from typing import NamedTuple

import numpy as np

from homolog.geometry.rigid import fit_rigid, moved, scale_of
from homolog.stages import Proposer, StageLog, escalate
from homolog.threads import Workers
from homolog.wrapping.fitting import Fit, Problem, coarse_fit
from homolog.wrapping.judge import Evidence, evidence_of
from homolog.wrapping.levels import Level
from homolog.wrapping.settings import SETTINGS
from homolog.wrapping.starts import Start


class Hypothesis(NamedTuple):
    fit: Fit
    evidence: Evidence


def ranked_fits(problem: Problem, mapped: Start, team: Workers, log: StageLog) -> list[Hypothesis]:
    """Coarse fits, the best first."""
    level = problem.template.finest
    similar, distance = _similarity(level, mapped)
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
        Proposer("similarity", lambda *_: [similar], lambda *_: solid),
    ]
    return escalate(proposers, problem, [], refine, log)


def _similarity(level: Level, start: Start) -> tuple[Start, float]:
    """The similarity that is closest to a start, and its mean distance from it."""
    points = -level.points if start.mirrored else level.points
    rows = slice(None, None, len(level) // 10_000 + 1)
    weights = (level.areas * start.confidence**2)[rows] + 1e-12
    motion = fit_rigid(points[rows], start.points[rows], weights, scale=True)
    placed = moved(points, motion)
    misses = np.linalg.norm(placed[rows] - start.points[rows], axis=1) / (scale_of(motion) + 1e-12)
    confidence = 0.2 + 0.3 * start.confidence
    similar = Start("similarity", placed, confidence, start.mirrored, SETTINGS.solid)
    return similar, float(np.average(misses, weights=weights))
