"""What speaks for and against a fit, at each node and as a whole."""

from typing import NamedTuple

import numpy as np

from homolog.geometry.arap import Deformation
from homolog.geometry.graphs import edge_ends, smoothed
from homolog.geometry.relief import agreement, relief
from homolog.matching.coarse_map import CoarseMap
from homolog.matching.description import opinion_of
from homolog.matching.fitting import Fit, carry
from homolog.matching.problem import Problem

_WORST = 0.08  # the share of the area that stands for a map's worst place: about a shin and foot


class Residuals(NamedTuple):
    """(n,) each; all are 0 where a shape lies on an exact copy of itself."""

    strain: np.ndarray  # of the node's edges
    twist: np.ndarray  # between its rotation and its neighbours'
    swelling: np.ndarray  # of its scale against the whole's
    gap: np.ndarray  # to the other surface
    tilt: np.ndarray  # of its normal against its partner's
    drift: np.ndarray  # after going there and back


class Objections(NamedTuple):
    """(n,) each: what the network holds against a node's partner."""

    unlikeness: np.ndarray  # of their descriptors
    regret: np.ndarray  # how much more alike its own choice is
    astray: np.ndarray  # 1 if that choice is far from the partner
    own_unlikeness: np.ndarray  # in the description that the map came from


FROM_THE_NETWORK = (
    *Objections._fields,
    *("odds", "wavering", "astray_around", "worst_regret", "surprise", "refused"),
    "guided",  # it says that the network proposed the map
)


def map_evidence(problem: Problem, coarse_map: CoarseMap, fit: Fit) -> dict[str, float]:
    """Means over what the shapes share, and over what the map took them to share."""
    sides = [_side_evidence(problem, coarse_map, fit, side) for side in (0, 1)]
    evidence = {name: (sides[0][name] + sides[1][name]) / 2 for name in sides[0]}
    least, most = sorted(fit.overlaps)
    asked = coarse_map.mirrored and bool(problem.descriptions)
    return evidence | {
        # The network senses a handed shape without knowing its kind, so every judge hears this.
        # Two small parts of a symmetric shape may well suit each other better in a mirror.
        "mirror_gain": most**2 * _mirror_gain(problem) if asked else 0.0,
        # Landmarks may ask for the mirror image of a shape that the network finds symmetric.
        "unasked_mirror": float(coarse_map.mirrored and not (asked and problem.landmarks is None)),
        "relief": _relief_agreement(problem, fit, coarse_map.mirrored),
        "least_overlap": np.log(least + 0.02),
        "most_overlap": np.log(most + 0.02),
        "mirrored": float(coarse_map.mirrored),
        "guided": np.log(coarse_map.trust),
        "sizes": abs(np.log(fit.pair.scale)),
    }


def node_evidence(
    problem: Problem, coarse_map: CoarseMap, fit: Fit, side: int
) -> dict[str, np.ndarray]:
    graph, (here, there) = fit.pair.graphs[side], fit.ends(side)
    own, other = problem.shapes[side], problem.shapes[1 - side]
    residuals = _residuals(fit, side)
    offsets = fit.pair.graphs[1 - side].points[fit.sides[side].partners]
    offsets = offsets - fit.sides[side].deformation.positions
    local = residuals._asdict() | {
        "matched": fit.sides[side].matched,
        "beyond": (np.linalg.norm(offsets, axis=1) / fit.pair.spacing(side)).clip(max=4),
        "rim": own.rim[here],
        "other_rim": other.rim[there],
    }
    if problem.descriptions:
        opinion = opinion_of(problem, coarse_map.mirrored)
        local |= _objections(problem, coarse_map, fit, side)._asdict()
        local["odds"] = np.tanh(opinion.description.odds[side][here] / 4)
        local["wavering"] = opinion.wavering[side][here]
    near = smoothed(graph.edges, np.column_stack(list(local.values())))
    evidence = dict(zip(local, near.T, strict=True))
    wide = [name for name in ("strain", "drift", "matched", "astray") if name in local]
    around = smoothed(graph.edges, np.column_stack([evidence[name] for name in wide]), 8)
    evidence |= {f"{name}_around": column for name, column in zip(wide, around.T, strict=True)}
    whole = {
        "roughness": (_roughness(problem, 0) + _roughness(problem, 1)) / 2,
        "overlap": fit.overlaps[side],
        "other_overlap": fit.overlaps[1 - side],
        "other_open": np.tanh(20 * other.rim.mean()),
        "other_cloud": other.is_cloud,
        "size": np.log(fit.pair.scales[side]),
    }
    return evidence | {name: np.full(len(here), value, float) for name, value in whole.items()}


def _side_evidence(
    problem: Problem, coarse_map: CoarseMap, fit: Fit, side: int
) -> dict[str, float]:
    graph, covered, taken = fit.pair.graphs[side], fit.covered[side], fit.pair.shared[side] ** 3
    (here, there), residuals = fit.ends(side), _residuals(fit, side)
    weights = graph.areas * np.maximum(covered, taken) + 1e-12
    weights /= weights.sum()

    def worst(values: np.ndarray) -> float:
        values = smoothed(graph.edges, values * covered, 2)
        order = np.argsort(-values)
        shares = np.diff(np.cumsum(weights[order]).clip(max=_WORST), prepend=0)
        return values[order] @ shares / _WORST

    # Where the shared region ends, one of the two surfaces must.
    border = graph.areas * np.abs(covered - smoothed(graph.edges, covered, 2)) / graph.spacing
    rims = np.maximum(problem.shapes[side].rim[here], problem.shapes[1 - side].rim[there])
    faults = {name: weights @ values for name, values in residuals._asdict().items()}
    faults |= {
        "unmatched": weights @ (1 - covered),
        "worst_place": worst(residuals.strain + residuals.twist + residuals.tilt),
        "worst_drift": worst(residuals.drift),
        "loose_ends": border @ (1 - rims) / np.sqrt(fit.overlaps[side] + 0.02),
    }
    context = {"roughness": _roughness(problem, side), "cloud": problem.shapes[side].is_cloud}
    if problem.descriptions:
        opinion = opinion_of(problem, coarse_map.mirrored)
        objections = _objections(problem, coarse_map, fit, side)
        faults |= {name: weights @ values for name, values in objections._asdict().items()}
        faults["worst_regret"] = worst(objections.regret)
        odds = opinion.description.odds[side][here].clip(-4, 4)
        faults["surprise"] = graph.areas @ (np.logaddexp(0, odds) - covered * odds)
        faults["wavering"] = weights @ opinion.wavering[side][here]
        own_odds = (coarse_map.description or opinion.description).odds[side][here]
        faults["refused"] = weights @ np.logaddexp(0, -own_odds.clip(-4, 4))
    # A fault counts by its ratio to another map's, down to what sampling alone leaves.
    return {name: np.log(max(value, 0) + 0.02) for name, value in faults.items()} | context


def _residuals(fit: Fit, side: int) -> Residuals:
    pair, (deformation, strains, _, partners) = fit.pair, fit.sides[side]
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
        np.abs(np.log(deformation.scales / pair.scales[side])).clip(max=1.5),
        (across + (np.linalg.norm(offsets, axis=1) - 1).clip(0)).clip(max=2),
        (lengths - (cosines if graph.oriented and other.oriented else np.abs(cosines))).clip(0),
        drift.clip(max=3),
    )


def _objections(problem: Problem, coarse_map: CoarseMap, fit: Fit, side: int) -> Objections:
    opinion, (here, there) = opinion_of(problem, coarse_map.mirrored), fit.ends(side)
    other = problem.shapes[1 - side]
    likeness, own = (
        np.einsum("ij,ij->i", each.descriptors[side][here], each.descriptors[1 - side][there])
        for each in (opinion.description, coarse_map.description or opinion.description)
    )
    apart = other.geodesics[opinion.choices[side][here], other.coarse.owner[there]]
    regret = (opinion.likeness[side][here] - likeness).clip(0, 0.5)
    astray = (apart > problem.settings.far_apart).astype(np.float32)
    return Objections((1 - likeness).clip(max=0.7), regret, astray, (1 - own).clip(max=0.7))


def _mirror_gain(problem: Problem) -> float:
    """How much surer the network is of the mirror image. It is about 0 for a symmetric shape."""
    plain, mirrored = (
        1.02 - np.concatenate(opinion_of(problem, each).likeness).mean() for each in (False, True)
    )
    return float(np.log(plain / mirrored))


def _roughness(problem: Problem, side: int) -> float:
    """Noise raises the residuals of a right map too."""
    shape = problem.shapes[side]
    return shape.is_cloud * (1 - float(np.linalg.norm(shape.fine.normals, axis=1).mean()))


def _relief_agreement(problem: Problem, fit: Fit, mirrored: bool) -> float:
    """How well one shape's own relief recurs where it lands, from about 0 to 1."""
    # The source, unless it is mostly left out: hypotheses that compete are then measured alike.
    side, signs = int(fit.overlaps[0] < 0.8 * fit.overlaps[1]), (-1 if mirrored else 1, 1)
    graph, deformation = fit.pair.graphs[side], fit.sides[side].deformation
    fine, other = problem.shapes[side].fine, problem.shapes[1 - side]
    fine = fine.mirrored() if signs[side] < 0 else fine
    owner = graph.owner if len(graph.points) < len(fine.points) else np.arange(len(fine.points))
    at_nodes = Deformation(carry(graph, deformation, fine.points, owner), deformation.linear[owner])
    shared = fit.covered[side][owner]
    places, rows = at_nodes.positions.copy(), shared > 0.05
    on = other.surface.project(other.frame.world(signs[1 - side] * places[rows])).points
    places[rows] = signs[1 - side] * other.local(on)
    own = np.einsum("nij,nj->ni", at_nodes.linear, relief(fine.edges, fine.points, fine.normals, 2))
    there = relief(fine.edges, places, at_nodes.rotate(fine.normals), 2)
    return float(agreement(shared[:, None] ** 2 * own, shared[:, None] ** 2 * there))
