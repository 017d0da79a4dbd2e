"""Two sparse clouds may be noisy copies of the same points: how to tell, and how to fit them."""

import numpy as np
import scipy

from homolog.geometry.neighbours import Tree, nearest
from homolog.geometry.rigid import fit_rigid, moved
from homolog.geometry.sinkhorn import transport_plan

_PARTNERS = 12
_SLACK = 0.3  # the weight of "no partner", against 1 for one at no distance
_STEPS = 24


def chance_closeness(tree: Tree, frames: np.ndarray, gaps: np.ndarray) -> float:
    """How closely the points meet themselves when slid along their surface by about two gaps.

    Closeness is (g / (g + d^2))^2 at distance d, where g is the product of the two points' `gaps`
    to their own neighbours. It is about 0.3 for points drawn at random, and more for even ones.
    Points count as near up to about 1.4, so lengths should be in voxels.
    """
    slides = 2 * gaps.mean() * frames[:, :2]
    rows, distances = nearest(tree, (tree.points[:, None] + slides).reshape(-1, 3), np.inf)
    products, near = gaps.repeat(2) * gaps[rows], np.interp(distances, (1.0, 1.8), (1.0, 1e-9))
    return float(np.average((products / (products + distances**2 + 1e-12)) ** 2, weights=near))


def softassign(
    source: np.ndarray, target: np.ndarray, pose: np.ndarray, width: float, scale: bool
) -> np.ndarray:
    """Refine a pose with soft one-to-one matches (Gold et al., 1998), first `width` wide.

    Where noise is as large as the spacing, the closest point is often not the copy, and ICP drifts.
    """
    count, masses = min(_PARTNERS, len(target)), (np.ones(len(source)), np.ones(len(target)))
    columns = scipy.spatial.KDTree(target).query(moved(source, pose), count)[1]
    partners, pointers = target[columns], count * np.arange(len(source) + 1)
    for _ in range(_STEPS):
        squares = ((partners - moved(source, pose)[:, None]) ** 2).sum(axis=2)
        bells = np.exp(-0.5 * np.minimum(squares / width**2, 60)).astype(np.float32)
        gibbs = scipy.sparse.csr_array(
            (bells.ravel(), columns.ravel(), pointers), (len(source), len(target))
        )
        plan = transport_plan(gibbs, masses, _SLACK, 6).data.reshape(squares.shape).astype(float)
        weights = plan.sum(axis=1)
        width = max(np.sqrt(np.vdot(plan, squares) / (3 * weights.sum())), 0.01 * width)
        pose = fit_rigid(
            source, (plan[:, None] @ partners)[:, 0] / weights[:, None], weights, scale
        )
    return pose
