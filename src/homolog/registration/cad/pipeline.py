"""Leave out the support, find a rough pose, compare its near-symmetries, judge, lift.

The working voxel is too coarse to see a keyway or the two sides of a plate. Against a mesh the
surface is known exactly, so poses can be told apart at the scan's noise.
"""

from dataclasses import replace

import numpy as np

from homolog.geometry.scatter import Plane, diameter
from homolog.inputs.prepared import Prepared
from homolog.registration.cad.attempts import Task, best_attempt
from homolog.registration.cad.lifting import lift
from homolog.registration.cad.model import is_designed
from homolog.registration.cad.scan import above, scan_points, support_planes
from homolog.registration.cad.settings import SETTINGS
from homolog.registration.cad.verdict import judge
from homolog.registration.method import solve
from homolog.registration.problem import Problem
from homolog.registration.result import Registration


def has_mesh(problem: Problem) -> bool:
    """Whether it is a cloud onto any mesh, a mesh onto a CAD mesh, or a CAD mesh onto a cloud."""
    source, target = (each.shape.faces for each in problem.shapes)
    faces = source if target is None else target
    if faces is None or len(faces) > SETTINGS.most_faces or problem.scale or problem.up is not None:
        return False
    return source is None or _is_designed(problem.shapes[target is not None])


def solve_on_mesh(problem: Problem) -> Registration:
    """What `solve` gives, made exact on the mesh that the other shape is a scan of."""
    side = int(problem.shapes[1].shape.faces is not None)
    # A free-form mesh has no near-symmetries that the voxel would hide.
    exact, whole = None, None if _is_designed(problem.shapes[side]) else solve(problem)
    if not (whole and whole.verdict == "good" and whole.overlap > SETTINGS.settled):
        points = scan_points(problem.shapes[1 - side].shape, problem.seed)
        exact, whole = _on_the_mesh(Task(problem, side, points), whole)
    return replace(exact or whole or solve(problem), stages=tuple(problem.log.stages))


def _is_designed(mesh: Prepared) -> bool:
    return mesh.cached("designed", lambda: is_designed(mesh.shape))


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
    for plane, oversize in support_planes(points, diameter(vertices)):
        if not oversize:
            doubtful.append(plane)
        elif len(rest := above(plane, points)) >= SETTINGS.fewest_points:
            points = rest
    return points, doubtful
