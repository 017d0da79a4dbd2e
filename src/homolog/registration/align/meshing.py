"""One surface through the aligned scans, which are read one at a time."""

from collections.abc import Iterable, Sequence

import numpy as np

from homolog.geometry.graphs import sum_by
from homolog.geometry.mesh import face_vectors, unit
from homolog.geometry.neighbours import build_tree
from homolog.geometry.normals import fit_patches
from homolog.geometry.rigid import moved
from homolog.geometry.sampling import face_areas, points_on_faces
from homolog.geometry.scatter import distinct_tree, resolution_of, some_rows
from homolog.geometry.surface_nets import MOST_CELLS, WeightedPoints, surface_through
from homolog.geometry.voxels import cell_keys, group
from homolog.io.viewpoints import viewpoints_of
from homolog.registration.align.sensors import Sensor
from homolog.registration.reduction import Cloud
from homolog.shape import InputError, Shape

_SPACINGS, _SIGMAS = 1.15, 2.5  # a cell spans this many of the points' spacing, and of their noise
_USUAL_CELLS, _MOST_CELLS = 2e6, 2e7  # on all scans' surfaces, by default and at most
_MEASURED = 200_000  # points of a scan
_FINE = 0.6  # points are averaged in cubes of this many cells
_PATCH = 2.6  # the radius of a normal's patch, in cells
_LEAST_MASS = 2.0  # of a patch; a lonely point has no normal
_CONSISTENT = 0.8  # the mean length of a cube's mean normal, if a file's normals point one way


def suited_cell(scans: Iterable[Shape], clouds: Sequence[Cloud], given: float | None) -> float:
    """As fine as the scans' spacing and noise allow, unless it is `given`."""
    voxel = clouds[0].frame.unit
    area = sum(len(cloud.points) for cloud in clouds) * voxel**2
    if given is not None and given < (least := np.sqrt(area / _MOST_CELLS)):
        raise InputError(f"a mesh in cells of {given:.3g} is too large; the least is {least:.2g}")
    if given is not None:
        return given
    cells = []
    for scan in scans:
        points = scan.vertices[some_rows(len(scan.vertices), _MEASURED)]
        spacing, noise = resolution_of(distinct_tree(points))
        cell = max(_SPACINGS * spacing * np.sqrt(len(points) / len(scan.vertices)), _SIGMAS * noise)
        cells.append(cell if scan.faces is None else min(cell, voxel / 3))
    return float(max(np.median(cells), np.sqrt(area / _USUAL_CELLS)))


def fused(scans: Iterable[tuple[Shape, np.ndarray, Sensor]], cell: float) -> Shape:
    """From scans in their own frames, each with its pose and its sensor."""
    # Rows of sums, each by weight: of 1, the position, the normal, the colour, and 1 if it has one.
    sums, origin = np.zeros((0, 11)), None
    for scan, pose, sensor in scans:
        points, normals, weights, colours = _oriented(scan, sensor, cell)
        origin = pose[:3, 3] + pose[:3, :3] @ scan.vertices[0] if origin is None else origin
        rows = np.c_[
            np.ones(len(points)), moved(points, pose) - origin, normals @ pose[:3, :3].T, colours
        ]
        sums = _pooled(np.r_[sums, (rows * weights[:, None])[weights > 0]], _FINE * cell)
    means = sums[:, 1:] / sums[:, :1]
    if len(sums) and np.ptp(means[:, :3], axis=0).max() > cell * MOST_CELLS:
        raise InputError(f"the scans span more than {MOST_CELLS:,} cells of {cell:.3g}")
    samples = WeightedPoints(means[:, :3], unit(means[:, 3:6]), sums[:, 0], means[:, 6:])
    vertices, faces, values = surface_through(samples, cell) if len(sums) else (sums,) * 3
    if not len(faces):
        raise InputError(f"the scans are too sparse for a mesh in cells of {cell:.3g}")
    colours = np.where(values[:, 3:] > 0, values[:, :3] / values[:, 3:].clip(1e-30), 128)
    colors = colours.round().astype(np.uint8) if values[:, 3].any() else None
    assert origin is not None
    return Shape(vertices + origin, faces.astype(np.int32), colors)


def _pooled(sums: np.ndarray, size: float) -> np.ndarray:
    """One row for each cube and each way of facing, so that a thin wall keeps both sides."""
    if not len(sums):
        return sums
    ways = np.argmax(np.c_[sums[:, 4:7], -sums[:, 4:7]], axis=1).astype(np.uint64)
    return sum_by(group(cell_keys(sums[:, 1:4] / sums[:, :1], size) + (ways << 8))[0], sums)


def _oriented(scan: Shape, sensor: Sensor, cell: float) -> WeightedPoints:
    """A point counts the less, the more obliquely it was seen."""
    count = len(scan.vertices)
    colours = np.zeros((count, 4)) if scan.colors is None else np.c_[scan.colors, np.ones(count)]
    if scan.faces is not None:
        areas = face_areas(scan.vertices, scan.faces)
        wanted, rng = int(areas.sum() / (_FINE * cell) ** 2) + 1, np.random.default_rng(0)
        points, rows = points_on_faces(scan.vertices, scan.faces, wanted, rng, areas)
        normals = unit(face_vectors(scan.vertices, scan.faces))[rows]
        return WeightedPoints(
            points, normals, np.ones(wanted), colours[scan.faces[rows]].mean(axis=1)
        )
    stored = viewpoints_of(scan)
    outward = unit((sensor.place if stored is None else stored) - scan.vertices)
    if stored is None and sensor.is_guess:
        own = _sided_normals(scan, cell)
        outward = outward * sensor.sign if own is None else own
    cubes = group(cell_keys(scan.vertices, _FINE * cell))[0]
    sizes = np.bincount(cubes)
    points, outward, colours = (
        sum_by(cubes, e) / sizes[:, None] for e in (scan.vertices, outward, colours)
    )
    patches = fit_patches(build_tree(points), points, _PATCH * cell)
    facing = np.vecdot(patches.normals, outward)
    flatness = 1 - patches.spreads[:, 0] / (patches.spreads[:, 1] + 1e-30)
    weights = sizes * facing**2 * flatness * (patches.masses > _LEAST_MASS)
    return WeightedPoints(points, patches.normals * np.sign(facing)[:, None], weights, colours)


def _sided_normals(scan: Shape, cell: float) -> np.ndarray | None:
    """The file's own, if neighbours point the same way."""
    if scan.normals is None:
        return None
    normals = unit(scan.normals)
    sums = sum_by(group(cell_keys(scan.vertices, 3 * cell))[0], normals)
    return normals if np.linalg.norm(sums, axis=1).sum() > _CONSISTENT * len(normals) else None
