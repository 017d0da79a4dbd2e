"""`wrap`: match, fit coarsely from each start, refine the best, and lay it on the surface."""

from dataclasses import replace
from functools import partial

import numpy as np
from numpy.typing import ArrayLike

from homolog.inputs import checks
from homolog.inputs.prepared import Prepared, prepare
from homolog.matching import Correspondence, match
from homolog.matching.wrap.details import Matcher, with_details
from homolog.matching.wrap.finishing import finished
from homolog.matching.wrap.fitting import Problem, finer_fit
from homolog.matching.wrap.guides import Constraints, checked_region, checked_stiffness, guides_of
from homolog.matching.wrap.proposers import FOR_WHOLE, Search, ranked_fits
from homolog.matching.wrap.pyramid import outer_shape, pyramids_of
from homolog.matching.wrap.relaxation import relaxed
from homolog.matching.wrap.result import Wrapping
from homolog.matching.wrap.settings import SETTINGS
from homolog.matching.wrap.starts import InitialMap, start_from
from homolog.matching.wrap.verdict import verdict_of
from homolog.parallel.threads import Workers, workers
from homolog.shape import InputError, LandmarkPairs, Method, PathLike, ShapeLike
from homolog.stages import StageLog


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
    places, stiffness = checks.checked_landmarks(landmarks), checked_stiffness(stiffness)
    shapes = prepare(template, "the template"), prepare(target, "the target")
    regions = checked_region(free, "free", shapes[0]), checked_region(rigid, "rigid", shapes[0])
    matcher, log = partial(match, method=method, model=model, seed=seed), StageLog("wrap")
    with workers(threads) as pool:
        with log.stage("reduce"):
            pyramids = pyramids_of(shapes, pool)
        if start is None:
            with log.stage("match"):
                outside = outer_shape(shapes[0], *pyramids)
                start = matcher(outside, shapes[1], landmarks=places, threads=threads)
        _check_start(start, shapes)
        constraints = Constraints(stiffness, *regions, places)
        initial, for_regions = InitialMap.of(start), partial(matcher, threads=1)
        found = wrap_from(shapes, initial, constraints, for_regions, pool, log)
    return found.for_caller(replace(start.source, faces=shapes[0].as_given().faces), start.target)


def wrap_from(
    shapes: tuple[Prepared, Prepared],
    initial: InitialMap,
    constraints: Constraints,
    matcher: Matcher,
    workers: Workers,
    log: StageLog,
) -> Wrapping:
    """All of `wrap` after the map. `matcher` is for detailed regions."""
    template, target = pyramids_of(shapes, workers)
    problem = Problem(template, target, guides_of(constraints, template, target), workers)
    search = Search(problem, start_from(initial, template, target))
    fit, evidence = ranked_fits(FOR_WHOLE, search, log)[0]
    verdict, reason = verdict_of(evidence, initial, fit.start.mirrored)
    with log.stage("refine"):
        if constraints.unbiased and verdict != "failed":
            problem, fit = relaxed(problem, fit)
        fit = finer_fit(problem, fit, SETTINGS.middle)
    if verdict != "failed":
        with log.stage("details"):
            fit = with_details(problem, fit, matcher, search.solid)
    with log.stage("finish"):
        fit = finer_fit(problem, fit, SETTINGS.fine)
        placed = finished(problem.template, target, problem.guides, fit)
    return Wrapping(
        shapes[0].shape,
        shapes[1].shape,
        placed.vertices,
        placed.supported,
        placed.covered,
        evidence.strain,
        fit.start.mirrored,
        fit.start.name,
        verdict=verdict,
        reason=reason,
        stages=tuple(log.stages),
    )


def _check_start(start: Correspondence, shapes: tuple[Prepared, Prepared]) -> None:
    if not isinstance(start, Correspondence):
        raise InputError(f"start must be the result of match, not {type(start).__name__}")
    for known, shape in zip((start.source, start.target), shapes, strict=True):
        vertices = known.vertices[np.isfinite(known.vertices).all(1)]
        if not np.array_equal(vertices, shape.shape.vertices):
            raise InputError(f"start: this map is not from or to {shape.name}")
