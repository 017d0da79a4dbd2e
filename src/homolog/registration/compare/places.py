"""Places that the caller names in the reference's frame: datums, and what to ignore."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from homolog.geometry import scatter
from homolog.geometry.facets import smooth_patches
from homolog.geometry.scatter import distinct_tree, resolution_of
from homolog.geometry.signed import SignedSurface
from homolog.inputs.prepared import Prepared, prepare
from homolog.registration.cad.model import signed_surface
from homolog.registration.compare.options import Selection
from homolog.registration.compare.states import Measurement
from homolog.registration.compare.terrain import terrain_of
from homolog.shape import InputError, ShapeLike

Places: TypeAlias = ShapeLike | Sequence[ShapeLike | ArrayLike]
# Whether points lie in a place. It also gets the faces under them, or a cloud's closest rows.
Place = Callable[[np.ndarray, np.ndarray], np.ndarray]

_FORMS = (
    "a place is a point on a face (3 numbers), a ball (4), a box (6), a mask of the reference's "
    "faces or vertices, or a piece cut from the reference"
)
_FEWEST_IN_PIECE = 10
_ON_SURFACE = 0.01  # of the reference's diagonal: allows for a point that was picked or typed


def checked_places(
    given: Any, name: str, whole: Prepared, reference: Selection, margin: float = 0.0
) -> list[Place]:
    """`reference` is what the filter on classes has left of the `whole`.

    A piece holds what lies within `margin` of it.
    """
    array = _as_array(given)
    if array is not None and array.dtype == bool:
        return [_masked(array, name, whole, reference)]
    if array is not None and array.ndim == 1:
        return [_placed(array.astype(float), name, reference)]
    is_mesh = isinstance(given, tuple) and len(given) == 2 and _is_faces(given[1])
    is_piece = array is not None and array.shape[1:] == (3,) and len(array) >= _FEWEST_IN_PIECE
    if (
        isinstance(given, list | tuple | np.ndarray)
        and not (is_mesh or is_piece)
        and np.iterable(given)
    ):
        return [
            place
            for each in given
            for place in checked_places(each, name, whole, reference, margin)
        ]
    return [_piece(prepare(given, f"{name}: the piece"), reference, margin)]


def _as_array(value: Any) -> np.ndarray | None:
    try:
        array = np.asarray(value) if isinstance(value, list | tuple | np.ndarray) else None
    except ValueError:
        return None
    return array if array is not None and array.dtype.kind in "biuf" else None


def _is_faces(value: Any) -> bool:
    array = _as_array(value)
    return array is not None and array.ndim == 2 and array.dtype.kind in "iu"


def _masked(mask: np.ndarray, name: str, whole: Prepared, reference: Selection) -> Place:
    faces = whole.shape.faces
    mask = np.logical_or.reduce(np.atleast_2d(mask))
    if mask.shape == (whole.count,) and faces is None:
        mask = mask[reference.rows]
    elif mask.shape == (whole.count,):
        mask = (mask if whole.kept is None else mask[whole.kept])[faces].all(axis=1)
    elif faces is None or mask.shape != (len(faces),):
        counts = f"{whole.count:,} vertices" + (
            "" if faces is None else f" and {len(faces):,} faces"
        )
        raise InputError(
            f"{name}: the mask has {mask.size:,} values, and {whole.name} has {counts}"
        )
    if faces is not None and not np.array_equal(faces, reference.shape.shape.faces):  # type: ignore[arg-type]
        surface = signed_surface(whole)  # the caller's mesh of a CAD file, where ours is finer
        return lambda feet, rows: mask[surface.project(feet / reference.scales).faces]
    return lambda feet, rows: mask[rows]


def _placed(numbers: np.ndarray, name: str, chosen: Selection) -> Place:
    if len(numbers) not in (3, 4, 6) or not np.isfinite(numbers).all():
        raise InputError(f"{name}: {_FORMS}, not {np.array2string(numbers, threshold=8)}")
    reference, scales = chosen.shape, chosen.scales
    if len(numbers) == 4:
        return lambda feet, rows: np.linalg.norm(feet / scales - numbers[:3], axis=1) <= numbers[3]
    vertices, faces = reference.shape.vertices, reference.shape.faces
    if len(numbers) == 6:
        # A box that is drawn up to a face holds that face, however it was rounded.
        low, high = (
            np.sort(numbers.reshape(2, 3) * scales, axis=0)
            + 1e-6 * diagonal(reference) * np.c_[[-1, 1]]
        )
        return lambda feet, rows: ((feet >= low) & (feet <= high)).all(axis=1)
    if faces is None:
        raise InputError(f"{name}: {reference.name} has no faces to pick; give a ball or a box")
    heights, _, picked = signed_surface(reference).offsets(numbers[None] * scales)
    if abs(heights[0]) > _ON_SURFACE * diagonal(reference):
        raise InputError(
            f"{name}: {numbers.tolist()} lies {abs(heights[0]):.3g} off {reference.name}"
        )
    labels = reference.cached("smooth patches", lambda: smooth_patches(vertices, faces))
    return lambda feet, rows: labels[rows] == labels[picked[0]]


def _piece(piece: Prepared, chosen: Selection, margin: float) -> Place:
    vertices, faces, reference = (
        piece.shape.vertices * chosen.scales,
        piece.shape.faces,
        chosen.shape,
    )
    if faces is None:
        tree = distinct_tree(vertices)
        reach = max(resolution_of(tree).spacing, margin)
        return lambda feet, rows: np.isfinite(tree.query(feet, distance_upper_bound=reach)[0])
    surface, reach = SignedSurface(vertices, faces), max(1e-4 * diagonal(reference), margin)
    if reference.shape.faces is None:
        reach = max(terrain_of(reference).resolution.spacing, margin)

    def holds(feet: np.ndarray, rows: np.ndarray) -> np.ndarray:
        heights = surface.offsets(feet).heights
        return (heights if surface.is_closed else np.abs(heights)) <= reach

    return holds


class Marks(NamedTuple):
    """The places to ignore."""

    places: list[Place]

    def hold(self, points: np.ndarray, faces: np.ndarray) -> np.ndarray:
        found = np.zeros(len(points), bool)
        for place in self.places:
            found[~found] = place(points[~found], faces[~found])
        return found

    def __call__(self, measured: Measurement) -> np.ndarray:
        """Which points lie in any of them, or over one."""
        found = self.hold(measured.points, measured.faces)
        if self.places:
            rows = np.flatnonzero(~found & np.isfinite(measured.deviation))
            found[rows] = self.hold(measured.feet(rows), measured.faces[rows])
        return found


def diagonal(shape: Prepared) -> float:
    """Of its box, without a cloud's few outliers."""
    return scatter.diagonal(shape.shape.vertices, 0.001 * (shape.shape.faces is None))
