"""Residuals at each node, which show where a fit is wrong."""

from typing import NamedTuple

import numpy as np

from homolog.geometry.arap import Deformation
from homolog.geometry.graphs import edge_ends
from homolog.geometry.relief import agreement, relief
from homolog.matching.fitting import Fit, carry
from homolog.matching.problem import Problem


class Residuals(NamedTuple):
    """(n,) each; all are 0 where a shape lies on an exact copy of itself."""

    strain: np.ndarray  # of the node's edges
    twist: np.ndarray  # between its rotation and its neighbours'
    swelling: np.ndarray  # of its scale against the whole's
    gap: np.ndarray  # to the other surface
    tilt: np.ndarray  # of its normal against its partner's
    drift: np.ndarray  # after going there and back
    unmatched: np.ndarray


def residuals_of(fit: Fit, side: int) -> Residuals:
    pair, (deformation, strains, matched, partners) = fit.pair, fit.sides[side]
    graph, other, spacing = pair.graphs[side], pair.graphs[1 - side], pair.spacing(side)
    starts, ends = edge_ends(graph.edges)
    degrees = np.maximum(np.diff(graph.edges.indptr), 1)
    rotations = (deformation.linear / deformation.scales[:, None, None]).reshape(-1, 9)
    twists = np.linalg.norm(rotations[starts] - rotations[ends], axis=1) / 2**0.5

    offsets = (other.points[partners] - deformation.positions) / spacing
    normals, turned = other.normals[partners], deformation.rotate(graph.normals)
    across = np.abs((offsets * normals).sum(1))
    cosines = (normals * turned).sum(1)
    lengths = np.linalg.norm(normals, axis=1) * np.linalg.norm(turned, axis=1)
    home = carry(other, fit.sides[1 - side].deformation, deformation.positions, partners)
    drift = np.linalg.norm(home - graph.points, axis=1) * pair.scales[side] / spacing
    return Residuals(
        np.bincount(starts, strains.clip(max=2), len(degrees)) / degrees,
        np.bincount(starts, twists, len(degrees)) / degrees,
        np.abs(np.log(deformation.scales / pair.scales[side])),
        (across + (np.linalg.norm(offsets, axis=1) - 1).clip(0)).clip(max=2),
        (lengths - (cosines if graph.oriented and other.oriented else np.abs(cosines))).clip(0),
        drift.clip(max=3),
        1 - matched,
    )


def mean_residuals(fit: Fit) -> dict[str, float]:
    """The mean of each residual over the parts that the shapes share."""
    graphs, shared, means = fit.pair.graphs, fit.pair.shared, []
    for side in fit.pair.deforming:
        unmatched = 1 - (fit.sides[side].matched / shared[side].clip(1e-3)).clip(max=1)
        residuals = residuals_of(fit, side)._replace(unmatched=unmatched)
        means.append(np.average(residuals, 1, graphs[side].areas * shared[side] + 1e-12))
    return dict(zip(Residuals._fields, np.mean(means, 0).tolist(), strict=True))


def relief_agreement(problem: Problem, fit: Fit, mirrored: bool) -> float:
    """How well one shape's own relief recurs where it lands, from about 0 to 1."""
    # The source, unless it is mostly left out: hypotheses that compete are then measured alike.
    side, signs = int(fit.pair.part == 1 and overlaps(fit)[0] < 0.8), (-1 if mirrored else 1, 1)
    graph, deformation = fit.pair.graphs[side], fit.sides[side].deformation
    fine, other = problem.shapes[side].fine, problem.shapes[1 - side]
    fine = fine.mirrored() if signs[side] < 0 else fine
    owner = graph.owner if len(graph.points) < len(fine.points) else np.arange(len(fine.points))
    at_nodes = Deformation(carry(graph, deformation, fine.points, owner), deformation.linear[owner])
    on = other.surface.project(other.frame.world(signs[1 - side] * at_nodes.positions)).points
    own = np.einsum("nij,nj->ni", at_nodes.linear, relief(fine.edges, fine.points, fine.normals, 2))
    there = relief(fine.edges, signs[1 - side] * other.local(on), at_nodes.rotate(fine.normals), 2)
    shared = fit.pair.shared[side][owner, None]
    return float(agreement(shared * own, shared * there))


def overlaps(fit: Fit) -> tuple[float, float]:
    """The share of each shape's area that the other has too."""
    source, target = (min(float(fit.pair.graphs[k].areas @ fit.pair.shared[k]), 1) for k in (0, 1))
    return source, target
