"""Poses in a map from the directions that its walls and floors face, with no descriptors.

A merged map is thicker and rougher than one scan, so their descriptors may not match. Two main
directions of each fix a rotation, and the samples then vote for a translation.
"""

from itertools import permutations, product

import numpy as np

from homolog.geometry.compiled import kernel
from homolog.geometry.rigid import as_matrix, closest_rotation
from homolog.registration.reduction import Cloud

_SAME, _OTHER = np.cos(np.radians([12.0, 35.0]))  # between normals, and between main directions
_ALIKE = 0.85  # the cosine between the normals of two samples that vote together
_ANGLE_SLACK = np.radians(12.0)
_MAP_DIRECTIONS = 4
_VOTERS = 100
_CELL = 2.0  # voxels: about what ICP mends
_SLOTS = 1 << 20
_PEAKS = 40  # for each rotation


def wall_poses(part: Cloud, whole: Cloud, count: int) -> np.ndarray:
    """Up to `count` poses of the part in the whole, the most supported first."""
    rows = part.shuffled[:_VOTERS]
    points, normals = part.points[rows], part.normals[rows]
    # A floor fits anywhere, so the rarer directions count more.
    weights = (np.abs(normals @ normals.T) > _ALIKE).mean(axis=1) ** -0.5
    theirs = np.ascontiguousarray(np.c_[whole.points / _CELL, whole.normals].T, np.float32)
    poses: list[np.ndarray] = [np.empty((0, 4, 4))]
    support: list[np.ndarray] = [np.empty(0)]
    for rotation in _rotations(_main_directions(part, 2), _main_directions(whole, _MAP_DIRECTIONS)):
        own = np.c_[points @ rotation.T / _CELL, normals @ rotation.T, weights].astype(np.float32)
        votes, last = np.zeros(_SLOTS, np.float32), np.full((_SLOTS, 2), -1, np.int32)
        _vote(own, theirs, votes, last)
        peaks = np.argpartition(-votes, _PEAKS)[:_PEAKS]
        peaks = peaks[votes[peaks] > 0]
        shifts = theirs[:3, last[peaks, 1]].T - own[last[peaks, 0], :3]
        poses.append(
            as_matrix(np.tile(rotation, (len(peaks), 1, 1)), _CELL * (np.floor(shifts) + 0.5))
        )
        support.append(votes[peaks])
    return np.concatenate(poses)[np.argsort(-np.concatenate(support), kind="stable")[:count]]


def _main_directions(cloud: Cloud, count: int) -> list[np.ndarray]:
    rows = cloud.shuffled[:2000]
    normals, weights = cloud.normals[rows], cloud.flatness[rows].clip(0)
    found: list[np.ndarray] = []
    while len(found) < count and len(normals):
        alike = np.abs(normals[:200] @ normals.T) > _SAME
        close = normals[alike[(alike @ weights).argmax()]]
        found.append(np.linalg.eigh(close.T @ close)[1][:, -1])
        others = np.abs(normals @ found[-1]) < _OTHER
        normals, weights = normals[others], weights[others]
    return found


def _rotations(own: list[np.ndarray], theirs: list[np.ndarray]) -> list[np.ndarray]:
    """That lay the part's two directions, with either sign, on two of the map's."""
    if len(own) < 2:
        return []
    start, angle = np.array([*own, np.cross(own[0], own[1])]), np.arccos(own[0] @ own[1])
    signed = (
        (first * a, second * b)
        for (first, second), a, b in product(permutations(theirs, 2), (1, -1), (1, -1))
    )
    ends = (pair for pair in signed if abs(np.arccos(pair[0] @ pair[1]) - angle) < _ANGLE_SLACK)
    return [closest_rotation(np.array([*end, np.cross(*end)]).T @ start) for end in ends]


@kernel
def _vote(own: np.ndarray, theirs: np.ndarray, votes: np.ndarray, last: np.ndarray) -> None:
    """Each sample votes once for a cell. `last` keeps the pair of samples that voted there last."""
    xs, ys, zs, us, vs, ws = theirs[0], theirs[1], theirs[2], theirs[3], theirs[4], theirs[5]
    for row in range(len(own)):
        x, y, z, u, v, w = (
            own[row, 0],
            own[row, 1],
            own[row, 2],
            own[row, 3],
            own[row, 4],
            own[row, 5],
        )
        for other in range(len(xs)):
            if abs(u * us[other] + v * vs[other] + w * ws[other]) < _ALIKE:
                continue
            # Near cells get near slots, which keeps the table in the cache.
            cell = np.int64(np.floor(xs[other] - x)) + 103 * np.int64(np.floor(ys[other] - y))
            slot = (cell + 10_501 * np.int64(np.floor(zs[other] - z))) & (_SLOTS - 1)
            if last[slot, 0] != row:
                votes[slot] += own[row, 6]
                last[slot, 0], last[slot, 1] = row, other
