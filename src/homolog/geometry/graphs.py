"""Neighbour graphs of meshes and clouds, as symmetric sparse matrices of edge lengths."""

from __future__ import annotations

import copy

import numpy as np
import scipy

from homolog.geometry.geodesics import Cells

# Joining pieces looks at this many points at most, so its cost does not grow with the shape.
_JOINING_POINTS = 20_000


def graph_of(points: np.ndarray, first: np.ndarray, second: np.ndarray) -> scipy.sparse.csr_array:
    """The graph with an edge between each `first[i]` and `second[i]`; loops and repeats go."""
    distinct = first != second
    first, second = first[distinct].astype(np.int32), second[distinct].astype(np.int32)
    links = scipy.sparse.csr_array((np.ones(len(first), bool), (first, second)), (len(points),) * 2)
    return measured(points, links + links.T)


def measured(points: np.ndarray, links: scipy.sparse.csr_array) -> scipy.sparse.csr_array:
    """The symmetric pattern `links`, weighted by the distances between `points`."""
    degrees, squares = np.diff(links.indptr), np.zeros(links.nnz, np.float32)
    for axis in np.ascontiguousarray(points.T, np.float32):
        squares += (axis.repeat(degrees) - axis.take(links.indices)) ** 2
    # scipy reads a zero as no edge.
    lengths = np.sqrt(squares) + np.float32(1e-12)
    indices, pointers = links.indices.astype(np.int32), links.indptr.astype(np.int32)
    return scipy.sparse.csr_array((lengths, indices, pointers), links.shape)


def edge_ends(graph: scipy.sparse.csr_array) -> tuple[np.ndarray, np.ndarray]:
    """Start and end of every stored edge, in the order of `graph.data`."""
    starts = np.repeat(np.arange(graph.shape[0], dtype=np.int32), np.diff(graph.indptr))
    return starts, graph.indices


def mesh_graph(vertices: np.ndarray, faces: np.ndarray) -> scipy.sparse.csr_array:
    return graph_of(vertices, faces.ravel(), faces[:, [1, 2, 0]].ravel())


def nearest_graph(points: np.ndarray, neighbours: int) -> scipy.sparse.csr_array:
    """Each point joined to its nearest `neighbours`."""
    count = min(neighbours + 1, len(points))
    nearest = scipy.spatial.cKDTree(points).query(points, count)[1]
    return graph_of(points, np.repeat(np.arange(len(points)), count), nearest.ravel())


def vertex_strain(rest: np.ndarray, deformed: np.ndarray, faces: np.ndarray | None) -> np.ndarray:
    """By what share each vertex's edges changed their length, apart from the change of size."""
    graph = nearest_graph(rest, 6) if faces is None else mesh_graph(rest, faces)
    first, second = edge_ends(graph)
    lengths = [np.linalg.norm(each[first] - each[second], axis=1) for each in (rest, deformed)]
    size = lengths[1].sum() / (lengths[0].sum() or 1)
    change, whole = (
        sum_by(first, v, len(rest)) for v in (np.abs(lengths[1] - size * lengths[0]), lengths[0])
    )
    return change / np.where(whole > 0, size * whole, np.inf)


def cell_graph(
    points: np.ndarray, graph: scipy.sparse.csr_array, cells: Cells
) -> scipy.sparse.csr_array:
    """The graph on the cells' seeds that joins those whose cells touch."""
    starts, ends = edge_ends(graph)
    return graph_of(points[cells.seeds], cells.owner[starts], cells.owner[ends])


def two_ring(points: np.ndarray, graph: scipy.sparse.csr_array) -> scipy.sparse.csr_array:
    """The graph with neighbours' neighbours joined too, which straightens shortest paths."""
    links = graph.astype(bool)
    wide = links @ links + links
    wide.sort_indices()
    return measured(points, keep_edges(wide, np.not_equal(*edge_ends(wide))))


def within_hops(graph: scipy.sparse.csr_array, sources: np.ndarray, hops: int) -> np.ndarray:
    """(sources, nodes) whether so many edges lead from one to the other, on a connected graph."""
    reached = np.packbits(np.eye(graph.shape[0], dtype=bool), axis=1)
    reached = np.pad(reached, ((0, 0), (0, -reached.shape[1] % 8))).view(np.uint64)
    for _ in range(hops):
        reached |= np.bitwise_or.reduceat(reached.take(graph.indices, 0), graph.indptr[:-1])
    return np.unpackbits(reached[sources].view(np.uint8), 1, graph.shape[0]).view(bool)


def keep_edges(graph: scipy.sparse.csr_array, keep: np.ndarray) -> scipy.sparse.csr_array:
    """The graph with only the stored edges flagged in `keep`, which must be symmetric."""
    pointers = np.concatenate([[0], np.cumsum(keep)])[graph.indptr].astype(np.int32)
    return scipy.sparse.csr_array((graph.data[keep], graph.indices[keep], pointers), graph.shape)


def sum_by(owner: np.ndarray, values: np.ndarray, count: int | None = None) -> np.ndarray:
    """The sum of the rows that each of `count` nodes owns."""
    ones, shape = np.ones(len(owner), values.dtype), (count or owner.max() + 1, len(owner))
    return scipy.sparse.csc_array((ones, owner, np.arange(len(owner) + 1)), shape) @ values


def smoothed(graph: scipy.sparse.csr_array, values: np.ndarray, rounds: int = 1) -> np.ndarray:
    """Each node's mean with its neighbours, taken `rounds` times."""
    links, counts = with_weights(graph, 1), np.diff(graph.indptr).astype(np.float32) + 1
    for _ in range(rounds):
        values = ((links @ values + values).T / counts).T
    return values


def with_weights(
    graph: scipy.sparse.csr_array, weights: np.ndarray | float
) -> scipy.sparse.csr_array:
    """The same edges with other weights."""
    weighted = copy.copy(graph)  # a new array's checks would take longer than most uses do
    weighted.data = np.full(len(graph.indices), weights, np.float32)
    return weighted


def connected(
    points: np.ndarray, graph: scipy.sparse.csr_array, slack: float = 0.0
) -> scipy.sparse.csr_array:
    """The graph with its loose pieces tied together where they come closest.

    Gaps up to `slack` wider than a piece's narrowest are bridged too, so that parts which
    touch along a seam are joined along all of it.
    """
    while True:
        count, piece = scipy.sparse.csgraph.connected_components(graph, directed=False)
        if count == 1:
            return graph
        stride = -(-len(points) // _JOINING_POINTS)
        members = np.union1d(
            np.arange(0, len(points), stride), np.unique(piece, return_index=True)[1]
        )
        gap, partner = _nearest_in_another_piece(points[members], piece[members], count)
        narrowest = np.full(count, np.inf)
        np.minimum.at(narrowest, piece[members], gap)
        bridged = gap <= narrowest[piece[members]] + slack
        bridges = graph_of(points, members[bridged], members[partner[bridged]])
        graph = measured(points, graph + bridges)


def _nearest_in_another_piece(
    points: np.ndarray, piece: np.ndarray, count: int
) -> tuple[np.ndarray, np.ndarray]:
    # Two labels differ in some bit, so a search across each bit sees every pair of pieces.
    gap, partner = np.full(len(points), np.inf), np.zeros(len(points), int)
    for bit in range(int(count - 1).bit_length()):
        side = (piece >> bit) & 1
        halves = np.flatnonzero(side), np.flatnonzero(1 - side)
        for these, those in (halves, halves[::-1]):
            distance, nearest = scipy.spatial.cKDTree(points[those]).query(points[these])
            closer = distance < gap[these]
            gap[these[closer]], partner[these[closer]] = distance[closer], those[nearest[closer]]
    return gap, partner
