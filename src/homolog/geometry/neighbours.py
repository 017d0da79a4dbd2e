"""A k-d tree that compiled loops can search, which scipy's cannot offer."""

from typing import NamedTuple

import numpy as np

from homolog.geometry.compiled import helper, kernel

LEAF = 16
# Without a sign, no index is tested for counting from the end. Cast a row before it shares a
# variable with -1, or numba makes that a float.
ROW = np.uint32
_DEEPEST = 96
_ROOT = np.int64(0)  # for a plain 0, numba would compile each helper a second time


class Tree(NamedTuple):
    """Nodes lie in depth-first order, so a search needs no stack: it steps on, or skips."""

    points: np.ndarray  # (n, 3), reordered so that each node's points are a slice
    order: np.ndarray  # (n,) the given index of each reordered point
    boxes: np.ndarray  # (nodes, 6) lowest corner, highest corner
    links: np.ndarray  # (nodes, 3) first point, end of points, the node after this subtree


def build_tree(points: np.ndarray) -> Tree:
    """Index points. Searches answer with rows of `tree.points`; `tree.order` maps them back."""
    points = np.array(points, np.float64, order="C")
    order = np.arange(len(points))
    boxes = np.empty((2 * len(points) + 1, 6))
    links = np.empty((len(boxes), 3), ROW)
    count = _split(points, order, boxes, links, np.empty((_DEEPEST + 1, 2), np.int64))
    return Tree(points, order, boxes[:count].copy(), links[:count].copy())


def nearest(tree: Tree, queries: np.ndarray, reach: float) -> tuple[np.ndarray, np.ndarray]:
    """For each query the closest row and its distance, or -1 and `reach` if none is closer."""
    if not len(tree.points):
        return np.full(len(queries), -1), np.full(len(queries), float(reach))
    rows, distances = np.empty(len(queries), np.int64), np.empty(len(queries))
    _nearest_all(tree, np.ascontiguousarray(queries, np.float64), float(reach), rows, distances)
    return rows, distances


def neighbour_distances(tree: Tree, queries: np.ndarray, count: int) -> np.ndarray:
    """For each query the rising distances to its `count` closest points."""
    return nearest_few(tree, queries, count)[1]


def nearest_few(tree: Tree, queries: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """For each query its `count` closest rows and their rising distances."""
    squares = np.full((len(queries), count), np.inf)
    rows = np.zeros(squares.shape, np.int64)
    _closest_few(tree, np.ascontiguousarray(queries, np.float64), rows, squares)
    return rows, np.sqrt(squares, out=squares)


def rows_within(tree: Tree, centre: np.ndarray, radius: float) -> np.ndarray:
    found = np.empty(len(tree.points) + 1, np.int64)
    return found[: _within(tree, np.array(centre, np.float64), float(radius), found)]


@kernel
def _within(tree: Tree, centre: np.ndarray, radius: float, found: np.ndarray) -> int:
    return within(tree, centre[0], centre[1], centre[2], radius, found)


@kernel
def _split(
    points: np.ndarray, order: np.ndarray, boxes: np.ndarray, links: np.ndarray, stack: np.ndarray
) -> int:
    stack[0, 0], stack[0, 1] = 0, len(points)
    depth, count = 1, 0
    while depth:
        depth -= 1
        start, stop = stack[depth, 0], stack[depth, 1]
        widest, width = 0, 0.0
        for axis in range(3):
            low, high = np.inf, -np.inf
            for row in range(start, stop):
                value = points[row, axis]
                low = value if value < low else low
                high = value if value > high else high
            boxes[count, axis], boxes[count, axis + 3] = low, high
            if high - low > width:
                widest, width = axis, high - low
        links[count, 0], links[count, 1], links[count, 2] = start, stop, count + 1
        if stop - start > LEAF and depth < _DEEPEST:
            cut, middle = boxes[count, widest] + width / 2, start
            for row in range(start, stop):  # swaps always, since a branch would be mispredicted
                below = points[row, widest] < cut
                for axis in range(3):
                    points[row, axis], points[middle, axis] = (
                        points[middle, axis],
                        points[row, axis],
                    )
                order[row], order[middle] = order[middle], order[row]
                middle += below
            if start < middle < stop:
                links[count, 2] = 0
                stack[depth, 0], stack[depth, 1] = middle, stop
                stack[depth + 1, 0], stack[depth + 1, 1] = start, middle
                depth += 2
        count += 1
    for node in range(count - 1, -1, -1):
        if links[node, 2] == 0:
            links[node, 2] = links[links[node + 1, 2], 2]
    return count


@helper
def box_gap(boxes: np.ndarray, node: int, x: float, y: float, z: float) -> float:
    """The squared distance to a node's box."""
    dx = max(max(boxes[node, 0] - x, x - boxes[node, 3]), 0.0)
    dy = max(max(boxes[node, 1] - y, y - boxes[node, 4]), 0.0)
    dz = max(max(boxes[node, 2] - z, z - boxes[node, 5]), 0.0)
    return dx * dx + dy * dy + dz * dz


@helper
def square_to(points: np.ndarray, row: int, x: float, y: float, z: float) -> float:
    dx, dy, dz = points[row, 0] - x, points[row, 1] - y, points[row, 2] - z
    return dx * dx + dy * dy + dz * dz


@helper
def within(tree: Tree, x: float, y: float, z: float, radius: float, found: np.ndarray) -> int:
    """Write the rows within `radius` to `found`, which is longer than the tree; count them."""
    points, _, boxes, links = tree
    node, count, limit = _ROOT, 0, radius * radius
    while node < len(links):
        if box_gap(boxes, node, x, y, z) >= limit:
            node = links[node, 2]
            continue
        if links[node, 2] == node + 1:
            for row in range(links[node, 0], links[node, 1]):
                found[count] = row
                count += square_to(points, row, x, y, z) < limit
        node += 1
    return count


@helper
def closest(tree: Tree, x: float, y: float, z: float, reach: float, hint: int) -> tuple[int, float]:
    """The closest row within `reach` (or -1) and its squared distance.

    `hint` is a row thought to be close, or -1. It saves time and never changes the distance.
    """
    points, _, boxes, links = tree
    best, limit = -1, reach * reach
    if hint >= 0:
        square = square_to(points, hint, x, y, z)
        if square < limit:
            best, limit = hint, square
    node = _ROOT
    while node < len(links):
        if box_gap(boxes, node, x, y, z) >= limit:
            node = links[node, 2]
            continue
        if links[node, 2] == node + 1:
            for row in range(links[node, 0], links[node, 1]):
                square = square_to(points, row, x, y, z)
                if square < limit:
                    best, limit = int(np.int64(row)), square  # numba keeps a row unsigned
        node += 1
    return best, limit


@kernel
def _nearest_all(
    tree: Tree, queries: np.ndarray, reach: float, rows: np.ndarray, distances: np.ndarray
) -> None:
    boxes, leaf, width = tree.boxes, _ROOT, -1.0
    for query in range(len(queries)):
        x, y, z = queries[query, 0], queries[query, 1], queries[query, 2]
        if box_gap(boxes, leaf, x, y, z) > width:  # a scan's next point is seldom far
            leaf = _node_near(tree, x, y, z, _ROOT)
            width = square_to(boxes, leaf, boxes[leaf, 3], boxes[leaf, 4], boxes[leaf, 5]) / 4
        row, square = closest(tree, x, y, z, reach, np.int64(tree.links[leaf, 0]))
        rows[query], distances[query] = row, np.sqrt(square)


@helper
def _node_near(tree: Tree, x: float, y: float, z: float, fewest: int) -> np.int64:
    """A leaf near a place, or a small node above it if the leaf has under `fewest` points."""
    _, _, boxes, links = tree
    node = _ROOT
    while links[node, 2] != node + 1:
        left, right = node + 1, links[node + 1, 2]
        near = left if box_gap(boxes, left, x, y, z) <= box_gap(boxes, right, x, y, z) else right
        if links[near, 1] - links[near, 0] < fewest <= links[node, 1] - links[node, 0] <= 8 * LEAF:
            break
        node = near
    return node


@kernel
def _closest_few(tree: Tree, queries: np.ndarray, rows: np.ndarray, squares: np.ndarray) -> None:
    points, _, boxes, links = tree
    last = squares.shape[1] - 1
    for query in range(len(queries)):
        x, y, z = queries[query, 0], queries[query, 1], queries[query, 2]
        home = _node_near(tree, x, y, z, last + 1)
        node = _ROOT - 1  # stands for the home node, searched first for a tight bound
        while node < len(links):
            if node >= 0 and (
                node == home or box_gap(boxes, node, x, y, z) >= squares[query, last]
            ):
                node = links[node, 2]
                continue
            leaf = home if node < 0 else node
            if node < 0 or links[leaf, 2] == leaf + 1:
                for row in range(links[leaf, 0], links[leaf, 1]):
                    square, place = square_to(points, row, x, y, z), last
                    if square < squares[query, last]:
                        while place > 0 and squares[query, place - 1] > square:
                            squares[query, place] = squares[query, place - 1]
                            rows[query, place] = rows[query, place - 1]
                            place -= 1
                        squares[query, place], rows[query, place] = square, row
            node += 1
