"""Non-rigid ICP: pair closest patches both ways, bend as rigidly as possible, and soften."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from homolog.geometry.arap import Deformation, Springs, fit_similarities, solve_positions
from homolog.geometry.frame import Frame
from homolog.geometry.graphs import edge_ends
from homolog.geometry.mesh import unit
from homolog.geometry.neighbours import build_tree, nearest
from homolog.wrapping.guides import Guides
from homolog.wrapping.levels import Level, prolonged
from homolog.wrapping.pairing import Patches, add_springs, closest_patches
from homolog.wrapping.pyramid import Pyramid
from homolog.wrapping.settings import SETTINGS, Step
from homolog.wrapping.starts import Start, first_deformation, frame_of


class Problem(NamedTuple):
    template: Pyramid
    target: Pyramid
    guides: Guides


@dataclass(frozen=True, eq=False)
class Fit:
    """One level of the template, bent onto the target."""

    start: Start
    frame: Frame  # of the target, within its normalised one, at the template's scale and hand
    side: int  # 1 or -1 turns the target's normals to the template's side; 0 if neither does
    level: Level
    other: Level  # the target, in `frame`
    bend: Deformation

    def pairs(self, facing: float, reach: float) -> tuple[Patches, Patches, list[np.ndarray]]:
        """Both sides' patches, and the partners and agreement of the one and then the other."""
        ours, theirs = Patches.of(self.level, self.bend), Patches.of(self.other)
        terms = facing, self.other.signed, reach
        forward = closest_patches(ours, theirs, self.other.tree, *terms)
        backward = closest_patches(theirs, ours, build_tree(ours.points), *terms)
        return ours, theirs, [*forward, *backward]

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
    step, areas = SETTINGS.coarse, problem.template.finest.areas
    level = problem.template.level(step.nodes)
    goals, confidence = level.pooled(start.points, areas), level.pooled(start.confidence, areas)
    frame = frame_of(level, goals, confidence, start.mirrored)
    bend = first_deformation(level, frame.local(goals), confidence)
    other = _target_level(problem.target, step, frame, 1)
    side = _side(level, bend, confidence, other)
    other = other if side == 1 else _target_level(problem.target, step, frame, side)
    return _iterated(problem, Fit(start, frame, side, level, other, bend), step)


def finer_fit(problem: Problem, fit: Fit, step: Step) -> Fit:
    level = problem.template.level(step.nodes)
    other = _target_level(problem.target, step, fit.frame, fit.side)
    bend = prolonged(fit.level, fit.bend, level)
    return _iterated(problem, replace(fit, level=level, other=other, bend=bend), step)


def _target_level(target: Pyramid, step: Step, frame: Frame, side: int) -> Level:
    """With about the template's spacing. Counts are rounded, so that starts share the levels."""
    octaves = np.clip(round(-4 * np.log2(abs(frame.unit))) / 2, -4, 5)
    return target.level(int(step.nodes * 2**octaves)).placed(frame, side)


def _side(level: Level, bend: Deformation, confidence: np.ndarray, other: Level) -> int:
    """An open surface has no outside of its own, so the start says which sides belong together."""
    if not (level.signed and other.signed):
        return 0
    if max(np.average(each.rim, weights=each.areas) for each in (level, other)) < SETTINGS.closed:
        return 1
    closest = other.tree.order[nearest(other.tree, bend.positions, np.inf)[0]]
    cosines = (unit(bend.rotate(level.normals)) * unit(other.normals[closest])).sum(1)
    mean = np.average(cosines, weights=level.areas * confidence**2 + 1e-12)
    return int(np.sign(mean)) if abs(mean) > SETTINGS.same_side else 0


def _iterated(problem: Problem, fit: Fit, step: Step) -> Fit:
    level, other, manner, guides = fit.level, fit.other, fit.start.manner, problem.guides
    constraints, areas = guides.at(level, fit.frame), problem.template.finest.areas
    goals = fit.frame.local(level.pooled(fit.start.points, areas))
    trust = step.trust * manner.trust * level.pooled(fit.start.confidence, areas) ** 2
    smoothing, pulled = manner.smoothing * level.square_lengths, level.areas * constraints.fitted
    for progress in np.linspace(0, 1, step.rounds):
        width, reach = (a * (b / a) ** progress for a, b in (step.stiffness, step.reach))
        # Weights by area over a squared length give the same balance at every resolution.
        firmness, bend = (guides.stiffness * width) ** -2.0, fit.bend
        ours, theirs, (forward, agreement, backward, covered) = fit.pairs(step.facing, reach)
        springs = Springs.none(level.points)
        terms = bool(other.signed), SETTINGS.sliding, SETTINGS.damping, springs
        add_springs(ours, theirs, forward, firmness * agreement * pulled, True, *terms)
        covered *= firmness * other.areas * constraints.fitted[backward]
        add_springs(theirs, ours, backward, covered, False, *terms)
        if step.trust:
            springs.pull(slice(None), firmness * trust * pulled, goals - bend.positions)
        constraints.pull(level, bend, springs)
        graph = level.points, constraints.links
        positions = solve_positions(*graph, bend, springs, SETTINGS.iterations)
        bend = Deformation(positions, bend.linear)
        linear = fit_similarities(*graph, bend, smoothing, 1.0, manner.scale_prior)
        motions = constraints.rigid_motions(level, positions)
        for nodes, motion in zip(constraints.regions, motions, strict=True):
            linear[nodes] = motion[:3, :3]
        fit = replace(fit, bend=Deformation(positions, linear))
    return fit
