"""Points on one surface, at the same places on others of its topology and hand."""

from functools import cached_property

import numpy as np
from scipy.stats import norm, qmc

from homolog.geometry.graphs import mesh_graph, smoothed
from homolog.geometry.mesh import unit, vertex_normals
from homolog.geometry.normals import frames_around
from homolog.geometry.rigid import closest_rotation
from homolog.geometry.surface import Surface, blend
from homolog.matching.atlas.procrustes import vertex_areas
from homolog.matching.atlas.settings import SETTINGS
from homolog.matching.transfer.depth import at_depth
from homolog.shape import Shape

_SAMPLES = 128  # around a tip, and as many opposite them
_MOST_VERTICES = 5000  # that say how a region has moved


class Carrier:
    """For (l, 3) `points` on or near `start`, with NaN where unplaced.

    Those that are `deep` keep their depth. With `tips`, those on a tip stay on it: people put
    such a landmark where the bone reaches furthest, which a smooth wrap misses along a ridge.
    """

    def __init__(self, points: np.ndarray, start: Shape, deep: np.ndarray, tips: bool) -> None:
        self.known = np.isfinite(points).all(1)
        self.points, self.deep, self.start = points[self.known], deep[self.known], start
        self.surface = Surface(start.vertices, start.faces)
        self.on = self.surface.project(self.points)
        self.size = float(vertex_areas(start).sum()) ** 0.5
        self.tips = _Tips(self) if tips and start.faces is not None and self.known.any() else None

    def onto(self, vertices: np.ndarray) -> np.ndarray:
        result = np.full((len(self.known), 3), np.nan)
        if np.isfinite(vertices[0, 0]):
            points = blend(vertices, self.on.corners, self.on.weights)
            if self.tips is not None:
                points += self.tips.shifts(vertices)
            points[self.deep] = at_depth(self.points[self.deep], self.start.vertices, vertices)
            result[self.known] = points
        return result

    def regions(self, radius: float) -> "Regions":
        return Regions(self.on.points, self.start.vertices, radius * self.size)


class Regions:
    """The surface around each of some points, within a bell of this `radius`."""

    def __init__(self, centres: np.ndarray, vertices: np.ndarray, radius: float) -> None:
        self.rows = slice(None, None, len(vertices) // _MOST_VERTICES + 1)
        self.before = vertices[self.rows] - vertices.mean(0)
        centres = centres - vertices.mean(0)
        squares = (self.before**2).sum(1) - 2 * centres @ self.before.T
        weights = np.exp((squares.min(1, keepdims=True) - squares) / (2 * radius**2)) + 1e-12
        self.weights = weights / weights.sum(1, keepdims=True)

    def similarities(self, vertices: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each region's rotation onto other vertices, and its rms residual at its own scale."""
        after = vertices[self.rows] - vertices.mean(0)
        covariances = self._covariances(after, self.before)
        rotations = closest_rotation(covariances)
        ours, theirs = (np.trace(self._covariances(x, x), 0, 1, 2) for x in (self.before, after))
        explained = (rotations * covariances).sum((1, 2)) ** 2 / (theirs + 1e-300)
        return rotations, np.sqrt((ours - explained).clip(0))

    def _covariances(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        products = self.weights @ (first[:, :, None] * second[:, None]).reshape(-1, 9)
        means = (self.weights @ first)[:, :, None] * (self.weights @ second)[:, None]
        return products.reshape(-1, 3, 3) - means


class _Tips:
    """On a cap, each normal occurs once. A landmark moves to where the other cap has its normal."""

    def __init__(self, carrier: Carrier) -> None:
        self.carrier, start, on = carrier, carrier.start, carrier.on
        assert start.faces is not None
        self.faces, self.graph = start.faces, mesh_graph(start.vertices, start.faces)
        offsets = norm.ppf(qmc.Halton(3, scramble=False).random(_SAMPLES + 1)[1:])
        offsets = SETTINGS.tip_slack * carrier.size * np.vstack([offsets, -offsets])
        self.samples = carrier.surface.project((on.points[:, None] + offsets).reshape(-1, 3))
        normals = self._normals(start.vertices)
        self.normals = unit(blend(normals, on.corners, on.weights))
        self.around = unit(self._sampled(normals))
        self.own = self._likelihoods(self.around, self.normals)
        self.wide, self.narrow = map(carrier.regions, SETTINGS.tip_regions)

    @cached_property
    def sharpness(self) -> np.ndarray:
        """From 0 on a plane, a saddle or a straight ridge, to 1 on a cap or in a pit."""
        tangents = frames_around(unit(self.around.mean(1)))[:, :2].mT
        places, normals = (
            (each - each.mean(1, keepdims=True)) @ tangents
            for each in (self._sampled(self.carrier.start.vertices), self.around)
        )
        operator = np.linalg.pinv(places) @ normals
        least, most = np.linalg.eigvalsh(operator + operator.mT).T / 2 * self.carrier.size
        return (np.maximum(least, -most) / SETTINGS.tip_curvature).clip(0, 1)

    def shifts(self, vertices: np.ndarray) -> np.ndarray:
        wide, narrow = (each.similarities(vertices)[0] for each in (self.wide, self.narrow))
        wanted = np.einsum("lab,lb->la", wide, self.normals)
        theirs = self._likelihoods(unit(self._sampled(self._normals(vertices))), wanted)
        # The tip of a limb that has moved does not point the way that it did.
        angles = np.arccos((((wide * narrow).sum((1, 2)) - 1) / 2).clip(-1, 1))
        shares = self.sharpness / (1 + (angles / SETTINGS.tip_angle) ** 4)
        return np.einsum("l,ls,lsa->la", shares, theirs - self.own, self._sampled(vertices))

    def _normals(self, vertices: np.ndarray) -> np.ndarray:
        return smoothed(self.graph, vertex_normals(vertices, self.faces))

    def _sampled(self, values: np.ndarray) -> np.ndarray:
        mixed = blend(values, self.samples.corners, self.samples.weights)
        return mixed.reshape(-1, 2 * _SAMPLES, 3)

    @staticmethod
    def _likelihoods(normals: np.ndarray, wanted: np.ndarray) -> np.ndarray:
        cosines = np.einsum("lsa,la->ls", normals, wanted)
        weights = np.exp((cosines - cosines.max(1, keepdims=True)) / SETTINGS.tip_noise**2)
        return weights / weights.sum(1, keepdims=True)
