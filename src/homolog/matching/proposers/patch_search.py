"""Find where a patch's relief recurs on a surface, by trying every place and turn."""

import numpy as np
from scipy import ndimage

from homolog.geometry.compiled import kernel
from homolog.geometry.normals import frames_around
from homolog.geometry.rigid import as_matrix, rotation_about

_TURNS = rotation_about(np.outer(np.arange(16) * np.pi / 8, [0, 0, 1]))
_MOST_CELLS = 60**3


class ReliefGrid:
    """A surface's nodes, and a grid that names the nearest one to any place around them."""

    def __init__(
        self, points: np.ndarray, normals: np.ndarray, relief: np.ndarray, spacing: float
    ) -> None:
        self.points, self.frames = points, frames_around(normals).astype(np.float32)
        self.step = max(
            0.6 * spacing, float(np.ptp(points, axis=0).prod() / _MOST_CELLS) ** (1 / 3)
        )
        self.reach = 1.5 * spacing / self.step
        places = (points - points.min(0)) / self.step + 3
        grid = np.full(places.max(0).astype(int) + 4, -1, np.int32)
        grid[tuple(places.astype(int).T)] = np.arange(len(places))
        self.grid = grid[tuple(ndimage.distance_transform_edt(grid < 0, None, False, True))]
        self.table = np.hstack([places, relief]).astype(np.float32)

    def best_poses(
        self,
        offsets: np.ndarray,
        relief: np.ndarray,
        normals: np.ndarray,
        sites: np.ndarray,
        count: int,
    ) -> np.ndarray:
        """The `count` rigid motions, each to another of the `sites`, with the best correlation.

        The patch is given as `offsets` from its centre, with one or more choices of its normal.
        """
        turns = (_TURNS[:, None] @ frames_around(normals)).reshape(-1, 3, 3)
        probes = np.dstack([offsets / self.step @ turns.mT, relief @ turns.mT]).astype(np.float32)
        scores = np.empty((len(sites), len(turns)), np.float32)
        _correlate(probes, sites, self.frames, self.table, self.grid, self.reach**-2, scores)
        best = np.argsort(-scores.max(1))[:count]
        linear = self.frames[sites[best]].mT @ turns[scores[best].argmax(1)]
        return as_matrix(linear, self.points[sites[best]])


@kernel
def _correlate(
    probes: np.ndarray,
    sites: np.ndarray,
    frames: np.ndarray,
    table: np.ndarray,
    grid: np.ndarray,
    sharpness: float,
    scores: np.ndarray,
) -> None:
    for site in range(len(sites)):
        f, centre = frames[sites[site]], table[sites[site]]
        for turn in range(len(probes)):
            product = ours = theirs = 1e-20
            for probe in range(probes.shape[1]):
                p = probes[turn, probe]
                x = centre[0] + p[0] * f[0, 0] + p[1] * f[1, 0] + p[2] * f[2, 0]
                y = centre[1] + p[0] * f[0, 1] + p[1] * f[1, 1] + p[2] * f[2, 1]
                z = centre[2] + p[0] * f[0, 2] + p[1] * f[1, 2] + p[2] * f[2, 2]
                ours += p[3] * p[3] + p[4] * p[4] + p[5] * p[5]
                if 0 <= x < grid.shape[0] and 0 <= y < grid.shape[1] and 0 <= z < grid.shape[2]:
                    t = table[grid[int(x), int(y), int(z)]]
                    x, y, z = x - t[0], y - t[1], z - t[2]
                    square = (x * x + y * y + z * z) * sharpness
                    dot = p[3] * (f[0, 0] * t[3] + f[0, 1] * t[4] + f[0, 2] * t[5])
                    dot += p[4] * (f[1, 0] * t[3] + f[1, 1] * t[4] + f[1, 2] * t[5])
                    dot += p[5] * (f[2, 0] * t[3] + f[2, 1] * t[4] + f[2, 2] * t[5])
                    product += dot / (1 + square * square)
                    theirs += t[3] * t[3] + t[4] * t[4] + t[5] * t[5]
            scores[site, turn] = product / np.sqrt(ours * theirs)
