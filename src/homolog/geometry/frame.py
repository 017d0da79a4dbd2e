"""The normalised frame: a shape about its own centre, in a length of its own."""

from typing import NamedTuple

import numpy as np

from homolog.geometry.rigid import as_matrix


class Frame(NamedTuple):
    """Working there makes a method blind to the file's unit, and keeps map coordinates exact."""

    centre: np.ndarray  # (3,) in the file's coordinates
    unit: float  # in the file's unit

    def local(self, points: np.ndarray) -> np.ndarray:
        return (points - self.centre) / self.unit

    def world(self, points: np.ndarray) -> np.ndarray:
        return points * self.unit + self.centre


def world_pose(pose: np.ndarray, source: Frame, target: Frame) -> np.ndarray:
    """A pose between two normalised frames, as one between the files' coordinates. Takes stacks."""
    linear = pose[..., :3, :3] * (target.unit / source.unit)
    return as_matrix(linear, target.world(pose[..., :3, 3]) - linear @ source.centre)


def local_pose(transform: np.ndarray, source: Frame, target: Frame) -> np.ndarray:
    """The inverse of `world_pose`."""
    linear = transform[..., :3, :3]
    shift = target.local(linear @ source.centre + transform[..., :3, 3])
    return as_matrix(linear * (source.unit / target.unit), shift)
