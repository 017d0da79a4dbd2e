"""What the final pose achieves on the real points, and which motions they leave free."""

from typing import NamedTuple

import numpy as np

from homolog.geometry.neighbours import nearest
from homolog.geometry.rigid import moved
from homolog.geometry.shading import Overlay
from homolog.registration.pair import DescribedPair
from homolog.registration.refine import RealPoints, motions_of
from homolog.registration.settings import SETTINGS


class Residuals(NamedTuple):
    """In voxels, about the target's centre. A motion is a turn (3), then a shift (3)."""

    pose: np.ndarray
    overlaps: tuple[float, float]  # of the source, and of the target
    rmse: float
    information: np.ndarray  # (6, 6)
    free: np.ndarray  # (k, 6)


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
    points, normals = points[close], cloud.normals[samples[close]]
    heights = np.vecdot(points - target.tree.points[partners[close]], normals)
    rows = np.hstack([np.cross(points, normals), normals])
    own = source.probes.normals[close] @ pose[:3, :3].T
    weights = np.minimum(source.probes.flatness[close], cloud.flatness[samples[close]]) + 0.02
    if colours is not None:  # a gradient holds the pose as a normal does
        lengths = [
            np.linalg.norm(each, axis=1, keepdims=True) + 1e-12 for each in colours.gradients
        ]
        own, normals = (
            np.r_[n, g / size]
            for n, g, size in zip((own, normals), colours.gradients, lengths, strict=True)
        )
        contrast = (lengths[0] * lengths[1])[:, 0]
        points, weights = (
            np.r_[points, colours.points],
            np.r_[weights / weights.sum(), contrast / contrast.sum()],
        )
    free = free_motions(points, own, normals, weights, motions_of(pair))
    return Residuals(pose, overlaps, float(np.sqrt(np.mean(heights**2))), rows.T @ rows, free)


def free_motions(
    points: np.ndarray, own: np.ndarray, theirs: np.ndarray, weights: np.ndarray, among: np.ndarray
) -> np.ndarray:
    """Noise tilts each cloud's normals on its own, so it cancels in products of the two."""
    cosines = np.vecdot(own, theirs)
    weights = weights * (np.abs(cosines) > 0.7) + 1e-9
    weights /= weights.sum()
    centre = weights @ points
    points = points - centre
    first, second = (np.hstack([np.cross(points, n), n]) for n in (own, theirs))
    held = (first * (weights * np.sign(cosines))[:, None]).T @ second
    spread = (points * weights[:, None]).T @ points
    travelled = np.eye(6)
    travelled[:3, :3] = (np.trace(spread) + 1e-6) * np.eye(3) - spread
    among = among[among[:, 6] == 0, :6]
    whiten = np.linalg.solve(np.linalg.cholesky(among @ travelled @ among.T), among)
    shares, motions = np.linalg.eigh(whiten @ (held + held.T) @ whiten.T / 2)
    noise = weights @ (1 - np.minimum(cosines**2, 1))
    free = motions[:, shares < SETTINGS.free + 0.05 * noise].T @ whiten
    free[:, 3:] -= np.cross(free[:, :3], centre)
    return free
