"""From `register`'s pose to the one that is measured in."""

from dataclasses import replace

import numpy as np

from homolog.geometry.rigid import moved
from homolog.geometry.scatter import some_rows
from homolog.geometry.surface_fit import fit_to_surface
from homolog.inputs.checks import checked_pose
from homolog.inputs.prepared import Prepared
from homolog.registration import Registration
from homolog.registration.cad.model import signed_surface
from homolog.registration.compare.frames import Frames
from homolog.registration.compare.gauges import MeshGauge, Scan
from homolog.registration.compare.settings import SETTINGS
from homolog.shape import PoseLike


def start_of(init: PoseLike, frames: Frames) -> np.ndarray:
    """The identity says that the files are nearly aligned, whatever their units and axes."""
    given = checked_pose(init, "init", scale=True)
    return frames.in_place if (given == np.eye(4)).all() else frames.in_unit(given)


def finished(pose: Registration, points: np.ndarray, reference: Prepared) -> Registration:
    """On a free-form mesh `register` stops at samples of it; a deviation needs the faces."""
    if reference.shape.faces is None or pose.proposer == "mesh" or pose.verdict != "good":
        return pose
    points = points[some_rows(len(points), SETTINGS.fitted_points)]
    widths = pose.voxel / 2, pose.voxel / 100
    transform = fit_to_surface(signed_surface(reference).field, points, pose.transform, widths)[0]
    return replace(pose, transform=transform)


def beside_its_marks(pose: Registration, gauge: MeshGauge, scan: Scan) -> Registration:
    """Of a symmetric model's equivalent poses, the one that puts a clamp where it was marked."""
    points, poses = (
        scan.points[some_rows(len(scan.points), SETTINGS.fitted_points)],
        [pose.transform, *pose.rivals],
    )
    counts = [gauge.marked_off_it(scan._replace(points=moved(points, each))) for each in poses]
    return replace(pose, transform=poses.pop(int(np.argmax(counts))), rivals=tuple(poses))
