"""Run the search on a mesh for synthetic scans, and keep each pose's evidence and its error."""

from collections.abc import Iterator

import numpy as np

from homolog.geometry.rigid import PoseDistance, as_matrix, moved, random_rotation, rotation_about
from homolog.inputs.prepared import Prepared, prepare
from homolog.learning.registrar.fitting import Trial
from homolog.learning.registrar.scenes import depth_frame, surroundings
from homolog.learning.synthesis.objects import Mesh, Stock, designed_part
from homolog.learning.synthesis.scanner import Sensor
from homolog.registration.cad.attempts import Attempt, Task, attempt_with
from homolog.registration.cad.pipeline import without_support
from homolog.registration.cad.scan import scan_points
from homolog.registration.cad.settings import SETTINGS
from homolog.registration.problem import Problem
from homolog.shape import Shape

_SCANS_OF_A_MESH = 3
_HINTED = 0.6  # about how often the general search hands over a right rough pose


def mesh_trials(count: int, stock: Stock, rng: np.random.Generator) -> Iterator[Trial]:
    for attempt, truth in mesh_attempts(count, stock, rng):
        yield mesh_trial(attempt, truth)


def mesh_attempts(
    count: int, stock: Stock, rng: np.random.Generator
) -> Iterator[tuple[Attempt, np.ndarray | None]]:
    """On `count` meshes. One scan of each is of another thing, or at a wrong scale."""
    for _ in range(count):
        mesh = _subject(stock, rng)
        model = prepare(Shape(*mesh))
        for number in range(1 + _SCANS_OF_A_MESH):
            if number:
                points = _scan(mesh, stock, rng)
            elif rng.random() < 0.75:
                points = _scan(_subject(stock, rng), stock, rng) * rng.uniform(0.5, 1.1)
            else:
                points = _scan(mesh, stock, rng) * rng.choice([0.3, 0.4, 0.7, 1.4])
            motion = as_matrix(random_rotation(rng))
            truth = motion.T if number else None
            if attempt := _searched(model, moved(points, motion), truth, rng):
                yield attempt, truth


def mesh_trial(attempt: Attempt, truth: np.ndarray | None) -> Trial:
    poses = attempt.found.poses[: len(attempt.features)]
    if truth is None:
        return Trial(attempt.features, np.full(len(poses), np.inf))
    truth = attempt.model.from_file @ truth @ np.linalg.inv(attempt.scan.from_file)
    distance = PoseDistance.of(moved(attempt.model.samples, np.linalg.inv(truth)))
    poses = attempt.search.symmetries.closest(poses, truth, distance)
    return Trial(attempt.features, distance.apart(poses, truth))


def _subject(stock: Stock, rng: np.random.Generator) -> Mesh:
    return designed_part(rng) if rng.random() < 0.7 else stock.any_object(rng)


def _scan(mesh: Mesh, stock: Stock, rng: np.random.Generator) -> np.ndarray:
    """Cut out of its frame, on its table, or in clutter; one in five is by a precise scanner."""
    sensor = Sensor.drawn(rng, 0.05 if rng.random() < 0.2 else 1.0)
    around = surroundings(mesh, stock, rng)[: rng.choice([1, 1, 1, 3])]
    points = depth_frame(mesh, around, sensor, rng.uniform(0, 2 * np.pi), rng)
    if rng.random() < 0.5:
        points = points[
            (points[:, 1] > rng.uniform(0.01, 0.03)) & (np.abs(points[:, ::2]) < 0.55).all(axis=1)
        ]
    return points


def _searched(
    model: Prepared, points: np.ndarray, truth: np.ndarray | None, rng: np.random.Generator
) -> Attempt | None:
    if len(points) < SETTINGS.fewest_points:
        return None
    scan = prepare(points)
    task = Task(Problem(shapes=(scan, model)), 1, scan_points(scan.shape, 0))
    points, support, _ = without_support(task)
    hint = as_matrix(random_rotation(rng))
    if truth is not None and rng.random() < _HINTED:
        hint = as_matrix(rotation_about(rng.normal(0, 0.03, 3))) @ truth
    return attempt_with(task, points, [hint], support)
