"""ICP onto an exact surface, while its weight narrows to the noise that is left."""

from collections.abc import Iterator

import numpy as np

from homolog.geometry.icp import Field, Icp, ToField
from homolog.geometry.rigid import Frame, local_pose, moved, scale_of, world_pose
from homolog.geometry.twists import RIGID, stiffness

_STEPS = 20
_WIDTH_IN_SIGMAS = 4.2  # Tukey's weight then keeps over 90% of least squares' efficiency
_FASTEST_NARROWING = 0.6  # in one step, so that the pose can follow


def truncated_cost(distances: np.ndarray, width: float) -> np.ndarray:
    """The mean of the squares along the last axis, each cut off at `width`: from 0 to 1."""
    return np.square(np.minimum(distances / width, 1)).mean(axis=-1)


def width_for(distances: np.ndarray) -> float:
    """The width that holds nearly all of such noise."""
    return _WIDTH_IN_SIGMAS * float(np.quantile(distances, 0.68))


def fit_to_noise(
    term: ToField, pose: np.ndarray, widest: float, least: float, twists: np.ndarray = RIGID
) -> tuple[np.ndarray, float]:
    """The pose, and the width that it ends at. Lengths are in about the points' radius."""
    icp, width = Icp(term, pose[None], twists), max(widest, least)

    def widths() -> Iterator[float]:
        nonlocal width
        for _ in range(_STEPS):
            yield width
            distances, last = term.distances(icp.poses)[0], width
            if not (close := distances[distances < width]).size:
                return
            width = max(min(width_for(close), width), _FASTEST_NARROWING * width, least)
            if width > 0.95 * last and np.abs(icp.poses - icp.previous).max() < 0.01 * width:
                return

    return icp.run(widths())[0], width


def stiffness_on(
    term: ToField, pose: np.ndarray, width: float, among: np.ndarray = RIGID
) -> tuple[np.ndarray, np.ndarray]:
    """`twists.stiffness` of the points where `pose` lays them."""
    count = len(term.points)
    hessian = term.undamped(pose[None], width)[0, :6, :6] / count
    return stiffness(hessian, moved(term.points, pose), np.full(count, 1 / count), among)


def fit_to_surface(
    field: Field,
    points: np.ndarray,
    transform: np.ndarray,
    widths: tuple[float, float],
    loose: float = 0.0,
    twists: np.ndarray = RIGID,
) -> tuple[np.ndarray, int]:
    """`fit_to_noise` in the files' coordinates: the transform, and how many twists were left alone.

    Those are the ones whose stiffness is below `loose`.
    """
    radius = float(np.linalg.norm(points.std(axis=0)))
    own = Frame(points.mean(axis=0), radius)
    theirs = Frame(moved(own.centre, transform), radius * scale_of(transform))

    def local_field(local: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        distances, directions = field(theirs.world(local))
        return distances / theirs.unit, directions

    term, pose = ToField(local_field, own.local(points)), local_pose(transform, own, theirs)
    (widest, least), fitted = np.divide(widths, theirs.unit), twists
    if loose:
        shares, fitted = stiffness_on(term, pose, widest, twists)
        fitted = np.pad(fitted[shares >= loose], ((0, 0), (0, 1)))
    pose = fit_to_noise(term, pose, widest, least, fitted)[0]
    return world_pose(pose, own, theirs), len(twists) - len(fitted)
