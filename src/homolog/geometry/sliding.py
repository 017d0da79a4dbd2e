"""The motions that slide a surface along itself."""

import numpy as np

_FREE = 0.004  # a motion is free if less of its square carries the surface off itself


def free_motions(
    points: np.ndarray,
    own: np.ndarray,
    theirs: np.ndarray,
    weights: np.ndarray,
    among: np.ndarray,
    leeway: float = 1.0,
) -> np.ndarray:
    """(k, 6) turns and shifts, `among` those of `icp.allowed_motions`.

    Noise tilts each cloud's normals on its own, so it cancels in products of `own` and `theirs`.
    A `leeway` under 1 leaves out the motions that a little detail holds.
    """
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
    free = motions[:, shares < leeway * (_FREE + 0.05 * noise)].T @ whiten
    free[:, 3:] -= np.cross(free[:, :3], centre)
    return free
