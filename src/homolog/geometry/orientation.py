"""Give the normals of a cloud consistent signs."""

import numpy as np
from scipy import sparse

from homolog.geometry.facets import components
from homolog.geometry.mesh import unit
from homolog.geometry.neighbours import Tree, nearest_few

_NEIGHBOURS = 8


def consistent_signs(
    tree: Tree, normals: np.ndarray, known: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """A sign for each normal, and a label for each piece within which the signs agree.

    The `known` normals keep their sign, and their piece is labelled -1. Pieces grow by joining the
    neighbour that most of their border agrees on, so no single pair of points turns a wall over.
    """
    count, starts = len(normals), np.flatnonzero(~known)
    ends = nearest_few(tree, tree.points[starts], min(_NEIGHBOURS, count))[0][:, 1:]
    starts, ends = starts.repeat(ends.shape[1]), ends.ravel()
    # Mirrored in the plane between two points, a normal becomes the other's, also across a crease
    # (Xie et al., 2003).
    steps, own, theirs = (
        unit(tree.points[ends] - tree.points[starts]),
        normals[starts],
        normals[ends],
    )
    votes = (np.vecdot(own, theirs) - 2 * np.vecdot(own, steps) * np.vecdot(theirs, steps)) ** 3
    pieces, signs = np.where(known, 0, np.cumsum(~known)), np.ones(count)
    starts, ends, size = pieces[starts], pieces[ends], int(pieces.max()) + 1
    while (apart := starts != ends).any():
        links = sparse.csr_array((votes[apart], (starts[apart], ends[apart])), (size, size))
        links = (links + links.T).tocoo()
        if not links.nnz:
            break
        starts, ends, votes = links.row, links.col, links.data
        joined, turns = _joined(starts, ends, votes, size)
        signs, pieces = signs * turns[pieces], joined[pieces]
        votes = votes * turns[starts] * turns[ends]
        starts, ends, size = joined[starts], joined[ends], int(joined.max()) + 1
    return signs, pieces - 1


def _joined(
    starts: np.ndarray, ends: np.ndarray, votes: np.ndarray, count: int
) -> tuple[np.ndarray, np.ndarray]:
    """Each piece's new label after joining its surest neighbour, and whether it turns over."""
    strengths, strongest = np.abs(votes), np.zeros(count)
    np.maximum.at(strongest, starts, strengths)
    best = np.flatnonzero(strengths == strongest[starts])
    best = best[np.unique(starts[best], return_index=True)[1]]
    # Node 2p is piece p as it is, and 2p + 1 is it turned over.
    pairs = np.array([2 * starts[best], 2 * ends[best] + (votes[best] < 0)])
    labels = components(np.hstack([pairs, pairs ^ 1]), 2 * count).reshape(-1, 2)
    joined = np.unique(labels.min(axis=1), return_inverse=True)[1]
    return joined, np.where(labels[:, 0] <= labels[:, 1], 1.0, -1.0)
