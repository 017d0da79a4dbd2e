import numpy as np
import pytest

import homolog
from homolog.geometry.rigid import as_matrix, degrees_between, moved, rotation_about
from homolog.parallel import Runner

pytestmark = pytest.mark.slow


def worst_error(scene, views, poses, among):
    """The largest distance of a point from where it belongs, with the first scan as the frame."""
    into = scene.transforms[among[0]] @ np.linalg.inv(poses[among[0]])
    return max(
        np.abs(moved(views[k], scene.transforms[k]) - moved(views[k], into @ poses[k])).max()
        for k in among
    )


def tube(rng, start, ridge=0.0):
    turn, along = rng.uniform(0, 2 * np.pi, 9000), rng.uniform(start, start + 5, 9000)
    radius = 1 + ridge * np.cos(4 * turn) + rng.normal(0, 0.003, 9000)
    return np.column_stack([radius * np.cos(turn), radius * np.sin(turn), along])


def test_views_are_joined_and_strangers_are_named(views):
    clouds, poses = views
    rng = np.random.default_rng(0)
    scene = homolog.align([tube(rng, 0) / 5, *clouds, 1000 * clouds[0]], reference=3)
    assert scene.groups.tolist() == [1, 0, 0, 0, 0, 0, 0, 2]
    assert scene.verdict == "ambiguous"
    assert "scan 0 shares" in scene.reason
    assert "scan 7 is about" in scene.reason
    assert np.array_equal(scene.transforms[3], np.eye(4))
    assert worst_error(scene, [None, *clouds], [None, *poses], range(1, 7)) < 0.003
    assert 0.0002 < scene.rmse < 0.003
    merged = scene.merged()
    assert np.bincount(merged.properties["scan"]).tolist() == [0, *map(len, clouds)]


def test_a_cluster_gives_the_same_result_also_in_map_coordinates(views, tmp_path):
    from distributed import LocalCluster

    far = [cloud + np.array([4e5, 5e6, 100]) for cloud in views[0][:3]]
    one = homolog.align(far, threads=1)
    loopback = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "protocol": "tcp"}
    with LocalCluster(
        n_workers=1, threads_per_worker=2, processes=False, local_directory=tmp_path, **loopback
    ) as cluster:
        two = homolog.align(far, runner=Runner(threads=2, scheduler=cluster.scheduler_address))
    assert one.verdict == "good"
    assert np.array_equal(one.transforms, two.transforms)
    shifted = views[1] @ as_matrix(np.eye(3), np.array([-4e5, -5e6, -100]))
    assert worst_error(one, far, shifted, range(3)) < 0.004


def test_what_can_slide_is_not_joined():
    rng = np.random.default_rng(1)
    scene = homolog.align([tube(rng, start, 0.15) for start in (0, 2, 4)])
    assert sorted(scene.groups) == [0, 1, 2]
    assert scene.verdict != "good"


def test_starts_are_refined_in_their_frame_and_a_wrong_one_is_mended(views):
    clouds, poses = views
    site = as_matrix(rotation_about(np.array([0, 0.5, 0])), np.array([100.0, 0, 50]))
    nudge = as_matrix(rotation_about(np.array([0.02, 0.01, 0])), 0.01)
    starts = [site @ np.linalg.matrix_power(nudge, k % 2) @ pose for k, pose in enumerate(poses)]
    starts[2], starts[5] = site, None
    scene = homolog.align(clouds, init=starts)
    assert scene.verdict == "good"
    np.testing.assert_allclose(scene.transforms[0], starts[0], atol=1e-9)
    assert worst_error(scene, clouds, poses, range(6)) < 0.003
    assert [note.partition(":")[0] for note in scene.notes] == ["scan 2"]


def test_up_leaves_only_turns_about_it(views):
    turns = [as_matrix(rotation_about(np.array([0, k, 0.0])), k) for k in range(3)]
    level = [moved(views[0][k], turns[k] @ views[1][k]) for k in range(3)]
    scene = homolog.align(level, up="y")
    assert scene.verdict == "good"
    np.testing.assert_allclose(scene.transforms[:, :3, 1], [[0, 1, 0]] * 3, atol=1e-9)
    assert degrees_between(scene.transforms[2], np.linalg.inv(turns[2])) < 0.2


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"scans": []}, "at least two"),
        ({"scans": np.zeros((5, 3))}, "a list of shapes"),
        ({"init": [np.eye(4)]}, "each of the 2 scans"),
        ({"init": [np.eye(4), 2 * np.eye(4)]}, "scan 1: its start pose"),
        ({"reference": 2}, "from 0 to 1"),
        ({"up": "north"}, "up must be"),
        ({"method": "paper"}, "one pair"),
    ],
)
def test_bad_arguments_are_refused(options, cause):
    with pytest.raises(homolog.InputError, match=cause):
        homolog.align(**{"scans": [np.eye(3), np.eye(3)]} | options)
