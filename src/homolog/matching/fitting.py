"""Refine: match softly (Sinkhorn), deform each shape onto the other (ARAP), narrow, repeat."""

from dataclasses import astuple, replace
from typing import NamedTuple

import numpy as np
from scipy.spatial import cKDTree

from homolog.geometry import arap
from homolog.geometry.arap import Deformation, Springs
from homolog.geometry.graphs import edge_ends, smoothed, with_weights
from homolog.matching.assignment import Assignment, GraphPair, assign, graph_pair
from homolog.matching.coarse_map import CoarseMap
from homolog.matching.problem import Problem
from homolog.matching.reduction import NodeGraph
from homolog.matching.settings import Schedule


class DeformedGraph(NamedTuple):
    """One graph deformed onto the other."""

    deformation: Deformation
    strains: np.ndarray  # of the edges, in node spacings
    matched: np.ndarray  # the share of each node's area that found a partner
    partners: np.ndarray  # each node's best


class Fit(NamedTuple):
    pair: GraphPair  # for a part, with the scale and the overlap that the fit found
    sides: tuple[DeformedGraph, DeformedGraph]


def fit_coarse(problem: Problem, coarse_map: CoarseMap) -> Fit:
    pair = graph_pair(problem, coarse_map, fine=False)
    if coarse_map.motion is None:
        start = _start_from_affinity(problem, pair)
    else:
        motions = coarse_map.motion, np.linalg.inv(coarse_map.motion)
        start = {k: Deformation.affine(pair.graphs[k].points, motions[k]) for k in pair.deforming}
    schedule = problem.settings.close if coarse_map.close else problem.settings.coarse
    return _alternate(problem, pair, start, schedule)


def fit_fine(problem: Problem, coarse_map: CoarseMap, coarse: Fit) -> Fit:
    """The coarse fit of this map, carried on at the fine nodes."""
    pair = graph_pair(problem, replace(coarse_map, scale=coarse.pair.scale), fine=True)
    start = {}
    for side in pair.deforming:
        graph, deformation = coarse.pair.graphs[side], coarse.sides[side].deformation
        positions = carry(graph, deformation, pair.graphs[side].points, graph.owner)
        start[side] = Deformation(positions, deformation.linear[graph.owner])
    # A cloud's edges may join parts that only touch. Only descriptors can place a node that has
    # let go of them, and only here: the strain that it leaves would spoil a coarse misfit.
    clouds = [k for k in (0, 1) if problem.shapes[k].is_cloud and coarse_map.descriptors]
    schedule = problem.settings.fine
    schedule = replace(schedule, trust=problem.settings.cloud_trust) if clouds else schedule
    return _alternate(problem, pair, start, schedule, tuple(set(clouds) & set(start)))


def carry(
    graph: NodeGraph, deformation: Deformation, points: np.ndarray, owner: np.ndarray
) -> np.ndarray:
    """Where the graph's deformation takes points, each of which is near its `owner` node."""
    return arap.interpolate(graph.points, graph.edges, deformation, graph.spacing, points, owner)


def _alternate(
    problem: Problem,
    pair: GraphPair,
    start: dict[int, Deformation],
    schedule: Schedule,
    may_tear: tuple[int, ...] = (),
) -> Fit:
    (source, target), part, settings = pair.graphs, pair.part, problem.settings
    current, reliefs = dict(start), pair.reliefs
    for progress in np.linspace(0, 1, schedule.rounds):
        width, trust, pull, tearing = (a * (b / a) ** progress for a, b in astuple(schedule)[1:])
        if part is not None:
            current[1 - part] = _follow_part(pair, part, current[part]).deformation
        holds = [np.ones(len(graph.points)) for graph in pair.graphs]
        for side in may_tear:
            holds[side] = _hold(pair.graphs[side], current[side], settings.torn)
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
        steps = [(problem, pair, k, current[k], found, pull / holds[k], tearing) for k in start]
        sides = dict(zip(start, problem.team.map(lambda step: _step(*step), steps), strict=True))
        current = {side: each.deformation for side, each in sides.items()}
        if part is not None:
            size = np.average(np.log(current[part].scales), weights=sides[part].matched + 1e-9)
            pair = replace(pair, scale=float(np.exp(-size if part else size)))
    if part is not None:
        sides[1 - part] = _follow_part(pair, part, current[part])
        shared = np.ones_like(sides[part].matched), sides[1 - part].matched
        pair = replace(pair, shared=(shared[part], shared[1 - part]))
    return Fit(pair, (sides[0], sides[1]))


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
        nodes = cKDTree(graph.points).query(here)[1]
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


def _start_from_affinity(problem: Problem, pair: GraphPair) -> dict[int, Deformation]:
    settings, start = problem.settings, {}
    source, target = (np.zeros((len(graph.points), 13)) for graph in pair.graphs)
    found = assign(problem, pair, settings.coarse.trust[0], (source, target), 0.0, -8.0)
    for side in pair.deforming:
        graph, others = pair.graphs[side], pair.graphs[1 - side].points
        means, matched = _barycentres(pair, side, found, np.c_[others, (others**2).sum(1)])
        points, square = np.ascontiguousarray(means[:, :3]), (2 * pair.spacing(side)) ** 2
        # A node that is split between far places says little.
        weights = matched / (1 + (means[:, 3] - (points**2).sum(1)).clip(0) / square)
        current = Deformation(points, np.zeros((len(points), 3, 3), np.float32))
        near = with_weights(graph.edges, 1 / (1 + (graph.edges.data / graph.spacing) ** 2))
        smoothing = settings.rotation_smoothing * graph.spacing**2
        priors = smoothing, pair.scales[side], settings.scale_prior
        for _ in range(3):
            linear = arap.fit_similarities(graph.points, near, current, *priors)
            current = Deformation(points, linear)
        for _ in range(3):
            misses = ((current.positions - points) ** 2).sum(1) / square
            springs = Springs.towards(points - current.positions, 0.7 * weights / (1 + misses))
            current = _deform(problem, pair, side, current, springs, 6.0)[0]
        start[side] = current
    return start


def _hold(graph: NodeGraph, deformation: Deformation, torn: float) -> np.ndarray:
    """1, or next to 0 around torn edges. There parts touch, and may hang on the wrong limb."""
    (starts, ends), positions = edge_ends(graph.edges), deformation.positions
    lengths = np.linalg.norm(positions[starts] - positions[ends], axis=1)
    lengths /= deformation.scales[starts]
    tears = np.bincount(starts, lengths > graph.edges.data + torn * graph.spacing, len(positions))
    near = smoothed(graph.edges, tears, 3) > 0
    return np.where(near & (near.mean() < 0.5), 0.001, 1.0)  # with more, the cause is noise


def _follow_part(pair: GraphPair, part: int, deformation: Deformation) -> DeformedGraph:
    """The whole under the inverse of the part's deformation; `matched` is where that covers it."""
    graph, whole = pair.graphs[part], pair.graphs[1 - part]
    gaps, nodes = cKDTree(deformation.positions).query(whole.points)
    reach = 1.5 * graph.spacing * pair.scales[part] + 0.5 * whole.spacing
    linear = (deformation.linear.mT / deformation.scales[:, None, None] ** 2).take(nodes, 0)
    offsets = np.einsum("nij,nj->ni", linear, whole.points - deformation.positions[nodes])
    covered = (1 / (1 + (gaps / reach) ** 6)).astype(np.float32)
    inverse = Deformation(graph.points[nodes] + offsets, linear)
    return DeformedGraph(inverse, np.zeros_like(whole.edges.data), covered, nodes)
