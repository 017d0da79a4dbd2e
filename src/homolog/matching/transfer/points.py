"""Landmarks: points anywhere on the source, between its vertices too."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
from scipy.spatial import KDTree

from homolog.geometry.scatter import diagonal
from homolog.geometry.surface import Surface
from homolog.io.validate import validate
from homolog.matching import Correspondence
from homolog.matching.transfer.depth import at_depth, depth_notes, is_deep, is_inner
from homolog.matching.transfer.pooling import paired, pooled_landmarks, trusted
from homolog.matching.transfer.settings import SETTINGS
from homolog.shape import UNIT_FACTORS, InputError, Landmarks, Shape, Space

_MOST_TRIED = 200  # landmarks, in looking for a mistake


def transfer_landmarks(
    fit: Correspondence | Sequence[Correspondence],
    landmarks: Landmarks | Sequence[Landmarks],
    *,
    model_space: Space = "LPS",
    max_distance: float | None = None,
    nearest: bool = False,
) -> Landmarks:
    """The source's landmarks on the target, in the target's own coordinates.

    With lists of maps onto one target and of their sources' landmarks, the estimates of the maps
    that have the best verdict are pooled, and `spread` says how well they agree.

    `model_space` stands for a shape that declares none. A landmark further from the source than
    `max_distance`, by default 5% of its size, is refused, but one within it keeps its depth.
    One whose place the target lacks stays unplaced, unless it is to take the `nearest`.
    """
    fits = list(fit) if isinstance(fit, Sequence) else [fit]
    sets = (
        list(landmarks)
        if isinstance(fit, Sequence) and isinstance(landmarks, Sequence)
        else [landmarks]
    )
    if not fits or len(fits) != len(sets):
        raise InputError(f"{len(fits)} maps need as many sets of landmarks, not {len(sets)}")
    checked: list[Landmarks] = []
    for each, marks in zip(fits, sets, strict=True):
        if not isinstance(marks, Landmarks):
            raise InputError(
                f"expected Landmarks, not {type(marks).__name__}; get them from read_landmarks, "
                "or pass plain points to fit.map_points"
            )
        if not np.array_equal(each.target.vertices, fits[0].target.vertices, equal_nan=True):
            raise InputError("the maps of several templates must all go to the same target")
        checked.append(onto(each.source, marks, model_space, max_distance))
    checked = paired(checked, [f"the landmarks of template {n}" for n in range(len(checked))])
    places = trusted([each.verdict for each in fits])
    estimates = [carry_landmarks(fits[n], checked[n], model_space, nearest) for n in places]
    return pooled_landmarks(estimates, fits[0].target)


def carry_landmarks(
    fit: Correspondence, marks: Landmarks, model_space: Space, nearest: bool = False
) -> Landmarks:
    """For landmarks that `onto` has checked."""
    points, confidence = np.full((len(marks), 3), np.nan), np.zeros(len(marks))
    points[marks.placed] = fit.map_points(marks.points[marks.placed])
    if (deep := is_deep(marks.points, fit.source)).any():
        points[deep] = at_depth(marks.points[deep], fit.source.vertices, fit.deformed, fit.mirrored)
    finite = fit.indices >= 0
    vertices = KDTree(fit.source.vertices[finite]).query(marks.points[marks.placed])[1]
    confidence[marks.placed] = fit.confidence[finite][vertices]
    if not nearest:
        lacking = np.flatnonzero(marks.placed)[~fit.shared[finite][vertices]]
        points[lacking], confidence[lacking] = np.nan, 0
    space = fit.target.space or model_space
    notes = marks.notes + depth_notes(marks.names, deep)
    return replace(marks, points=points, confidence=confidence, space=space, notes=notes)


def onto(
    shape: Shape,
    marks: Landmarks,
    model_space: Space = "LPS",
    max_distance: float | None = None,
    name: str = "landmarks",
    other: Shape | None = None,
) -> Landmarks:
    """The landmarks in the shape's axes, or an error that says why they are not on it."""
    if max_distance is not None and not max_distance > 0:
        raise InputError(f"the largest distance must be above 0, not {max_distance}")
    if not marks.placed.any():
        raise InputError(f"{name}: no landmark has a position")
    shape, _ = validate(shape, "the source")
    turned = marks.in_space(shape.space or model_space)
    points, surface = turned.points[marks.placed], Surface(shape.vertices, shape.faces)
    distances = surface.project(points).distances
    size = diagonal(shape.vertices, outliers=0.002)
    limit = max_distance or max(SETTINGS.far * size, _spacing(shape))
    far, typical = distances > limit, np.median(distances)
    if far.any() and max_distance is None:
        far[far] = ~is_inner(points[far], distances, shape)
    cause = None
    if far.any() or (max_distance is None and len(points) > 3 and typical > limit / 5):
        for explanation, gaps in _explanations(surface, points, marks, shape, other):
            if np.median(gaps) < min(SETTINGS.clearly_closer * typical, limit / 5):
                cause, typical = explanation, np.median(gaps) / SETTINGS.clearly_closer
    if cause is None and max_distance is None and distances.mean() > SETTINGS.exact * size:
        # On a slim or round shape at the origin, landmarks in the wrong axes are near the surface
        # too. The fewer they are, the better the right axes must fit to rule out chance.
        share = min(2 * SETTINGS.clearly_closer, SETTINGS.coincidence ** (1 / len(points)))
        best = share * distances[:_MOST_TRIED].mean()
        for explanation, matrix in _other_axes(marks, shape).items():
            if (gap := surface.project(points[:_MOST_TRIED] @ matrix).distances.mean()) < best:
                cause, best = explanation, share * gap
    if cause is None and not far.any():
        return turned
    worst = np.where(far | ~far.any(), distances, 0).argmax()
    culprit = marks.names[np.flatnonzero(marks.placed)[worst]]
    if cause is None and far.mean() > 0.5:
        cause = "they may belong to another shape, or to this one before it was moved or scaled"
    elif cause is None:
        cause = "check the coordinates, or allow the distance with --max-distance (max_distance=)"
    count = f"{far.sum()} of {len(far)} landmarks lie far" if far.any() else "the landmarks lie"
    raise InputError(
        f"{name}: {count} off the surface, {culprit[:60]!r} by {distances[worst]:.3g} "
        f"on a shape of size {size:.3g}; {cause}"
    )


def _explanations(
    surface: Surface, points: np.ndarray, marks: Landmarks, shape: Shape, other: Shape | None
) -> Iterator[tuple[str, np.ndarray]]:
    """Common mistakes, each with the distances that would be left without it."""
    matrices = _other_axes(marks, shape)
    for factor in UNIT_FACTORS:
        for verb, scale in (("multiplied", factor), ("divided", 1 / factor)):
            text = f"they fit when {verb} by {factor:.4g}, so the units differ"
            matrices[text] = scale * np.eye(3)
    if other is not None:
        gaps = Surface(other.vertices, other.faces).project(points).distances
        yield "they lie on the other shape; the one with the landmarks comes first", gaps
    for text, matrix in matrices.items():
        yield text, surface.project(points[:_MOST_TRIED] @ matrix).distances


def _other_axes(marks: Landmarks, shape: Shape) -> dict[str, np.ndarray]:
    """Mistakes of convention, each with the matrix that undoes it. The likeliest comes first."""
    if marks.space is None:
        fix = "change the signs of x and y, or name the columns r, a, s or l, p, s"
    elif shape.space is None:
        fix = "check the file's coordinate system, or give the models' with --model-space"
    else:
        fix = "the coordinate system that one of the two files declares is wrong"
    y_up = np.array([[1, 0, 0], [0, 0, -1], [0, 1, 0]])
    matrices = {
        f"they fit with x and y negated, so LPS and RAS are mixed up: {fix}": np.diag([-1, -1, 1]),
        "they fit as (x, z, -y), so they have z up and the shape has y up": y_up,
        "they fit as (x, -z, y), so they have y up and the shape has z up": y_up.T,
    }
    for axis, letter in enumerate("xyz"):
        mirror = np.diag(np.where(np.arange(3) == axis, -1, 1))
        matrices[f"they fit with {letter} negated, so one of the two is mirrored"] = mirror
    return matrices


def _spacing(shape: Shape) -> float:
    """How far from a sparse cloud's points its surface may be."""
    if shape.faces is not None or len(shape.vertices) > 10_000:
        return 0.0
    return 2 * float(np.median(KDTree(shape.vertices).query(shape.vertices, 2)[0][:, 1]))
