"""Finish a pose on the exact surface, and state it and its figures in the files' frames."""

from dataclasses import replace

import numpy as np

from homolog.geometry.neighbours import build_tree, nearest
from homolog.geometry.rigid import adjoint, moved
from homolog.geometry.sampling import sample_faces
from homolog.geometry.signed import SignedSurface
from homolog.geometry.surface_fit import fit_to_surface
from homolog.geometry.twists import allowed_twists
from homolog.registration.cad.attempts import Attempt, Task
from homolog.registration.cad.model import signed_surface
from homolog.registration.cad.settings import SETTINGS
from homolog.registration.cad.verdict import Judgement
from homolog.registration.residuals import Contact
from homolog.registration.result import Registration, unit_rows

_MEASURED = 2000


def lift(task: Task, attempt: Attempt, judgement: Judgement, rough: Registration) -> Registration:
    model, scan, doubts, up = attempt.model, attempt.scan, judgement.doubts, task.problem.up
    poses = np.array([judgement.pose, *doubts.rivals])
    transforms, surface = attempt.in_files(poses), signed_surface(task.mesh)
    points = moved(scan.samples[: SETTINGS.final_points], np.linalg.inv(scan.from_file))
    width = attempt.found.fit_width * model.radius
    twists = allowed_twists(axis=up and up[task.side])
    transform = fit_to_surface(surface.field, points, transforms[0], (width, width), twists=twists)[
        0
    ]
    to_target = np.linalg.inv(model.from_file if task.side else model.from_file @ transform)
    return replace(
        _measured(rough, surface, task.points, transform, task.side),
        verdict=judgement.verdict,
        reason=judgement.reason,
        notes=judgement.notes,
        rivals=tuple(task.turned(transforms[1:])),
        confidence=float(doubts.chances[0]),
        rival_scores=tuple(doubts.chances[1:].tolist()),
        free_directions=unit_rows(doubts.free @ adjoint(to_target).T),
        symmetric=doubts.symmetric,
        misfit=doubts.patch * model.radius,
        proposer="mesh",
    )


def _measured(
    rough: Registration,
    surface: SignedSurface,
    points: np.ndarray,
    transform: np.ndarray,
    side: int,
) -> Registration:
    """`transform` lays `points` on the mesh, which is the source if `side` is 0."""
    assert surface.faces is not None
    placed, back = moved(points[:_MEASURED], transform), np.linalg.inv(transform)
    distances, normals, _ = surface.offsets(placed)
    close = np.abs(distances) < rough.voxel
    samples = sample_faces(surface.vertices, surface.faces, _MEASURED, np.random.default_rng(0))
    tree = build_tree(points[: SETTINGS.working_points])
    overlaps = close.mean(), np.mean(nearest(tree, moved(samples, back), rough.voxel)[0] >= 0)
    if not side:
        placed, normals = points[:_MEASURED], normals @ transform[:3, :3]
    met = Contact(close, placed[close], normals[close], distances[close])
    return replace(
        rough,
        transform=transform if side else back,
        overlap=float(overlaps[1 - side]),
        target_overlap=float(overlaps[side]),
        rmse=met.rmse,
        information=met.information,
    )
