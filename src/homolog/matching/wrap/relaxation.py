"""Lets a template take on the target's broad form, which its own stiffness would resist.

The least strain lies between the template's form and the target's, so differences come out too
small. Measured against the form that the last fit reached, they cost nothing, and the next fit
makes up what was lacking (Bregman iteration; Osher et al., 2005).
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from scipy.spatial.distance import cdist

from homolog.geometry.arap import Deformation
from homolog.geometry.mesh import unit
from homolog.geometry.normals import frames_around
from homolog.geometry.rigid import fit_rigid, moved
from homolog.geometry.sampling import farthest_points
from homolog.matching.wrap.fitting import Fit, Problem, iterated
from homolog.matching.wrap.levels import Level
from homolog.matching.wrap.settings import SETTINGS

Field = Callable[[np.ndarray], np.ndarray]

_STEP = 1e-3  # for the spline's derivatives
_RIDGE = 1e-9  # keeps a flat template's spline from being arbitrary off its plane


def relaxed(problem: Problem, fit: Fit) -> tuple[Problem, Fit]:
    """From a coarse fit without landmarks: the problem with a reshaped template, and its fit."""
    template, rest = problem.template, fit.level
    _, goals = _goals(rest, fit)
    misses = np.linalg.norm(spline(rest, goals, max(SETTINGS.knots))(rest.points) - goals, axis=1)
    if np.average(misses, weights=rest.areas) > SETTINGS.smooth_within:
        return problem, fit  # joints have moved, which no smooth form can say
    for knots in SETTINGS.knots:
        motion, goals = _goals(rest, fit)
        field = spline(rest, goals, knots)
        level = _reshaped(rest, field)
        bend = Deformation(fit.bend.positions, Deformation.affine(level.points, motion).linear)
        fit = iterated(problem, replace(fit, level=level, bend=bend), SETTINGS.relaxed)
    counts = problem.coarse.nodes, SETTINGS.middle.nodes
    levels = {rest: fit.level}  # a small template is its own coarse level
    for each in (*map(template.level, counts), template.finest):
        levels[each] = levels.get(each) or _reshaped(each, field)
    template = replace(
        template,
        finest=levels[template.finest],
        points=field(template.points),
        _levels={count: levels[template.level(count)] for count in counts},
    )
    return problem._replace(template=template), fit


def _goals(rest: Level, fit: Fit) -> tuple[np.ndarray, np.ndarray]:
    """The fit's similarity, and its positions without that."""
    motion = fit_rigid(rest.points, fit.bend.positions, rest.areas, scale=True)
    return motion, moved(fit.bend.positions, np.linalg.inv(motion))


def spline(level: Level, goals: np.ndarray, count: int) -> Field:
    """The thin-plate spline with `count` knots that takes the nodes closest to their goals."""
    knots = level.points[farthest_points(level.points, count)]

    def basis(points: np.ndarray) -> np.ndarray:
        return np.c_[np.ones(len(points)), points, cdist(points, knots)]

    terms = basis(level.points)
    weighted = terms.T * level.areas
    hessian = weighted @ terms + _RIDGE * np.eye(terms.shape[1])
    coefficients = np.linalg.solve(hessian, weighted @ (goals - level.points))
    return lambda points: points + basis(points) @ coefficients


def _reshaped(level: Level, field: Field) -> Level:
    points, frames = field(level.points), frames_around(unit(level.normals).astype(float))
    across, along = (field(level.points + _STEP * frames[:, axis]) - points for axis in range(2))
    normals = unit(np.cross(across, along)) * level.flatness[:, None]
    return replace(level, points=points, normals=normals)
