"""The inner loops of M3C2: a plane's normal in a ball, and a surface's height in a cylinder."""

from typing import NamedTuple

import numpy as np

from homolog.geometry.compiled import helper, kernel
from homolog.geometry.neighbours import ROW, Tree, within
from homolog.geometry.normals import plane_through
from homolog.geometry.rays import box_span
from homolog.registration.compare.settings import SETTINGS

_MOST_TRIES = 8  # layers in a cylinder that are too sparse or too far to one side


class Cylinder(NamedTuple):
    """It has no ends. Of the surfaces that it meets, the one closest to its core point counts."""

    radius: float
    window: float  # a surface is the points within this of the first, along the axis
    max_distance: float  # a surface that begins within this of the core is cut off there
    fewest: int = SETTINGS.fewest_in_cylinder
    off_axis: float = SETTINGS.off_axis


class Layers(NamedTuple):
    """For each cylinder. Where it meets no surface, the count is 0 and the height NaN."""

    heights: np.ndarray  # the points' mean, from the core point along the axis
    variances: np.ndarray
    counts: np.ndarray
    rows: np.ndarray  # of the surface's first point
    ahead: np.ndarray  # to the closest point of any surface in front of the core, or infinite


def plane_normals(tree: Tree, rows: np.ndarray, radius: float, fewest: int = 6) -> np.ndarray:
    """Of the least-squares plane through the points around each of the tree's `rows`.

    Where a scan thins out, the ball grows until it has `fewest` points.
    """
    normals, found = np.empty((len(rows), 3)), np.empty(len(tree.points) + 1, ROW)
    _fit_planes(
        tree, rows, float(radius), min(fewest, len(tree.points)), found, np.empty(3), normals
    )
    return normals


def layers(
    tree: Tree,
    cores: np.ndarray,
    axes: np.ndarray,
    cylinder: Cylinder,
    used: np.ndarray | None = None,
) -> Layers:
    """The surface in each cylinder. Its points are flagged in `used`."""
    count, size = len(cores), len(tree.points) + 1
    heights, variances, ahead = np.full((3, count), [[np.nan], [0], [np.inf]])
    counts, rows = np.zeros((2, count), np.int64)
    found = Layers(heights, variances, counts, rows, ahead)
    axes = np.array(np.broadcast_to(axes, cores.shape), order="C")
    used = np.zeros(0, bool) if used is None else used
    _find_layers(tree, cores, axes, cylinder, np.empty(size, ROW), np.empty(size), used, found)
    return found


@kernel
def _fit_planes(
    tree: Tree,
    rows: np.ndarray,
    radius: float,
    fewest: int,
    found: np.ndarray,
    spreads: np.ndarray,
    normals: np.ndarray,
) -> None:
    points = tree.points
    for query, row in enumerate(rows):
        x, y, z = points[row, 0], points[row, 1], points[row, 2]
        count, reach = within(tree, x, y, z, radius, found), radius
        while count < fewest:
            reach *= 2
            count = within(tree, x, y, z, reach, found)
        plane_through(points, found[:count], x, y, z, spreads, normals[query])


@kernel
def _find_layers(
    tree: Tree,
    cores: np.ndarray,
    axes: np.ndarray,
    cylinder: Cylinder,
    rows: np.ndarray,
    heights: np.ndarray,
    used: np.ndarray,
    found: Layers,
) -> None:
    for core in range(len(cores)):
        count = _in_cylinder(tree, cores[core], axes[core], cylinder.radius, rows, heights)
        for height in heights[:count]:
            if cylinder.window < height < found.ahead[core]:
                found.ahead[core] = height
        for _ in range(_MOST_TRIES):
            if count < cylinder.fewest:
                break
            first = count - 1
            for place in range(count):
                first = place if abs(heights[place]) < abs(heights[first]) else first
            row = rows[first]
            rest, mean, variance, aside = _take_layer(
                tree.points, cores[core], cylinder, heights[first], rows[:count], heights
            )
            if count - rest >= cylinder.fewest and aside <= cylinder.off_axis * cylinder.radius:
                found.heights[core], found.variances[core] = mean, variance
                found.counts[core], found.rows[core] = count - rest, row
                for other in rows[rest : count if len(used) else rest]:
                    used[other] = True
                break
            count = rest


@helper
def _take_layer(
    points: np.ndarray,
    core: np.ndarray,
    cylinder: Cylinder,
    seed: float,
    rows: np.ndarray,
    heights: np.ndarray,
) -> tuple[int, float, float, float]:
    """Move the rows around the height `seed` to the end.

    Returns how many others remain, and the layer's height, variance and distance from the axis.
    """
    low, high = seed - cylinder.window, seed + cylinder.window
    if abs(seed) <= cylinder.max_distance:
        low, high = max(low, -cylinder.max_distance), min(high, cylinder.max_distance)
    rest, x, y, z, total, squares = len(rows), 0.0, 0.0, 0.0, 0.0, 0.0
    for place in range(len(rows) - 1, -1, -1):
        height, row = heights[place], rows[place]
        if low <= height <= high:
            rest -= 1
            rows[place], heights[place] = rows[rest], heights[rest]
            rows[rest] = row
            x += points[row, 0] - core[0]
            y += points[row, 1] - core[1]
            z += points[row, 2] - core[2]
            total += height - seed
            squares += (height - seed) ** 2
    size = len(rows) - rest
    mean, variance = seed + total / size, max(squares - total**2 / size, 0.0) / max(size - 1, 1)
    return rest, mean, variance, np.sqrt(max((x * x + y * y + z * z) / size**2 - mean * mean, 0.0))


@helper
def _in_cylinder(
    tree: Tree,
    core: np.ndarray,
    axis: np.ndarray,
    radius: float,
    rows: np.ndarray,
    heights: np.ndarray,
) -> int:
    """Write the rows within `radius` of a line, and their places along it; count them."""
    points, _, boxes, links = tree
    x, y, z, nx, ny, nz = core[0], core[1], core[2], axis[0], axis[1], axis[2]
    ix, iy, iz = 1 / (nx + 1e-30), 1 / (ny + 1e-30), 1 / (nz + 1e-30)
    node, count = np.int64(0), 0
    while node < len(links):
        enter, leave = box_span(boxes, node, x, y, z, ix, iy, iz, radius)
        if enter > leave:
            node = links[node, 2]
            continue
        if links[node, 2] == node + 1:
            for row in range(links[node, 0], links[node, 1]):
                dx, dy, dz = points[row, 0] - x, points[row, 1] - y, points[row, 2] - z
                height = dx * nx + dy * ny + dz * nz
                rows[count], heights[count] = row, height
                count += dx * dx + dy * dy + dz * dz - height * height <= radius * radius
        node += 1
    return count
