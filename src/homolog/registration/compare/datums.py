"""Align on chosen regions of the reference only: datum faces, or stable ground."""

from collections.abc import Sequence

import numpy as np

from homolog.geometry.icp import Field
from homolog.geometry.neighbours import nearest
from homolog.geometry.normals import local_planes
from homolog.geometry.rigid import moved
from homolog.geometry.scatter import distinct_tree, some_rows
from homolog.geometry.surface_fit import fit_to_surface
from homolog.inputs.prepared import Prepared
from homolog.registration.cad.model import signed_surface
from homolog.registration.compare.places import Place
from homolog.registration.compare.settings import SETTINGS
from homolog.registration.compare.terrain import terrain_of
from homolog.shape import InputError


def on_datums(
    reference: Prepared,
    datums: list[Place],
    points: np.ndarray,
    poses: Sequence[np.ndarray],
    reach: float,
) -> tuple[np.ndarray, list[str]]:
    """The pose that fits the datums best, and notes. `poses` are equivalent starts."""
    field = _datum_field(reference, datums)
    points = points[some_rows(len(points), 10 * SETTINGS.fitted_points)]
    tree = distinct_tree(points)

    def lying_on(pose: np.ndarray) -> np.ndarray:
        heights, directions = field(moved(points, pose))
        rows = np.flatnonzero(np.abs(heights) <= reach)
        # Beside an edge, a point that is still a little off may be closest to the wrong face.
        normals = local_planes(tree, points[rows]).normals @ pose[:3, :3].T
        return points[rows[np.abs(np.vecdot(normals, directions[rows])) > 0.8]]

    points, start = max(((lying_on(pose), pose) for pose in poses), key=lambda each: len(each[0]))
    if len(points) < SETTINGS.fewest_datum_points:
        raise InputError(
            f"datums: only {len(points)} points of the scan lie on them; they must be in the frame "
            f"of {reference.name}, on a part that was scanned"
        )
    points, loose = points[some_rows(len(points), SETTINGS.fitted_points)], SETTINGS.loose
    if reference.shape.faces is None:
        spacing, noise = terrain_of(reference).resolution
        loose += SETTINGS.loose_by_noise * (noise / spacing) ** 2
    pose, free = fit_to_surface(field, points, start, (reach, 1e-4 * reach), loose)
    placed = moved(points, pose)
    notes = [
        f"The scan shows nothing of datum {number}."
        for number, datum in enumerate(datums, 1)
        if len(datums) > 1 and np.isinf(_datum_field(reference, [datum])(placed)[0]).all()
    ]
    if free:
        notes.append(
            f"The datums fix {6 - free} of the 6 freedoms of the pose; the rest are unchanged."
        )
    return pose, notes


def _datum_field(reference: Prepared, datums: list[Place]) -> Field:
    def field(points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        if reference.shape.faces is None:
            terrain = terrain_of(reference)
            closest, spacing = nearest(terrain.tree, points, np.inf)[0], terrain.resolution.spacing
            feet, rows = terrain.tree.points[closest], terrain.rows[closest]
            directions = terrain.normals_at(closest, 4 * spacing)
            heights = np.vecdot(points - feet, directions)
            over = (
                np.linalg.norm(points - feet - heights[:, None] * directions, axis=1) < 2 * spacing
            )
        else:
            surface = signed_surface(reference)
            heights, directions, rows = surface.offsets(points)
            feet = points - heights[:, None] * directions
            over = np.vecdot(directions, surface.normals[rows]) > 0.9
        chosen = np.any([datum(feet, rows) for datum in datums], axis=0)
        return np.where(chosen & over, heights, np.inf), directions

    return field
