"""Lift: from a fit of the nodes to a point on the other surface for every vertex."""

import numpy as np

from homolog.geometry.graphs import within_hops
from homolog.geometry.surface import Regions
from homolog.io.map_file import VertexMap
from homolog.matching.fitting import Fit, carry
from homolog.matching.problem import Problem
from homolog.matching.result import Correspondence
from homolog.matching.verdict import Judgement

_BLOCK = 1 << 15  # vertices that one thread takes at a time


def lift(problem: Problem, fit: Fit, judgement: Judgement) -> Correspondence:
    best, (source, target) = judgement.hypothesis, judgement.sides
    return Correspondence.between(
        problem.inputs,
        problem.team.both(lambda side: _vertex_map(problem, fit, judgement, side)),
        verdict=judgement.verdict,
        reason=judgement.reason,
        method=best.map.method,
        mirrored=best.map.mirrored,
        probability=judgement.probability,
        overlap=source.overlap,
        target_overlap=target.overlap,
        doubts=(source.doubts, target.doubts),
        loose_pieces=tuple(shape.loose_pieces for shape in problem.shapes),
        proposer=best.proposer,
    )


def _vertex_map(problem: Problem, fit: Fit, judgement: Judgement, side: int) -> VertexMap:
    """Each vertex is carried by the deformation, then projected near its node's partner."""
    start, end, graph = problem.shapes[side], problem.shapes[1 - side], fit.pair.graphs[side]
    signs = -1 if judgement.hypothesis.map.mirrored else 1, 1
    deformation, partners = fit.sides[side].deformation, fit.sides[side].partners
    allowed = within_hops(end.fine.edges, partners, 3)
    found, judged = VertexMap.nowhere(len(graph.owner)), judgement.sides[side]

    def fill(rows: np.ndarray) -> None:
        owner = graph.owner[rows]
        points = signs[side] * start.local(start.surface.vertices.take(rows, 0))
        moved = signs[1 - side] * carry(graph, deformation, points, owner)
        reach = np.linalg.norm(moved - end.fine.points[partners[owner]], axis=1) + graph.spacing
        regions = Regions(allowed, owner, end.fine.owner, reach * end.frame.unit)
        deformed = end.frame.world(moved.astype(float))
        on = end.surface.project(deformed, regions)
        gaps = ((end.surface.vertices.take(on.corners, 0) - on.points[:, None]) ** 2).sum(2)
        nearest = on.corners[np.arange(len(rows)), gaps.argmin(1)]
        # A vertex far from every node is debris or a stray point, of which the fit knows nothing.
        astray = np.linalg.norm(points - graph.points[owner], axis=1) / (4 * graph.spacing)
        confidence = judged.confidence[owner] / (1 + astray.clip(max=1e3) ** 8)
        shared = judged.shared[owner] & (astray < 1)
        values = on.faces, on.corners, on.weights, nearest, confidence, deformed - on.points, shared
        for array, part in zip(found, values, strict=True):
            array[rows] = part

    # Neighbours search the same part of the other surface, which then stays in the cache.
    order = np.argsort(graph.owner.astype(np.uint16), kind="stable")
    problem.team.map(fill, np.array_split(order, len(order) // _BLOCK + 1))
    return found
