"""As-rigid-as-possible deformation of a graph (Sorkine and Alexa, 2007).

Each node has a similarity in place of a rotation, drawn towards its neighbours' (Levi and Gotsman,
2015). Arrays are float32 or float64, all like `rest`.
"""

import copy
from typing import NamedTuple

import numpy as np
from scipy import sparse

from homolog.geometry.compiled import kernel

_SWEEPS, _OVER_RELAXATION = 8, 1.5


class Deformation(NamedTuple):
    positions: np.ndarray  # (n, 3) where each node goes
    linear: np.ndarray  # (n, 3, 3) the rotation, times the scale, of its surroundings

    @staticmethod
    def affine(rest: np.ndarray, motion: np.ndarray) -> "Deformation":
        """One 4 x 4 motion for all nodes."""
        linear, shift = motion[:3, :3].astype(rest.dtype), motion[:3, 3].astype(rest.dtype)
        return Deformation(rest @ linear.T + shift, np.tile(linear, (len(rest), 1, 1)))

    @property
    def scales(self) -> np.ndarray:
        return np.sqrt(np.einsum("nij,nij->n", self.linear, self.linear) / 3) + 1e-9

    def rotate(self, vectors: np.ndarray) -> np.ndarray:
        """One vector at each node, turned as the node is."""
        return np.einsum("nij,nj->ni", self.linear, vectors) / self.scales[:, None]


class Springs(NamedTuple):
    """Any soft constraints: on each node the force `forces - matrices @ step`."""

    matrices: np.ndarray  # (n, 3, 3) symmetric
    forces: np.ndarray  # (n, 3) where the node is now

    @staticmethod
    def none(rest: np.ndarray) -> "Springs":
        return Springs(np.zeros((len(rest), 3, 3), rest.dtype), np.zeros_like(rest))

    @staticmethod
    def towards(
        steps: np.ndarray, weights: np.ndarray, planes: np.ndarray | None = None
    ) -> "Springs":
        """Point-to-point terms, in the unit of the edges' weights, that want these `steps`.

        `planes` adds point-to-plane terms: (n, 3) normals, times the root of their weights.
        """
        springs = Springs.none(steps)
        springs.pull(slice(None), weights, steps)
        if planes is not None:
            springs.matrices[:] += planes[:, :, None] * planes[:, None]
            springs.forces[:] += planes * np.vecdot(planes, steps)[:, None]
        return springs

    def pull(self, rows: np.ndarray | slice, weights: np.ndarray, steps: np.ndarray) -> None:
        """Add springs that want these distinct nodes to move by `steps`."""
        self.forces[rows] += weights[:, None] * steps
        for axis in range(3):
            self.matrices[rows, axis, axis] += weights


def fit_similarities(
    rest: np.ndarray,
    weights: sparse.csr_array,
    current: Deformation,
    smoothing: float | np.ndarray,
    scale: float = 1.0,
    scale_prior: float = 0.0,
) -> np.ndarray:
    """The local step: (n, 3, 3) similarities that best take each node's edges to their positions.

    A neighbour's similarity counts like three edges whose squared length is `smoothing`, one
    number or one a node. Each scale is drawn towards `scale` with the weight `scale_prior`,
    against 1 for its own, and is at most three times it.
    """
    linear = np.array(current.linear, rest.dtype, order="C")
    smoothing = np.full(len(rest), smoothing, rest.dtype)
    graph = weights.indptr, weights.indices, weights.data.astype(rest.dtype, copy=False), rest
    sizes = float(scale), float(scale_prior)
    _local_step(*graph, current.positions, smoothing, *sizes, np.empty((3, 3)), linear)
    return linear


def edge_targets(rest: np.ndarray, weights: sparse.csr_array, linear: np.ndarray) -> np.ndarray:
    """The global step's right-hand side: (n, 3) sums of w_ij (L_i + L_j) / 2 (p_i - p_j)."""
    return _robust_edges(rest, weights, Deformation(rest, linear), 1e15)[2]


def deform(
    rest: np.ndarray,
    weights: sparse.csr_array,
    start: Deformation,
    springs: Springs,
    *,
    rounds: int,
    tearing: float,
    smoothing: float,
    scale: float,
    scale_prior: float,
) -> tuple[Deformation, np.ndarray]:
    """The deformation after some global and local steps, and how far each edge is from rigid.

    An edge that is off by `tearing` holds half as firmly (a Cauchy loss), so parts that touched
    can come apart. Weights thus change each round, and the global step iterates without factors.
    """
    current = Deformation(start.positions.copy(), start.linear)
    terms = [np.ascontiguousarray(array, rest.dtype) for array in (*springs, start.positions)]
    blocks = np.empty((len(rest), 12), rest.dtype)
    held = copy.copy(weights)
    for _ in range(rounds):
        held.data, _, targets = _robust_edges(rest, weights, current, tearing)
        graph = held.indptr, held.indices, held.data
        _gauss_seidel(*graph, targets, *terms, blocks, current.positions)
        linear = fit_similarities(rest, held, current, smoothing, scale, scale_prior)
        current = Deformation(current.positions, linear)
    return current, _robust_edges(rest, weights, current, tearing)[1]


def solve_positions(
    rest: np.ndarray,
    weights: sparse.csr_array,
    current: Deformation,
    springs: Springs,
    iterations: int,
) -> np.ndarray:
    """The global step by conjugate gradients, which fine or uneven meshes need.

    Springs change every round, so a factorisation could not be kept.
    """
    positions = current.positions.copy()
    forces = springs.forces + edge_targets(rest, weights, current.linear)
    graph = weights.indptr, weights.indices, weights.data.astype(rest.dtype, copy=False)
    work = np.empty((len(rest), 12), rest.dtype), np.empty((3, *rest.shape), rest.dtype)
    _conjugate_gradients(*graph, springs.matrices, forces, iterations, *work, positions)
    return positions


def interpolate(
    rest: np.ndarray,
    graph: sparse.csr_array,
    deformation: Deformation,
    spacing: float,
    points: np.ndarray,
    owner: np.ndarray,
) -> np.ndarray:
    """Where the deformation takes points, each near its `owner` node (Sumner et al., 2007).

    `spacing` is the usual length of an edge. Neighbours that have torn away are left out.
    """
    moved = np.empty((len(points), 3), rest.dtype)
    queries = np.ascontiguousarray(points, rest.dtype), owner.astype(np.int32, copy=False)
    _blend(graph.indptr, graph.indices, rest, *deformation, float(spacing), *queries, moved)
    return moved


def _robust_edges(
    rest: np.ndarray, weights: sparse.csr_array, current: Deformation, tearing: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each edge's lowered weight and residual, and the global step's right-hand side."""
    held, residuals = weights.data.astype(rest.dtype), np.empty(weights.nnz, rest.dtype)
    targets = np.empty_like(rest)
    graph = weights.indptr, weights.indices, held, rest
    _weigh_edges(*graph, *current, float(tearing), residuals, targets)
    return held, residuals, targets


@kernel
def _weigh_edges(
    pointers: np.ndarray,
    ends: np.ndarray,
    weights: np.ndarray,
    rest: np.ndarray,
    positions: np.ndarray,
    linear: np.ndarray,
    tearing: float,
    residuals: np.ndarray,
    targets: np.ndarray,
) -> None:
    for i in range(len(rest)):
        sum_x = sum_y = sum_z = 0.0
        for edge in range(pointers[i], pointers[i + 1]):
            j = ends[edge]
            x = y = z = 0.0
            for axis in range(3):
                half = (rest[i, axis] - rest[j, axis]) / 2
                x += (linear[i, 0, axis] + linear[j, 0, axis]) * half
                y += (linear[i, 1, axis] + linear[j, 1, axis]) * half
                z += (linear[i, 2, axis] + linear[j, 2, axis]) * half
            a, b = positions[i, 0] - positions[j, 0] - x, positions[i, 1] - positions[j, 1] - y
            c = positions[i, 2] - positions[j, 2] - z
            square = a * a + b * b + c * c
            weight = weights[edge] / (1 + square / (tearing * tearing))
            weights[edge], residuals[edge] = weight, np.sqrt(square)
            sum_x, sum_y, sum_z = sum_x + weight * x, sum_y + weight * y, sum_z + weight * z
        targets[i, 0], targets[i, 1], targets[i, 2] = sum_x, sum_y, sum_z


@kernel
def _gauss_seidel(
    pointers: np.ndarray,
    ends: np.ndarray,
    weights: np.ndarray,
    targets: np.ndarray,
    matrices: np.ndarray,
    forces: np.ndarray,
    start: np.ndarray,
    blocks: np.ndarray,
    positions: np.ndarray,
) -> None:
    _fill_blocks(pointers, weights, matrices, blocks)
    for _ in range(_SWEEPS):
        for i in range(len(positions)):
            x, y = targets[i, 0] + forces[i, 0], targets[i, 1] + forces[i, 1]
            z = targets[i, 2] + forces[i, 2]
            for edge in range(pointers[i], pointers[i + 1]):
                j, weight = ends[edge], weights[edge]
                x += weight * (positions[j, 0] - start[i, 0])
                y += weight * (positions[j, 1] - start[i, 1])
                z += weight * (positions[j, 2] - start[i, 2])
            x, y, z = _times(blocks, i, 6, x, y, z)
            positions[i, 0] += _OVER_RELAXATION * (start[i, 0] + x - positions[i, 0])
            positions[i, 1] += _OVER_RELAXATION * (start[i, 1] + y - positions[i, 1])
            positions[i, 2] += _OVER_RELAXATION * (start[i, 2] + z - positions[i, 2])


@kernel
def _fill_blocks(
    pointers: np.ndarray, weights: np.ndarray, matrices: np.ndarray, blocks: np.ndarray
) -> None:
    """Each node's own symmetric block of the global step, then its inverse."""
    for i in range(len(blocks)):
        degree = 1e-9
        for edge in range(pointers[i], pointers[i + 1]):
            degree += weights[edge]
        a, b, c = matrices[i, 0, 0] + degree, matrices[i, 0, 1], matrices[i, 0, 2]
        d, e, f = matrices[i, 1, 1] + degree, matrices[i, 1, 2], matrices[i, 2, 2] + degree
        s = 1 / (a * (d * f - e * e) + b * (c * e - b * f) + c * (b * e - c * d))
        own = blocks[i]
        own[0], own[1], own[2], own[3], own[4], own[5] = a, b, c, d, e, f
        own[6], own[7], own[8] = s * (d * f - e * e), s * (c * e - b * f), s * (b * e - c * d)
        own[9], own[10], own[11] = s * (a * f - c * c), s * (b * c - a * e), s * (a * d - b * b)


@kernel
def _local_step(
    pointers: np.ndarray,
    ends: np.ndarray,
    weights: np.ndarray,
    rest: np.ndarray,
    positions: np.ndarray,
    smoothing: np.ndarray,
    scale: float,
    scale_prior: float,
    covariance: np.ndarray,
    linear: np.ndarray,
) -> None:
    for i in range(len(rest)):
        for row in range(3):
            covariance[row, 0] = covariance[row, 1] = covariance[row, 2] = 0.0
        total = 1e-30
        for edge in range(pointers[i], pointers[i + 1]):
            j, weight = ends[edge], weights[edge]
            x, y, z = rest[j, 0] - rest[i, 0], rest[j, 1] - rest[i, 1], rest[j, 2] - rest[i, 2]
            total += weight * (x * x + y * y + z * z + 3 * smoothing[i])
            for row in range(3):
                after, drawn = (
                    weight * (positions[j, row] - positions[i, row]),
                    weight * smoothing[i],
                )
                covariance[row, 0] += after * x + drawn * linear[j, row, 0]
                covariance[row, 1] += after * y + drawn * linear[j, row, 1]
                covariance[row, 2] += after * z + drawn * linear[j, row, 2]
        own = _to_rotation(covariance) / total
        size = ((own if own < 3 * scale else 3 * scale) + scale_prior * scale) / (1 + scale_prior)
        for row in range(3):
            for column in range(3):
                linear[i, row, column] = size * covariance[row, column]


@kernel
def _to_rotation(m: np.ndarray) -> float:
    """Replace the matrix by its closest rotation, and return the inner product of the two.

    Adding the cofactors draws the singular values together, also from a flat or mirrored start.
    """
    a, b, c = m[0, 0] + 1e-30, m[0, 1], m[0, 2]
    d, e, f = m[1, 0], m[1, 1] + 1e-30, m[1, 2]
    g, h, i = m[2, 0], m[2, 1], m[2, 2] + 1e-30
    for step in range(6):
        s = np.sqrt(3 / (a * a + b * b + c * c + d * d + e * e + f * f + g * g + h * h + i * i))
        a, b, c, d, e, f, g, h, i = a * s, b * s, c * s, d * s, e * s, f * s, g * s, h * s, i * s
        if step < 5:
            a, b, c, d, e, f, g, h, i = (
                a + e * i - f * h, b + f * g - d * i, c + d * h - e * g,
                d + c * h - b * i, e + a * i - c * g, f + b * g - a * h,
                g + b * f - c * e, h + c * d - a * f, i + a * e - b * d,
            )  # fmt: skip
    product = a * m[0, 0] + b * m[0, 1] + c * m[0, 2] + d * m[1, 0] + e * m[1, 1] + f * m[1, 2]
    product += g * m[2, 0] + h * m[2, 1] + i * m[2, 2]
    m[0, 0], m[0, 1], m[0, 2], m[1, 0], m[1, 1], m[1, 2] = a, b, c, d, e, f
    m[2, 0], m[2, 1], m[2, 2] = g, h, i
    return product


@kernel
def _blend(
    pointers: np.ndarray,
    ends: np.ndarray,
    rest: np.ndarray,
    positions: np.ndarray,
    linear: np.ndarray,
    spacing: float,
    points: np.ndarray,
    owner: np.ndarray,
    moved: np.ndarray,
) -> None:
    for point in range(len(points)):
        i = owner[point]
        a, b, c = linear[i, 0, 0], linear[i, 1, 0], linear[i, 2, 0]
        torn = 25 * (a * a + b * b + c * c) * spacing * spacing
        total = x = y = z = nearest = 0.0
        for edge in range(pointers[i] - 1, pointers[i + 1]):  # the owner first
            j = i if edge < pointers[i] else ends[edge]
            a, b = positions[j, 0] - positions[i, 0], positions[j, 1] - positions[i, 1]
            c = positions[j, 2] - positions[i, 2]
            if a * a + b * b + c * c > torn:
                continue
            a, b = points[point, 0] - rest[j, 0], points[point, 1] - rest[j, 1]
            c = points[point, 2] - rest[j, 2]
            square = (a * a + b * b + c * c) / (spacing * spacing)
            nearest = square if j == i else nearest
            # The bell is nearly zero beyond a cell's neighbours, so cells blend without a step.
            weight = np.exp(1.8 * (nearest - square) if nearest - square < 16 else 30.0)
            total += weight
            x += weight * (positions[j, 0] + linear[j, 0, 0] * a + linear[j, 0, 1] * b)
            y += weight * (positions[j, 1] + linear[j, 1, 0] * a + linear[j, 1, 1] * b)
            z += weight * (positions[j, 2] + linear[j, 2, 0] * a + linear[j, 2, 1] * b)
            c *= weight
            x, y, z = x + linear[j, 0, 2] * c, y + linear[j, 1, 2] * c, z + linear[j, 2, 2] * c
        moved[point, 0], moved[point, 1], moved[point, 2] = x / total, y / total, z / total


@kernel
def _conjugate_gradients(
    pointers: np.ndarray,
    ends: np.ndarray,
    weights: np.ndarray,
    matrices: np.ndarray,
    residual: np.ndarray,
    iterations: int,
    blocks: np.ndarray,
    work: np.ndarray,
    positions: np.ndarray,
) -> None:
    scaled, direction, response = work[0], work[1], work[2]
    _fill_blocks(pointers, weights, matrices, blocks)
    for i in range(len(positions)):
        for edge in range(pointers[i], pointers[i + 1]):
            for axis in range(3):
                residual[i, axis] += weights[edge] * (
                    positions[ends[edge], axis] - positions[i, axis]
                )
        direction[i, 0] = direction[i, 1] = direction[i, 2] = 0.0
    before = 1.0
    for _ in range(iterations):
        size = 0.0
        for i in range(len(positions)):
            x, y, z = residual[i, 0], residual[i, 1], residual[i, 2]
            a, b, c = _times(blocks, i, 6, x, y, z)
            scaled[i, 0], scaled[i, 1], scaled[i, 2] = a, b, c
            size += a * x + b * y + c * z
        if size < 1e-30:
            return
        for i in range(len(positions)):
            for axis in range(3):
                direction[i, axis] = scaled[i, axis] + size / before * direction[i, axis]
        curvature = 0.0
        for i in range(len(positions)):
            x, y, z = direction[i, 0], direction[i, 1], direction[i, 2]
            a, b, c = _times(blocks, i, 0, x, y, z)
            for edge in range(np.uint64(pointers[i]), np.uint64(pointers[i + 1])):
                j, weight = np.uint64(ends[edge]), weights[edge]
                a -= weight * direction[j, 0]
                b -= weight * direction[j, 1]
                c -= weight * direction[j, 2]
            response[i, 0], response[i, 1], response[i, 2] = a, b, c
            curvature += a * x + b * y + c * z
        length, before = size / curvature, size
        for i in range(len(positions)):
            for axis in range(3):
                positions[i, axis] += length * direction[i, axis]
                residual[i, axis] -= length * response[i, axis]


@kernel
def _times(
    blocks: np.ndarray, i: int, first: int, x: float, y: float, z: float
) -> tuple[float, float, float]:
    a, b, c = blocks[i, first], blocks[i, first + 1], blocks[i, first + 2]
    d, e, f = blocks[i, first + 3], blocks[i, first + 4], blocks[i, first + 5]
    return a * x + b * y + c * z, b * x + d * y + e * z, c * x + e * y + f * z
