"""Small motions: those that a fit may make, and those that slide a surface along itself.

A twist is a rotation vector about the origin, then a translation. In ICP a log scale follows.
"""

import numpy as np

_FREE = 0.004  # a twist is free if less of its square carries the surface off itself
_FREE_BY_NOISE = 0.05  # and more by this times the squared sine between the two sides' normals
_LEAST_COSINE = 0.7  # between the normals of a pair that counts


def allowed_twists(
    scale: bool = False, axis: np.ndarray | None = None, planar: bool = False
) -> np.ndarray:
    """(k, 7). With an `axis` the only rotation is about it; if `planar`, nothing moves along it."""
    if axis is None:
        return np.eye(7)[: 6 + scale]
    translations = np.linalg.svd(axis[None])[2][1:] if planar else np.eye(3)
    rows = [np.pad(axis[None], ((0, 0), (0, 4))), np.pad(translations, ((0, 0), (3, 1)))]
    return np.vstack([*rows, np.eye(7)[7 - scale :]])


RIGID = allowed_twists()


def jacobian(points: np.ndarray, normals: np.ndarray) -> np.ndarray:
    """(n, 6) of the point-to-plane residuals, by a twist."""
    return np.hstack([np.cross(points, normals), normals])


def stiffness(
    hessian: np.ndarray, points: np.ndarray, weights: np.ndarray, among: np.ndarray = RIGID
) -> tuple[np.ndarray, np.ndarray]:
    """Rigid twists that each move the points by 1 in RMS, as (k, 6) rows, the loosest first.

    Before them comes the share of each one's square that lifts the points off their surface.
    `hessian` is that of the point-to-plane cost under `weights`, which sum to 1.
    """
    spread, travel = (points * weights[:, None]).T @ points, np.eye(6)
    travel[:3, :3] = (np.trace(spread) + 1e-6) * np.eye(3) - spread
    travel[:3, 3:] = np.cross(weights @ points, np.eye(3)).T
    travel[3:, :3] = travel[:3, 3:].T
    among = among[among[:, 6] == 0, :6]
    whiten = np.linalg.solve(np.linalg.cholesky(among @ travel @ among.T), among)
    shares, twists = np.linalg.eigh(whiten @ hessian @ whiten.T)
    return shares, twists.T @ whiten


def free_twists(
    points: np.ndarray,
    own: np.ndarray,
    theirs: np.ndarray,
    weights: np.ndarray,
    among: np.ndarray,
    leeway: float = 1.0,
) -> np.ndarray:
    """(k, 6) those that leave two clouds' shared points on one another.

    Noise tilts each cloud's normals on its own, so it cancels in products of `own` and `theirs`.
    A `leeway` under 1 leaves out the twists that a little detail constrains.
    """
    cosines = np.vecdot(own, theirs)
    weights = weights * (np.abs(cosines) > _LEAST_COSINE) + 1e-9
    weights /= weights.sum()
    centre = weights @ points
    points = points - centre
    signed = (weights * np.sign(cosines))[:, None]
    hessian = (jacobian(points, own) * signed).T @ jacobian(points, theirs)
    shares, twists = stiffness((hessian + hessian.T) / 2, points, weights, among)
    noise = weights @ (1 - np.minimum(cosines**2, 1))
    free = twists[shares < leeway * (_FREE + _FREE_BY_NOISE * noise)]
    free[:, 3:] -= np.cross(free[:, :3], centre)
    return free
