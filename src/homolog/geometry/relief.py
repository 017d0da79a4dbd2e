"""Relief: how a surface stands out from its smoothed self. It is a band of the mean curvature."""

import numpy as np
from scipy import sparse

from homolog.geometry.graphs import smoothed
from homolog.geometry.mesh import unit


def relief(
    graph: sparse.csr_array, points: np.ndarray, normals: np.ndarray, rounds: int = 1
) -> np.ndarray:
    """(n, 3) offsets along the normals, outward on bumps and inward in dents.

    They do not depend on the normals' signs. Features are about twice as wide as the root of
    `rounds` edges; finer ones are smoothed away, and so is the shape's overall curvature.
    """
    axes = unit(normals)
    products = (axes[:, :, None] * axes[:, None]).reshape(-1, 9)
    near = smoothed(graph, np.hstack([points, products]), rounds)
    offsets = near[:, :3] - smoothed(graph, near[:, :3], 2 * rounds)
    # Along the surface, an offset only shows how the nodes are spread, and where it ends.
    across = near[:, 3:].reshape(-1, 3, 3)
    offsets = np.einsum("nij,nj->ni", across, offsets)
    return np.einsum("nij,nj->ni", across, offsets - smoothed(graph, offsets, 4 * rounds))


def agreement(
    first: np.ndarray, second: np.ndarray, weights: np.ndarray | float = 1.0
) -> np.ndarray:
    """1 for equal reliefs, about 0 for unrelated ones. Takes stacks.

    A node counts by its relief in `first`, so that clutter in `second` cannot outweigh the rest.
    """
    ours, theirs, both = (
        np.einsum("...i,...i", a, b) for a, b in ((first, first), (second, second), (first, second))
    )
    alike = weights * np.sqrt(ours) * 2 * both / (ours + theirs + 1e-20)
    return alike.sum(-1) / (np.sqrt(ours).sum(-1) + 1e-20)


def smooth_normals(graph: sparse.csr_array, normals: np.ndarray, rounds: int) -> np.ndarray:
    """Unit normals of wider surroundings. Their signs are right if those of `normals` are."""
    products = (normals[:, :, None] * normals[:, None]).reshape(-1, 9)
    means = smoothed(graph, np.hstack([normals, products]), rounds)
    axes = np.linalg.eigh(means[:, 3:].reshape(-1, 3, 3))[1][..., 2]
    return axes * np.copysign(1, (axes * means[:, :3]).sum(1, keepdims=True))
