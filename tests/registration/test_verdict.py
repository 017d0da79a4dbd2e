import numpy as np
import pytest
from rigid_samples import bracket, motion, room_pair, sampled, statue

import homolog
from homolog.geometry.rigid import degrees_between, moved
from homolog.learning.synthesis.objects import box


def two_scans(surface, noise=0.002, count=6000):
    rng = np.random.default_rng(0)
    first, second = (
        surface(*rng.random((2, count))) + rng.normal(0, noise, (count, 3)) for _ in "ab"
    )
    return moved(first, motion(0)), second


def plane(u, v):
    return np.column_stack([2 * u, v, 0 * u])


def tube(u, v):
    return np.column_stack([0.3 * np.cos(2 * np.pi * u), 0.3 * np.sin(2 * np.pi * u), 2 * v])


def ball(u, v):
    ring = np.sqrt(1 - (2 * v - 1) ** 2)
    return np.column_stack([ring * np.cos(2 * np.pi * u), ring * np.sin(2 * np.pi * u), 2 * v - 1])


@pytest.mark.slow
@pytest.mark.parametrize("noise", [0, 0.004])
@pytest.mark.parametrize(
    ("surface", "free"), [(plane, [2, 3, 4]), (tube, [2, 5]), (ball, [0, 1, 2])]
)
def test_a_sliding_surface_is_ambiguous_with_its_free_directions(surface, free, noise):
    pose = homolog.register(*two_scans(surface, noise))
    assert pose.verdict == "ambiguous"
    assert len(pose.free_directions) == len(free)
    assert np.abs(np.delete(pose.free_directions, free, axis=1)).max() < 0.1


def test_a_symmetric_part_is_ambiguous_with_its_rivals():
    brick = box((-0.5, -0.3, -0.15), (1, 0.6, 0.3))
    pose = homolog.register(moved(sampled(brick, 8000, 1), motion(1)), sampled(brick, 8000, 2))
    assert pose.verdict == "ambiguous"
    assert degrees_between(pose.transform, pose.rivals[0]) == pytest.approx(180, abs=2)
    corners = pose.rivals[0] @ motion(1)
    np.testing.assert_allclose(
        np.abs(moved(brick.vertices, corners)), np.abs(brick.vertices), atol=0.02
    )


@pytest.mark.slow
@pytest.mark.parametrize("method", ["auto", "classical"])
@pytest.mark.parametrize("count", [1000, 10_000])
def test_unrelated_shapes_are_not_good(method, count):
    pose = homolog.register(sampled(statue(3), count), sampled(statue(4), count), method=method)
    assert pose.verdict == "failed"


def test_different_rooms_are_not_good():
    assert homolog.register(room_pair(1)[0], room_pair(2)[0]).verdict != "good"


@pytest.mark.parametrize("count", [1000, 10_000])
@pytest.mark.parametrize("shape", [statue, bracket])
def test_a_mirror_image_is_not_good(shape, count):
    mirrored = sampled(shape(), count, 1) * (-1, 1, 1)
    assert homolog.register(moved(mirrored, motion(2)), sampled(shape(), count)).verdict != "good"


def test_a_nearly_symmetric_mirror_image_is_named():
    half = sampled(statue(), 6000)
    half = half[half[:, 0] > 0]
    handle = sampled(box((0.1, 0.3, 0.1), (0.5, 0.12, 0.12)), 600)
    whole = np.vstack([half, half * (-1, 1, 1), handle])
    pose = homolog.register(moved(whole * (-1, 1, 1), motion(3)), whole)
    assert pose.verdict == "failed"
    assert "mirror image" in pose.reason
