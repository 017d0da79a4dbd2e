"""A mesh's symmetries, from the mesh alone."""

import machined_parts as made
import numpy as np
import pytest

from homolog.geometry.rigid import PoseDistance, as_matrix, random_rotation, rotation_about
from homolog.registration.cad.model import model_of
from homolog.registration.cad.symmetry import symmetries_of

DISC = made.pin(0, 0, 20, 48, 0, 5)


def symmetries(solid):
    vertices, faces = made.mesh_of(solid)
    return symmetries_of(model_of(vertices @ random_rotation(np.random.default_rng(0)), faces))


@pytest.mark.parametrize(
    ("solid", "steps", "axes"),
    [
        (made.box((0, 0, 0), (1, 2, 3)), 4, 0),
        (made.box((0, 0, 0), (2, 2, 2)), 24, 0),
        (made.box((0, 0, 0), (20, 30, 9)) - made.box((0, 0, 0), (1, 1, 1)), 1, 0),
        (made.pin(0, 0, 20, 6, 0, 5), 12, 0),
        (DISC, 2, 1),
        (DISC + made.pin(0, 0, 8, 48, 0, 15), 1, 1),
        (DISC - made.ring(5, 14, 2, 16), 10, 0),
    ],
    ids=["brick", "cube", "chipped", "nut", "disc", "knob", "flange"],
)
def test_every_symmetry_is_found_and_no_other(solid, steps, axes):
    found = symmetries(solid)
    assert (len(found.steps), len(found.axes)) == (steps, axes)


def test_poses_that_differ_by_a_turn_of_a_disc_are_one():
    found, points = symmetries(DISC), np.random.default_rng(0).random((50, 3))
    spun = as_matrix(rotation_about(np.outer([0, 1, 2.5], found.axes[0])))
    poses = np.r_[spun, found.steps[1] @ spun[1:2], as_matrix(np.eye(3)[None], 0.1)]
    assert found.distinct(poses, 0.01, PoseDistance.of(points)).tolist() == [0, 4]
