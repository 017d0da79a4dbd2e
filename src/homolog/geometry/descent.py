"""Robust ICP onto a surface that is given as a distance field. Lengths are in the part's radii."""

from collections.abc import Callable, Iterable

import numpy as np
from scipy.linalg import eigh

from homolog.geometry.compiled import kernel
from homolog.geometry.icp import RIGID, step
from homolog.geometry.rigid import Frame, local_pose, moved, world_pose

# For (n, 3) points: their distances, which may have a sign, and the directions in which those grow.
Field = Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]]

_DAMPING = 0.2  # in points: a direction that fewer hold is left as it is
_BATCH = 1 << 16  # points at a time, which keeps the arrays in the cache
_NARROWING_STEPS = 20
_WIDTH_IN_SIGMAS = 4.2


def _batches(points: np.ndarray, poses: np.ndarray) -> Iterable[np.ndarray]:
    size = max(_BATCH // max(len(points), 1), 1)
    for start in range(0, len(poses), size):
        some = poses[start : start + size]
        yield points @ some[:, :3, :3].mT + some[:, None, :3, 3]


def gaps(field: Field, points: np.ndarray, poses: np.ndarray) -> np.ndarray:
    """(poses, points) distances from the surface."""
    found = [field(placed.reshape(-1, 3))[0] for placed in _batches(points, poses)]
    return np.abs(np.concatenate(found)).reshape(len(poses), len(points))


def misfit(distances: np.ndarray, width: float) -> np.ndarray:
    """The mean of the squares along the last axis, each cut off at `width`: from 0 to 1."""
    return np.square(np.minimum(distances / width, 1)).mean(axis=-1)


def width_for(distances: np.ndarray) -> float:
    """The width that holds nearly all of such noise."""
    return _WIDTH_IN_SIGMAS * float(np.quantile(distances, 0.68))


def equations(field: Field, points: np.ndarray, poses: np.ndarray, width: float) -> np.ndarray:
    """As `icp.step` takes them. Points count less as they near `width`, and not beyond it."""
    sums, done = np.zeros((len(poses), 8, 8)), 0
    for placed in _batches(points, poses):
        own = sums[done : done + len(placed)]
        _accumulate(placed, *field(placed.reshape(-1, 3)), width, np.empty(8), own)
        done += len(placed)
    return sums + np.triu(sums, 1).mT


def descend(
    field: Field,
    points: np.ndarray,
    poses: np.ndarray,
    widths: Iterable[float],
    motions: np.ndarray = RIGID,
) -> np.ndarray:
    """One step for each of `widths`."""
    for width in widths:
        poses = step(poses, equations(field, points, poses, width) + _DAMPING * np.eye(8), motions)
    return poses


def narrow(
    field: Field,
    points: np.ndarray,
    pose: np.ndarray,
    widest: float,
    least: float,
    motions: np.ndarray = RIGID,
) -> tuple[np.ndarray, float]:
    """Descend while the width shrinks to the scatter that is left: the pose, and that width."""
    poses, width = pose[None], max(widest, least)
    for _ in range(_NARROWING_STEPS):
        before, poses = poses, descend(field, points, poses, [width], motions)
        distances = gaps(field, points, poses)[0]
        if not (close := distances[distances < width]).size:
            break
        last, width = width, max(min(width_for(close), width), 0.6 * width, least)
        if width > 0.95 * last and np.abs(poses - before).max() < 0.01 * width:
            break
    return poses[0], width


def stiffness(
    field: Field, points: np.ndarray, pose: np.ndarray, width: float
) -> tuple[np.ndarray, np.ndarray]:
    """Six motions that each move the points by 1 in RMS, the loosest first, as rows.

    With each comes the share of its square that lifts the points off the surface.
    """
    placed = moved(points, pose)
    centre, travelled = placed.mean(axis=0), np.eye(6)
    spread = placed.T @ placed / len(placed)
    travelled[:3, :3] = (np.trace(spread) + 1e-9) * np.eye(3) - spread
    travelled[:3, 3:] = np.cross(np.eye(3), centre)
    travelled[3:, :3] = travelled[:3, 3:].T
    held = equations(field, points, pose[None], width)[0, :6, :6] / len(points)
    shares, motions = eigh(held, travelled)
    return shares, motions.T


def settle(
    field: Field,
    points: np.ndarray,
    transform: np.ndarray,
    widths: tuple[float, float],
    loose: float = 0.0,
) -> tuple[np.ndarray, int]:
    """`narrow` in the files' own coordinates: the transform, and how many motions were left alone.

    Those are the ones whose `stiffness` is below `loose`.
    """
    radius = float(np.linalg.norm(points.std(axis=0)))
    own = Frame(points.mean(axis=0), radius)
    theirs = Frame(moved(own.centre, transform), radius)

    def local_field(local: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        heights, directions = field(theirs.world(local))
        return heights / radius, directions

    points, pose, motions = own.local(points), local_pose(transform, own, theirs), RIGID
    widest, least = np.divide(widths, radius)
    if loose:
        shares, held = stiffness(local_field, points, pose, widest)
        motions = np.pad(held[shares >= loose], ((0, 0), (0, 1)))
    pose = narrow(local_field, points, pose, widest, least, motions)[0]
    return world_pose(pose, own, theirs), 6 - len(motions)


@kernel
def _accumulate(
    placed: np.ndarray,
    heights: np.ndarray,
    directions: np.ndarray,
    width: float,
    row: np.ndarray,
    sums: np.ndarray,
) -> None:
    """Fills the upper triangle of each pose's sums."""
    count = placed.shape[1]
    for pose in range(len(placed)):
        total = sums[pose]
        for probe in range(count):
            at = pose * count + probe
            if not abs(heights[at]) < width:
                continue
            weight = (1 - (heights[at] / width) ** 2) ** 2
            x, y, z = placed[pose, probe, 0], placed[pose, probe, 1], placed[pose, probe, 2]
            nx, ny, nz = directions[at, 0], directions[at, 1], directions[at, 2]
            row[0], row[1], row[2] = y * nz - z * ny, z * nx - x * nz, x * ny - y * nx
            row[3], row[4], row[5], row[6], row[7] = nx, ny, nz, 0.0, heights[at]
            for first in range(8):
                value = weight * row[first]
                for second in range(first, 8):
                    total[first, second] += value * row[second]
