import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from rigid_samples import (
    assert_close,
    bracket,
    motion,
    room_pair,
    sampled,
    scanned,
    statue,
    statue_pair,
)

import homolog
from homolog.geometry.rigid import as_matrix, degrees_between, moved, rotation_about
from homolog.geometry.sampling import sample_faces
from homolog.learning.synthesis.objects import Stock, joined
from homolog.learning.synthesis.rooms import room
from homolog.learning.synthesis.streets import street, street_scans


@pytest.fixture(scope="module")
def plain():
    return homolog.register(*statue_pair()[:2])


def test_aligns_partial_clouds_at_any_rotation(plain):
    source, _, truth = statue_pair()
    assert_close(plain.transform, truth, source, 0.3, 0.002)
    assert (plain.verdict, plain.rivals, len(plain.free_directions)) == ("good", (), 0)
    assert plain.scale == 1
    assert 0.7 < plain.overlap < 0.9
    assert 0.001 < plain.rmse < 0.004  # each cloud has noise of 0.001


@pytest.mark.parametrize("method", ["learned", "classical"])
def test_each_method_aligns_scans_of_a_room(method):
    source, target, truth = room_pair(1)
    pose = homolog.register(source, target, method=method)
    assert_close(pose.transform, truth, source, 4, 0.02)  # each scan is warped by a degree or two


def test_aligns_lidar_sweeps():
    rng = np.random.default_rng(0)
    source, target = street_scans(street(Stock(None), rng), rng, 2)
    pose = homolog.register(source, moved(target, motion(1)))
    assert_close(pose.transform, motion(1), source, 0.2, 0.001)


@pytest.mark.parametrize("count", [30, 1000, 20_000])
def test_a_copy_is_aligned_exactly(count):
    points = sampled(statue(), count)
    pose = homolog.register(points, moved(points[::-1], motion(2)))
    np.testing.assert_allclose(pose.transform, motion(2), atol=1e-7)
    assert pose.overlap == 1


@pytest.mark.parametrize("unit", [1e-6, 1e3])
def test_the_unit_changes_nothing(plain, unit):
    source, target, _ = statue_pair()
    pose = homolog.register(source / unit, target / unit)
    np.testing.assert_allclose(pose.transform[:3] * (1, 1, 1, unit), plain.transform[:3], atol=1e-6)
    assert pose.verdict == plain.verdict
    assert pose.rmse * unit == pytest.approx(plain.rmse, rel=1e-4)


def test_map_coordinates_change_nothing(plain):
    source, target, _ = statue_pair()
    first, second = np.array([5e5, 4.2e6, 300]), np.array([6.1e5, 5.3e6, -20])
    pose = homolog.register(source + first, target + second)
    np.testing.assert_allclose(pose.apply(source + first) - second, plain.apply(source), atol=1e-5)


def test_every_run_gives_the_same_result(plain):
    source, target, _ = statue_pair()
    prepared = homolog.prepare(target)
    for threads in (1, 2, 5):
        again = homolog.register(source, prepared, threads=threads)
        assert again.to_dict() | {"stages": 0} == plain.to_dict() | {"stages": 0}


def test_calls_from_several_threads_share_prepared_shapes(plain):
    shapes = [homolog.prepare(each) for each in statue_pair()[:2]]
    with ThreadPoolExecutor(3) as pool:
        for pose in pool.map(lambda _: homolog.register(*shapes), range(3)):
            np.testing.assert_array_equal(pose.transform, plain.transform)


def test_the_result_names_its_stages_and_the_proposer_that_won(plain):
    names = [stage["name"] for stage in plain.to_dict()["stages"]]
    assert names[:4] == ["reduce", "describe", "propose descriptors", "refine descriptors"]
    assert (names[-2:], plain.proposer) == (["refine", "judge"], "descriptors")


def test_overlap_is_given_for_both_shapes():
    whole = sampled(statue(), 12_000)
    part = whole[whole[:, 1] > np.quantile(whole[:, 1], 0.6)]
    pose = homolog.register(part, whole)
    assert (pose.overlap, pose.target_overlap) == pytest.approx((1, 0.42), abs=0.05)


def test_map_coordinates_in_float32_get_a_warning():
    source, target, _ = statue_pair()
    rounded = (50 * target + (512_345, 5_412_345, 310)).astype(np.float32)
    pose = homolog.register(50 * source, rounded)
    assert "the target, its coordinates have lost their precision" in pose.notes[0]


def test_bad_rows_and_strays_do_no_harm():
    source, target, truth = statue_pair()
    rng = np.random.default_rng(0)

    def spoiled(points):
        low, high = points.min(axis=0), points.max(axis=0)
        strays = rng.uniform(2 * low - high, 2 * high - low, (len(points) // 10, 3))
        heap, lost = np.zeros((3 * len(points), 3)), np.full((500, 3), np.nan)
        return rng.permutation(np.vstack([points, points[:3000], strays, heap, lost, [[1e30] * 3]]))

    pose = homolog.register(spoiled(source), spoiled(target))
    assert_close(pose.transform, truth, source)
    assert pose.verdict == "good"


@pytest.mark.parametrize("counts", [(2000, 50_000), (20_000, 800)])
def test_densities_of_1_to_25(counts):
    source, target = (sampled(statue(), count, count) for count in counts)
    pose = homolog.register(source, moved(target, motion(3)))
    assert_close(pose.transform, motion(3), source)
    assert pose.verdict == "good"


@pytest.mark.slow
def test_a_coarse_mesh_aligns_to_a_scan_of_one_side():
    scan = scanned(bracket(), (2, 2, 2), bracket().vertices.mean(axis=0))
    pose = homolog.register(tuple(bracket()), moved(scan, motion(4)))
    assert_close(pose.transform, motion(4), scan, 0.2, 0.003)
    assert pose.verdict == "good"


def test_a_small_part_is_found_in_a_large_scan():
    walls = room(Stock(None), np.random.default_rng(2))
    part = statue().placed(0.6, np.array([0, 1.2, 0]))
    scan = scanned(joined([walls, part]), (1.1, 1.9, 1.1), np.array([0, 1.3, 0]), 1.0, 400)
    pose = homolog.register(tuple(part), moved(scan, motion(5)))
    assert_close(pose.transform, motion(5), part.vertices, 1, 0.02)


@pytest.mark.slow
def test_a_map_is_searched_widely_only_for_a_patch_that_leaves_doubt():
    rng = np.random.default_rng(2)
    walls, size = room(Stock(None), rng), 150_000
    whole, again = (sample_faces(*walls, size, rng) + rng.normal(0, 0.004, (size, 3)) for _ in "ab")
    whole = homolog.prepare(whole)
    for middle, doubtful in ((0, False), (8, True)):
        patch = again[np.linalg.norm(again - again[middle], axis=1).argsort()[:1500]]
        pose = homolog.register(moved(patch, motion(1)), whole)
        assert np.abs(pose.apply(moved(patch, motion(1))) - patch).max() < 0.02
        assert ("propose more places" in dict(pose.stages)) == doubtful


@pytest.mark.parametrize("factor", [0.001, 1.3])
def test_scale_fits_a_similarity(factor):
    source, target, truth = statue_pair()
    source = source[source[:, 2] < np.quantile(source[:, 2], 0.7)] / factor
    pose = homolog.register(source, target, scale=True)
    assert pose.scale == pytest.approx(factor, rel=0.004)
    assert_close(pose.transform, truth @ as_matrix(np.eye(3) * factor), source)
    assert pose.verdict == "good"


@pytest.mark.parametrize(
    ("factor", "words"),
    [(1000, "divided by 1000"), (1 / 25.4, "multiplied by 25.4"), (3, "divided by about 3;")],
)
def test_a_unit_mismatch_is_named(factor, words):
    source, target, _ = statue_pair()
    pose = homolog.register(source * factor, target)
    assert (pose.verdict, pose.scale) == ("failed", 1)
    assert words in pose.reason


def test_a_bare_corner_which_fits_at_any_size_is_not_blamed_on_units():
    def corner(count, size):
        rng = np.random.default_rng(count)
        points = rng.random((count, 3)) * size
        points[np.arange(count), rng.integers(3, size=count)] = 0
        return points + rng.normal(0, 0.002, points.shape)

    assert "differ" not in homolog.register(corner(3000, 1.2), corner(12_000, (3, 4, 2.5))).reason


def test_init_is_refined():
    source, target, truth = statue_pair()
    rough = truth @ as_matrix(rotation_about(np.array([0.15, -0.1, 0.1])), 0.03)
    pose = homolog.register(source, target, init=rough.round(3))
    assert_close(pose.transform, truth, source)
    assert (pose.verdict, pose.scale) == ("good", 1)


def test_a_wrong_init_is_not_replaced_by_a_search():
    source, target, truth = statue_pair()
    far = as_matrix(truth[:3, :3], truth[:3, 3] + 10)
    pose = homolog.register(source, target, init=far)
    np.testing.assert_allclose(pose.transform, far, atol=1e-9)
    assert (pose.verdict, pose.overlap, pose.to_dict()["rmse"]) == ("failed", 0, None)

    centre = source.mean(axis=0)
    over = truth @ as_matrix(np.diag([1.0, -1, -1]), 2 * centre * (0, 1, 1))
    pose = homolog.register(source, target, init=over)
    assert degrees_between(pose.transform, truth) > 90
    assert pose.verdict != "good"


def test_information_is_that_of_the_distances_along_the_normals():
    plane = np.random.default_rng(0).random((4000, 3)) * (2, 2, 0) + (10, 20, 0)
    information = homolog.register(plane, plane, init=np.eye(4)).information
    row = np.array([21, -11, 0, 0, 0, 1])  # (point x normal, normal) at the middle
    np.testing.assert_allclose(information[5] / information[5, 5], row, atol=0.1)


def test_apply_and_to_dict(plain):
    shape = homolog.Shape(np.eye(3), np.array([[0, 1, 2]]), np.eye(3, dtype=np.uint8), np.eye(3))
    result = plain.apply(shape)
    np.testing.assert_allclose(result.vertices, plain.apply(np.eye(3)))
    np.testing.assert_allclose(result.normals, plain.transform[:3, :3].T)
    assert result.faces is shape.faces
    assert result.colors is shape.colors
    assert json.loads(json.dumps(plain.to_dict()))["transform"] == plain.transform.tolist()


@pytest.mark.slow
def test_needs_no_torch_and_prints_nothing():
    code = (
        "import sys, numpy, homolog; p = numpy.random.default_rng(0).random((200, 3));"
        "homolog.register(p, p); assert 'torch' not in sys.modules"
    )
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert (done.returncode, done.stdout, done.stderr) == (0, "", "")
