"""Move all scans at once so that their pairs agree: Gauss-Newton on a pose graph."""

import numpy as np
from scipy.sparse import block_diag, coo_array, diags_array
from scipy.sparse.linalg import spsolve
from scipy.spatial.transform import Rotation

from homolog.geometry.icp import support
from homolog.geometry.rigid import adjoint, as_matrix, rotation_about
from homolog.geometry.twists import allowed_twists
from homolog.registration.align.edges import Edges
from homolog.registration.align.scene import Layout
from homolog.registration.align.settings import SETTINGS


def optimise(layout: Layout, edges: Edges, ups: np.ndarray | None) -> None:
    """Robustly: Geman-McClure weights, whose width narrows (Yang et al., 2020).

    At first a pair that closes a long loop can pull it shut. At the end, one that the others
    still contradict has no weight.
    """
    for width in SETTINGS.graph_widths:
        misses = edges.misses(layout) / (width * SETTINGS.agreement)
        closest = edges.one_a_pair(misses)
        rows = closest[misses[closest] < 2]
        kept = edges.rows(rows)
        weights = 1 / (1 + np.exp(1 - kept.odds)) / (1 + misses[rows] ** 2) ** 2
        hessians = tempered(kept.information) * weights[:, None, None]
        errors = _as_twists(layout.between(kept.ends) @ np.linalg.inv(kept.poses))
        step(layout, kept.ends, hessians, (hessians @ errors[..., None])[..., 0], ups)


def tempered(equations: np.ndarray) -> np.ndarray:
    """Weighted by the root of their overlap: scans are bent, so their points do not err apart."""
    return equations / np.sqrt(support(equations) + 1)[:, None, None]


def step(
    layout: Layout,
    ends: np.ndarray,
    hessians: np.ndarray,
    gradients: np.ndarray,
    ups: np.ndarray | None,
) -> np.ndarray:
    """Solve the pairs' normal equations together, and return each scan's (k, 6) twist.

    A pair's equations are for a twist of its source in its target's frame.
    """
    count = len(layout.poses)
    if not len(ends):
        return np.zeros((count, 6))
    against = np.broadcast_to(-np.eye(6), hessians.shape)
    jacobians = np.concatenate([adjoint(layout.between(ends)), against], axis=2)
    columns = (6 * ends[..., None] + np.arange(6)).reshape(-1, 12)
    places = columns.repeat(12, axis=1).ravel(), np.tile(columns, 12).ravel()
    system = coo_array(((jacobians.mT @ hessians @ jacobians).ravel(), places), (6 * count,) * 2)
    slope = np.bincount(columns.ravel(), (gradients[:, None] @ jacobians).ravel(), 6 * count)

    axes = [None] * count if ups is None else ups
    allowed = block_diag([allowed_twists(axis=axis)[:, :6] for axis in axes], "csr")
    system = allowed @ system.tocsr() @ allowed.T
    # The damping also holds each group as a whole, which its pairs leave free.
    system = system + diags_array(1e-7 * system.diagonal() + 1e-6)
    twists = -(allowed.T @ spsolve(system.tocsc(), allowed @ slope)).reshape(count, 6)
    layout.poses[:] = layout.poses @ as_matrix(rotation_about(twists[:, :3]), twists[:, 3:])
    return twists


def _as_twists(poses: np.ndarray) -> np.ndarray:
    turns = Rotation.from_matrix(poses[:, :3, :3]).as_rotvec() if len(poses) else np.empty((0, 3))
    return np.hstack([turns, poses[:, :3, 3]])
