"""Leave out the support, find a rough pose, compare its near-symmetries, judge, lift.

The working voxel is too coarse to see a keyway or the two sides of a plate. Against a mesh the
surface is known exactly, so poses can be told apart at the scan's noise.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from homolog.geometry.rigid import as_matrix
from homolog.geometry.scatter import Plane, diameter
from homolog.inputs.prepared import Prepared
from homolog.registration.cad.attempts import Attempt, Task, best_attempt
from homolog.registration.cad.lifting import lift
from homolog.registration.cad.model import is_designed
from homolog.registration.cad.scan import above, scan_points, support_planes
from homolog.registration.cad.settings import SETTINGS
from homolog.registration.cad.sizes import likely_sizes, rescaled, size_change
from homolog.registration.cad.verdict import judge
from homolog.registration.method import solve
from homolog.registration.problem import Problem
from homolog.registration.result import Registration
from homolog.registration.settings import SETTINGS as REGISTER

# The exact result if there is one, and the rough one for the whole scan if that is known.
Outcome = tuple[Registration | None, Registration | None]


def has_mesh(problem: Problem) -> bool:
    """Whether it is a cloud onto any mesh, a mesh onto a CAD mesh, or a CAD mesh onto a cloud."""
    source, target = (each.shape.faces is not None for each in problem.shapes)
    return (target and not source) or (source and _is_designed(problem.shapes[target]))


def solve_on_mesh(problem: Problem) -> Registration:
    """What `solve` gives, made exact on the mesh that the other shape is a scan of."""
    side = int(problem.shapes[1].shape.faces is not None)
    # A free-form mesh has no near-symmetries that the voxel would hide.
    exact, whole = None, None if _is_designed(problem.shapes[side]) else solve(problem)
    if not (whole and whole.verdict == "good" and whole.overlap > SETTINGS.settled):
        task = Task(problem, side, scan_points(problem.shapes[1 - side].shape, problem.seed))
        if len(task.points) >= SETTINGS.fewest_points:
            exact, whole = (_at_any_scale if problem.scale else _at_one_scale)(task, whole)
    return replace(exact or whole or solve(problem), stages=tuple(problem.log.stages))


def _is_designed(mesh: Prepared) -> bool:
    return mesh.cached("designed", lambda: is_designed(mesh.shape))


class Searched(NamedTuple):
    task: Task
    attempt: Attempt
    rough: Registration

    def result(self) -> Registration | None:
        with self.task.problem.log.stage("judge on the mesh"):
            judgement = judge(*self)
            return lift(self.task, self.attempt, judgement, self.rough) if judgement else None


def _at_one_scale(task: Task, whole: Registration | None) -> Outcome:
    searched, whole = _search(task, whole)
    return searched.result() if searched else None, whole


def _at_any_scale(task: Task, whole: Registration | None) -> Outcome:
    """Each likely factor is searched as a fixed one and then fitted, until one is sure."""
    fits: list[tuple[float, Searched]] = []
    for size in likely_sizes(task, whole):
        for rounds_left in reversed(range(SETTINGS.scale_rounds)):
            if not (searched := _search(rescaled(task, size), None)[0]):
                break
            change = np.log(size_change(searched.task, searched.attempt))
            if abs(change) < searched.attempt.found.width / 10 or not rounds_left:
                fits += [(size, searched)] * searched.attempt.is_fit
                break
            if abs(change) > SETTINGS.most_rescaling:
                break
            size *= np.exp(change)
        if fits and fits[-1][1].attempt.chances.sum() >= REGISTER.sure:
            break
    fits.sort(key=lambda each: each[1].attempt.chances.sum())
    if not fits or (result := fits[-1][1].result()) is None:
        return None, whole
    scaling = as_matrix(fits[-1][0] * np.eye(3))
    rivals = tuple(each @ scaling for each in result.rivals)
    return replace(result, transform=result.transform @ scaling, rivals=rivals), whole


def _search(task: Task, whole: Registration | None) -> tuple[Searched | None, Registration | None]:
    """None where the rough result stands; and that for the whole scan, if it is known."""
    with task.problem.log.stage("find support"):
        points, support, doubtful = without_support(task)
    if support is not None:
        rough = task.rough(points)
    elif whole and whole.verdict == "good":
        return None, whole
    else:
        rough = whole = whole or task.rough(points)
    if rough.proposer == "colour":  # which has fixed what the surface leaves free
        return None, whole
    with task.problem.log.stage("compare on the mesh"):
        return Searched(task, best_attempt(task, points, rough, support, doubtful), rough), whole


def without_support(task: Task) -> tuple[np.ndarray, Plane | None, list[Plane]]:
    """The points above the planes that are wider than the part; the first of those; the others."""
    points, support, doubtful = task.points, None, []
    for plane, oversize in support_planes(points, diameter(task.mesh.shape.vertices)):
        if not oversize:
            doubtful.append(plane)
        elif len(rest := above(plane, points)) >= SETTINGS.fewest_points:
            points, support = rest, support or plane
    return points, support, doubtful
