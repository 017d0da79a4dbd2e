"""Even out a cloud: by cells of a grid, or by a least distance between points."""

from typing import NamedTuple

import numpy as np

from homolog.geometry.compiled import kernel
from homolog.geometry.neighbours import Tree, build_tree, square_to, within

_PRIMES = np.array([0x9E3779B97F4A7C15, 0xC2B2AE3D27D4EB4F, 0xD6E8FEB86659FD93], np.uint64)
# Keeps round coordinates off the cells' walls, where rounding would decide their cell.
_OFFSET = 0.371


class Clusters(NamedTuple):
    tree: Tree  # of their means
    picks: np.ndarray  # for each, in the tree's order, the row that it grew from
    sizes: np.ndarray


def distinct_points(vertices: np.ndarray) -> tuple[Tree, np.ndarray, np.ndarray]:
    """A tree of the distinct points, the vertex that each of them is, and each vertex's point."""
    copies, rows = group(scrambled(vertices))
    are_distinct = len(rows) == len(vertices)
    tree, places = build_tree(vertices if are_distinct else vertices[rows]), np.empty_like(rows)
    places[tree.order] = rows if are_distinct else np.arange(len(rows))
    return (tree, tree.order, places) if are_distinct else (tree, rows[tree.order], places[copies])


def scrambled(columns: np.ndarray) -> np.ndarray:
    """A 64-bit hash of each row of three 64-bit values."""
    keys = np.empty(len(columns), np.uint64)
    _scramble(np.ascontiguousarray(columns).view(np.uint64), _PRIMES, keys)
    return keys


def cell_keys(points: np.ndarray, size: float) -> np.ndarray:
    """A hash of the cell that each point lies in. Sorting by it shuffles the cells repeatably."""
    return scrambled(np.floor(points / size + _OFFSET) + 0.0)


def group(keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Number equal keys by first appearance, in linear time: labels, and each label's first row."""
    table = np.full(1 << (2 * len(keys)).bit_length(), -1, np.int32)
    labels, firsts = np.empty((2, len(keys)), np.int64)
    return labels, firsts[: _group(keys, table, labels, firsts)]


def rows_by_label(rows: np.ndarray, labels: np.ndarray) -> list[np.ndarray]:
    """The rows of each label that occurs, by rising label. Negative labels are left out."""
    rows, labels = rows[labels >= 0], labels[labels >= 0]
    order = np.argsort(labels, kind="stable")
    return np.split(rows[order], np.flatnonzero(np.diff(labels[order])) + 1) if len(rows) else []


def group_means(points: np.ndarray, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The mean of each label's points, and how many they are."""
    counts = np.bincount(labels)
    sums = np.stack([np.bincount(labels, column) for column in points.T], axis=1)
    return sums / counts[:, None], counts


def voxel_means(points: np.ndarray, size: float) -> np.ndarray:
    return group_means(points, group(cell_keys(points, size))[0])[0]


def thin(tree: Tree, radius: float) -> tuple[np.ndarray, np.ndarray]:
    """Rows at least `radius` apart that leave no point uncovered, and each row's closest pick.

    Points are tried in the order in which they were given to the tree.
    """
    count = len(tree.points)
    turns, picks, owners = np.empty((3, count), np.int64)
    turns[tree.order] = np.arange(count)
    found = np.empty(count + 1, np.int64)
    picked = _thin(tree, float(radius), turns, picks, owners, np.full(count, np.inf), found)
    return picks[:picked], owners


def clustered(tree: Tree, radius: float) -> Clusters:
    picks, owners = thin(tree, radius)
    centres, sizes = group_means(tree.points, owners)
    means = build_tree(centres)
    return Clusters(means, picks[means.order], sizes[means.order])


@kernel
def _scramble(columns: np.ndarray, primes: np.ndarray, keys: np.ndarray) -> None:
    for row in range(len(keys)):
        key = primes[0]
        for axis in range(3):
            key ^= columns[row, axis]
            key = (key ^ (key >> np.uint64(32))) * primes[axis]
            key ^= key >> np.uint64(29)
        keys[row] = key


@kernel
def _group(keys: np.ndarray, table: np.ndarray, labels: np.ndarray, firsts: np.ndarray) -> int:
    count, mask = 0, len(table) - 1
    for row in range(len(keys)):
        slot = np.int64(keys[row] >> np.uint64(8)) & mask
        while table[slot] >= 0 and keys[firsts[table[slot]]] != keys[row]:
            slot = (slot + 1) & mask
        if table[slot] < 0:
            table[slot], firsts[count] = count, row
            count += 1
        labels[row] = table[slot]
    return count


@kernel
def _thin(
    tree: Tree,
    radius: float,
    turns: np.ndarray,
    picks: np.ndarray,
    owners: np.ndarray,
    squares: np.ndarray,
    found: np.ndarray,
) -> int:
    points, count = tree.points, 0
    for row in turns:
        if squares[row] < np.inf:
            continue
        x, y, z = points[row, 0], points[row, 1], points[row, 2]
        for place in range(within(tree, x, y, z, radius, found)):
            other = found[place]
            square = square_to(points, other, x, y, z)
            if square < squares[other]:
                squares[other], owners[other] = square, count
        picks[count] = row
        count += 1
    return count
