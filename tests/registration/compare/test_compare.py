"""`compare` against a mesh. The scans are aligned unless a test is about that."""

import json

import machined_parts as made
import numpy as np
import pytest
from scipy.spatial import Delaunay

import homolog
from homolog.geometry.rigid import as_matrix, moved, rotation_about

BLOCK = made.box((0, 0, 0), (60, 40, 10))
MODEL = homolog.prepare(made.mesh_of(BLOCK))


def top(heights=lambda x, y: 0, noise=0.03, seed=0):
    """The block's upper face, on a grid of 0.5."""
    x, y = np.mgrid[0.25:60:0.5, 0.25:40:0.5].reshape(2, -1)
    return np.column_stack(
        [x, y, 10 + heights(x, y) + np.random.default_rng(seed).normal(0, noise, len(x))]
    )


def disc(x, y, middle, radius):
    return np.hypot(x - middle[0], y - middle[1]) < radius


def inspect(points, tolerance=0.15, model=MODEL, **options):
    return homolog.compare(points, model, tolerance=tolerance, aligned=True, **options)


def test_regions_have_their_place_depth_and_area_and_the_worst_comes_first():
    points = top(lambda x, y: 0.4 * disc(x, y, (15, 20), 5) - 0.9 * disc(x, y, (45, 10), 3))
    found = inspect(np.insert(points, 0, np.nan, axis=0), unit="mm")
    assert (found.verdict, found.passed) == ("good", False)
    assert "2 regions are outside ±0.15 mm" in found.reason
    expected = (((45, 10, 9.1), -0.9, 3), ((15, 20, 10.4), 0.4, 5))
    for region, (place, depth, radius) in zip(found.regions, expected, strict=True):
        assert region.position == pytest.approx(place, abs=0.5)
        assert region.depth == pytest.approx(depth, abs=0.06)
        assert region.area == pytest.approx(np.pi * radius**2, rel=0.2)
        assert region.volume == pytest.approx(np.pi * radius**2 * depth, rel=0.2)
        assert found.deviation[region.indices].mean() == pytest.approx(depth, abs=0.03)
    assert np.isnan(found.deviation[0]) and not found.on_part[0]
    assert found.within_tolerance == pytest.approx(1 - np.pi * 34 / 2400, abs=0.003)
    assert found.noise == pytest.approx(0.03, rel=0.1)
    assert found.coverage == pytest.approx(2400 / 6800, abs=0.015)
    figures = json.loads(json.dumps(found.to_dict(), allow_nan=False))["statistics"]
    assert figures["rms"] == pytest.approx(np.sqrt(np.nanmean(found.deviation**2)))
    assert figures["min"] < -0.9 < figures["p5"] < 0 < figures["p95"] < 0.4 < figures["max"]


@pytest.mark.parametrize(("offset", "noise"), [(0, 0.15), (0.13, 0.03), (0, 0)])
def test_noise_alone_fails_nothing(offset, noise):
    points = top(lambda x, y: offset, noise)
    points[::97, 2] += 0.8  # lone spikes
    found = inspect(points)
    assert found.passed is True
    assert found.within_tolerance < 0.995


def test_a_fault_is_found_in_noise_as_wide_as_the_tolerance_and_so_is_a_scratch():
    assert len(inspect(top(lambda x, y: 0.35 * disc(x, y, (30, 20), 6), 0.15)).regions) == 1
    scratch = inspect(top(lambda x, y: -0.5 * ((np.abs(y - 20.25) < 0.1) & (np.abs(x - 30) < 9))))
    assert [round(region.depth, 1) for region in scratch.regions] == [-0.5]


def test_the_tolerance_may_be_asymmetric_or_absent():
    points = top(lambda x, y: 0.3)
    passed = [
        inspect(points, band).passed for band in ((-0.05, 0.5), (-0.5, 0.05), (0.4, 0.9), None)
    ]
    assert passed == [True, False, False, None]


@pytest.mark.parametrize("height", [-4, 5])
def test_a_deep_fault_counts_in_full_unless_the_caller_sets_a_limit(height):
    points = top(lambda x, y: height * np.exp(-((x - 30) ** 2 + (y - 20) ** 2) / 70))
    found, cut = inspect(points), inspect(points, max_distance=1)
    assert found.on_part.all()
    assert found.regions[0].depth == pytest.approx(height, abs=0.1)
    assert np.array_equal(cut.on_part, np.abs(cut.deviation) <= 1)
    assert cut.passed is False


def test_what_lies_past_the_rim_of_an_open_reference_is_not_measured():
    square = (
        np.array([[0, 0, 10], [30, 0, 10], [30, 40, 10], [0, 40, 10.0]]),
        [[0, 1, 2], [0, 2, 3]],
    )
    points = top()
    found = inspect(points, model=square)
    assert found.passed is True
    assert np.array_equal(found.on_part, points[:, 0] < 30)


def test_an_inside_out_model_is_named_and_keeps_the_sign():
    vertices, faces = made.mesh_of(BLOCK)
    found = inspect(top(lambda x, y: 0.3), model=(vertices, faces[:, ::-1]))
    assert found.statistics["mean"] == pytest.approx(0.3, abs=0.01)
    assert "inside out" in found.notes[0]


def test_a_cad_mesh_as_the_scan_is_measured_within_its_faces():
    found = inspect(made.mesh_of(BLOCK), model=made.mesh_of(BLOCK - made.pin(30, 20, 8, 24, 9.5)))
    assert (found.passed, len(found.deviation)) == (False, 8)
    assert found.regions[0].area == pytest.approx(np.pi * 64, rel=0.2)


def test_the_figures_of_a_scanned_mesh_go_by_area():
    x, y = np.meshgrid(
        np.r_[0:6:0.2, 6:60.1:1.5], np.r_[0:40.1:1.6]
    )  # a tenth has half the vertices
    points = np.c_[x.ravel(), y.ravel(), 10 + 0.3 * (x.ravel() < 6)]
    faces = Delaunay(points[:, :2]).simplices
    points[:, 2] += np.random.default_rng(0).normal(0, 0.02, len(points))
    found = inspect((points, faces))
    assert found.within_tolerance == pytest.approx(0.9, abs=0.01)
    assert found.statistics["mean"] == pytest.approx(0.03, abs=0.005)
    assert found.statistics["p75"] < 0.05


def test_a_reference_with_no_area_is_refused():
    line = np.outer(np.arange(30.0), (1, 2, 3))
    for reference in (line, (line, [[0, 1, 2], [3, 4, 5]])):
        with pytest.raises(homolog.InputError, match="no area"):
            inspect(top(), model=reference)


def test_files_that_are_not_aligned_get_no_pass():
    found = inspect(top() + np.array([0, 0, 30]))
    assert (found.verdict, found.passed, found.regions) == ("failed", None, ())
    assert "aligned" in found.reason


STEPPED = made.mesh_of(BLOCK + made.box((0, 0, 0), (20, 40, 15)))
ON_STEP = STEPPED[0][:, 2] == 15
DATUMS = {
    "face": (10, 20, 15),
    "box": [(-1, -1, 14, 21, 41, 15)],
    "balls": [(10, 10, 15, 8), (10, 30, 15, 8)],
    "vertices": ON_STEP,
    "faces": ON_STEP[STEPPED[1]].all(axis=1),
    "mesh": (STEPPED[0], STEPPED[1][ON_STEP[STEPPED[1]].all(axis=1)]),
    "cloud": top(lambda x, y: 5, 0)[:3000],
}


@pytest.mark.parametrize("form", DATUMS)
def test_only_the_datum_decides_the_pose(form):
    points = top(lambda x, y: np.where(x < 20, 5, 0.4))
    tilt = as_matrix(rotation_about(np.array([0.004, -0.003, 0])), np.array([0, 0, -0.3]))
    found = inspect(moved(points, tilt), model=STEPPED, datums=DATUMS[form])
    assert found.deviation[points[:, 0] < 19].mean() == pytest.approx(0, abs=0.01)
    assert found.deviation[points[:, 0] > 22].mean() == pytest.approx(0.4, abs=0.02)
    assert (found.alignment, "3 of the 6" in found.notes[0]) == ("datums", True)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"tolerance": 0}, "tolerance"),
        ({"tolerance": (0.2, 0.1)}, "tolerance"),
        ({"tolerance": "tight"}, "tolerance"),
        ({"tolerance": float("nan")}, "tolerance"),
        ({"max_distance": 0.1}, "exceed the tolerance"),
        ({"max_distance": -1}, "max_distance"),
        ({"init": np.eye(4)}, "init"),
        ({"unit": 3}, "unit"),
        ({"radius": 1}, "is a mesh"),
        ({"core_points": top()[:9]}, "is a mesh"),
        ({"method": "nonsense"}, "method"),
        ({"seed": -1}, "seed"),
        ({"threads": 0}, "threads"),
        ({"min_coverage": 10}, "min_coverage"),
        ({"viewpoint": (0, 0)}, "viewpoint"),
        ({"ignore": (1, 2)}, "ignore: a place is"),
        ({"classes": [2.5]}, "class numbers"),
        ({"classes": 2}, "neither"),
        ({"datums": (1, 2)}, "a place is"),
        ({"datums": []}, "a place is"),
        ({"datums": (30, 20, 50)}, "lies 40 off"),
        ({"datums": (30, 20, 0)}, "only 0 points"),
        ({"datums": np.ones(5, bool)}, "mask has 5"),
    ],
)
def test_bad_options_are_refused(options, cause):
    with pytest.raises(homolog.InputError, match=cause):
        inspect(top()[::5], **options)
