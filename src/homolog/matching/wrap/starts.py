"""From a rough place for each vertex to a smooth first deformation, in a frame of equal scale."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import laplacian
from scipy.sparse.linalg import splu

from homolog.geometry.arap import Deformation, edge_targets
from homolog.geometry.graphs import edge_ends
from homolog.geometry.rigid import Frame, closest_rotation
from homolog.matching import Correspondence
from homolog.matching.wrap.levels import Level
from homolog.matching.wrap.pyramid import Target, Template, is_only_skin
from homolog.matching.wrap.settings import SETTINGS, Regularisation
from homolog.shape import Shape, Verdict

_SCALES = 0.3, 3.0  # the range of a node's scale, over the whole's


class InitialMap(NamedTuple):
    """Where each finite vertex of the template goes, by a map or by an earlier wrap."""

    points: np.ndarray  # in the target's own coordinates
    confidence: np.ndarray
    mirrored: bool
    verdict: Verdict
    reason: str
    unshared: np.ndarray | None = None  # flags, where the map knows
    in_place: bool = False  # the points are a form of the template near the target, and not on it

    @staticmethod
    def as_it_lies(template: Shape, verdict: Verdict) -> "InitialMap":
        points = template.vertices
        return InitialMap(points, np.ones(len(points)), False, verdict, "", in_place=True)

    @staticmethod
    def of(mapped: Correspondence) -> "InitialMap":
        rows = np.isfinite(mapped.source.vertices).all(1)
        places = mapped.points[rows], mapped.confidence[rows]
        return InitialMap(
            *places, mapped.mirrored, mapped.verdict, mapped.reason, ~mapped.shared[rows]
        )


class Start(NamedTuple):
    """Rows for the template's finest level."""

    name: str
    points: np.ndarray  # in the target's normalised frame
    confidence: np.ndarray
    mirrored: bool
    regularisation: Regularisation


def start_from(initial: InitialMap, template: Template, target: Target) -> Start:
    rows = template.vertices
    # A doubted map is still the best start that there is.
    confidence = initial.confidence[rows] / max(np.quantile(initial.confidence[rows], 0.9), 1e-6)
    if is_only_skin(template, target):
        confidence[template.finest.hidden] = 0
    points = target.frame.local(initial.points[rows])
    name = "aligned" if initial.in_place else "map"
    return Start(name, points, confidence.clip(max=1), initial.mirrored, SETTINGS.jointed)


def frame_of(level: Level, goals: np.ndarray, confidence: np.ndarray, mirrored: bool) -> Frame:
    """Where the target has the template's scale and handedness."""
    weights, _, _, stretch = _edges(level, goals, confidence)
    scale = float(np.quantile(stretch, 0.5, weights=weights, method="inverted_cdf")) or 1.0
    return Frame(goals.mean(0), -scale if mirrored else scale)


def first_deformation(level: Level, goals: np.ndarray, confidence: np.ndarray) -> Deformation:
    """Through the confident goals, and elsewhere with the template's own form.

    A map squeezes whatever the target lacks onto the nearest boundary. ARAP would take many rounds
    to unfold that, so the similarities are first spread out from where the map is sound.
    """
    weights, before, after, stretch = _edges(level, goals, confidence)
    weights /= 1 + (np.log(stretch + 1e-9) / 0.5) ** 4
    gather = sparse.csr_array((weights, np.arange(len(weights)), level.links.indptr))
    squares, operator = (before**2).sum(1), laplacian(level.links.astype(float))
    spread = _solver(SETTINGS.start_width**2 * operator, gather @ squares)
    covariances = spread(gather @ (after[:, :, None] * before[:, None]).reshape(-1, 9))
    scales = spread(gather @ (squares * stretch)).clip(*_SCALES)
    linear = closest_rotation(covariances.reshape(-1, 3, 3)) * scales[:, None, None]
    linear = np.ascontiguousarray(linear, np.float32)
    targets, misses = edge_targets(level.points, level.links, linear), np.zeros(len(level))
    for _ in range(2):
        pull = (confidence**2 + 1e-6) * level.areas / (SETTINGS.start_width**2 + misses)
        positions = _solver(operator, pull)(targets + pull[:, None] * goals)
        misses = ((positions - goals) ** 2).sum(1)
    return Deformation(np.ascontiguousarray(positions, np.float32), linear)


def _edges(level: Level, goals: np.ndarray, confidence: np.ndarray) -> tuple[np.ndarray, ...]:
    """Each link's weight, its vector at rest and between the goals, and its stretch."""
    starts, ends = edge_ends(level.links)
    before, after = level.points[ends] - level.points[starts], goals[ends] - goals[starts]
    stretch = np.sqrt((after**2).sum(1) / ((before**2).sum(1) + 1e-20))
    weights = level.links.data * ((confidence[starts] * confidence[ends]).astype(float) ** 2 + 1e-9)
    return weights, before, after, stretch


def _solver(operator: sparse.sparray, diagonal: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
    matrix = sparse.csc_array(operator + sparse.diags_array(diagonal + 1e-14))
    return splu(matrix, "MMD_AT_PLUS_A", 0.0, options={"SymmetricMode": True}).solve
