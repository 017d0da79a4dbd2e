"""Robust, plane-aware iterative closest points, on many poses at once."""

from typing import NamedTuple

import numpy as np

from homolog.geometry.compiled import helper, kernel
from homolog.geometry.neighbours import Tree, closest
from homolog.geometry.rigid import as_matrix, rotation_about


class Probes(NamedTuple):
    """Points of one cloud, that look for their partners in the other."""

    points: np.ndarray
    normals: np.ndarray
    flatness: np.ndarray


class Weighting(NamedTuple):
    height: float  # pairs count less as their offset along the normal nears this
    reach: float  # and likewise as their distance nears this
    point_weight: float  # how much an offset along the surface counts; 1 is point to point


class Icp:
    """One direction of ICP. It remembers the partners, which makes the next search quick."""

    def __init__(self, probes: Probes, tree: Tree, poses: int, backward: bool = False) -> None:
        self.probes, self.tree, self.backward = probes, tree, backward
        self.partners = np.full((poses, len(probes.points)), -1)

    def equations(self, poses: np.ndarray, weighting: Weighting) -> np.ndarray:
        """(poses, 8, 8) weighted products of: turn (3), shift (3), growth, residual."""
        sums = np.zeros((len(poses), 8, 8))
        into = np.linalg.inv(poses) if self.backward else poses
        search = self.probes, self.tree, self.partners, self.backward
        _accumulate(*search, poses, into, weighting, np.empty(8), sums)
        return sums


def allowed_motions(
    scale: bool = False, axis: np.ndarray | None = None, planar: bool = False
) -> np.ndarray:
    """(k, 7) rows of turn, shift and growth.

    With an `axis` the only turn is about it, and if `planar` the only shifts are across it.
    """
    turns = np.eye(3) if axis is None else axis[None]
    shifts = np.linalg.svd(turns)[2][1:] if planar else np.eye(3)
    rows = [np.pad(turns, ((0, 0), (0, 4))), np.pad(shifts, ((0, 0), (3, 1)))]
    return np.vstack([*rows, np.eye(7)[7 - scale :]])


RIGID = allowed_motions()


def step(poses: np.ndarray, equations: np.ndarray, motions: np.ndarray = RIGID) -> np.ndarray:
    """One Gauss-Newton step within `motions`. What the points do not fix is left alone."""
    system = motions @ equations[:, :7, :7] @ motions.T
    damping = (1e-7 * np.einsum("pii->p", system)[:, None, None] + 1e-9) * np.eye(len(motions))
    change = -np.linalg.solve(system + damping, motions @ equations[:, :7, 7:])[..., 0] @ motions
    linear = rotation_about(change[:, :3]) * np.exp(change[:, 6].clip(-0.1, 0.1))[:, None, None]
    return as_matrix(linear, change[:, 3:6]) @ poses


@helper
def carried(pose: np.ndarray, vector: np.ndarray, weight: float) -> tuple[float, float, float]:
    """`weight` is 1 for a point and 0 for a direction."""
    x, y, z = vector[0], vector[1], vector[2]
    return (
        pose[0, 0] * x + pose[0, 1] * y + pose[0, 2] * z + pose[0, 3] * weight,
        pose[1, 0] * x + pose[1, 1] * y + pose[1, 2] * z + pose[1, 3] * weight,
        pose[2, 0] * x + pose[2, 1] * y + pose[2, 2] * z + pose[2, 3] * weight,
    )


@kernel
def _accumulate(
    probes: Probes,
    tree: Tree,
    partners: np.ndarray,
    backward: bool,
    poses: np.ndarray,
    into: np.ndarray,
    weighting: Weighting,
    row: np.ndarray,
    sums: np.ndarray,
) -> None:
    for number in range(len(poses)):
        pose, total = poses[number], sums[number]
        for probe in range(len(probes.points)):
            x, y, z = carried(into[number], probes.points[probe], 1.0)
            partner, square = closest(tree, x, y, z, weighting.reach, partners[number, probe])
            partners[number, probe] = partner
            if partner < 0:
                continue
            normal, fixed = probes.normals[probe], tree.points[partner]
            if backward:
                x, y, z = carried(pose, fixed, 1.0)
                nx, ny, nz, fixed = normal[0], normal[1], normal[2], probes.points[probe]
            else:
                nx, ny, nz = carried(pose, normal, 0.0)
            dx, dy, dz = x - fixed[0], y - fixed[1], z - fixed[2]
            height = (nx * dx + ny * dy + nz * dz) / weighting.height
            weight = ((1 - square / weighting.reach**2) / (1 + height * height)) ** 2
            flatness = probes.flatness[probe]
            loose = weight * weighting.point_weight * (2 - flatness)
            for axis in range(4 if weighting.point_weight > 0 else 1):
                share = weight * flatness * (1 - weighting.point_weight)
                if axis:
                    nx, ny, nz, share = (
                        1.0 * (axis == 1),
                        1.0 * (axis == 2),
                        1.0 * (axis == 3),
                        loose,
                    )
                row[0], row[1], row[2] = y * nz - z * ny, z * nx - x * nz, x * ny - y * nx
                row[3], row[4], row[5] = nx, ny, nz
                row[6], row[7] = x * nx + y * ny + z * nz, dx * nx + dy * ny + dz * nz
                for first in range(8):
                    value = share * row[first]
                    for second in range(8):
                        total[first, second] += value * row[second]


_FREE = 0.004  # a motion is free if less of its square carries the surface off itself


def free_motions(
    points: np.ndarray,
    own: np.ndarray,
    theirs: np.ndarray,
    weights: np.ndarray,
    among: np.ndarray,
    leeway: float = 1.0,
) -> np.ndarray:
    """(k, 6) turns and shifts, `among` those of `icp.allowed_motions`.

    Noise tilts each cloud's normals on its own, so it cancels in products of `own` and `theirs`.
    A `leeway` under 1 leaves out the motions that a little detail holds.
    """
    cosines = np.vecdot(own, theirs)
    weights = weights * (np.abs(cosines) > 0.7) + 1e-9
    weights /= weights.sum()
    centre = weights @ points
    points = points - centre
    first, second = (np.hstack([np.cross(points, n), n]) for n in (own, theirs))
    held = (first * (weights * np.sign(cosines))[:, None]).T @ second
    spread = (points * weights[:, None]).T @ points
    travelled = np.eye(6)
    travelled[:3, :3] = (np.trace(spread) + 1e-6) * np.eye(3) - spread
    among = among[among[:, 6] == 0, :6]
    whiten = np.linalg.solve(np.linalg.cholesky(among @ travelled @ among.T), among)
    shares, motions = np.linalg.eigh(whiten @ (held + held.T) @ whiten.T / 2)
    noise = weights @ (1 - np.minimum(cosines**2, 1))
    free = motions[:, shares < leeway * (_FREE + 0.05 * noise)].T @ whiten
    free[:, 3:] -= np.cross(free[:, :3], centre)
    return free
