"""What the final pose achieves on the real points, and which motions they leave free."""

from typing import NamedTuple

import numpy as np

from homolog.geometry.icp import free_motions
from homolog.geometry.neighbours import nearest
from homolog.geometry.normals import fit_patches
from homolog.geometry.rigid import moved
from homolog.registration.pair import DescribedPair
from homolog.registration.refinement import RealPoints, motions_of, spacing_of
from homolog.registration.settings import SETTINGS
from homolog.registration.shading import Overlay


class Residuals(NamedTuple):
    """In voxels, about the target's centre. A motion is a turn (3), then a shift (3)."""

    pose: np.ndarray
    overlaps: tuple[float, float]  # of the source, and of the target
    rmse: float
    information: np.ndarray  # (6, 6)
    free: np.ndarray  # (k, 6)
    excess: float = 0.0  # where the overlap is slight, the median residual over the scans' noise


def measure(
    pair: DescribedPair,
    source: RealPoints,
    target: RealPoints,
    pose: np.ndarray,
    colours: Overlay | None = None,
) -> Residuals:
    points, cloud = moved(source.probes.points, pose), pair.clouds[1]
    partners = nearest(target.tree, points, 1.0)[0]
    samples = nearest(cloud.tree, points, 2.0)[0]
    close = (partners >= 0) & (samples >= 0)
    covered = nearest(source.tree, moved(target.probes.points, np.linalg.inv(pose)), 1.0)[0] >= 0
    overlaps = float(close.mean()), float(covered.mean())
    if np.count_nonzero(close) < 6:
        return Residuals(pose, overlaps, float("nan"), np.zeros((6, 6)), np.eye(6))
    excess = _excess(pair, source, target, pose) if max(overlaps) < SETTINGS.slight else 0.0
    points, normals = points[close], cloud.normals[samples[close]]
    heights = np.vecdot(points - target.tree.points[partners[close]], normals)
    rows = np.hstack([np.cross(points, normals), normals])
    own = source.probes.normals[close] @ pose[:3, :3].T
    weights = np.minimum(source.probes.flatness[close], cloud.flatness[samples[close]]) + 0.02
    weights /= weights.sum()
    if colours is not None:
        both = zip((points, own, normals, weights), colours.as_normals(), strict=True)
        points, own, normals, weights = map(np.concatenate, both)
    free = free_motions(points, own, normals, weights, motions_of(pair))
    rmse = float(np.sqrt(np.mean(heights**2)))
    return Residuals(pose, overlaps, rmse, rows.T @ rows, free, excess)


def _excess(pair: DescribedPair, source: RealPoints, target: RealPoints, pose: np.ndarray) -> float:
    """Only points that lie over the other scan's own count, not those past its edge."""
    points, spacing = moved(source.probes.points, pose), spacing_of(pair)
    partners = nearest(target.tree, points, 1.0)[0]
    starts, ends = source.probes.points[partners >= 0], target.tree.points[partners[partners >= 0]]
    own = fit_patches(source.tree, starts, 2.5 * spacing)
    theirs = fit_patches(target.tree, ends, 2.5 * spacing)
    offsets = moved(starts, pose) - ends
    heights = np.abs(np.vecdot(offsets, theirs.normals))
    over = np.vecdot(offsets, offsets) - heights**2 < spacing**2
    noise = max(np.sqrt(np.median(own.spreads[:, 0] + theirs.spreads[:, 0])), SETTINGS.least_noise)
    return float(np.median(heights[over] if over.any() else heights) / noise)
