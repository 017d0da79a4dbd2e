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
from homolog.matching.wrap.starts import Start

Field = Callable[[np.ndarray], np.ndarray]

_STEP = 1e-3  # for the spline's derivatives
_RIDGE = 1e-9  # keeps a flat template's spline from being arbitrary off its plane


def relaxed(problem: Problem, fit: Fit) -> tuple[Problem, Fit]:
    """From a coarse fit: the problem with a reshaped template, and its fit."""
    rest = fit.level
    if smooth_form(rest, _goals(rest, fit.bend.positions)[1])[1] > SETTINGS.smooth_within:
        return problem, fit  # joints have moved, which no smooth form can say
    for knots in SETTINGS.knots:
        motion, goals = _goals(rest, fit.bend.positions)
        field = spline(rest, goals, knots)
        level = _reshaped(rest, field)
        bend = Deformation(fit.bend.positions, Deformation.affine(level.points, motion).linear)
        fit = iterated(problem, replace(fit, level=level, bend=bend), SETTINGS.relaxed)
    return _in_form(problem, field, {rest: fit.level}), fit


def rebuilt(problem: Problem, start: Start) -> Problem:
    """With the template in the build that a map gives it: limbs of other lengths and girths."""
    finest = problem.template.finest
    rest = problem.template.level(problem.coarse.nodes)
    goals = _goals(rest, rest.pooled(start.points, finest.areas) * (-1 if start.mirrored else 1))[1]
    return _in_form(problem, spline(rest, goals, SETTINGS.build_knots), {})


def smooth_form(level: Level, goals: np.ndarray) -> tuple[Field, float]:
    """The goals without their details, and their mean distance from that."""
    field = spline(level, goals, max(SETTINGS.knots))
    misses = np.linalg.norm(field(level.points) - goals, axis=1)
    return field, float(np.average(misses, weights=level.areas))


def _in_form(problem: Problem, field: Field, levels: dict[Level, Level]) -> Problem:
    """`levels` are those that are reshaped already."""
    template, guides = problem.template, problem.guides
    counts = problem.coarse.nodes, SETTINGS.middle.nodes
    for each in (*map(template.level, counts), template.finest):  # a small one is all of them
        levels[each] = levels.get(each) or _reshaped(each, field)
    template = replace(
        template,
        finest=levels[template.finest],
        points=field(template.points),
        _levels={count: levels[template.level(count)] for count in counts},
    )
    if guides.landmarks is not None:
        guides = replace(guides, landmarks=(field(guides.landmarks[0]), guides.landmarks[1]))
    return problem._replace(template=template, guides=guides)


def _goals(rest: Level, positions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The similarity that takes the nodes closest to the positions, and those without it."""
    motion = fit_rigid(rest.points, positions, rest.areas, scale=True)
    return motion, moved(positions, np.linalg.inv(motion))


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
