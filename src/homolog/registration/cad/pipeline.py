"""Leave out the support, find a rough pose, compare its near-symmetries, and judge.

The working voxel is too coarse to see a keyway or the two sides of a plate. Against a mesh the
surface is known exactly, so poses can be told apart at the scan's noise.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from homolog.distances import signed_surface
from homolog.geometry.descent import descend, gaps
from homolog.geometry.rigid import as_matrix, closest_rotation, fit_rigid, moved
from homolog.geometry.scatter import Plane, some_rows
from homolog.prepared import Prepared, prepare
from homolog.registration.cad.judge import Doubts, doubts_about, verdict_on
from homolog.registration.cad.lift import measured, motions_in, refined
from homolog.registration.cad.model import Model, diameter, is_designed, model_of
from homolog.registration.cad.proposals import axis_poses
from homolog.registration.cad.scan import Scan, above, reduce_scan, scan_points, support_planes
from homolog.registration.cad.search import Filter, Ranking, beats, distinct, rank, search, sift
from homolog.registration.cad.settings import SETTINGS
from homolog.registration.problem import Problem
from homolog.registration.result import Registration, check_rival

Solver = Callable[[Problem], Registration]


@dataclass(frozen=True, eq=False)
class Task:
    problem: Problem
    solve: Solver  # at the working voxel
    side: int  # of the mesh: 1 if it is the target
    points: np.ndarray  # of the other shape

    @property
    def mesh(self) -> Prepared:
        return self.problem.shapes[self.side]

    @property
    def model(self) -> Model:
        vertices, faces = self.mesh.shape.vertices, self.mesh.shape.faces
        assert faces is not None
        return self.mesh.cached("cad model", lambda: model_of(vertices, faces))

    def turned(self, transforms: np.ndarray) -> np.ndarray:
        """From the caller's direction to that from scan to mesh, or back."""
        return transforms if self.side else np.linalg.inv(transforms)

    def rough(self, points: np.ndarray) -> Registration:
        shapes = list(self.problem.shapes)
        if len(points) < len(self.points):
            shapes[1 - self.side] = prepare(points, shapes[1 - self.side].name)
        return self.solve(replace(self.problem, shapes=tuple(shapes), rival=0))


class Attempt(NamedTuple):
    """The outcome for one choice of the points that may be the part."""

    rough: Registration
    scan: Scan
    found: Ranking


def solve_exactly(problem: Problem, solve: Solver) -> Registration:
    """What `solve` gives, made exact where one shape is a mesh that the other is a scan of."""
    side = int(problem.shapes[1].shape.faces is not None)
    mesh, other = problem.shapes[side], problem.shapes[1 - side].shape
    faces = mesh.shape.faces
    if faces is None or len(faces) > SETTINGS.most_faces or problem.scale or problem.up is not None:
        return solve(problem)
    problem.normalised()  # refuses shapes that can have no pose
    designed = mesh.cached("designed", lambda: is_designed(mesh.shape.vertices, faces))
    if not designed and (other.faces is not None or not side):
        return solve(problem)
    task = Task(problem, solve, side, scan_points(other, problem.seed))
    if len(task.points) < SETTINGS.fewest_points:
        return solve(problem)
    with problem.log.stage("find support"):
        vertices = mesh.shape.vertices
        planes = list(
            support_planes(task.points, diameter(vertices[some_rows(len(vertices), 3000)]))
        )
        points = _without(task.points, [plane for plane, oversize in planes if oversize])
    rough = task.rough(points)
    if rough.proposer == "colour":  # it has fixed what the surface leaves free
        result: Registration | None = None
    elif not designed and rough.verdict == "good" and len(points) == len(task.points):
        result = _only_refined(task, rough)
    else:
        with problem.log.stage("compare on the mesh"):
            result = _concluded(task, _best_attempt(task, points, rough, planes))
    if result is None:
        return rough if len(points) == len(task.points) and not problem.rival else solve(problem)
    return replace(result, stages=tuple(problem.log.stages))


def _without(points: np.ndarray, planes: list[Plane]) -> np.ndarray:
    for plane in planes:
        if len(rest := above(plane, points)) >= SETTINGS.fewest_points:
            points = rest
    return points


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


def _best_attempt(
    task: Task, points: np.ndarray, rough: Registration, planes: list[tuple[Plane, bool]]
) -> Attempt:
    """A support no wider than the part shows itself by what it does to the first attempt."""
    best = _attempt(task, points, rough)
    for plane, oversize in planes:
        rest = above(plane, points)
        if oversize or len(rest) < SETTINGS.fewest_points:
            continue
        first = points[: SETTINGS.working_points]
        held, raised = plane.holds(first), plane.heights(first) > plane.thickness
        if (
            not (held.any() and raised.any())
            or best.found.share_on(held) > 0.9
            or best.found.share_on(raised) > 0.9
        ):
            continue
        other = _attempt(task, rest, task.rough(rest))
        return (
            other
            if _is_fit(task, other) and other.found.share_on() > best.found.share_on(raised) + 0.05
            else best
        )
    return best


def _attempt(task: Task, points: np.ndarray, rough: Registration) -> Attempt:
    model, problem = task.model, task.problem
    scan = reduce_scan(points, model.radius)

    def local(transforms: np.ndarray) -> np.ndarray:
        poses = model.from_file @ task.turned(transforms) @ np.linalg.inv(scan.from_file)
        return as_matrix(closest_rotation(poses[:, :3, :3]), poses[:, :3, 3])

    starts, allowed = (
        local(np.array([rough.transform, *rough.rivals])),
        _landmark_filter(task, scan),
    )
    if problem.init is not None:
        return Attempt(rough, scan, _from_start(model, scan, local(problem.init[None]), starts[:1]))
    blind = axis_poses(model, scan)
    if problem.landmarks is not None:
        blind = np.concatenate([blind, local(fit_rigid(*problem.landmarks)[None])])
    blind = sift(model, scan.probes, blind, SETTINGS.far, allowed)
    sifted = sift(model, scan.probes, np.concatenate([starts, blind]), SETTINGS.near, allowed)
    return Attempt(
        rough, scan, search(model, scan, np.concatenate([starts[:1], sifted[:8]]), allowed)
    )


def _anywhere(poses: np.ndarray) -> np.ndarray:
    return np.ones(len(poses), bool)


def _landmark_filter(task: Task, scan: Scan) -> Filter:
    if (picks := task.problem.landmarks) is None:
        return _anywhere
    own, theirs = (
        moved(picks[1 - task.side], scan.from_file),
        moved(picks[task.side], task.model.from_file),
    )

    def misses(poses: np.ndarray) -> np.ndarray:
        placed = own @ poses[:, :3, :3].mT + poses[:, None, :3, 3]
        return np.linalg.norm(placed - theirs, axis=2).mean(axis=1)

    limit = 2 * misses(fit_rigid(own, theirs)[None])[0] + SETTINGS.landmark_slack
    return lambda poses: misses(poses) < limit


def _from_start(model: Model, scan: Scan, start: np.ndarray, rough: np.ndarray) -> Ranking:
    """The start as it refines comes first, even if a near-symmetry of it fits better."""
    probes = scan.probes[: SETTINGS.fine_probes]
    close = descend(model.grid, probes, start, SETTINGS.near[1][2:])
    far = descend(model.grid, probes, start, SETTINGS.far[1][3:] + SETTINGS.near[1])
    own = rank(model, scan, close, _anywhere)
    for poses in (far, rough):
        other = rank(model, scan, poses, _anywhere)
        if beats(other.distances[0], own.distances[0], min(own.width, other.width)):
            own = other
    found = search(model, scan, own.poses, _anywhere)
    if (
        len(distinct(np.concatenate([own.poses, found.poses[:1]]), probes, SETTINGS.start_slack))
        == 1
    ):
        return found
    poses = np.concatenate([own.poses, found.poses])
    rows = distinct(poses, probes, found.apart)
    return Ranking(poses[rows], np.vstack([own.distances, found.distances])[rows], found.width)


def _is_fit(task: Task, attempt: Attempt) -> bool:
    _, scan, found = attempt
    on = found.distances[0] < found.width
    if on.sum() < SETTINGS.fewest_points / 2:
        return False
    radius = min(1.0, 1.5 * float(np.linalg.norm(scan.points[on].std(axis=0))))
    if found.width > SETTINGS.widest * radius or radius < SETTINGS.smallest_scan:
        return False
    # Any flat scan lies on any flat face; its walls and rims have to as well.
    telling = gaps(task.model.grid, scan.probes[: SETTINGS.near[0]], found.poses[:1]) < found.width
    share, seen = min(on.mean(), telling.mean()), on.sum() * scan.spacing**2 / task.model.area
    return bool(share >= SETTINGS.explained or min(share, seen) >= SETTINGS.cluttered)


def _concluded(task: Task, attempt: Attempt) -> Registration | None:
    """None if the scan is not of this mesh, as far as the exact surface shows."""
    if not _is_fit(task, attempt):
        return None
    (rough, scan, found), model, problem = attempt, task.model, task.problem
    doubts = doubts_about(model, signed_surface(task.mesh), scan, found)
    partial = found.share_on() < SETTINGS.mostly
    if (partial and doubts.patch) or (
        len(doubts.free) and (partial or rough.verdict == "failed") and not doubts.symmetric
    ):
        return None
    started = problem.init is not None
    verdict, clause = verdict_on(doubts, found.poses[0], model.radius, started)
    if verdict == "good":
        doubts = doubts._replace(rivals=doubts.rivals[:0], symmetric=False)
    reason = f"{_shared(task, attempt)}, {clause}"
    if doubts.patch and not doubts.outdone and _fits_mirrored(task, attempt):
        verdict, reason = (
            "failed",
            "The scan is the model's mirror image, which no rigid motion aligns.",
        )
    result = _lifted(task, attempt, doubts)
    if problem.rival:
        reason = f"Rival {problem.rival} was chosen in place of the best pose. Of that: {reason}"
    return replace(
        result, verdict=verdict, reason=reason, confidence=result.confidence * (verdict != "failed")
    )


def _shared(task: Task, attempt: Attempt) -> str:
    kept = len(attempt.scan.dense) / len(task.points)
    share = f"{attempt.found.share_on():.0%} of the"
    if kept == 1:
        return f"{share} scan lies on the model"
    return (
        f"A support plane, {1 - kept:.0%} of the scan, was left out; {share} rest lies on the model"
    )


def _fits_mirrored(task: Task, attempt: Attempt) -> bool:
    """As when a left-hand part is checked against the right-hand model."""
    model, flip = task.model, np.array([-1, 1, 1])
    old = attempt.scan
    scan = replace(
        old, points=old.points * flip, probes=old.probes * flip, broadside=old.broadside * flip
    )
    poses = sift(model, scan.probes, axis_poses(model, scan), SETTINGS.far, _anywhere)
    found = search(
        model, scan, sift(model, scan.probes, poses, SETTINGS.near, _anywhere)[:8], _anywhere
    )
    ours, width = attempt.found.distances[0], attempt.found.width
    far = [
        np.count_nonzero(each > SETTINGS.patch_widths * width)
        for each in (found.distances[0], ours)
    ]
    return beats(found.distances[0], ours, width) and far[0] < far[1] / 4


def _lifted(task: Task, attempt: Attempt, doubts: Doubts) -> Registration:
    (rough, scan, found), model = attempt, task.model
    check_rival(number := task.problem.rival, len(doubts.rivals))
    poses = [found.poses[0], *doubts.rivals]
    scores = [SETTINGS.confidence / (len(poses) + len(doubts.free) + bool(doubts.patch))] * len(
        poses
    )
    if doubts.outdone:
        scores[0], scores[1] = 0.0, scores[0] + scores[1]
    poses.insert(0, poses.pop(number))
    scores.insert(0, scores.pop(number))
    to_file, surface = np.linalg.inv(model.from_file), signed_surface(task.mesh)
    transforms = to_file @ np.array(poses) @ scan.from_file
    points = moved(scan.probes[: SETTINGS.final_points], np.linalg.inv(scan.from_file))
    width = found.width * model.radius
    transform = refined(surface, points, transforms[0], width, width)
    return replace(
        measured(rough, surface, task.points, transform, task.side),
        rivals=tuple(task.turned(transforms[1:])),
        confidence=scores[0],
        rival_scores=tuple(scores[1:]),
        free_directions=motions_in(
            to_file if task.side else np.linalg.solve(transform, to_file), doubts.free
        ),
        symmetric=doubts.symmetric,
        misfit=doubts.patch * model.radius,
        proposer="mesh",
    )
