"""Move all scans at once so that their pairs agree: Gauss-Newton on a pose graph."""

import numpy as np
from scipy.sparse import block_diag, coo_array, diags_array
from scipy.sparse.linalg import spsolve
from scipy.spatial.transform import Rotation

from homolog.geometry.icp import allowed_motions
from homolog.geometry.rigid import as_matrix, rotation_about
from homolog.registration.align.scene import Layout
from homolog.registration.align.settings import SETTINGS
from homolog.registration.align.votes import Votes


def optimise(layout: Layout, votes: Votes, ups: np.ndarray | None) -> None:
    """Robustly: Geman-McClure weights, whose width narrows (Yang et al., 2020).

    At first a pair that closes a long loop can pull it shut. At the end, one that the others
    still contradict has no weight.
    """
    for width in SETTINGS.graph_widths:
        misses = votes.misses(layout) / (width * SETTINGS.agreement)
        closest = votes.one_a_pair(misses)
        rows = closest[misses[closest] < 2]
        edges = votes.rows(rows)
        weights = 1 / (1 + np.exp(1 - edges.odds)) / (1 + misses[rows] ** 2) ** 2
        hessians = tempered(edges.information) * weights[:, None, None]
        errors = _as_motions(layout.between(edges.ends) @ np.linalg.inv(edges.poses))
        step(layout, edges.ends, hessians, (hessians @ errors[..., None])[..., 0], ups)


def tempered(equations: np.ndarray) -> np.ndarray:
    """Weighted by the root of their overlap: scans are bent, so their points do not err apart."""
    overlaps = np.einsum("pii->p", equations[:, 3:6, 3:6])
    return equations / np.sqrt(overlaps + 1)[:, None, None]


def step(
    layout: Layout,
    ends: np.ndarray,
    hessians: np.ndarray,
    gradients: np.ndarray,
    ups: np.ndarray | None,
) -> np.ndarray:
    """Solve the pairs' normal equations together, and return each scan's (k, 6) motion.

    A pair's equations are for a small motion of its source in its target's frame: turn, then shift.
    """
    count = len(layout.poses)
    if not len(ends):
        return np.zeros((count, 6))
    against = np.broadcast_to(-np.eye(6), hessians.shape)
    jacobians = np.concatenate([_adjoints(layout.between(ends)), against], axis=2)
    columns = (6 * ends[..., None] + np.arange(6)).reshape(-1, 12)
    places = columns.repeat(12, axis=1).ravel(), np.tile(columns, 12).ravel()
    system = coo_array(((jacobians.mT @ hessians @ jacobians).ravel(), places), (6 * count,) * 2)
    slope = np.bincount(columns.ravel(), (gradients[:, None] @ jacobians).ravel(), 6 * count)

    axes = [None] * count if ups is None else ups
    allowed = block_diag([allowed_motions(axis=axis)[:, :6] for axis in axes], "csr")
    system = allowed @ system.tocsr() @ allowed.T
    # The damping also holds each group as a whole, which its pairs leave free.
    system = system + diags_array(1e-7 * system.diagonal() + 1e-6)
    motions = -(allowed.T @ spsolve(system.tocsc(), allowed @ slope)).reshape(count, 6)
    layout.poses[:] = layout.poses @ as_matrix(rotation_about(motions[:, :3]), motions[:, 3:])
    return motions


def _as_motions(poses: np.ndarray) -> np.ndarray:
    turns = Rotation.from_matrix(poses[:, :3, :3]).as_rotvec() if len(poses) else np.empty((0, 3))
    return np.hstack([turns, poses[:, :3, 3]])


def _adjoints(poses: np.ndarray) -> np.ndarray:
    """They carry a small motion from each pose's source frame into its target frame."""
    adjoints = np.zeros((len(poses), 6, 6))
    adjoints[:, :3, :3] = adjoints[:, 3:, 3:] = poses[:, :3, :3]
    adjoints[:, 3:, :3] = np.cross(poses[:, :3, 3:], poses[:, :3, :3], axis=1)
    return adjoints
