"""Which of the scan's points lie on which copy."""

import numpy as np

from homolog.geometry.neighbours import nearest
from homolog.geometry.rigid import moved
from homolog.registration.locate.evidence import ALIKE, BALL, CLOSE
from homolog.registration.locate.scene import Reduced
from homolog.registration.locate.template import Template

_SIGMAS = 3.5  # of a copy's own residuals, within which a point lies on it
_THINNEST = 0.008  # but at least this far: averaging in cells rounds the edges
_LATERAL = 0.02  # how far a point on the model can be from the closest sample
_MEASURED = 2000  # points of a copy that give its rmse


def points_on(
    template: Template, scan: Reduced, points: np.ndarray, poses: np.ndarray
) -> list[tuple[np.ndarray, float]]:
    """For each pose, the rows of its `points` and their rmse. The closest copy takes a point."""
    scene = scan.scene
    cells, surface = scene.cells.points, scene.surface
    owners, closest = np.full(len(cells), len(poses)), np.full(len(cells), np.inf)
    for number, inverse in enumerate(np.linalg.inv(poses)):
        offsets = surface.tree.points - poses[number, :3, 3]
        rows = np.flatnonzero((np.vecdot(offsets, offsets) < BALL**2)[scene.owners])
        heights, distances, normals = _offsets(template, moved(cells[rows], inverse))
        samples = scene.owners[rows]
        alike = np.abs(np.vecdot(surface.normals[samples] @ inverse[:3, :3].T, normals)) > ALIKE
        noise = (
            1.4826 * np.median(fitting)
            if len(fitting := heights[alike & (distances < CLOSE)])
            else 0
        )
        width = np.clip(_SIGMAS * noise, _THINNEST, 1.5 * CLOSE)
        on = (heights < width) & (distances < np.hypot(width, _LATERAL))
        on &= (alike | ~surface.background[samples]) & (distances < closest[rows])
        owners[rows[on]], closest[rows[on]] = number, distances[on]
    labels = owners[scan.cell_of]
    taken = np.flatnonzero(labels < len(poses))
    ends = np.cumsum(np.bincount(labels[taken], minlength=len(poses)))
    found = []
    for pose, rows in zip(
        poses, np.split(taken[np.argsort(labels[taken], stable=True)], ends), strict=False
    ):
        some = scan.frame.local(points[rows[:: len(rows) // _MEASURED + 1]])
        heights = _offsets(template, moved(some, np.linalg.inv(pose)))[0]
        found.append(
            (rows, scan.frame.unit * float(np.sqrt(heights @ heights / max(len(some), 1))))
        )
    return found


def _offsets(template: Template, points: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """From the closest sample: along its normal, and straight; and that normal."""
    rows, distances = nearest(template.tree, points, 2 * CLOSE)
    normals = template.dense.normals[rows]
    heights = np.abs(np.vecdot(points - template.dense.points[rows], normals))
    return np.where(rows < 0, distances, heights), distances, normals
