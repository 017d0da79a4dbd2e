"""Things heaped in a bin, or stood about on a table. Y is up, and a thing is about 1 across."""

from collections.abc import Sequence

import numpy as np

from homolog.geometry.rigid import as_matrix, principal_axes, random_rotation, rotation_about
from homolog.geometry.sampling import sample_faces
from homolog.learning.synthesis.objects import Mesh, box, heading, joined

_CELL = 0.07  # of the map of heights
_PROBES = 600


def dropped(
    things: Sequence[Mesh], width: float, rng: np.random.Generator, tumble: float
) -> np.ndarray:
    """(n, 4, 4) poses that lower each thing onto those before it, within a square of this width.

    `tumble` is the share that lands in any orientation, or tilted; the rest stands or lies.
    """
    heights, poses = np.zeros((int(width / _CELL) + 1,) * 2), []
    for thing in things:
        probes, trials = sample_faces(*thing, _PROBES, rng), []
        lying = principal_axes(probes)[2].T[[1, 0, 2]]
        lying[0] *= np.linalg.det(lying)
        rest = lying if rng.random() < 0.4 + 0.6 * tumble else np.eye(3)
        for _ in range(6):  # the lowest of a few places stands for rolling down
            rotation = heading(rng.uniform(0, 2 * np.pi)) @ rest
            if rng.random() < tumble:
                tilt = rotation_about(
                    rng.normal(0, 0.35, 3) + np.eye(3)[0] * np.pi * rng.integers(2)
                )
                rotation = random_rotation(rng) if rng.random() < 0.4 else tilt @ rotation
            turned = probes @ rotation.T
            low, extent = turned.min(axis=0), np.ptp(turned, axis=0)
            shift = rng.random(3) * (width - extent) - low
            cells = tuple(
                ((turned + shift)[:, ::2] / _CELL).astype(int).clip(0, len(heights) - 1).T
            )
            shift[1] = (heights[cells] - turned[:, 1]).max()
            trials.append((shift[1] + low[1], rotation, shift, cells, turned[:, 1] + shift[1]))
        _, rotation, shift, cells, tops = min(trials, key=lambda trial: trial[0])
        np.maximum.at(heights, cells, tops)
        poses.append(as_matrix(rotation, shift - (width / 2, 0, width / 2)))
    return np.reshape(poses, (-1, 4, 4))


def bin_walls(width: float, height: float, thickness: float) -> Mesh:
    outer, starts = width + 2 * thickness, (-width / 2 - thickness, width / 2)
    walls = [box((x, 0, starts[0]), (thickness, height, outer)) for x in starts]
    return joined(walls + [box((starts[0], 0, z), (outer, height, thickness)) for z in starts])
