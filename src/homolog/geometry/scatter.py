"""What a scan shows by itself: its spacing and noise, its large planes, and connected patches."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import scipy

from homolog.geometry.facets import components
from homolog.geometry.mesh import unit
from homolog.geometry.neighbours import Tree, nearest_few
from homolog.geometry.normals import local_planes
from homolog.geometry.rigid import principal_axes
from homolog.geometry.voxels import cell_keys, group, scrambled

_NEIGHBOURS = 12
_SAMPLES = 600
_SIZED = 100_000
_TRIPLES = 1500  # of which 5 are expected within a plane that holds 15% of the points
_PLANE_SIGMAS = 4.5


class Resolution(NamedTuple):
    spacing: float  # the root of the area that one point covers
    noise: float  # the standard deviation along the normal


class Plane(NamedTuple):
    normal: np.ndarray
    offset: float
    thickness: float  # its points lie within this of it

    def heights(self, points: np.ndarray) -> np.ndarray:
        return points @ self.normal - self.offset

    def holds(self, points: np.ndarray) -> np.ndarray:
        return np.abs(self.heights(points)) <= self.thickness

    def flipped(self) -> Plane:
        return Plane(-self.normal, -self.offset, self.thickness)


def some_rows(count: int, most: int) -> np.ndarray:
    """All rows, or a repeatable random choice: a stride picks stripes from a scanner's grid."""
    if count <= most:
        return np.arange(count)
    return np.sort(np.random.default_rng(0).choice(count, most, replace=False))


def robust_sigma(residuals: np.ndarray) -> float:
    """Their standard deviation about 0, as the median gives it."""
    return 1.4826 * float(np.median(np.abs(residuals)))


def distinct_tree(points: np.ndarray) -> scipy.spatial.KDTree:
    """A search near a scanner's heap of zero returns would visit every one of them."""
    return scipy.spatial.KDTree(
        points[group(scrambled(points))[1]], balanced_tree=False, compact_nodes=False
    )


def spacing_from(distances: np.ndarray) -> np.ndarray:
    """The root of the area that each point covers, from the rising distances to its closest.

    The first of those is the point's own.
    """
    return distances[:, -1] * np.sqrt(np.pi / max(distances.shape[1] - 1, 1))


def resolution_of(tree: scipy.spatial.KDTree | Tree) -> Resolution:
    points = tree.points if isinstance(tree, Tree) else tree.data
    samples = points[some_rows(len(points), _SAMPLES)]
    if isinstance(tree, Tree):
        near = nearest_few(tree, samples, min(_NEIGHBOURS, len(points)))[0]
        tree = scipy.spatial.KDTree(points[np.unique(near)])
    planes = local_planes(tree, samples, _NEIGHBOURS)
    count = planes.rows.shape[1]
    variance = np.median(planes.spreads[:, 0]) * count / max(count - 3, 1)  # a plane absorbs three
    return Resolution(float(np.median(spacing_from(planes.distances))), float(np.sqrt(variance)))


def extents(points: np.ndarray, directions: np.ndarray, outliers: float = 0.0) -> np.ndarray:
    """Along each direction, without a share of `outliers` at either end."""
    along = directions @ (points[some_rows(len(points), _SIZED)] - points[0]).T
    return np.ptp(np.quantile(along, (outliers, 1 - outliers), axis=1), axis=0)


def diagonal(points: np.ndarray, outliers: float = 0.0) -> float:
    """Of the box along the coordinate axes."""
    return float(np.linalg.norm(extents(points, np.eye(3), outliers)))


def diameter(points: np.ndarray, outliers: float = 0.0) -> float:
    """The greatest extent in any direction, of a few thousand of the points."""
    directions = unit(np.random.default_rng(0).normal(size=(200, 3)))
    return float(extents(points[some_rows(len(points), 3000)], directions, outliers).max())


def large_planes(
    points: np.ndarray, resolution: Resolution, least: int, most: int = 5
) -> Iterator[Plane]:
    """By RANSAC, the largest first: up to `most` planes that each hold `least` points or more."""
    rng = np.random.default_rng(0)
    thinnest = max(_PLANE_SIGMAS * resolution.noise, 0.01 * resolution.spacing)
    for _ in range(most):
        if len(points) < max(least, _NEIGHBOURS):
            return
        sample = points[some_rows(len(points), 8 * _SAMPLES)]
        a, b, c = sample[rng.integers(len(sample), size=(3, _TRIPLES))]
        normals = unit(np.cross(b - a, c - a))
        voters = sample[some_rows(len(sample), _SAMPLES // 2)]
        offsets = np.einsum("ij,ij->i", normals, a)
        votes = (np.abs(voters @ normals.T - offsets) <= thinnest).sum(axis=0) * normals.any(axis=1)
        plane = Plane(normals[votes.argmax()], offsets[votes.argmax()], thinnest)
        for _ in range(5):  # a real table is not flat to within the noise, so the slab may grow
            if len(held := sample[plane.holds(sample)]) < 3:
                return
            centre, _, axes = principal_axes(held)
            scatter = robust_sigma((held - centre) @ axes[:, 0])
            thickness = np.clip(_PLANE_SIGMAS * scatter, thinnest, 4 * thinnest)
            plane = Plane(axes[:, 0], float(centre @ axes[:, 0]), float(thickness))
        inside = plane.holds(points)
        if np.count_nonzero(inside) < least:
            return
        yield plane
        points = points[~inside]


def is_face_of(plane: Plane, heights: np.ndarray, directions: np.ndarray, reach: float) -> bool:
    """Whether a plane's points, at these offsets from a surface, lie over a face of it.

    A face that was cut too high does. A table reaches out sideways from under the part.
    """
    return bool(
        np.mean((np.abs(directions @ plane.normal) > 0.99) & (np.abs(heights) <= reach)) > 0.2
    )


def patches(points: np.ndarray, spacing: float) -> np.ndarray:
    """A label for each point, the same for those that steps of a few spacings connect."""
    if not len(points):
        return np.zeros(0, np.int64)
    cells, firsts = group(cell_keys(points, spacing))
    tree = scipy.spatial.KDTree(points[firsts], balanced_tree=False, compact_nodes=False)
    pairs = tree.query_pairs(2.7 * spacing, output_type="ndarray")
    return components(pairs.T, len(firsts))[cells]


def continues_surface(
    points: np.ndarray, off: np.ndarray, labels: np.ndarray, spacing: float
) -> np.ndarray:
    """For each labelled patch of the points that are `off` a surface, whether it carries that on.

    A bulge or a filled hole does. A clamp meets the surface at a crease, or lies beyond a shadow.
    """
    count = labels.max(initial=-1) + 1
    if off.all() or not count:
        return np.zeros(count, bool)
    loose, tree = points[off], distinct_tree(points[~off])
    steps, partners = tree.query(loose, distance_upper_bound=5 * spacing)
    seam = np.flatnonzero(np.isfinite(steps))
    seam = seam[some_rows(len(seam), 20_000)]
    beside = tree.data[partners[seam]]
    own, theirs = (
        local_planes(distinct_tree(loose), loose[seam]).normals,
        local_planes(tree, beside).normals,
    )
    rise = np.abs(np.vecdot(loose[seam] - beside, theirs)) / steps[seam].clip(spacing)
    smooth = (np.abs(np.vecdot(own, theirs)) > 0.75) & (rise < 0.6)
    return np.bincount(labels[seam], np.where(smooth, 1, -1), count) > 0
