"""`compare` between two clouds."""

import numpy as np
import pytest
from scipy.spatial import Delaunay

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


def test_the_same_trees_sampled_twice_are_no_change():
    def wood(seed):
        rng = np.random.default_rng(seed)
        leaves = 4 * unit(rng.normal(size=(9, 350, 3))) * rng.random((9, 350, 1)) ** 0.2
        crowns = [(x, y, 9) for x in (10, 25, 40) for y in (10, 25, 40)] + ORIGIN
        return np.r_[ground(seed), (leaves + crowns[:, None]).reshape(-1, 3)]

    for seed in (1, 2, 3):
        assert not homolog.compare(wood(seed), wood(0), aligned=True).regions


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


def yard(seed, height=lambda x, y: 0, slope=0.0, count=15_000):
    rng = np.random.default_rng(seed)
    x, y = rng.uniform(-12, 12, (2, count))
    return np.c_[x, y, slope * x + height(x, y) + rng.normal(0, 0.01, count)]


EARTHWORKS = {
    "cone": (lambda x, y: (4.2 - 0.7 * np.hypot(x, y)).clip(0), 0, np.pi * 36 * 1.4),
    "cone on a slope": (lambda x, y: (3 - 0.5 * np.hypot(x, y)).clip(0), 0.5, np.pi * 36),
    "pit": (lambda x, y: -9.0 * ((np.abs(x) < 5) & (np.abs(y) < 3)), 0.1, -540),
    "whole slope": (lambda x, y: -0.3, 0.7, -0.3 * 576),
}


@pytest.mark.parametrize("name", EARTHWORKS)
def test_volumes_are_right_in_either_order_and_whatever_the_tolerance(name):
    height, slope, volume = EARTHWORKS[name]
    before, after = yard(0, slope=slope), yard(1, height, slope)
    forth = homolog.compare(after, before, aligned=True)
    back = homolog.compare(before, after, aligned=True, tolerance=0.2)
    assert (forth.net, back.net) == pytest.approx((volume, -volume), rel=0.03)
    assert (forth.cut, forth.fill) == pytest.approx((max(-volume, 0), max(volume, 0)), rel=0.03)
    assert 0 < forth.net.uncertainty < 0.05 * abs(volume)
    assert (back.passed, forth.to_dict()["fill"]) == (False, forth.fill)


def test_a_mesh_of_the_ground_serves_as_the_earlier_survey():
    height, _, volume = EARTHWORKS["cone"]
    x, y = np.mgrid[-13:13:0.25, -13:13:0.25].reshape(2, -1)
    design = np.c_[x, y, height(x, y)], Delaunay(np.c_[x, y]).simplices
    found = homolog.compare(yard(0), design, aligned=True)
    assert (found.cut, found.fill) == pytest.approx((volume, 0), rel=0.03)


def test_the_registration_error_adds_to_the_uncertainty_of_a_volume():
    found = homolog.compare(
        yard(1, lambda x, y: 0.3), yard(0), aligned=True, registration_error=0.02
    )
    assert found.fill.uncertainty == pytest.approx(1.96 * 0.02 * 576, rel=0.1)


def cliff(seed, push=0.0):
    """A step whose upper part overhangs, with its wall and its underside grown by `push`."""
    corners = np.array([(0, 0), (10, 0), (10, 3), (7, 3), (7, 5), (22, 5)], float)
    corners += push * np.array([(0, 0), (-1, 0), (-1, -1), (-1, -1), (-1, 0), (0, 0)])
    rng, ends = (
        np.random.default_rng(seed),
        np.r_[0, np.abs(np.diff(corners, axis=0)).sum(axis=1).cumsum()],
    )
    along, y = rng.uniform(0, (ends[-1], 10), (20_000, 2)).T
    x, z = (np.interp(along, ends, column) for column in corners.T)
    return np.c_[x, y, z] + rng.normal(0, 0.003, (len(y), 3)), along


def test_growth_is_positive_on_walls_and_under_overhangs():
    after, along = cliff(1, 0.05)
    found = homolog.compare(after, cliff(0)[0], aligned=True)
    change = found.deviation
    assert found.net == pytest.approx(0.05 * 8 * 10, rel=0.15)
    for middle in (11.5, 14.5, 17):
        assert np.nanmax(np.abs(change[np.abs(along - middle) < 0.3] - 0.05)) < 0.01


def test_a_viewpoint_says_which_side_of_a_lone_wall_is_out():
    before, after = yard(0, count=3000)[:, ::-1], yard(1, lambda x, y: 0.1, count=3000)[:, ::-1]
    for side in (1, -1):
        found = homolog.compare(after, before, aligned=True, viewpoint=(30 * side, 0, 0))
        assert found.statistics["mean"] == pytest.approx(0.1 * side, abs=0.005)


def test_what_stands_over_ground_that_both_surveys_show_is_extra_or_missing():
    bare, roof = yard(0), yard(2, lambda x, y: 4, count=400) * (0.15, 0.15, 1)
    covered = np.vstack([yard(1), roof])
    for pair, kind in (((covered, bare), "extra"), ((bare, covered), "missing")):
        found = homolog.compare(*pair, aligned=True, tolerance=0.1)
        assert ([each.kind for each in found.regions], found.passed, found.net) == ([kind], None, 0)
        marked = homolog.compare(
            *pair, aligned=True, tolerance=0.1, ignore=found.regions[0].box.ravel()
        )
        assert marked.passed is True


def test_max_distance_leaves_out_a_canopy_but_does_not_hide_a_pit():
    covered = np.vstack([yard(1), yard(2, lambda x, y: 4, count=400) * (0.15, 0.15, 1)])
    pit = yard(1, EARTHWORKS["pit"][0])
    found = [
        homolog.compare(each, yard(0), aligned=True, tolerance=0.1, max_distance=2)
        for each in (covered, pit)
    ]
    assert [each.passed for each in found] == [True, None]


def test_a_radius_wider_than_the_survey_is_refused():
    with pytest.raises(homolog.InputError, match="radius 500 is too wide"):
        homolog.compare(ground(1), BEFORE, aligned=True, radius=500)


def test_equal_settings_give_the_distances_of_py4dgeo(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)  # it writes a log
    py4dgeo = pytest.importorskip("py4dgeo")
    before, after = ground(0) - ORIGIN, ground(1, heap) - ORIGIN
    cores, epochs = before[::10], (py4dgeo.Epoch(before), py4dgeo.Epoch(after))
    theirs, errors = py4dgeo.M3C2(
        epochs=epochs, corepoints=cores, normal_radii=[2.5], cyl_radius=1.2, max_distance=3.0
    ).run()
    found = homolog.compare(
        after,
        before,
        aligned=True,
        core_points=cores,
        normal_radius=2.5,
        radius=1.2,
        max_distance=3,
    )
    on = found.on_part
    assert on.mean() > 0.98
    assert found.deviation[on] == pytest.approx(theirs[on], abs=1e-6)
    # Ours takes Student's t, where theirs takes 1.96.
    assert found.level_of_detection[on] == pytest.approx(1.08 * errors["lodetection"][on], rel=0.08)
    assert found.fill == pytest.approx(0.8 * np.pi * 18, rel=0.03)
