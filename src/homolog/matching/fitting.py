"""Refine: match softly (Sinkhorn), deform each shape onto the other (ARAP), narrow, repeat."""

from dataclasses import astuple, dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.sparse.csgraph import dijkstra
from scipy.spatial import KDTree

from homolog.geometry import arap
from homolog.geometry.arap import Deformation, Springs
from homolog.geometry.graphs import edge_ends, smoothed, with_weights
from homolog.matching.assignment import Assignment, GraphPair, assign, graph_pair
from homolog.matching.coarse_map import CoarseMap
from homolog.matching.problem import Problem
from homolog.matching.reduction import NodeGraph
from homolog.matching.settings import Schedule
from homolog.shape import Both


class DeformedGraph(NamedTuple):
    """One graph deformed onto the other."""

    deformation: Deformation
    strains: np.ndarray  # of the edges, in node spacings
    matched: np.ndarray  # the share of each node's area that found a partner
    partners: np.ndarray  # each node's best


@dataclass(frozen=True, eq=False)
class Fit:
    pair: GraphPair  # with the scale that the fit found
    sides: tuple[DeformedGraph, DeformedGraph]

    @cached_property
    def covered(self) -> Both:
        """From 0 to 1: whether the other shape lies at each node."""
        here, there = (_covered(self.pair.graphs[k], self.sides[k].matched) for k in (0, 1))
        return here, there

    @cached_property
    def overlaps(self) -> tuple[float, float]:
        here, there = (float(self.pair.graphs[k].areas @ self.covered[k]) for k in (0, 1))
        return here, there

    def ends(self, side: int) -> Both:
        """The fine node that each of this side's nodes is, and that its partner is."""
        return self.pair.rows[side], self.pair.rows[1 - side][self.sides[side].partners]


def fit_coarse(problem: Problem, coarse_map: CoarseMap) -> Fit:
    pair = graph_pair(problem, coarse_map, fine=False)
    if coarse_map.motion is None:
        start = _start_from_affinity(problem, pair)
    else:
        motions = coarse_map.motion, np.linalg.inv(coarse_map.motion)
        start = [Deformation.affine(pair.graphs[k].points, motions[k]) for k in (0, 1)]
    schedule = problem.settings.close if coarse_map.close else problem.settings.coarse
    return _alternate(problem, pair, start, schedule, not coarse_map.close)


def fit_fine(problem: Problem, coarse_map: CoarseMap, coarse: Fit) -> Fit:
    """The coarse fit of this map, carried on at the fine nodes."""
    pair = graph_pair(problem, replace(coarse_map, scale=coarse.pair.scale), fine=True)
    start = [side.deformation for side in coarse.sides]
    for side, (graph, fine) in enumerate(zip(coarse.pair.graphs, pair.graphs, strict=True)):
        if len(graph.points) < len(fine.points):
            positions = carry(graph, start[side], fine.points, graph.owner)
            start[side] = Deformation(positions, start[side].linear[graph.owner])
    # Edges may join parts that only touch. Only descriptors can place a node that has let go of
    # them, and only here: the strain that it leaves would spoil the evidence of a coarse fit.
    schedule = problem.settings.close_fine if coarse_map.close else problem.settings.fine
    may_tear = coarse_map.description is not None
    if may_tear and any(shape.is_cloud for shape in problem.shapes):
        schedule = replace(schedule, trust=problem.settings.cloud_trust)
    return _alternate(problem, pair, start, schedule, not coarse_map.close, may_tear)


def carry(
    graph: NodeGraph, deformation: Deformation, points: np.ndarray, owner: np.ndarray
) -> np.ndarray:
    """Where the graph's deformation takes points, each of which is near its `owner` node."""
    return arap.interpolate(graph.points, graph.edges, deformation, graph.spacing, points, owner)


def _alternate(
    problem: Problem,
    pair: GraphPair,
    current: list[Deformation],
    schedule: Schedule,
    rescales: bool,
    may_tear: bool = False,
) -> Fit:
    (source, target), reliefs, settings = pair.graphs, pair.reliefs, problem.settings
    holds = [np.ones(len(graph.points)) for graph in pair.graphs]
    for progress in np.linspace(0, 1, schedule.rounds):
        width, trust, pull, tearing = (a * (b / a) ** progress for a, b in astuple(schedule)[1:])
        if may_tear:
            holds = [_hold(pair, k, current[k], settings.torn) for k in (0, 1)]
        # Each of the two frames gives half of the squared distance.
        stretch = np.repeat([1, pair.scale], 3) / (2 * width * pair.spacing(0))
        here = np.hstack([current[0].positions, source.points]) * stretch
        there = np.hstack([target.points, current[1].positions]) * stretch
        normals, relief = (current[0].rotate(each) for each in (source.normals, reliefs[0]))
        states = (
            np.column_stack([here, normals, holds[0], relief]),
            np.column_stack([there, target.normals, holds[1], reliefs[1]]),
        )
        found = assign(problem, pair, trust, states, settings.facing, settings.unmatched)
        # A node that has lost its hold lets go of its neighbours, and jumps to its goal.
        steps = [(problem, pair, k, current[k], found, pull / holds[k], tearing) for k in (0, 1)]
        sides = problem.team.map(lambda step: _step(*step), steps)
        current = [each.deformation for each in sides]
        if rescales:  # a smooth part creeps outward, so a scale from its details is kept
            pair = replace(pair, scale=_measured_scale(sides))
    return Fit(pair, (sides[0], sides[1]))


def _measured_scale(sides: list[DeformedGraph]) -> float:
    """Both sides shrink a little towards their matches, which their ratio does not show."""
    here, there = (
        np.average(np.log(each.deformation.scales), weights=each.matched**2 + 1e-9)
        for each in sides
    )
    return float(np.exp((here - there) / 2))


def _step(
    problem: Problem,
    pair: GraphPair,
    side: int,
    start: Deformation,
    found: Assignment,
    pull: np.ndarray,
    tearing: float,
) -> DeformedGraph:
    """Deform one side towards its soft matches."""
    graph, other, partners = pair.graphs[side], pair.graphs[1 - side], found.partners[side]
    (points, matched), best = _barycentres(pair, side, found, other.points), other.points[partners]
    # A mean of two far places is nowhere.
    split = np.linalg.norm(best - points, axis=1) > 3 * pair.spacing(side)
    points[split] = best[split]
    # A mean of points on a curved surface lies inside it; this puts it back.
    normals, matched = other.normals[partners], matched.clip(max=1)
    points += normals * np.einsum("ij,ij->i", best - points, normals)[:, None]
    weights = pull * (graph.spacing * pair.scales[side] / pair.spacing(side)) ** 2 * matched
    planes = normals * np.sqrt(problem.settings.plane_weight * weights)[:, None]
    if pair.landmarks is not None:
        here, there = pair.landmarks[side], pair.landmarks[1 - side]
        nodes = KDTree(graph.points).query(here)[1]
        offsets = graph.points[nodes] - here
        points[nodes] = there + np.einsum("kij,kj->ki", start.linear[nodes], offsets)
        weights[nodes], planes[nodes] = problem.settings.landmark_weight, 0
    springs = Springs.towards(points - start.positions, weights, planes)
    deformed = _deform(problem, pair, side, start, springs, tearing)
    return DeformedGraph(*deformed, matched, partners)


def _deform(
    problem: Problem,
    pair: GraphPair,
    side: int,
    start: Deformation,
    springs: Springs,
    tearing: float,
) -> tuple[Deformation, np.ndarray]:
    graph, scale = pair.graphs[side], pair.scales[side]
    deformation, residuals = arap.deform(
        graph.points,
        with_weights(graph.edges, 1),
        start,
        springs,
        rounds=problem.settings.arap_rounds,
        tearing=tearing * scale * graph.spacing,
        smoothing=problem.settings.rotation_smoothing * graph.spacing**2,
        scale=scale,
        scale_prior=problem.settings.scale_prior,
    )
    return deformation, residuals / (scale * graph.spacing)


def _barycentres(
    pair: GraphPair, side: int, found: Assignment, values: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The mean of its partners' `values` for each node, and the share of it that is matched."""
    plan = found.plan.T if side else found.plan
    sums = plan @ np.column_stack([values, np.ones_like(values[:, 0])])
    return sums[:, :-1] / (sums[:, -1:] + 1e-30), sums[:, -1] / pair.areas[side]


def _start_from_affinity(problem: Problem, pair: GraphPair) -> list[Deformation]:
    settings, start = problem.settings, []
    source, target = (np.zeros((len(graph.points), 13)) for graph in pair.graphs)
    found = assign(problem, pair, settings.coarse.trust[0], (source, target), 0.0, -8.0)
    for side in (0, 1):
        graph, others = pair.graphs[side], pair.graphs[1 - side].points
        means, matched = _barycentres(pair, side, found, np.c_[others, (others**2).sum(1)])
        points, square = np.ascontiguousarray(means[:, :3]), (2 * pair.spacing(side)) ** 2
        # A node that is split between far places says little.
        weights = matched / (1 + (means[:, 3] - (points**2).sum(1)).clip(0) / square)
        current = Deformation(points, np.zeros((len(points), 3, 3), np.float32))
        firm, (starts, ends) = _covered(graph, matched) > 0.25, edge_ends(graph.edges)
        near = (1e-3 + (firm[starts] & firm[ends])) / (1 + (graph.edges.data / graph.spacing) ** 2)
        near = with_weights(graph.edges, near)
        smoothing = settings.rotation_smoothing * graph.spacing**2
        priors = smoothing, pair.scales[side], settings.scale_prior
        for _ in range(3):
            linear = arap.fit_similarities(graph.points, near, current, *priors)
            current = Deformation(points, linear)
        current = _extended(graph, current, firm)
        for _ in range(3):
            misses = ((current.positions - points) ** 2).sum(1) / square
            springs = Springs.towards(points - current.positions, 0.7 * weights / (1 + misses))
            current = _deform(problem, pair, side, current, springs, 6.0)[0]
        start.append(_extended(graph, current, firm))
    return start


def _covered(graph: NodeGraph, matched: np.ndarray) -> np.ndarray:
    return ((smoothed(graph.edges, matched.clip(max=1)) - 0.2) / 0.5).clip(0, 1)


def _extended(graph: NodeGraph, deformation: Deformation, firm: np.ndarray) -> Deformation:
    """Each node that is not `firm` follows the nearest that is, and so keeps its own form."""
    if firm.all() or not firm.any():
        return deformation
    sources = np.flatnonzero(firm)
    leaders = dijkstra(graph.edges, indices=sources, return_predecessors=True, min_only=True)[2]
    linear = deformation.linear[leaders]
    offsets = np.einsum("nij,nj->ni", linear, graph.points - graph.points[leaders])
    return Deformation(deformation.positions[leaders] + offsets, linear)


def _hold(pair: GraphPair, side: int, deformation: Deformation, torn: float) -> np.ndarray:
    """1, or next to 0 around torn edges. There parts touch, and may hang on the wrong limb."""
    graph, positions = pair.graphs[side], deformation.positions
    starts, ends = edge_ends(graph.edges)
    lengths = np.linalg.norm(positions[starts] - positions[ends], axis=1)
    lengths /= deformation.scales[starts]
    tears = np.bincount(starts, lengths > graph.edges.data + torn * graph.spacing, len(positions))
    if not tears.any():
        return np.ones(len(tears))
    shared = pair.shared[side] > 0.5
    near = (smoothed(graph.edges, tears * shared, 3) > 0) & shared
    # With more, the cause is noise.
    return np.where(near & (near.sum() < 0.5 * shared.sum()), 0.001, 1.0)
