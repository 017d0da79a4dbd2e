"""Shortest paths on a graph: farthest-point sampling, and distances between the samples."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
import scipy

from homolog.geometry.compiled import helper, kernel


class Cells(NamedTuple):
    """A graph divided among evenly spread seeds."""

    seeds: np.ndarray  # (k,) nodes, each the farthest from those before it
    owner: np.ndarray  # (n,) the position in `seeds` of each node's nearest seed
    radius: float  # no node is farther than this from its seed


def farthest_cells(graph: scipy.sparse.csr_array, count: int, start: int) -> Cells:
    """`count` seeds, or every node if there are fewer, on a connected graph."""
    size = graph.shape[0]
    seeds, owner = np.empty(min(count, size), np.int32), np.zeros(size, np.int32)
    distance = np.full(size, np.inf, np.float32)
    block = int(size**0.5) // 4 + 1
    search = _search_arrays(graph)
    _farthest(*search, int(start), block, np.arange(0, size, block), distance, owner, seeds)
    return Cells(seeds, owner, float(distance.max()))


def distances_within(
    graph: scipy.sparse.csr_array, sources: np.ndarray, limit: float
) -> np.ndarray:
    """(sources, nodes) float32 path lengths; `limit` stands for that or any longer one."""
    distances = np.full((len(sources), graph.shape[0]), limit, np.float32)
    search = _search_arrays(graph)
    _from_each(*search, np.ascontiguousarray(sources, np.int64), distances)
    return distances


def all_paths(graph: scipy.sparse.csr_array) -> np.ndarray:
    """The float32 path lengths between all nodes of a small graph."""
    lengths = graph.toarray()
    lengths[lengths == 0] = 1e9
    np.fill_diagonal(lengths, 0)
    return close_paths(lengths)


def close_paths(lengths: np.ndarray) -> np.ndarray:
    """All shortest paths from a dense matrix of direct lengths (Floyd and Warshall)."""
    paths = np.array(lengths, order="C")
    _floyd_warshall(paths, np.empty_like(paths[0]))
    return paths


def _search_arrays(graph: scipy.sparse.csr_array) -> tuple[np.ndarray, ...]:
    """The graph and room to work. Unsigned indices spare numba its test for negative ones."""
    pointers, ends = (each.astype(np.uint32) for each in (graph.indptr, graph.indices))
    return pointers, ends, graph.data, np.zeros((3, graph.shape[0]), np.uint32)


@kernel
def _floyd_warshall(paths: np.ndarray, onward: np.ndarray) -> None:
    for via in range(len(paths)):
        for end in range(len(paths)):
            onward[end] = paths[via, end]
        for start in range(len(paths)):
            first = paths[start, via]
            for end in range(len(paths)):
                known, through = paths[start, end], first + onward[end]
                paths[start, end] = through if through < known else known


@helper
def _relax(
    pointers: np.ndarray,
    ends: np.ndarray,
    lengths: np.ndarray,
    work: np.ndarray,
    source: int,
    distance: np.ndarray,
) -> int:
    """Lower `distance` to the paths from `source`; lists in `work[1]` the nodes that changed.

    A first-in first-out search. On surface graphs of up to about 100,000 nodes it revisits few
    and beats a heap; cluster a larger mesh first.
    """
    queue, reached, waiting = work[0], work[1], work[2]
    size, head, queued, changed = len(distance), 0, 1, 1
    distance[source], queue[0], reached[0], waiting[source] = 0, source, source, 2
    while queued:
        node = queue[head]
        head = head + 1 if head + 1 < size else 0
        queued -= 1
        waiting[node], here = 1, distance[node]
        for edge in range(pointers[node], pointers[node + 1]):
            other, length = ends[edge], here + lengths[edge]
            if length < distance[other]:
                distance[other] = length
                if waiting[other] == 0:
                    reached[changed] = other
                    changed += 1
                if waiting[other] < 2:
                    waiting[other] = 2
                    tail = head + queued if head + queued < size else head + queued - size
                    queue[tail] = other
                    queued += 1
                    # Taking the nearer of the two ends first keeps revisits rare on big meshes.
                    if length < distance[queue[head]]:
                        queue[tail], queue[head] = queue[head], other
    for index in range(changed):
        waiting[reached[index]] = 0
    return changed


@kernel
def _farthest(
    pointers: np.ndarray,
    ends: np.ndarray,
    lengths: np.ndarray,
    work: np.ndarray,
    start: int,
    block: int,
    farthest: np.ndarray,
    distance: np.ndarray,
    owner: np.ndarray,
    seeds: np.ndarray,
) -> None:
    """Each block of nodes remembers its `farthest`, which holds until that node is reached."""
    for index in range(len(seeds)):
        seeds[index] = start
        for position in range(_relax(pointers, ends, lengths, work, start, distance)):
            owner[work[1, position]] = index
        best = -1.0
        for part in range(len(farthest)):
            if owner[farthest[part]] == index:
                stop = part * block + block
                for node in range(part * block, stop if stop < len(owner) else len(owner)):
                    if distance[node] > distance[farthest[part]]:
                        farthest[part] = node
            if distance[farthest[part]] > best:
                best, start = distance[farthest[part]], farthest[part]


@kernel
def _from_each(
    pointers: np.ndarray,
    ends: np.ndarray,
    lengths: np.ndarray,
    work: np.ndarray,
    sources: np.ndarray,
    distances: np.ndarray,
) -> None:
    for row in range(len(sources)):
        _relax(pointers, ends, lengths, work, sources[row], distances[row])
