"""A slight overlap that holds both sides of a thin wall."""

import numpy as np
import pytest

import homolog
from homolog.geometry.rigid import moved


def ground_and_wall(rng, start, end, wall):
    x, y = rng.uniform((start, 0), (end, 30), (30_000, 2)).T
    ground = np.c_[x, y, 2 * np.sin(x / 2) * np.cos(y / 3.1) + np.sin(y / 1.7 + x / 4)]
    points = np.r_[ground, rng.uniform((wall, 9, 3), (wall, 21, 7), (1500, 3))]
    return points + rng.normal(0, 0.01, points.shape)


@pytest.mark.parametrize("seed", range(2))
def test_the_front_of_a_thin_wall_is_not_laid_on_its_back(seed):
    rng = np.random.default_rng(seed)
    front, back = ground_and_wall(rng, -40, 3, 0.0), ground_and_wall(rng, -3, 40, 0.5)
    pose = homolog.register(front, back, init=np.eye(4), voxel=1.0)
    assert np.abs(moved(front, pose.transform) - front).max() < 0.1
