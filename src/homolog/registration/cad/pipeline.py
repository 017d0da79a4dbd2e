"""Leave out the support, find a rough pose, compare its near-symmetries, judge, lift.

The working voxel is too coarse to see a keyway or the two sides of a plate. Against a mesh the
surface is known exactly, so poses can be told apart at the scan's noise.
"""

from dataclasses import replace

from homolog.distances import signed_surface
from homolog.geometry.scatter import some_rows
from homolog.registration.cad.attempts import Solver, Task, best_attempt
from homolog.registration.cad.judge import judge
from homolog.registration.cad.lift import lift, refined
from homolog.registration.cad.model import diameter, is_designed
from homolog.registration.cad.scan import above, scan_points, support_planes
from homolog.registration.cad.settings import SETTINGS
from homolog.registration.problem import Problem
from homolog.registration.result import Registration, check_rival


def solve_exactly(problem: Problem, solve: Solver) -> Registration:
    """What `solve` gives, made exact where one shape is a mesh that the other is a scan of."""
    if (task := _task(problem, solve)) is None:
        return solve(problem)
    with problem.log.stage("find support"):
        vertices, points, doubtful = task.mesh.shape.vertices, task.points, []
        for plane, oversize in support_planes(
            points, diameter(vertices[some_rows(len(vertices), 3000)])
        ):
            if not oversize:
                doubtful.append(plane)
            elif len(rest := above(plane, points)) >= SETTINGS.fewest_points:
                points = rest
    rough, is_whole = task.rough(points), len(points) == len(task.points)
    result = None
    if rough.verdict == "good" and is_whole and not _is_designed(task.problem, task.side):
        result = _only_refined(task, rough)
    elif rough.proposer != "colour":  # which has fixed what the surface leaves free
        with problem.log.stage("compare on the mesh"):
            attempt = best_attempt(task, points, rough, doubtful)
            if judgement := judge(task, attempt):
                result = lift(task, attempt, judgement)
    if result is None:
        result = rough if is_whole and not problem.rival else solve(problem)
    return replace(result, stages=tuple(problem.log.stages))


def _task(problem: Problem, solve: Solver) -> Task | None:
    """For a cloud onto any mesh, a mesh onto a CAD mesh, and a CAD mesh onto a cloud."""
    side = int(problem.shapes[1].shape.faces is not None)
    faces, other = problem.shapes[side].shape.faces, problem.shapes[1 - side].shape
    if faces is None or len(faces) > SETTINGS.most_faces or problem.scale or problem.up is not None:
        return None
    problem.normalised()  # refuses shapes that can have no pose
    if (other.faces is not None or not side) and not _is_designed(problem, side):
        return None
    points = scan_points(other, problem.seed)
    return Task(problem, solve, side, points) if len(points) >= SETTINGS.fewest_points else None


def _is_designed(problem: Problem, side: int) -> bool:
    mesh = problem.shapes[side]
    return mesh.cached("designed", lambda: is_designed(mesh.shape))


def _only_refined(task: Task, rough: Registration) -> Registration:
    """A free-form mesh has no near-symmetries that the voxel would hide."""
    check_rival(task.problem.rival, 0)
    assert task.mesh.shape.faces is not None
    if len(task.mesh.shape.faces) > SETTINGS.most_refined_faces:
        return rough
    with task.problem.log.stage("refine on the mesh"):
        surface, points = signed_surface(task.mesh), task.points[: SETTINGS.fine_probes]
        transform = refined(surface, points, rough.transform, rough.voxel / 2, rough.voxel / 100)
    return replace(rough, transform=transform)
