"""A scan whose scale is to be fitted: guesses of the factor, and the task at one of them."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import islice

import numpy as np

from homolog.geometry.icp import Icp, ToField
from homolog.geometry.rigid import as_matrix, fit_rigid, scale_of
from homolog.geometry.scatter import diameter
from homolog.geometry.surface_fit import fit_to_noise
from homolog.geometry.twists import allowed_twists
from homolog.inputs.prepared import prepare
from homolog.registration.cad.attempts import Attempt, Task
from homolog.registration.cad.scan import above, support_planes
from homolog.registration.cad.settings import SETTINGS
from homolog.registration.result import Registration
from homolog.shape import Shape

_OUTLIERS = 0.002
_SHOWN = 0.3, 3.0  # of the model's diameter: what a scan of it may span, with its fixtures
_SAME_SIZE = 0.03  # logarithm; the fit finds one of two such guesses from the other


def likely_sizes(task: Task, whole: Registration | None) -> Iterator[float]:
    """Factors that enlarge the source to fit the target, the likeliest first."""
    tried: list[float] = []
    for size in _guesses(task, whole):
        if all(abs(np.log(size / each)) > _SAME_SIZE for each in tried):
            tried.append(size)
            yield size


def _guesses(task: Task, whole: Registration | None) -> Iterator[float]:
    problem, parts = task.problem, [task.points]
    if problem.init is not None:
        yield scale_of(problem.init)
        return
    if problem.landmarks is not None and len(problem.landmarks[0]) > 2:
        yield scale_of(fit_rigid(*problem.landmarks, scale=True))
    # With no size of the part to go by, a plane is a support if it is wider than what is above it.
    for plane, _ in islice(support_planes(task.points, np.inf), SETTINGS.retries + 1):
        rest, held = above(plane, task.points), task.points[plane.holds(task.points)]
        if len(rest) >= SETTINGS.fewest_points and _span(held) > SETTINGS.oversize * _span(rest):
            parts.insert(0, rest)
            break
    shown = [_span(each) / diameter(task.mesh.shape.vertices) for each in parts]
    if _SHOWN[0] < shown[-1] and shown[0] < _SHOWN[1]:
        yield 1.0
    for points, share in zip(parts, shown, strict=True):
        yield 1 / share if task.side else share
        yield (whole if whole and points is task.points else task.rough(points)).scale


def _span(points: np.ndarray) -> float:
    return diameter(points, _OUTLIERS)


def rescaled(task: Task, size: float) -> Task:
    """The rigid task that is left once the source is enlarged."""
    problem, (source, target) = task.problem, task.problem.shapes
    if size != 1:
        source = prepare(Shape(source.shape.vertices * size, source.shape.faces), source.name)
    init, picks = problem.init, problem.landmarks
    problem = replace(
        problem,
        shapes=(source, target),
        scale=False,
        init=None if init is None else init @ as_matrix(np.eye(3) / scale_of(init)),
        landmarks=picks and (picks[0] * size, picks[1]),
    )
    return Task(problem, task.side, task.points * size if task.side else task.points)


def size_change(task: Task, attempt: Attempt) -> float:
    """The further factor on the source that ICP finds from the best pose."""
    found, up = attempt.found, attempt.search.constraints.up
    term = ToField(attempt.model.grid, attempt.scan.samples[: 2 * SETTINGS.fine_samples])
    # Wide at first: a flat face fits at any scale, and would narrow it before the walls tell.
    icp = Icp(term, found.poses[:1], allowed_twists(True, up and up[1]))
    pose = icp.run(max(each, found.fit_width) for each in SETTINGS.scale_widths)[0]
    widest = max(SETTINGS.scale_widths[-1], found.fit_width)
    growth = scale_of(fit_to_noise(term, pose, widest, SETTINGS.least_width, icp.twists)[0])
    return growth if task.side else 1 / growth
