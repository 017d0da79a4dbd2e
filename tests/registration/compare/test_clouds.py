"""`compare` between two clouds."""

import numpy as np
import pytest

import homolog
from homolog.geometry.mesh import unit

ORIGIN = np.array([431_000, 6_120_000, 80])


def ground(seed, change=lambda x, y: 0):
    rng = np.random.default_rng(seed)
    x, y = rng.uniform(0, 50, (2, 12_000))
    z = 1.5 * np.sin(x / 6) + np.cos(y / 5) + change(x, y) + rng.normal(0, 0.02, len(x))
    return np.column_stack([x, y, z]) + ORIGIN


def heap(x, y):
    return 0.8 * np.exp(-((x - 35) ** 2 + (y - 30) ** 2) / 18)


BEFORE = homolog.prepare(ground(0))


def test_a_heap_is_the_only_change_beyond_the_level_of_detection():
    after = ground(1, heap)
    found = homolog.compare(after, BEFORE, aligned=True)
    (region,) = found.regions
    assert region.position[:2] - ORIGIN[:2] == pytest.approx((35, 30), abs=1)
    assert region.depth == pytest.approx(0.75, abs=0.06)
    assert region.volume == pytest.approx(0.8 * np.pi * 18, rel=0.15)
    still = found.on_part & (heap(*(after - ORIGIN)[:, :2].T) < 1e-3)
    assert 0.02 < found.significant[still].mean() < 0.08  # it is a 95% level
    assert (found.verdict, found.passed, found.coverage > 0.98) == ("good", None, True)
    doubted = homolog.compare(after, BEFORE, aligned=True, registration_error=0.1, tolerance=1)
    assert np.nanmedian(doubted.level_of_detection - found.level_of_detection) == pytest.approx(
        0.2, abs=0.01
    )
    assert doubted.passed is True


def test_stable_ground_aligns_two_surveys_of_which_most_has_moved():
    after = ground(1, lambda x, y: -0.3 * (x > 20))
    found = homolog.compare(
        after + np.array([0.1, -0.1, 0.25]),
        BEFORE,
        aligned=True,
        datums=np.r_[ORIGIN - 5, ORIGIN + np.array([18, 55, 5])],
    )
    x = after[:, 0] - ORIGIN[0]
    assert np.nanmean(found.deviation[x < 18]) == pytest.approx(0, abs=0.005)
    assert np.nanmean(found.deviation[x > 22]) == pytest.approx(-0.29, abs=0.02)


def test_classes_leave_out_vegetation_and_ground_beyond_the_reference_is_not_measured():
    points, bush = ground(1), np.arange(12_000) % 4 == 0
    points[bush, 2] += 0.4
    scan = homolog.Shape(points, properties={"classification": np.where(bush, 5, 2)})
    west = BEFORE.shape.vertices[BEFORE.shape.vertices[:, 0] < ORIGIN[0] + 30]
    found = homolog.compare(scan, west, aligned=True, classes=[2], tolerance=0.05)
    assert found.passed is True
    assert np.isnan(found.deviation[bush | (points[:, 0] > ORIGIN[0] + 32)]).all()
    assert "3,000 points of other" in found.notes[0] and "no classes" in found.notes[1]
    with pytest.raises(homolog.InputError, match="it has 2, 5"):
        homolog.compare(scan, west, aligned=True, classes=9)


def test_growth_is_positive_all_around_a_closed_cloud_unless_its_normals_say_otherwise():
    old, new = unit(np.random.default_rng(0).normal(size=(2, 3000, 3)))
    for normals, change in ((None, 0.05), (-old, -0.05)):
        found = homolog.compare(1.05 * new, homolog.Shape(old, normals=normals), aligned=True)
        assert found.deviation == pytest.approx(change, abs=0.01)
