"""The procedural things, and heads from a linear model."""

import numpy as np
import pytest
from scipy.spatial import ConvexHull

from homolog.geometry.mesh import wound_outward
from homolog.learning.synthesis import heads, things
from homolog.learning.synthesis.objects import box, joined
from homolog.learning.synthesis.relatives import relatives
from homolog.learning.synthesis.scanner import Camera, Sensor, depth_scan


@pytest.mark.parametrize("plan", things.PLANS)
def test_a_thing_is_closed_and_each_draw_differs(plan):
    rng = np.random.default_rng(0)
    (rig,) = relatives(plan, rng, 1, 0)
    first, second = rig.draw(rng), rig.draw(rng)
    assert len(wound_outward(first, rig.faces)[1]) == 0
    assert 0.001 < np.abs(first - second).mean() / np.ptp(first) < 0.2


def test_each_fault_of_a_depth_camera_shows():
    step = joined([box((-2, -2, 2), (4, 4, 1)), box((-0.3, -0.3, 1.92), (0.6, 0.6, 1))])
    camera = Camera(np.zeros(3), np.array([0, 0, 1.0]), 0.4, (80, 80))

    def scan(**faults):
        return depth_scan(step, camera, np.random.default_rng(0), Sensor(**faults))

    def between(points):
        return np.mean(np.abs(points[:, 2] - 1.96) < 0.03)

    assert between(scan(blur=2)) > 1.5 * between(scan())
    assert len(np.unique(scan(ripples=1, step=1)[:, 2].round(6))) < 20
    assert len(scan(baseline=1)) < len(scan()) - 40
    assert np.ptp(scan(warp=2)[:, 2]) > 0.09
    slab = box((-0.3, -0.3, 2), (0.6, 0.6, 0.1))
    ragged = depth_scan(slab, camera, np.random.default_rng(0), Sensor(jitter=2))
    assert np.abs(ragged[:, :2]).max() > 0.33


def ball_with_neck_and_mouth():
    points = np.random.default_rng(0).normal(size=(900, 3))
    points *= 110 / np.linalg.norm(points, axis=1, keepdims=True)
    faces = wound_outward(points, ConvexHull(points).simplices)[0]
    middles = points[faces].mean(1)
    faces = faces[(middles[:, 1] > -100) & (middles[:, 2] < 104)]
    used, faces = np.unique(faces, return_inverse=True)
    modes = np.zeros((8, len(used), 3), np.float32)
    nose = np.full(68, points[used, 2].argmax())
    return heads.HeadModel(points[used], faces.reshape(-1, 3), modes, modes, nose)


@pytest.mark.parametrize("bust", [False, True])
def test_a_head_gets_its_holes_covered_and_perhaps_shoulders(bust):
    model = ball_with_neck_and_mouth()
    rig = heads.head(model, np.random.default_rng(0), bust)
    rest = rig.builds[0]
    assert np.allclose(rest[: len(model.vertices)], model.vertices, atol=1e-3)
    assert (rest[:, 1].min() < -200) == bust
    rim = rest[wound_outward(rest, rig.faces)[1]]
    assert np.ptp(rim[rim[:, 2] > 90], axis=0).max() < 6  # of a mouth that was 70 wide
    shares = rig.extents.mean(1)
    assert shares.max() == 1 and shares.min() < 0.4
