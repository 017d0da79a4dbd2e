"""Landmarks: from the marked specimens to the mean, and from the mean to all."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from numbers import Integral

import numpy as np
from numpy.typing import ArrayLike

from homolog.geometry.sampling import farthest_points
from homolog.geometry.surface import Surface, blend
from homolog.inputs.prepared import Prepared
from homolog.matching.atlas.procrustes import centroid_size
from homolog.matching.atlas.settings import SETTINGS
from homolog.matching.atlas.specimen import Specimen
from homolog.matching.atlas.tasks import SpecimenSource
from homolog.matching.transfer.points import onto
from homolog.matching.transfer.pooling import ordered_like, robust_means
from homolog.parallel import Arrays
from homolog.shape import InputError, Landmarks, Shape, Space

Marked = dict[int, Landmarks]  # by specimen; all with the same names, in the same order


def checked_marks(
    given: Mapping[int, ArrayLike | Landmarks] | None,
    sources: Sequence[SpecimenSource],
    model_space: Space,
    max_distance: float | None,
) -> Marked:
    """In each specimen's own axes, and known to lie on it."""
    if given is None:
        return {}
    if not isinstance(given, Mapping):
        raise InputError("landmarks: expected a dict from a specimen's index to its landmarks")
    marked: Marked = {}
    for index, marks in given.items():
        if not isinstance(index, Integral) or not 0 <= index < len(sources):
            raise InputError(
                f"landmarks: {index!r} is not the index of one of the {len(sources)} shapes"
            )
        source = sources[index]
        name = f"the landmarks of {source.name}"
        marks = marks if isinstance(marks, Landmarks) else _numbered(marks, name)
        marks = onto(source.load().shape, marks, model_space, max_distance, name)
        marked[int(index)] = ordered_like(marks, next(iter(marked.values()), marks), name)
    return marked


def _numbered(points: ArrayLike, name: str) -> Landmarks:
    try:
        rows = np.asarray(points, np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"{name}: not an array of numbers: {error}") from error
    if rows.ndim != 2 or rows.shape[1] != 3:
        raise InputError(f"{name}: expected the shape (l, 3), not {rows.shape}")
    return Landmarks([str(number + 1) for number in range(len(rows))], rows)


def pooled(
    mean: Shape, specimens: Sequence[Specimen], marked: Marked
) -> tuple[Landmarks, np.ndarray]:
    """The landmarks on the mean, and the root mean square distance of their estimates from them.

    Specimens whose wrap failed have a say only if there are no others.
    """
    usable = [index for index in marked if specimens[index].readable]
    usable = [index for index in usable if specimens[index].verdict != "failed"] or usable
    first = next(iter(marked.values()))
    estimates = np.full((len(usable), len(first), 3), np.nan)
    for row, index in enumerate(usable):
        surface = Shape(specimens[index].vertices, mean.faces)
        estimates[row] = carried(marked[index].points, surface, [mean.vertices])[0]
    points, spread = robust_means(estimates)
    points = carried(points, mean, [mean.vertices])[0]
    return replace(first, points=points, space=mean.space, confidence=None, spread=None), spread


def evenly_spread(mean: Shape, count: int) -> tuple[Landmarks, np.ndarray]:
    """Pseudo-landmarks. Nobody has marked them, so they have no spread."""
    rows = farthest_points(mean.vertices, count, int((mean.vertices**2).sum(1).argmax()))
    names = [f"P{number + 1}" for number in range(len(rows))]
    return Landmarks(names, mean.vertices[rows], mean.space), np.full(len(rows), np.nan)


def carried(points: np.ndarray, start: Shape, ends: Sequence[np.ndarray]) -> np.ndarray:
    """(ends, l, 3): the same places as `points` on `start`, on other vertices of its topology."""
    known = np.isfinite(points).all(1)
    found = Surface(start.vertices, start.faces).project(points[known])
    result = np.full((len(ends), *points.shape), np.nan)
    for row, vertices in enumerate(ends):
        result[row, known] = blend(vertices, found.corners, found.weights)
    return result


def snapped(specimen: Prepared, points: np.ndarray) -> Arrays:
    """The mean is coarser than a scan, so a point on its wrap may lie slightly beside the scan."""
    shape, known = specimen.shape, np.isfinite(points).all(1)
    found, result = Surface(shape.vertices, shape.faces).project(points[known]), points.copy()
    radius = centroid_size(shape.vertices) / len(shape.vertices) ** 0.5
    near = found.distances < SETTINGS.snap_reach * radius
    result[known] = np.where(near[:, None], found.points, points[known])
    return {"points": result}
