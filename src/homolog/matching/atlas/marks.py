"""Landmarks: from the marked specimens to the mean, and from the mean to all."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from numbers import Integral

import numpy as np
from numpy.typing import ArrayLike

from homolog.geometry.sampling import farthest_points
from homolog.geometry.surface import Surface
from homolog.inputs.prepared import Prepared
from homolog.matching.atlas.carrying import Carrier
from homolog.matching.atlas.procrustes import centroid_size
from homolog.matching.atlas.settings import SETTINGS
from homolog.matching.atlas.specimen import Specimen
from homolog.matching.atlas.tasks import SpecimenSource
from homolog.matching.transfer.depth import depth_notes, is_deep
from homolog.matching.transfer.points import onto
from homolog.matching.transfer.pooling import paired, robust_means
from homolog.parallel import Arrays
from homolog.shape import InputError, Landmarks, Shape, Space

Marked = dict[int, Landmarks]  # by specimen; all with the same names, in the same order

_SLIP = 3.0  # an estimate so many times further off than most says nothing of what is usual


def checked_marks(
    given: Mapping[int, ArrayLike | Landmarks] | None,
    sources: Sequence[SpecimenSource],
    model_space: Space,
    max_distance: float | None,
) -> tuple[Marked, np.ndarray]:
    """In each specimen's own axes; and which landmarks mostly lie off the surface."""
    if given is None or (isinstance(given, Mapping) and not given):
        return {}, np.zeros(0, bool)
    if not isinstance(given, Mapping):
        raise InputError("landmarks: expected a dict from a specimen's index to its landmarks")
    sets, deep_sets, origins = list[Landmarks](), list[Landmarks](), list[str]()
    for index, marks in given.items():
        if not isinstance(index, Integral) or not 0 <= index < len(sources):
            raise InputError(
                f"landmarks: {index!r} is not the index of one of the {len(sources)} shapes"
            )
        name, shape = f"the landmarks of {sources[index].name}", sources[index].load().shape
        marks = marks if isinstance(marks, Landmarks) else _numbered(marks, name)
        sets.append(onto(shape, marks, model_space, max_distance, name))
        deep = is_deep(sets[-1].points, shape)[:, None]
        deep_sets.append(replace(sets[-1], points=np.where(deep, sets[-1].points, np.nan)))
        origins.append(name)
    plain = zip(sets, given.values(), strict=True)
    if len({len(marks) for marks, each in plain if not isinstance(each, Landmarks)}) > 1:
        raise InputError(
            "landmarks: arrays are paired by order, so they need the same number of rows; "
            "give NaN for a landmark that is not placed"
        )
    sets, deep_sets = paired(sets, origins), paired(deep_sets, origins)
    votes, depths = (np.sum([each.placed for each in own], axis=0) for own in (sets, deep_sets))
    return dict(zip(map(int, given), sets, strict=True)), (2 * depths >= votes) & (votes > 0)


def _numbered(points: ArrayLike, name: str) -> Landmarks:
    try:
        rows = np.asarray(points, np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"{name}: not an array of numbers: {error}") from error
    if rows.ndim != 2 or rows.shape[1] != 3:
        raise InputError(f"{name}: expected the shape (l, 3), not {rows.shape}")
    return Landmarks([str(number + 1) for number in range(len(rows))], rows)


def pooled(
    mean: Shape, specimens: Sequence[Specimen], marked: Marked, deep: np.ndarray
) -> tuple[Landmarks, np.ndarray]:
    """The landmarks on the mean, and the rms error that each will have on another specimen.

    Specimens whose wrap failed have a say only if there are no others.
    """
    usable = [index for index in marked if specimens[index].readable]
    usable = [index for index in usable if specimens[index].verdict != "failed"] or usable
    first = next(iter(marked.values()))
    estimates = np.full((len(usable), len(first), 3), np.nan)
    for row, index in enumerate(usable):
        specimen = specimens[index]
        points = specimen.unmirrored(marked[index].points)
        surface = Shape(specimen.unmirrored(), mean.faces)
        estimates[row] = Carrier(points, surface, deep, tips=True).onto(mean.vertices)
    (points, scatter), votes = robust_means(estimates), np.isfinite(estimates[..., 0]).sum(0)
    carrier = Carrier(points, mean, deep, tips=False)
    notes = first.notes + depth_notes(first.names, deep)
    marks = replace(first, points=carrier.onto(mean.vertices), space=mean.space, notes=notes)
    return marks, _errors(scatter, votes, carrier, specimens)


def _errors(
    scatter: np.ndarray, votes: np.ndarray, carrier: Carrier, specimens: Sequence[Specimen]
) -> np.ndarray:
    """A new specimen errs as the marked ones do, and their mean's own error comes on top.

    Few estimates say little of one landmark, so what is usual for all counts as one more.
    With a single marked specimen, the specimens' local differences in form stand in for theirs.
    """
    squares, freedom = votes * scatter**2, votes - 1
    if (freedom > 0).any():
        seen = squares[freedom > 0] / freedom[freedom > 0]
        usual = np.minimum(seen, _SLIP**2 * np.median(seen)).mean()
        variances = (squares + usual) / (freedom.clip(0) + 1)
    else:
        regions, variances = carrier.regions(SETTINGS.error_region), np.full(len(votes), np.nan)
        fitting = [each for each in specimens if each.readable and each.verdict != "failed"]
        residuals = [regions.similarities(each.unmirrored())[1] ** 2 for each in fitting]
        if fitting[1:] and carrier.known.any():
            local = np.sum(residuals, axis=0) / (len(fitting) - 1)
            variances[carrier.known] = (local + local.mean()) / 2
    return np.sqrt(variances * (1 + 1 / votes.clip(1)))


def evenly_spread(mean: Shape, count: int) -> tuple[Landmarks, np.ndarray]:
    """Pseudo-landmarks. Nobody has marked them, so they have no spread."""
    rows = farthest_points(mean.vertices, count, int((mean.vertices**2).sum(1).argmax()))
    names = [f"P{number + 1}" for number in range(len(rows))]
    return Landmarks(names, mean.vertices[rows], mean.space), np.full(len(rows), np.nan)


def snapped(specimen: Prepared, points: np.ndarray) -> Arrays:
    """The mean is coarser than a scan, so a point on its wrap may lie slightly beside the scan."""
    shape, known = specimen.shape, np.isfinite(points).all(1)
    found, result = Surface(shape.vertices, shape.faces).project(points[known]), points.copy()
    radius = centroid_size(shape.vertices) / len(shape.vertices) ** 0.5
    near = found.distances < SETTINGS.snap_distance * radius
    result[known] = np.where(near[:, None], found.points, points[known])
    return {"points": result}
