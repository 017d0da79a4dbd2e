"""`wrap`: match, fit coarsely from each start, refine the best, and lay it on the surface."""

from functools import partial

import numpy as np
from numpy.typing import ArrayLike

from homolog import checks
from homolog.errors import InputError
from homolog.matching import Correspondence, match
from homolog.prepared import Prepared, prepare
from homolog.shape import Method
from homolog.stages import StageLog
from homolog.threads import workers
from homolog.typing import LandmarkPairs, PathLike, ShapeLike
from homolog.wrapping.details import with_details
from homolog.wrapping.finishing import finished
from homolog.wrapping.fitting import Problem, finer_fit
from homolog.wrapping.guides import Guides, checked_region
from homolog.wrapping.judge import verdict_of
from homolog.wrapping.proposers import FOR_WHOLE, Search, ranked_fits
from homolog.wrapping.pyramid import Target, Template, target_of, template_of
from homolog.wrapping.result import Wrapping
from homolog.wrapping.settings import SETTINGS
from homolog.wrapping.starts import start_from


def wrap(
    template: ShapeLike,
    target: ShapeLike,
    *,
    landmarks: LandmarkPairs | None = None,
    stiffness: float = 1.0,
    free: ArrayLike | None = None,
    rigid: ArrayLike | None = None,
    start: Correspondence | None = None,
    method: Method = "auto",
    model: PathLike | None = None,
    seed: int = 0,
    threads: int | None = None,
) -> Wrapping:
    """Deform `template` so that it lies on `target`, a mesh or a cloud in any pose and unit.

    landmarks: a pair of (k, 3) positions, on the template and on the target, that must meet.
    stiffness: above 1 the template keeps more of its own form, and passes over noise.
    free: vertices, as indices or flags, that the target does not pull; they follow the rest.
    rigid: vertices of regions that only move, turn and scale, each as one piece.
    start: a map from the template to the target, in place of a call to `match`.
    method, model, seed: as for `match`.
    """
    places = checks.checked_landmarks(landmarks)
    stiffness = _checked_stiffness(stiffness)
    shapes = prepare(template, "the template"), prepare(target, "the target")
    regions = checked_region(free, "free", shapes[0]), checked_region(rigid, "rigid", shapes[0])
    log = StageLog("wrap")
    with log.stage("match"):
        options = {"method": method, "model": model, "seed": seed, "threads": threads}
        mapped = match(*shapes, landmarks=places, **options) if start is None else start
        _check_start(mapped, shapes)
    with workers(threads) as team:
        with log.stage("reduce"):
            ours, theirs = team.both(lambda side: (template_of, target_of)[side](shapes[side]))
            problem = Problem(ours, theirs, _guides(ours, theirs, stiffness, regions, places))
        search = Search(problem, start_from(mapped, ours, theirs), team)
        fit, evidence = ranked_fits(FOR_WHOLE, search, log)[0]
        with log.stage("refine"):
            fit = finer_fit(problem, fit, SETTINGS.middle)
        with log.stage("details"):
            fit = with_details(problem, fit, partial(match, **options | {"threads": 1}), team)
        with log.stage("finish"):
            fit = finer_fit(problem, fit, SETTINGS.fine)
            placed = finished(ours, theirs, problem.guides, fit)
    return Wrapping(
        mapped.source,
        mapped.target,
        _for_caller(placed.vertices, shapes[0], np.nan),
        _for_caller(placed.supported, shapes[0], False),
        *verdict_of(evidence, mapped),
        placed.covered,
        evidence.strain,
        fit.start.mirrored,
        fit.start.name,
        tuple(log.stages),
        _start=mapped,
    )


def _checked_stiffness(stiffness: float) -> float:
    if not (isinstance(stiffness, int | float | np.number) and 0.1 <= stiffness <= 100):
        raise InputError(f"stiffness must be a number from 0.1 to 100, not {stiffness!r}")
    return float(stiffness)


def _check_start(start: Correspondence, shapes: tuple[Prepared, Prepared]) -> None:
    if not isinstance(start, Correspondence):
        raise InputError(f"start must be the result of match, not {type(start).__name__}")
    for known, shape in zip((start.source, start.target), shapes, strict=True):
        vertices = known.vertices[np.isfinite(known.vertices).all(1)]
        if not np.array_equal(vertices, shape.shape.vertices):
            raise InputError(f"start: this map is not from or to {shape.name}")


def _guides(
    template: Template,
    target: Target,
    stiffness: float,
    regions: tuple[np.ndarray, np.ndarray],
    landmarks: tuple[np.ndarray, np.ndarray] | None,
) -> Guides:
    # Vertices that are one along a seam stay one, so any of them speaks for all.
    free, rigid = (np.bincount(template.place, flags)[~template.loose] > 0 for flags in regions)
    if free.all():
        raise InputError("free: the whole template is free, so nothing is left to fit")
    if landmarks is not None:
        landmarks = template.frame.local(landmarks[0]), target.frame.local(landmarks[1])
    return Guides(template.finest.areas, stiffness, free, rigid, landmarks)


def _for_caller(values: np.ndarray, shape: Prepared, blank: float) -> np.ndarray:
    """With the rows of an array that are not finite put back."""
    if shape.kept is None:
        return values
    whole = np.full((shape.count, *values.shape[1:]), blank, values.dtype)
    whole[shape.kept] = values
    return whole
