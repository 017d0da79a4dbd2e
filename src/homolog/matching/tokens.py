"""What the matching network sees of a shape. Training and inference both build it here."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from homolog.geometry.compiled import kernel
from homolog.geometry.geodesics import close_paths, distances_within, farthest_cells

# Models record this. New inputs get new names and a new version, so that stored models still run.
INPUTS_VERSION = 1
SCALARS = 38
VECTORS = 13
SHARPNESS = 30.0  # turns the cosine of two descriptors into a log-probability
SLACK = 0.95  # the cosine under which a point would rather have no partner
ANCHORS = 4  # the tokens that a point reads its descriptor from

_UNIT_IN_SPACINGS = 10.0
_REACH_IN_RADII = 3.2  # paths are searched this far from a token, then chained
_FINE_WIDTHS = (0.06, 0.12)  # of the neighbourhoods among all points, in units
_COARSE_WIDTHS = (0.2, 0.4, 0.8, 10.0)  # and among tokens
_PATH_QUANTILES = np.array([0.02, 0.05, 0.1, 0.2, 0.35, 0.5, 0.7, 0.9, 1.0])
_CHORD_QUANTILES = np.array([0.02, 0.05, 0.15, 0.5, 1.0])


class Tokens(NamedTuple):
    """The network's inputs for one shape, with t tokens and q queried points.

    Lengths are in units of ten token spacings, about 0.55 of the root of the area.
    """

    scalars: np.ndarray  # (t, SCALARS), unchanged by any rotation
    vectors: np.ndarray  # (t, 3, VECTORS), which turn with the shape
    positions: np.ndarray  # (t, 3)
    geodesics: np.ndarray  # (t, t)
    anchors: np.ndarray  # (q, ANCHORS) each point's nearest tokens
    offsets: np.ndarray  # (q, ANCHORS, 4) from those tokens to the point: xyz and path length

    def mirrored(self) -> "Tokens":
        """The tokens of the shape's mirror image."""
        return self._replace(
            vectors=-self.vectors,
            positions=-self.positions,
            offsets=self.offsets * np.array([-1, -1, -1, 1], np.float32),
        )


class Sampling(NamedTuple):
    """Tokens, and how they sit on the shape."""

    tokens: Tokens
    seeds: np.ndarray  # (t,) the point at each token
    unit: float  # the tokens' unit of length, in the shape's


def tokenise(
    points: np.ndarray,
    graph: sparse.csr_array,
    count: int,
    start: int,
    queries: np.ndarray | None = None,
) -> Sampling:
    """`count` tokens spread from point `start` over a connected graph; `queries` default to all."""
    cells = farthest_cells(graph, count, start)
    # The longest edge must be in reach, or the chained paths could not cross it.
    limit = max(
        _REACH_IN_RADII * max(cells.radius, float(np.median(graph.data))),
        2.01 * cells.radius + 1.01 * float(graph.data.max()),
    )
    near = distances_within(graph, cells.seeds, limit)
    direct = near[:, cells.seeds]
    direct[direct >= np.float32(limit)] = 1e9
    geodesics = close_paths(direct)
    ordered = np.sort(geodesics, axis=1)
    # Spacing is that of `count` tokens on the same area, also if the shape has fewer points.
    unit = _UNIT_IN_SPACINGS * float(np.median(ordered[:, 1])) * (len(ordered) / count) ** 0.5

    points = ((points - points[cells.seeds].mean(0)) / unit).astype(np.float32)
    near /= np.float32(unit)
    geodesics /= np.float32(unit)
    reach = limit / unit * 0.999
    # A token sits at a local mean, which keeps noise and stray points out of its position.
    positions = points[cells.seeds] + _moments(near, points, cells.seeds, 0.035, reach)[0]
    scalars, vectors = _describe(near, points, cells.seeds, reach, positions, geodesics)
    chords = np.sort(np.sqrt(((positions.T[:, :, None] - positions.T[:, None]) ** 2).sum(0)), 1)
    profiles = [_quantiles(ordered / unit, _PATH_QUANTILES), _quantiles(chords, _CHORD_QUANTILES)]

    queries = np.arange(len(points)) if queries is None else queries
    anchors = np.zeros((len(queries), ANCHORS), np.int64)
    paths = np.full(anchors.shape, reach, np.float32)
    _nearest_tokens(near, queries.astype(np.int64), anchors, paths)
    anchors = np.where(paths < reach, anchors, anchors[:, :1])
    paths = np.where(paths < reach, paths, paths[:, :1])
    offsets = np.dstack([points[queries, None] - positions[anchors], paths])

    repeat = np.arange(count) % len(positions)
    tokens = Tokens(
        np.hstack([scalars, *profiles]).astype(np.float32)[repeat],
        vectors[repeat],
        positions[repeat],
        geodesics if len(positions) == count else geodesics[repeat][:, repeat],
        anchors,
        offsets,
    )
    return Sampling(tokens, cells.seeds[repeat], unit)


def _quantiles(ordered: np.ndarray, levels: np.ndarray) -> np.ndarray:
    """Logarithms of each row's quantiles, less what a flat disc would give."""
    columns = np.maximum(np.rint(levels * (ordered.shape[1] - 1)).astype(int), 1)
    return 3 * np.log((ordered[:, columns] + 0.01) / (1.3 * np.sqrt(levels)))


def _describe(
    near: np.ndarray,
    points: np.ndarray,
    seeds: np.ndarray,
    reach: float,
    positions: np.ndarray,
    geodesics: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """Where each token's neighbourhoods lie and how they spread, at six widths."""
    itself = np.arange(len(seeds), dtype=np.int32)
    levels = [(w, _moments(near, points, seeds, w, reach)) for w in _FINE_WIDTHS]
    levels += [(min(w, 1), _moments(geodesics, positions, itself, w, 1e8)) for w in _COARSE_WIDTHS]
    scalars, means, spreads = [], [], []
    for width, (mean, covariance) in levels:
        trace = np.trace(covariance, axis1=1, axis2=2) + 0.02 * width**2
        spread = covariance / trace[:, None, None]
        squared = spread @ spread
        second, third = (squared.trace(axis1=1, axis2=2), (squared * spread).sum((1, 2)))
        total = spread.trace(axis1=1, axis2=2)
        volume = (total**3 - 3 * total * second + 2 * third) / 6  # the determinant
        scalars += [
            np.log(trace / width**2),
            6 * (second - 0.5),
            3 * np.sqrt(27 * np.maximum(volume, 0)) - 1.5,
            4 * np.linalg.norm(mean, axis=1) / width - 1.5,
        ]
        means.append(2 * mean / width)
        spreads.append(spread)
    # A spread applied to a mean parts it into along and across the surface, with no need of a
    # normal's sign.
    mixes = [(0, 1), (0, 2), (0, 4), (1, 2), (1, 3), (2, 3), (2, 5)]
    turned = [2 * (spreads[of] @ means[by][..., None])[..., 0] for of, by in mixes]
    return np.stack(scalars, 1), np.stack(means + turned, 2).astype(np.float32)


def _moments(
    distances: np.ndarray, points: np.ndarray, centres: np.ndarray, width: float, reach: float
) -> tuple[np.ndarray, np.ndarray]:
    """Mean offset and covariance of the points within a bell of `width` of each centre."""
    sums = np.empty((len(centres), 10))
    _sum_moments(distances, points, centres, 2.5 * width, min(2.5 * width, reach), sums)
    sums /= sums[:, :1]
    mean, second = sums[:, 1:4], sums[:, [[4, 7, 8], [7, 5, 9], [8, 9, 6]]]
    return mean.astype(np.float32), (second - mean[:, :, None] * mean[:, None]).astype(np.float32)


@kernel
def _sum_moments(
    distances: np.ndarray,
    points: np.ndarray,
    centres: np.ndarray,
    radius: float,
    edge: float,
    sums: np.ndarray,
) -> None:
    for row in range(len(centres)):
        centre, out = points[centres[row]], sums[row]
        total = x = y = z = xx = yy = zz = xy = xz = yz = 0.0
        for column in range(len(points)):
            if distances[row, column] < edge:
                share = distances[row, column] / radius
                weight = 1 - share * share
                weight *= weight * weight
                a, b = points[column, 0] - centre[0], points[column, 1] - centre[1]
                c = points[column, 2] - centre[2]
                total, x, y, z = total + weight, x + weight * a, y + weight * b, z + weight * c
                xx, yy, zz = xx + weight * a * a, yy + weight * b * b, zz + weight * c * c
                xy, xz, yz = xy + weight * a * b, xz + weight * a * c, yz + weight * b * c
        out[0], out[1], out[2], out[3], out[4] = total, x, y, z, xx
        out[5], out[6], out[7], out[8], out[9] = yy, zz, xy, xz, yz


@kernel
def _nearest_tokens(
    near: np.ndarray, queries: np.ndarray, anchors: np.ndarray, paths: np.ndarray
) -> None:
    for token in range(len(near)):
        for row in range(len(queries)):
            path, place = near[token, queries[row]], ANCHORS - 1
            if path < paths[row, place]:
                while place and path < paths[row, place - 1]:
                    paths[row, place] = paths[row, place - 1]
                    anchors[row, place] = anchors[row, place - 1]
                    place -= 1
                paths[row, place], anchors[row, place] = path, token
