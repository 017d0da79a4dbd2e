"""Leave out the support, find a rough pose, compare its near-symmetries, judge, lift.

The working voxel is too coarse to see a keyway or the two sides of a plate. Against a mesh the
surface is known exactly, so poses can be told apart at the scan's noise.
"""

from dataclasses import replace

import numpy as np

from homolog.geometry.scatter import Plane, some_rows
from homolog.registration.cad.attempts import Solver, Task, best_attempt
from homolog.registration.cad.lifting import lift
from homolog.registration.cad.model import diameter, is_designed
from homolog.registration.cad.scan import above, scan_points, support_planes
from homolog.registration.cad.settings import SETTINGS
from homolog.registration.cad.verdict import judge
from homolog.registration.problem import Problem
from homolog.registration.result import Registration


def solve_exactly(problem: Problem, solve: Solver) -> Registration:
    """What `solve` gives, made exact where one shape is a mesh that the other is a scan of.

    That is a cloud onto any mesh, a mesh onto a CAD mesh, and a CAD mesh onto a cloud.
    """
    side = int(problem.shapes[1].shape.faces is not None)
    mesh, other = problem.shapes[side], problem.shapes[1 - side].shape
    faces = mesh.shape.faces
    if faces is None or len(faces) > SETTINGS.most_faces or problem.scale or problem.up is not None:
        return solve(problem)
    problem.normalised()  # refuses shapes that can have no pose
    whole = None
    if not mesh.cached("designed", lambda: is_designed(mesh.shape)):
        if other.faces is not None or not side:
            return solve(problem)
        # A free-form mesh has no near-symmetries that the voxel would hide.
        whole = solve(replace(problem, rival=0))
    exact = None
    if not (whole and whole.verdict == "good" and whole.overlap > SETTINGS.settled):
        exact, whole = _on_the_mesh(
            Task(problem, solve, side, scan_points(other, problem.seed)), whole
        )
    result = exact or (whole if whole and not problem.rival else solve(problem))
    return replace(result, stages=tuple(problem.log.stages))


def _on_the_mesh(
    task: Task, whole: Registration | None
) -> tuple[Registration | None, Registration | None]:
    """The exact result if there is one, and the rough one for the whole scan if that is known."""
    if len(task.points) < SETTINGS.fewest_points:
        return None, whole
    with task.problem.log.stage("find support"):
        points, doubtful = _without_support(task)
    if len(points) < len(task.points):
        rough = task.rough(points)
    elif whole and whole.verdict == "good":
        return None, whole
    else:
        rough = whole = whole or task.rough(points)
    if rough.proposer == "colour":  # which has fixed what the surface leaves free
        return None, whole
    with task.problem.log.stage("compare on the mesh"):
        attempt = best_attempt(task, points, rough, doubtful)
        judgement = judge(task, attempt)
        return lift(task, attempt, judgement) if judgement else None, whole


def _without_support(task: Task) -> tuple[np.ndarray, list[Plane]]:
    """The points above the planes that are wider than the part, and the other large planes."""
    vertices, points, doubtful = task.mesh.shape.vertices, task.points, []
    for plane, oversize in support_planes(
        points, diameter(vertices[some_rows(len(vertices), 3000)])
    ):
        if not oversize:
            doubtful.append(plane)
        elif len(rest := above(plane, points)) >= SETTINGS.fewest_points:
            points = rest
    return points, doubtful
