"""The scan without what the part lies on, and the points of it that decide a pose."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from homolog.geometry.neighbours import build_tree
from homolog.geometry.normals import fit_patches
from homolog.geometry.rigid import PoseDistance, as_matrix
from homolog.geometry.sampling import sample_faces
from homolog.geometry.scatter import (
    Plane,
    diameter,
    distinct_tree,
    large_planes,
    resolution_of,
    some_rows,
)
from homolog.geometry.voxels import group, scrambled
from homolog.registration.cad.settings import SETTINGS
from homolog.shape import Shape

_PATCH_SPACINGS = 2.5


@dataclass(frozen=True, eq=False)
class Scan:
    """About its own centre, in the model's radii."""

    from_file: np.ndarray  # (4, 4) a similarity
    dense: np.ndarray  # in a random order
    points: np.ndarray  # the first of those
    samples: np.ndarray  # the same, with walls, edges and boundaries drawn first
    normals: np.ndarray  # of the samples, with either sign
    broadside: np.ndarray  # the direction that most of it faces
    spacing: float  # of `points`
    noise: float  # about their local planes, which misses a depth camera's waves
    support: Plane | None  # that was cut off, facing the scan
    distance: PoseDistance  # in the model's radii too


def scan_points(shape: Shape, seed: int) -> np.ndarray:
    """Distinct points, in a random order that does not depend on the file's."""
    points = shape.vertices
    if shape.faces is not None:
        count = np.clip(len(points), SETTINGS.working_points, SETTINGS.deciding_points)
        points = sample_faces(points, shape.faces, int(count), np.random.default_rng(seed))
    points = points[some_rows(len(points), SETTINGS.deciding_points)]
    keys = scrambled(points)
    firsts = group(keys)[1]
    return points[firsts[np.argsort(keys[firsts])]]


def support_planes(points: np.ndarray, size: float) -> Iterator[tuple[Plane, bool]]:
    """Large planes, facing most of the rest, and whether each is wider than a part of `size`."""
    points = points[: SETTINGS.working_points]
    resolution = resolution_of(distinct_tree(points))
    for plane in large_planes(points, resolution, int(SETTINGS.plane_share * len(points))):
        held = plane.holds(points)
        oversize = diameter(points[held][:1000], 0.01) > SETTINGS.oversize * size
        yield (
            plane if np.sign(plane.heights(points[~held])).sum() >= 0 else plane.flipped(),
            oversize,
        )
        points = points[~held] if oversize else points


def above(plane: Plane, points: np.ndarray) -> np.ndarray:
    return points[plane.heights(points) > plane.thickness]


def reduce_scan(points: np.ndarray, radius: float, support: Plane | None = None) -> Scan:
    centre = np.median(points[: SETTINGS.working_points], axis=0)
    dense = (points - centre) / radius
    points = dense[: SETTINGS.working_points]
    spacing, noise = resolution_of(distinct_tree(points))
    patches = fit_patches(build_tree(points), points, _PATCH_SPACINGS * spacing)
    normals = patches.normals
    alike = np.abs(normals.astype(np.float32) @ normals[:100].T.astype(np.float32)) > 0.95
    broadside = normals[alike[:2000].sum(axis=0).argmax()]
    # A broad face fixes three of the six freedoms. What is rare, bent or at an edge fixes the rest.
    rare = 1 / (1 + 20 * alike.mean(axis=1))
    boundary = np.linalg.norm(patches.offsets, axis=1) > 0.3 * spacing
    weights = (SETTINGS.plain_weight + np.maximum(rare**2, 0.5 * boundary)) * np.minimum(
        patches.masses - 0.9, 1
    )
    order = np.argsort(np.random.default_rng(0).exponential(size=len(points)) / weights)
    from_file = as_matrix(np.eye(3) / radius, -centre / radius)
    distance = PoseDistance.of(points[order[:100]], girth=0)._replace(radius=1.0)
    if support is not None:
        support = Plane(
            support.normal, -float(support.heights(centre)) / radius, support.thickness / radius
        )
    samples = points[order], normals[order]
    return Scan(from_file, dense, points, *samples, broadside, spacing, noise, support, distance)
