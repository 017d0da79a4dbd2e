"""What the final pose achieves on the real points, and which motions they leave free."""

from typing import NamedTuple

import numpy as np

from homolog.geometry.icp import Side
from homolog.geometry.neighbours import nearest
from homolog.geometry.normals import fit_patches
from homolog.geometry.rigid import moved
from homolog.geometry.twists import free_twists, jacobian
from homolog.registration.pair import DescribedPair
from homolog.registration.reduction import Cloud
from homolog.registration.refinement import spacing_of, twists_of
from homolog.registration.settings import SETTINGS
from homolog.registration.shading import Overlay


class Residuals(NamedTuple):
    """In voxels, about the target's centre. A twist is a rotation (3), then a translation (3)."""

    pose: np.ndarray
    overlaps: tuple[float, float]  # of the source, and of the target
    rmse: float
    information: np.ndarray  # (6, 6)
    free: np.ndarray  # (k, 6)
    excess: float = 0.0  # where the overlap is slight, the median residual over the scans' noise


class Contact(NamedTuple):
    """The source's points within one voxel of the target, in the target's frame."""

    close: np.ndarray  # (n,) which of all they are
    points: np.ndarray
    normals: np.ndarray  # the target's
    residuals: np.ndarray  # along those

    @property
    def overlap(self) -> float:
        return float(self.close.mean())

    @property
    def rmse(self) -> float:
        return float(np.sqrt(np.mean(self.residuals**2))) if len(self.residuals) else float("nan")

    @property
    def information(self) -> np.ndarray:
        rows = jacobian(self.points, self.normals)
        return rows.T @ rows


def contact(points: np.ndarray, target: Side, cloud: Cloud) -> tuple[Contact, np.ndarray]:
    """Of points that a pose has moved, and for those that are close the row of `cloud` there."""
    partners, rows = nearest(target.tree, points, 1.0)[0], nearest(cloud.tree, points, 2.0)[0]
    close = (partners >= 0) & (rows >= 0)
    points, normals = points[close], cloud.normals[rows[close]]
    residuals = np.vecdot(points - target.tree.points[partners[close]], normals)
    return Contact(close, points, normals, residuals), rows[close]


def measure(
    pair: DescribedPair,
    source: Side,
    target: Side,
    pose: np.ndarray,
    colours: Overlay | None = None,
) -> Residuals:
    met, rows = contact(moved(source.samples.points, pose), target, pair.clouds[1])
    covered = nearest(source.tree, moved(target.samples.points, np.linalg.inv(pose)), 1.0)[0] >= 0
    overlaps = met.overlap, float(covered.mean())
    if len(rows) < 6:
        return Residuals(pose, overlaps, float("nan"), np.zeros((6, 6)), np.eye(6))
    excess = _excess(pair, source, target, pose) if max(overlaps) < SETTINGS.slight else 0.0
    points, normals, own = (
        met.points,
        met.normals,
        source.samples.normals[met.close] @ pose[:3, :3].T,
    )
    weights = np.minimum(source.samples.flatness[met.close], pair.clouds[1].flatness[rows]) + 0.02
    weights /= weights.sum()
    if colours is not None:
        both = zip((points, own, normals, weights), colours.as_normals(), strict=True)
        points, own, normals, weights = map(np.concatenate, both)
    free = free_twists(points, own, normals, weights, twists_of(pair))
    return Residuals(pose, overlaps, met.rmse, met.information, free, excess)


def _excess(pair: DescribedPair, source: Side, target: Side, pose: np.ndarray) -> float:
    """Only points that lie over the other scan's own count, not those past its edge."""
    points, spacing = moved(source.samples.points, pose), spacing_of(pair)
    partners = nearest(target.tree, points, 1.0)[0]
    starts, ends = source.samples.points[partners >= 0], target.tree.points[partners[partners >= 0]]
    own = fit_patches(source.tree, starts, 2.5 * spacing)
    theirs = fit_patches(target.tree, ends, 2.5 * spacing)
    offsets = moved(starts, pose) - ends
    residuals = np.abs(np.vecdot(offsets, theirs.normals))
    over = np.vecdot(offsets, offsets) - residuals**2 < spacing**2
    noise = max(np.sqrt(np.median(own.spreads[:, 0] + theirs.spreads[:, 0])), SETTINGS.least_noise)
    return float(np.median(residuals[over] if over.any() else residuals) / noise)
