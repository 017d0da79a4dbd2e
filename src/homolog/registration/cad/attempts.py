"""Search with one choice of the points that may be the part, and with another if that is needed."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from homolog.geometry.mesh import unit
from homolog.geometry.rigid import as_matrix, closest_rotation, fit_rigid, moved
from homolog.geometry.scatter import Plane, is_face_of
from homolog.inputs.prepared import Prepared, prepare
from homolog.registration.cad.constraints import Constraints
from homolog.registration.cad.evidence import features
from homolog.registration.cad.model import Model, model_of
from homolog.registration.cad.ranking import Ranking
from homolog.registration.cad.scan import Scan, above, reduce_scan
from homolog.registration.cad.search import Search
from homolog.registration.cad.settings import SETTINGS
from homolog.registration.cad.symmetry import Symmetries, symmetries_of
from homolog.registration.method import solve
from homolog.registration.odds import chances_from, fixed_odds
from homolog.registration.problem import Problem
from homolog.registration.result import Registration
from homolog.registration.settings import SETTINGS as REGISTER

_UPRIGHT = np.cos(np.radians(2.0))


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

    @property
    def symmetries(self) -> Symmetries:
        return self.mesh.cached("symmetries", lambda: symmetries_of(self.model))

    def search(self, scan: Scan) -> Search:
        problem, from_file, sides = self.problem, self.model.from_file, (1 - self.side, self.side)
        picks, up = problem.landmarks, problem.up
        constraints = Constraints(
            picks and (moved(picks[sides[0]], scan.from_file), moved(picks[sides[1]], from_file)),
            up and (up[sides[0]], unit(from_file[:3, :3] @ up[sides[1]])),
        )
        steps, axes = self.symmetries
        if constraints.up is not None:  # only those that keep the vertical are left
            vertical = constraints.up[1]
            axes = vertical[None] if np.linalg.norm(axes @ vertical) > _UPRIGHT else axes[:0]
            steps = steps[steps[:, :3, :3] @ vertical @ vertical > _UPRIGHT]
        return Search(self.model, Symmetries(steps, axes), scan, problem.workers, constraints)

    def turned(self, transforms: np.ndarray) -> np.ndarray:
        """From the caller's direction to that from scan to mesh, or back."""
        return transforms if self.side else np.linalg.inv(transforms)

    def rough(self, points: np.ndarray) -> Registration:
        shapes = list(self.problem.shapes)
        if len(points) < len(self.points):
            shapes[1 - self.side] = prepare(points, shapes[1 - self.side].name)
        return solve(replace(self.problem, shapes=tuple(shapes)))


@dataclass(frozen=True, eq=False)
class Attempt:
    search: Search
    found: Ranking

    @property
    def model(self) -> Model:
        return self.search.model

    @property
    def scan(self) -> Scan:
        return self.search.scan

    @cached_property
    def features(self) -> np.ndarray:
        return features(self.model, self.scan, self.found.rows(slice(SETTINGS.weighed)))

    @cached_property
    def chances(self) -> np.ndarray:
        """That each pose, or one that is equivalent to it, is the right one."""
        chances = chances_from(fixed_odds("mesh", self.features))
        return np.pad(chances, (0, len(self.found.poses) - len(chances)))

    @property
    def is_fit(self) -> bool:
        return self.merit >= REGISTER.plausible

    @property
    def merit(self) -> float:
        """Ranks attempts: an exact fit first, and else the chance that a pose is right."""
        return 1.0 if self.is_exact else float(self.chances.sum())

    def in_files(self, poses: np.ndarray) -> np.ndarray:
        """From the scan's coordinates to the mesh's."""
        return np.linalg.solve(self.model.from_file, poses @ self.scan.from_file)

    @property
    def is_exact(self) -> bool:
        """Whether the scan is a precise one of this mesh, as far as the exact surface shows."""
        model, scan, found = self.model, self.scan, self.found
        on = found.distances[0] < found.width
        if on.sum() < SETTINGS.fewest_points / 2:
            return False
        radius = min(1.0, 1.5 * float(np.linalg.norm(scan.points[on].std(axis=0))))
        if found.width > SETTINGS.exact_width * radius or radius < SETTINGS.smallest_scan:
            return False
        # Any flat scan lies on any flat face; its walls and boundaries have to as well.
        telling = model.clearances(scan.samples[: SETTINGS.near.samples], found.poses[:1])[1]
        share = min(on.mean(), np.mean(telling < found.width))
        seen = on.sum() * scan.spacing**2 / model.area
        return bool(share >= SETTINGS.explained or min(share, seen) >= SETTINGS.cluttered)


def best_attempt(
    task: Task, points: np.ndarray, rough: Registration, support: Plane | None, planes: list[Plane]
) -> Attempt:
    """`planes` are no wider than the part, so only a first attempt shows if one is a support."""
    best = attempt_with(task, points, _poses_of(rough), support)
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
            hints = _poses_of(task.rough(rest))
        else:  # the pose is about right, and shows whether the plane is the part's own
            level = plane._replace(normal=pose[:3, :3] @ plane.normal)
            if is_face_of(
                level, *model.grid(moved(best.scan.points[held], pose)), SETTINGS.sweep_width
            ):
                continue
            hints = [task.turned(best.in_files(pose))]
        other = attempt_with(task, rest, hints, plane)
        gains = other.found.share_on() > max(found.share_on(raised) - 0.05, found.share_on())
        if gains and other.is_fit and other.merit >= best.merit and _stands_on(plane, other):
            return other
    return best


def _poses_of(rough: Registration) -> list[np.ndarray]:
    return [rough.transform, *rough.rivals]


def _stands_on(plane: Plane, attempt: Attempt) -> bool:
    into_scan = np.linalg.inv(attempt.found.poses[0] @ attempt.scan.from_file)
    lowest = plane.heights(moved(attempt.model.corners, into_scan)).min()
    return bool(lowest > -max(SETTINGS.sweep_width, attempt.found.width) * attempt.model.radius)


def attempt_with(
    task: Task, points: np.ndarray, hints: Sequence[np.ndarray], support: Plane | None
) -> Attempt:
    """`hints` are rough transforms, the likeliest first."""
    model, problem = task.model, task.problem
    scan = reduce_scan(points, model.radius, support)

    def local(*transforms: np.ndarray) -> np.ndarray:
        poses = model.from_file @ task.turned(np.array(transforms)) @ np.linalg.inv(scan.from_file)
        return as_matrix(closest_rotation(poses[:, :3, :3]), poses[:, :3, 3])

    search = task.search(scan)
    if problem.init is not None:
        start, refined = local(problem.init, hints[0])
        return Attempt(search, search.from_start(start, refined, problem.keep_init))
    picked = [] if problem.landmarks is None else [fit_rigid(*problem.landmarks)]
    return Attempt(search, search.from_scratch(local(*picked, *hints)))
