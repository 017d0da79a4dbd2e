"""Align on chosen regions of the reference only: datum faces, or stable ground."""

from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from homolog.geometry import scatter
from homolog.geometry.facets import smooth_patches
from homolog.geometry.icp import Field
from homolog.geometry.neighbours import nearest
from homolog.geometry.normals import local_planes
from homolog.geometry.rigid import moved
from homolog.geometry.scatter import distinct_tree, resolution_of, some_rows
from homolog.geometry.surface import Surface
from homolog.geometry.surface_fit import fit_to_surface
from homolog.inputs.prepared import Prepared, prepare
from homolog.registration.cad.model import signed_surface
from homolog.registration.compare.m3c2 import terrain_of
from homolog.registration.compare.options import Selection
from homolog.registration.compare.settings import SETTINGS
from homolog.shape import InputError, ShapeLike

Datums: TypeAlias = ShapeLike | Sequence[ShapeLike | ArrayLike]
# Whether places on the reference lie in a datum. It also gets their faces, or a cloud's rows.
Datum = Callable[[np.ndarray, np.ndarray], np.ndarray]

_FORMS = (
    "a datum is a point on a face (3 numbers), a ball (4), a box (6), a mask of the reference's "
    "faces or vertices, or a piece cut from the reference"
)
_FEWEST_IN_PIECE = 10
_ON_SURFACE = 0.01  # of the reference's diagonal: allows for a point that was picked or typed


def checked_datums(datums: Any, whole: Prepared, reference: Selection) -> list[Datum]:
    """`reference` is what the filter on classes has left of the `whole`."""
    array = _as_array(datums)
    if array is not None and array.dtype == bool:
        return [_masked(array, whole, reference)]
    if array is not None and array.ndim == 1:
        return [_placed(array.astype(float), reference.shape)]
    is_mesh = isinstance(datums, tuple) and len(datums) == 2 and _is_faces(datums[1])
    is_piece = array is not None and array.shape[1:] == (3,) and len(array) >= _FEWEST_IN_PIECE
    if (
        isinstance(datums, list | tuple | np.ndarray)
        and not (is_mesh or is_piece)
        and np.iterable(datums)
    ):
        return [datum for each in datums for datum in checked_datums(each, whole, reference)]
    return [_piece(prepare(datums, "the datum"), reference.shape)]


def _as_array(value: Any) -> np.ndarray | None:
    try:
        array = np.asarray(value) if isinstance(value, list | tuple | np.ndarray) else None
    except ValueError:
        return None
    return array if array is not None and array.dtype.kind in "biuf" else None


def _is_faces(value: Any) -> bool:
    array = _as_array(value)
    return array is not None and array.ndim == 2 and array.dtype.kind in "iu"


def _masked(mask: np.ndarray, whole: Prepared, reference: Selection) -> Datum:
    faces = whole.shape.faces
    mask = np.logical_or.reduce(np.atleast_2d(mask))
    if mask.shape == (whole.count,):
        mask = mask[reference.rows]
        mask = mask if faces is None else mask[faces].all(axis=1)
    elif faces is None or mask.shape != (len(faces),):
        counts = f"{whole.count:,} vertices" + (
            "" if faces is None else f" and {len(faces):,} faces"
        )
        raise InputError(
            f"datums: the mask has {mask.size:,} values, and {whole.name} has {counts}"
        )
    return lambda feet, rows: mask[rows]


def _placed(numbers: np.ndarray, reference: Prepared) -> Datum:
    if len(numbers) not in (3, 4, 6) or not np.isfinite(numbers).all():
        raise InputError(f"datums: {_FORMS}, not {np.array2string(numbers, threshold=8)}")
    if len(numbers) == 4:
        return lambda feet, rows: np.linalg.norm(feet - numbers[:3], axis=1) <= numbers[3]
    vertices, faces = reference.shape.vertices, reference.shape.faces
    if len(numbers) == 6:
        # A box that is drawn up to a face holds that face, however it was rounded.
        low, high = (
            np.sort(numbers.reshape(2, 3), axis=0) + 1e-6 * diagonal(reference) * np.c_[[-1, 1]]
        )
        return lambda feet, rows: ((feet >= low) & (feet <= high)).all(axis=1)
    if faces is None:
        raise InputError(f"datums: {reference.name} has no faces to pick; give a ball or a box")
    heights, _, picked = signed_surface(reference).offsets(numbers[None])
    if abs(heights[0]) > _ON_SURFACE * diagonal(reference):
        raise InputError(
            f"datums: {numbers.tolist()} lies {abs(heights[0]):.3g} off {reference.name}"
        )
    labels = reference.cached("smooth patches", lambda: smooth_patches(vertices, faces))
    return lambda feet, rows: labels[rows] == labels[picked[0]]


def _piece(piece: Prepared, reference: Prepared) -> Datum:
    vertices, faces = piece.shape.vertices, piece.shape.faces
    if faces is not None:
        surface, margin = Surface(vertices, faces), 1e-4 * diagonal(reference)
        if reference.shape.faces is None:
            margin = terrain_of(reference).grain.spacing
        return lambda feet, rows: surface.project(feet).distances <= margin
    tree = distinct_tree(vertices)
    reach = resolution_of(tree).spacing
    return lambda feet, rows: np.isfinite(tree.query(feet, distance_upper_bound=reach)[0])


def diagonal(shape: Prepared) -> float:
    """Of its box, without a cloud's few strays."""
    return scatter.diagonal(shape.shape.vertices, 0.001 * (shape.shape.faces is None))


def on_datums(
    reference: Prepared,
    datums: list[Datum],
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
        spacing, noise = terrain_of(reference).grain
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


def _datum_field(reference: Prepared, datums: list[Datum]) -> Field:
    def field(points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        if reference.shape.faces is None:
            terrain = terrain_of(reference)
            closest, spacing = nearest(terrain.tree, points, np.inf)[0], terrain.grain.spacing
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
