"""ICP from the model's samples that the sensor could see, to the scan.

Distances to planes leave a flat part free to slide. So a sample that the sensor saw through is
also drawn to its closest point, which lays the model's outline on the scan's.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from homolog.geometry.compiled import helper, kernel
from homolog.geometry.icp import Icp, carried
from homolog.geometry.neighbours import closest, square_to
from homolog.registration.locate.scene import Scene
from homolog.registration.locate.sight import seen_towards
from homolog.registration.locate.template import VIEWS, Samples

_FACING = 0.15  # the least cosine between a sample's normal and the way to the sensor
_ALIKE = 0.6  # and between the normals of partners
_OUTLINE_WEIGHT = 0.25  # of a sample that was seen through
_BLIND_WEIGHT = 0.03  # with no viewpoint, of each sample's offset along the surface
_DAMPING = 0.002  # of the pairs' weight: noise must not slide a pose that nothing holds
_THROUGH_COST = 1.5  # in samples that fit
_HIDDEN_COST = 0.15  # or a small model would do best by sinking into any surface


class Widths(NamedTuple):
    residual: float  # of the Geman-McClure weight, along the normal
    max_distance: float  # between partners


class ToScene:
    """A term for `Icp`. Its poses take the scene into the model's frame, where turns are small."""

    def __init__(self, samples: Samples, scene: Scene) -> None:
        self.samples, self.scene = samples, scene
        self.scores = np.zeros(0)  # of the last poses: about the share of the model that fits

    def __call__(self, poses: np.ndarray, widths: Widths) -> np.ndarray:
        sums, scores = np.zeros((len(poses), 8, 8)), np.zeros(len(poses))
        views = (poses[:, :3, 3] @ VIEWS.T).argmax(axis=1)
        both = poses, np.linalg.inv(poses)
        _add_pairs(self.samples, self.scene, *both, views, widths, np.zeros(8), sums, scores)
        self.scores = scores / len(self.samples.points)
        sums += np.triu(sums, 1).mT
        weights = np.einsum("pii->p", sums[:, 3:6, 3:6])[:, None, None]
        return sums + (_DAMPING * weights + 0.01) * np.diag([0.1, 0.1, 0.1, 1, 1, 1, 1, 0])


def fitted(
    samples: Samples, scene: Scene, poses: np.ndarray, schedule: Sequence[Widths]
) -> tuple[np.ndarray, np.ndarray]:
    """Poses of the model in the scene, refined, and a rough score of each."""
    term = ToScene(samples, scene)
    return np.linalg.inv(Icp(term, np.linalg.inv(poses)).run(schedule)), term.scores


@helper
def _add_row(
    point: tuple[float, float, float],
    normal: tuple[float, float, float],
    residual: float,
    weight: float,
    row: np.ndarray,
    total: np.ndarray,
) -> None:
    (x, y, z), (nx, ny, nz) = point, normal
    row[0], row[1], row[2] = y * nz - z * ny, z * nx - x * nz, x * ny - y * nx
    row[3], row[4], row[5], row[7] = nx, ny, nz, residual
    for first in range(6):
        value = weight * row[first]
        for second in range(first, 8):
            total[first, second] += value * row[second]


@kernel
def _add_pairs(
    samples: Samples,
    scene: Scene,
    poses: np.ndarray,
    into: np.ndarray,
    views: np.ndarray,
    widths: Widths,
    row: np.ndarray,
    sums: np.ndarray,
    scores: np.ndarray,
) -> None:
    """Fills the upper triangle of each pose's sums."""
    cells, sighted = scene.cells.points, scene.sight.rows.size > 0
    for number in range(len(poses)):
        for sample in range(len(samples.points)):
            if sighted and not samples.views[sample] >> views[number] & 1:
                continue
            point, normal = samples.points[sample], samples.normals[sample]
            x, y, z = carried(into[number], point, 1.0)
            nx, ny, nz = carried(into[number], normal, 0.0)
            partner, through, square = -1, False, np.inf
            if sighted:  # the partner lies on the same ray, which spares a search
                distance = np.sqrt(x * x + y * y + z * z)
                facing = -(x * nx + y * ny + z * nz) / distance
                partner = seen_towards(scene.sight, x, y, z)
                if facing < _FACING or partner < 0:
                    continue
                seen = cells[partner]
                behind = np.sqrt(seen[0] ** 2 + seen[1] ** 2 + seen[2] ** 2) - distance
                through = behind * facing > 2 * widths.residual
                scores[number] -= _THROUGH_COST * through
                scores[number] -= _HIDDEN_COST * (behind * facing < -widths.max_distance)
                square = square_to(cells, partner, x, y, z)
            if through or not sighted:
                partner, square = closest(scene.cells, x, y, z, widths.max_distance, partner)
            if partner < 0 or square >= widths.max_distance**2:
                continue
            owner = scene.owners[partner]
            theirs = scene.surface.normals[owner]
            cosine = nx * theirs[0] + ny * theirs[1] + nz * theirs[2]
            cosine = cosine if sighted else abs(cosine)
            found = carried(poses[number], cells[partner], 1.0)
            dx, dy, dz = found[0] - point[0], found[1] - point[1], found[2] - point[2]
            residual = dx * normal[0] + dy * normal[1] + dz * normal[2]
            weight = (1 - square / widths.max_distance**2) ** 2
            weight /= (1 + (residual / widths.residual) ** 2) ** 2
            if cosine > _ALIKE:
                _add_row(
                    found, (normal[0], normal[1], normal[2]), residual, weight, row, sums[number]
                )
                if not (through or scene.surface.background[owner]):
                    scores[number] += weight * cosine**2
            pull = _OUTLINE_WEIGHT * through if sighted else _BLIND_WEIGHT * (cosine > _ALIKE)
            if pull > 0 and square > scene.spacing**2 / 4:
                gap = np.sqrt(square)
                way = dx / gap, dy / gap, dz / gap
                pull /= (1 + (residual / widths.residual) ** 2) ** 2
                _add_row(found, way, gap - scene.spacing / 2, pull, row, sums[number])
