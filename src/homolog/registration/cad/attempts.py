"""Search with one choice of the points that may be the part, and with another if that is needed."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from homolog.geometry.rigid import as_matrix, closest_rotation, fit_rigid, moved
from homolog.geometry.scatter import Plane, is_face_of
from homolog.inputs.prepared import Prepared, prepare
from homolog.registration.cad.model import Model, model_of
from homolog.registration.cad.ranking import Ranking
from homolog.registration.cad.scan import Scan, above, reduce_scan
from homolog.registration.cad.search import Filter, Search, anywhere
from homolog.registration.cad.settings import SETTINGS
from homolog.registration.method import solve
from homolog.registration.problem import Problem
from homolog.registration.result import Registration


@dataclass(frozen=True, eq=False)
class Task:
    problem: Problem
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
        return solve(replace(self.problem, shapes=tuple(shapes)))


class Attempt(NamedTuple):
    rough: Registration
    model: Model
    scan: Scan
    found: Ranking

    def in_files(self, poses: np.ndarray) -> np.ndarray:
        """From the scan's coordinates to the mesh's."""
        return np.linalg.solve(self.model.from_file, poses @ self.scan.from_file)

    @property
    def is_fit(self) -> bool:
        """Whether the scan is of this mesh, as far as the exact surface shows."""
        _, model, scan, found = self
        on = found.distances[0] < found.width
        if on.sum() < SETTINGS.fewest_points / 2:
            return False
        radius = min(1.0, 1.5 * float(np.linalg.norm(scan.points[on].std(axis=0))))
        if found.width > SETTINGS.widest * radius or radius < SETTINGS.smallest_scan:
            return False
        # Any flat scan lies on any flat face; its walls and rims have to as well.
        telling = model.clearances(scan.samples[: SETTINGS.near.samples], found.poses[:1])[1]
        share = min(on.mean(), np.mean(telling < found.width))
        seen = on.sum() * scan.spacing**2 / model.area
        return bool(share >= SETTINGS.explained or min(share, seen) >= SETTINGS.cluttered)


def best_attempt(
    task: Task, points: np.ndarray, rough: Registration, planes: list[Plane]
) -> Attempt:
    """`planes` are no wider than the part, so only a first attempt shows if one is a support."""
    best = _attempt(task, points, rough)
    first, found, model = points[: SETTINGS.working_points], best.found, task.model
    masks = (
        (plane, plane.holds(first), plane.heights(first) > plane.thickness) for plane in planes
    )
    suspects = [
        (plane, held, raised)
        for plane, held, raised in masks
        if raised.sum() >= SETTINGS.fewest_points
        and held.any()
        and found.share_on(held) < SETTINGS.settled
    ]
    # A support has all the rest on one side.
    suspects.sort(key=lambda each: -np.mean(each[1] | each[2]))
    for plane, held, raised in suspects[: SETTINGS.retries]:
        rest, pose = above(plane, points), found.poses[0]
        if found.share_on(raised) < SETTINGS.settled:
            again = task.rough(rest)
        else:  # the pose is about right, and shows whether the plane is the part's own
            level = plane._replace(normal=pose[:3, :3] @ plane.normal)
            if is_face_of(
                level, *model.grid(moved(best.scan.points[held], pose)), SETTINGS.sweep_width
            ):
                continue
            again = replace(rough, transform=task.turned(best.in_files(pose)), rivals=())
        other = _attempt(task, rest, again)
        gains = other.found.share_on() > max(found.share_on(raised) - 0.05, found.share_on())
        if gains and other.is_fit and _stands_on(plane, other):
            return other
    return best


def _stands_on(plane: Plane, attempt: Attempt) -> bool:
    into_scan = np.linalg.inv(attempt.found.poses[0] @ attempt.scan.from_file)
    lowest = plane.heights(moved(attempt.model.corners, into_scan)).min()
    return bool(lowest > -SETTINGS.sweep_width * attempt.model.radius)


def _attempt(task: Task, points: np.ndarray, rough: Registration) -> Attempt:
    model, problem = task.model, task.problem
    scan = reduce_scan(points, model.radius)

    def local(*transforms: np.ndarray) -> np.ndarray:
        poses = model.from_file @ task.turned(np.array(transforms)) @ np.linalg.inv(scan.from_file)
        return as_matrix(closest_rotation(poses[:, :3, :3]), poses[:, :3, 3])

    search = Search(model, scan, problem.workers, _landmark_filter(task, scan))
    if problem.init is not None:
        start, refined = local(problem.init, rough.transform)
        return Attempt(rough, model, scan, search.from_start(start, refined, problem.keep_init))
    picked = [] if problem.landmarks is None else [fit_rigid(*problem.landmarks)]
    return Attempt(
        rough, model, scan, search.from_scratch(local(*picked, rough.transform, *rough.rivals))
    )


def _landmark_filter(task: Task, scan: Scan) -> Filter:
    if (picks := task.problem.landmarks) is None:
        return anywhere
    own = moved(picks[1 - task.side], scan.from_file)
    theirs = moved(picks[task.side], task.model.from_file)

    def misses(poses: np.ndarray) -> np.ndarray:
        placed = own @ poses[:, :3, :3].mT + poses[:, None, :3, 3]
        return np.linalg.norm(placed - theirs, axis=2).mean(axis=1)

    limit = 2 * misses(fit_rigid(own, theirs)[None])[0] + SETTINGS.landmark_slack
    return lambda poses: misses(poses) < limit
