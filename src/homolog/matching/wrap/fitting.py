"""Non-rigid ICP: pair closest patches both ways, bend as rigidly as possible, and soften."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.spatial import KDTree

from homolog.geometry.arap import Deformation, Springs, fit_similarities, solve_positions
from homolog.geometry.graphs import edge_ends, measured, with_weights
from homolog.geometry.mesh import unit
from homolog.geometry.neighbours import nearest
from homolog.geometry.rigid import Frame
from homolog.matching.wrap.guides import Guides, LevelGuides
from homolog.matching.wrap.levels import Level, prolonged
from homolog.matching.wrap.pairing import add_springs, paired
from homolog.matching.wrap.pyramid import Pyramid, Target, Template
from homolog.matching.wrap.settings import SETTINGS, Step
from homolog.matching.wrap.starts import Start, first_deformation, frame_of
from homolog.parallel.threads import Workers


class Problem(NamedTuple):
    template: Template
    target: Target
    guides: Guides
    workers: Workers
    coarse: Step = SETTINGS.coarse


@dataclass(frozen=True, eq=False)
class Fit:
    """One level of the template, bent onto the target."""

    start: Start
    frame: Frame  # of the target, within its normalised one, at the template's scale and hand
    side: int  # 1 or -1 turns the target's normals to the template's side; 0 if neither does
    level: Level
    other: Level  # the target, in `frame`
    bend: Deformation

    def agreement(self, facing: float) -> tuple[np.ndarray, np.ndarray]:
        return agreement(self.level, self.bend, self.other, facing, SETTINGS.support_distance)

    @cached_property
    def strain(self) -> np.ndarray:
        """At each node, how far its edges are from a similarity, over their length."""
        level, (positions, linear) = self.level, self.bend
        starts, ends = edge_ends(level.links)
        rest = level.points[ends] - level.points[starts]
        wanted = np.einsum("nij,nj->ni", linear[starts], rest)
        off = ((positions[ends] - positions[starts] - wanted) ** 2).sum(1)
        sums = [np.bincount(starts, level.links.data * e) for e in (off, (wanted**2).sum(1))]
        return np.sqrt(sums[0] / (sums[1] + 1e-30))


def coarse_fit(problem: Problem, start: Start) -> Fit:
    step, areas = problem.coarse, problem.template.finest.areas
    level = problem.template.level(step.nodes)
    goals, confidence = level.pooled(start.points, areas), level.pooled(start.confidence, areas)
    frame = frame_of(level, goals, confidence, start.mirrored)
    bend = first_deformation(level, frame.local(goals), confidence)
    other = target_level(problem.target, step, frame, 1)
    side = _side(level, bend, confidence, other)
    other = other if side == 1 else target_level(problem.target, step, frame, side)
    return iterated(problem, Fit(start, frame, side, level, other, bend), step)


def finer_fit(problem: Problem, fit: Fit, step: Step) -> Fit:
    level = problem.template.level(step.nodes)
    other = target_level(problem.target, step, fit.frame, fit.side)
    bend = prolonged(fit.level, fit.bend, level)
    return iterated(problem, replace(fit, level=level, other=other, bend=bend), step)


def target_level(target: Pyramid, step: Step, frame: Frame, side: int) -> Level:
    """With about the template's spacing. Counts are rounded, so that starts share the levels."""
    octaves = np.clip(round(-4 * np.log2(abs(frame.unit))) / 2, -4, 5)
    return target.level(int(step.nodes * 2**octaves)).placed(frame, side)


def _side(level: Level, bend: Deformation, confidence: np.ndarray, other: Level) -> int:
    """An open surface has no outside of its own, so the start says which sides belong together."""
    if not (level.signed and other.signed):
        return 0
    open_shares = [np.average(each.boundary, weights=each.areas) for each in (level, other)]
    if max(open_shares) < SETTINGS.closed:
        return 1
    closest = other.tree.order[nearest(other.tree, bend.positions, np.inf)[0]]
    cosines = (unit(bend.rotate(level.normals)) * unit(other.normals[closest])).sum(1)
    mean = np.average(cosines, weights=level.areas * confidence**2 + 1e-12)
    return int(np.sign(mean)) if abs(mean) > SETTINGS.same_side else 0


def agreement(
    level: Level, bend: Deformation, other: Level, facing: float, max_distance: float
) -> tuple[np.ndarray, np.ndarray]:
    """How far each node of the template lies on the target, and the reverse."""
    pairs = paired(level, bend, other, facing, max_distance, Workers())
    return pairs.weights, pairs.covered


def springs_of(
    level: Level,
    bend: Deformation,
    other: Level,
    on_level: LevelGuides,
    lengths: tuple[float, float, float],
    workers: Workers,
) -> Springs:
    """From closest patches and landmarks. `lengths`: the stiffness, facing and max_distance."""
    ours, theirs, forward, weights, backward, covered = paired(
        level, bend, other, *lengths[1:], workers
    )
    # Areas over a squared length keep the balance with the edges the same at every resolution.
    weights *= level.areas * on_level.fitted / lengths[0] ** 2
    covered *= other.areas * on_level.fitted[backward] / lengths[0] ** 2
    springs = Springs.none(level.points)
    terms = bool(other.signed), SETTINGS.sliding, SETTINGS.damping, springs
    add_springs(ours, theirs, forward, weights, True, *terms)
    add_springs(theirs, ours, backward, covered, False, *terms)
    _pull_rims(level, bend, other, on_level.fitted * level.areas / lengths[0] ** 2, springs)
    on_level.pull(level, bend, springs)
    return springs


def _pull_rims(
    level: Level, bend: Deformation, other: Level, weights: np.ndarray, springs: Springs
) -> None:
    """An opening that the target has too ends where the target's does, as a lid's lining would not
    by closest points: it can slide round the lid's edge."""
    rows, ends = np.flatnonzero(level.inside & level.boundary), np.flatnonzero(other.boundary)
    if len(rows) and len(ends) and other.signed:
        ours = np.c_[
            bend.positions[rows], SETTINGS.open_within * unit(bend.rotate(level.normals)[rows])
        ]
        theirs = np.c_[other.points[ends], SETTINGS.open_within * unit(other.normals[ends])]
        gaps, closest = KDTree(theirs).query(ours)
        near = (1 - (gaps / (1.5 * SETTINGS.open_within)) ** 2).clip(0) ** 2
        steps = other.points[ends[closest]] - bend.positions[rows]
        springs.pull(rows, SETTINGS.rim_pull * near * weights[rows], steps)


def _with_ties(fit: Fit, links: sparse.csr_array) -> sparse.csr_array:
    """An opening that the target lacks keeps its width, unless the target tears it wide open."""
    if fit.level.layers is None or not (ties := fit.level.layers.ties).nnz:
        return links
    positions, (starts, ends) = fit.bend.positions, edge_ends(ties)
    grown = (measured(positions, ties).data - ties.data).clip(0) / SETTINGS.tearing
    lacking = ~fit.other.ends_near((positions[starts] + positions[ends]) / 2)
    return links + with_weights(ties, lacking / (1 + grown**4) ** 2)


def iterated(problem: Problem, fit: Fit, step: Step) -> Fit:
    level, other, guides = fit.level, fit.other, problem.guides
    regularisation = fit.start.regularisation
    on_level, areas = guides.at(level, fit.frame), problem.template.finest.areas
    goals = fit.frame.local(level.pooled(fit.start.points, areas))
    trust = step.trust * regularisation.trust * level.pooled(fit.start.confidence, areas) ** 2
    smoothing = regularisation.smoothing * level.square_lengths
    pulled = level.areas * on_level.fitted
    least = SETTINGS.noise_widths * problem.target.noise / abs(fit.frame.unit)
    for width, max_distance in step.schedule():
        width, bend = max(width, least) * guides.stiffness, fit.bend
        lengths = width, step.facing, max_distance * regularisation.max_distance
        springs = springs_of(level, bend, other, on_level, lengths, problem.workers)
        if step.trust:
            springs.pull(slice(None), trust * pulled / width**2, goals - bend.positions)
        graph = level.points, _with_ties(fit, on_level.links)
        positions = solve_positions(*graph, bend, springs, SETTINGS.iterations)
        bend = Deformation(positions, bend.linear)
        linear = fit_similarities(*graph, bend, smoothing, 1.0, regularisation.scale_prior)
        motions = on_level.rigid_motions(level, positions)
        for nodes, motion in zip(on_level.regions, motions, strict=True):
            linear[nodes] = motion[:3, :3]
        fit = replace(fit, bend=Deformation(positions, linear))
    return fit
