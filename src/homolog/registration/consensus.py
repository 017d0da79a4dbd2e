"""From matches, most of them false, to poses: second-order compatibility (Chen et al., SC2-PCR).

Two matches are compatible if one rigid motion could explain both: they span the same length, ask
for about the same rotation, and that rotation carries one's offset onto the other's.
"""

from typing import NamedTuple

import numpy as np

from homolog.geometry.compiled import helper, kernel
from homolog.geometry.rigid import as_matrix, closest_rotation

_KEPT = 96  # compatible matches kept for each
_LEVER = 2.0  # a match's rotation counts as much as points this far around it


class Correspondences(NamedTuple):
    source: np.ndarray  # (m, 3), in units of about the points' spacing
    target: np.ndarray  # (m, 3)
    rotations: np.ndarray | None  # (m, 3, 3) how each would turn the source, if that is known
    weights: np.ndarray  # (m,)


class Tolerances(NamedTuple):
    length: float  # between the spans of two compatible matches
    degrees: float  # between their rotations
    inlier: float  # the largest miss of a match that supports a pose


def consensus_poses(
    matches: Correspondences, seeds: int, within: Tolerances
) -> tuple[np.ndarray, np.ndarray]:
    """Up to `seeds` poses, each from another group of compatible matches, and their support."""
    count = len(matches.weights)
    turned = matches.rotations is not None
    rotations = np.zeros((count, 9)) if matches.rotations is None else matches.rotations
    columns = np.hstack([matches.source, matches.target, rotations.reshape(-1, 9)])
    table = np.ascontiguousarray(columns.T, np.float32)
    edges, degrees = np.empty((count, _KEPT), np.int32), np.zeros(count, np.int64)
    strengths, scratch = matches.weights.copy(), np.empty(count, np.float32)
    slack = within.length, within.degrees if turned else 180.0
    _link(table, matches.weights, *slack, scratch, edges, degrees, strengths)

    moments = np.zeros((seeds, 4, 4))
    order = np.argsort(-strengths * matches.weights**0.5, kind="stable")
    marks = np.zeros(count, np.int64)
    found = _grow(table, matches.weights, edges, degrees, order, marks, np.zeros(count), moments)
    poses = _solve(moments[:found])
    for _ in range(2):
        moments = np.zeros_like(poses)
        _gather_inliers(table, matches.weights, poses, within.inlier, turned, scratch, moments)
        poses = np.where(moments[:, 3:, 3:] > 0, _solve(moments), poses)
    return poses, moments[:, 3, 3]


def _solve(moments: np.ndarray) -> np.ndarray:
    """Kabsch's fit, from weighted sums of (target, 1) times (source, 1)."""
    means = moments / (moments[:, 3:, 3:] + 1e-12)
    end, start = means[:, :3, 3:], means[:, 3:, :3]
    rotations = closest_rotation(means[:, :3, :3] - end @ start)
    return as_matrix(rotations, (end - rotations @ start.mT)[..., 0])


@kernel
def _link(
    table: np.ndarray,
    weights: np.ndarray,
    length_slack: float,
    turn_slack: float,
    traces: np.ndarray,
    edges: np.ndarray,
    degrees: np.ndarray,
    strengths: np.ndarray,
) -> None:
    xs, ys, zs, us, vs, ws = table[0], table[1], table[2], table[3], table[4], table[5]
    least_trace = np.float32(1 + 2 * np.cos(np.radians(turn_slack)))
    for a in range(len(weights)):
        traces[:a] = 0
        for entry in range(6, 15):
            column, value = table[entry], table[entry, a]
            for b in range(a):
                traces[b] += column[b] * value
        for b in range(a):
            if traces[b] < least_trace:
                continue
            x, y, z = xs[b] - xs[a], ys[b] - ys[a], zs[b] - zs[a]
            u, v, w = us[b] - us[a], vs[b] - vs[a], ws[b] - ws[a]
            length = np.sqrt(x * x + y * y + z * z)
            if abs(length - np.sqrt(u * u + v * v + w * w)) > length_slack:
                continue
            miss = 0.0
            for axis, wanted in enumerate((u, v, w)):
                first = 6 + 3 * axis
                turned = (table[first, a] + table[first, b]) * x
                turned += (table[first + 1, a] + table[first + 1, b]) * y
                turned += (table[first + 2, a] + table[first + 2, b]) * z
                miss += (turned / 2 - wanted) ** 2
            if turn_slack < 180 and miss > (length_slack + 0.35 * length) ** 2:
                continue
            # Nearby matches see the same surface, so they tend to be wrong together.
            independence = min(length / 8, 1.0)
            for one, other in ((a, b), (b, a)):
                strengths[one] += independence * weights[other]
                slot = degrees[one]
                if slot >= _KEPT:  # replace at random, so that the list stays a fair sample
                    slot = (other * 2654435761 + one * 40503) // 128 % (slot + 1)
                if slot < _KEPT:
                    edges[one, slot] = other
                degrees[one] += 1


@helper
def _add(table: np.ndarray, match: int, weight: float, moments: np.ndarray) -> None:
    for row in range(3):
        end = weight * table[3 + row, match]
        for column in range(3):
            turn = weight * _LEVER**2 * table[6 + 3 * row + column, match]
            moments[row, column] += end * table[column, match] + turn
        moments[row, 3] += end
        moments[3, row] += weight * table[row, match]
    moments[3, 3] += weight


@kernel
def _grow(
    table: np.ndarray,
    weights: np.ndarray,
    edges: np.ndarray,
    degrees: np.ndarray,
    order: np.ndarray,
    marks: np.ndarray,
    used: np.ndarray,
    moments: np.ndarray,
) -> int:
    """Weigh the matches compatible with each seed by how many others they share with it."""
    found = 0
    for seed in order:
        if used[seed] >= 1:
            continue
        group = edges[seed, : min(degrees[seed], _KEPT)]
        for neighbour in group:
            marks[neighbour] = seed + 1
        most = 1.0
        for neighbour in group:
            shared = 0.5
            for other in edges[neighbour, : min(degrees[neighbour], _KEPT)]:
                shared += marks[other] == seed + 1
            most = max(most, shared)
            used[neighbour] += 0.5 + shared / len(group)
            _add(table, np.int64(neighbour), weights[neighbour] * shared**2, moments[found])
        _add(table, seed, weights[seed] * most**2, moments[found])
        found += 1
        if found == len(moments):
            break
    return found


@kernel
def _gather_inliers(
    table: np.ndarray,
    weights: np.ndarray,
    poses: np.ndarray,
    inlier: float,
    turned: bool,
    squares: np.ndarray,
    moments: np.ndarray,
) -> None:
    xs, ys, zs = table[0], table[1], table[2]
    for number in range(len(poses)):
        pose = poses[number]
        squares[:] = 0
        for axis in range(3):
            a, b = np.float32(pose[axis, 0]), np.float32(pose[axis, 1])
            c, shift, ends = np.float32(pose[axis, 2]), np.float32(pose[axis, 3]), table[3 + axis]
            for match in range(len(squares)):
                miss = a * xs[match] + b * ys[match] + c * zs[match] + shift - ends[match]
                squares[match] += miss * miss
        for match in range(len(squares)):
            if squares[match] < inlier**2:
                trace = 0.0
                for entry in range(9):
                    trace += pose[entry // 3, entry % 3] * table[6 + entry, match]
                if trace > 1.5 or not turned:
                    weight = weights[match] * (1 - squares[match] / inlier**2)
                    _add(table, match, weight, moments[number])
