"""What a caller can add to the geometry: a start, landmarks, a vertical, a choice, colour."""

import json
from functools import cache

import numpy as np
import pytest
from rigid_samples import assert_close, motion, sampled, statue, statue_pair

import homolog
from homolog.cli import main
from homolog.geometry.rigid import as_matrix, degrees_between, moved, rotation_about
from homolog.learning.synthesis.objects import box, joined, waves

BRICK = box((-0.5, -0.3, -0.15), (1, 0.6, 0.3))
HALF_TURNS = [as_matrix(rotation_about(np.pi * axis)) for axis in (np.zeros(3), *np.eye(3))]
CORNERS = np.array([(0, 0, 0), (7, 0, 0), (7, 2, 0), (3, 2, 0), (3, 5, 0), (0, 5, 0), (0, 0, 0)])


@cache
def bricks():
    """Four poses fit equally; `motion(1)` is one."""
    source, target = sampled(BRICK, 6000, 1), moved(sampled(BRICK, 6000, 2), motion(1))
    return homolog.prepare(source), homolog.prepare(target)


def about_z(degrees, shift=0.0):
    return as_matrix(rotation_about(np.radians([0, 0, degrees])), shift)


@pytest.mark.parametrize("turn", HALF_TURNS)
def test_rough_landmarks_choose_between_equal_poses(turn):
    truth, picks = motion(1) @ turn, BRICK.vertices[[0, 3, 5]]
    rough = moved(picks, truth) + np.random.default_rng(0).normal(0, 0.04, (3, 3))
    pose = homolog.register(*bricks(), landmarks=(picks, rough))
    assert_close(pose.transform, truth, BRICK.vertices)
    assert pose.verdict == "good"


def test_landmarks_that_the_surfaces_contradict_are_followed_but_not_good():
    source, target, truth = statue_pair()
    picks = source[:4]
    pose = homolog.register(source, target, landmarks=(picks, moved(picks, truth) + 3))
    assert np.abs(pose.apply(picks) - moved(picks, truth) - 3).max() < 0.01
    assert pose.verdict == "failed"


def test_landmarks_give_the_scale():
    source, target, truth = statue_pair()
    picks = source[:4] * 50, moved(source[:4], truth) + 0.01
    pose = homolog.register(source * 50, target, landmarks=picks, scale=True)
    assert pose.scale == pytest.approx(1 / 50, rel=0.005)


def test_a_vertical_is_kept_exactly_and_rules_out_the_poses_that_turn_over():
    up = motion(1)[:3, 2]
    pose = homolog.register(*bricks(), up=("z", up))
    assert len(pose.rivals) == 1
    for transform in (pose.transform, *pose.rivals):
        np.testing.assert_allclose(transform[:3, 2], up, atol=1e-9)
        assert min(degrees_between(transform, motion(1) @ HALF_TURNS[k]) for k in (0, 3)) < 1


def test_a_vertical_fixes_a_turn_that_the_surface_leaves_free():
    rng = np.random.default_rng(0)
    first, second = (rng.random((4000, 3)) * (2, 0.001, 1) for _ in "ab")
    assert len(homolog.register(first, second, up="z").free_directions) == 2


def test_rivals_have_scores_and_are_chosen_by_number():
    best = homolog.register(*bricks())
    assert len(best.rival_scores) == len(best.rivals) == 3
    assert list(best.rival_scores) == sorted(best.rival_scores, reverse=True)
    assert 0.9 < best.confidence + sum(best.rival_scores) <= 1 + 1e-9
    chosen = homolog.register(*bricks(), rival=2)
    assert degrees_between(chosen.transform, best.rivals[1]) < 1
    assert (chosen.confidence, chosen.verdict) == (best.rival_scores[1], "ambiguous")
    np.testing.assert_allclose(chosen.rivals[0], best.transform, atol=1e-9)
    with pytest.raises(homolog.InputError, match=r"rival 4.*3"):
        homolog.register(*bricks(), rival=4)


def test_a_start_claims_no_search_and_is_not_good_beside_a_better_pose():
    whole = joined([BRICK, statue().placed(0.3, np.array([0.25, 0.3, 0]))])
    source, target = (homolog.prepare(sampled(whole, 8000, seed)) for seed in (1, 2))
    right = homolog.register(source, target, init=np.eye(4))
    assert (right.verdict, right.proposer) == ("good", "init")
    assert "not ruled out" in right.reason
    wrong = homolog.register(source, target, init=HALF_TURNS[3])
    assert degrees_between(wrong.transform, HALF_TURNS[3]) < 2
    assert wrong.verdict == "ambiguous"
    assert degrees_between(wrong.rivals[0], np.eye(4)) < 2


def test_the_command_takes_landmarks_verticals_and_a_rival(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    truth, picks = motion(1) @ HALF_TURNS[1], BRICK.vertices[[0, 3, 5]]
    for name, shape, points in zip("ab", bricks(), (picks, moved(picks, truth)), strict=True):
        homolog.write(f"{name}.npy", shape)
        homolog.write_landmarks(f"{name}.csv", homolog.Landmarks(["p", "q", "r"], points))

    def run(*words):
        with pytest.raises(SystemExit):
            main(["register", "a.npy", "b.npy", "--json", *words])
        printed = capsys.readouterr()
        return np.array(json.loads(printed.out)["transform"]), printed.err

    assert degrees_between(run("--anchors", "a.csv", "b.csv")[0], truth) < 1
    level = ["--up", "-z", "--target-up", ",".join(map(str, -truth[:3, 2]))]
    (best, notes), (rival, _) = run(*level), run(*level, "--rival", "1")
    assert "1: turned 180 degrees" in notes
    assert degrees_between(best, rival) == pytest.approx(180, abs=1)
    np.testing.assert_allclose([best[:3, 2], rival[:3, 2]], [truth[:3, 2]] * 2, atol=1e-9)


def wall(seed, paint, low=0.0):
    """Two metres of wall from x = `low`, with its brightness."""
    rng = np.random.default_rng(seed)
    points = rng.random((12_000, 3)) * (2, 1.5, 0) + (low, 0, 0)
    values = paint(points) + rng.normal(0, 0.03, len(points))
    return points + rng.normal(0, 0.001, points.shape), values


def mural(points, seed=7):
    rng = np.random.default_rng(seed)
    return sum(waves(points, rng, length)[:, 0] for length in (0.2, 0.1, 0.05)) / 3


def coloured(points, values):
    return homolog.Shape(
        points, colors=np.outer(128 + 50 * values, (1, 1, 0.5)).clip(0, 255).astype("u1")
    )


def with_intensity(points, values):
    return homolog.Shape(points, properties={"intensity": np.exp(values)})


@pytest.mark.slow
@pytest.mark.parametrize(("make", "given"), [(coloured, False), (with_intensity, True)])
def test_a_pattern_fixes_the_pose_on_a_flat_wall(make, given):
    (source, ours), (target, theirs) = wall(0, mural), wall(1, mural, 0.5)
    init = motion(2) @ about_z(3, (0.1, -0.08, 0)) if given else None
    shapes = make(source, ours), make(moved(target, motion(2)), 0.7 * theirs + 0.2)
    pose = homolog.register(*shapes, init=init)
    assert np.abs(pose.apply(source) - moved(source, motion(2))).max() < 0.002
    assert (pose.verdict, pose.proposer, len(pose.free_directions)) == ("good", "colour", 0)
    assert pose.probability > 0.85


@pytest.mark.slow
@pytest.mark.parametrize(
    "paints",
    [
        (mural, lambda points: mural(points, 8)),
        (lambda points: mural(points * (1, 0, 0)),) * 2,
        (lambda points: np.sin(12 * points[:, 0]) * np.sin(12 * points[:, 1]),) * 2,
    ],
    ids=["unrelated", "stripes", "tiles"],
)
def test_a_pattern_that_fixes_nothing_is_not_good(paints):
    shapes = (coloured(*wall(seed, paint)) for seed, paint in enumerate(paints))
    pose = homolog.register(*shapes)
    assert pose.verdict == "ambiguous" and pose.probability < 0.6


def outline(seed, count, noise, corners=CORNERS):
    rng = np.random.default_rng(seed)
    points = corners[:-1] + np.diff(corners, axis=0) * rng.random((count, len(corners) - 1, 1))
    return (points + rng.normal(0, noise, points.shape) * (1, 1, 0)).reshape(-1, 3)


@pytest.mark.parametrize(
    ("count", "noise", "truth"),
    [(40, 0, about_z(40, (3, 1, 0))), (2000, 0.01, about_z(170)), (300, 0.01, motion(3))],
)
def test_a_flat_outline_fixes_its_pose(count, noise, truth):
    source = outline(0, count, noise)
    pose = homolog.register(source, moved(outline(1, count, noise), truth))
    miss = pose.apply(source) - moved(source, truth)
    assert np.abs(miss).max() < 0.02
    assert np.abs(miss @ truth[:3, 2]).max() < 1e-9
    assert (pose.verdict, len(pose.free_directions)) == ("good", 0)


def test_an_outline_that_is_turned_over_says_so():
    source, target = outline(0, 200, 0), outline(1, 200, 0)
    pose = homolog.register(source * (-1, 1, 1), target)
    assert pose.transform[2, 2] < 0 and "turned over" in pose.reason


def test_the_listed_rival_of_a_symmetric_outline_can_be_taken():
    half = np.array([(0, 0, 0), (3, 0, 0), (3, 2, 0), (1, 2, 0), (1, 7, 0), (0, 7, 0)])
    plan = outline(0, 100, 0, np.r_[half, half[-2::-1] * (-1, 1, 1)])
    best, other = (homolog.register(plan, moved(plan, motion(1)), rival=k) for k in (0, 1))
    assert len(best.rivals) == 1
    assert np.abs(other.apply(plan) - moved(plan, best.rivals[0])).max() < 0.1


def test_a_flat_circle_can_still_turn():
    ring = np.exp(1j * np.linspace(0, 2 * np.pi, 200))
    corners = np.column_stack([ring.real, ring.imag, np.zeros(200)])
    pose = homolog.register(outline(0, 5, 0, corners), outline(1, 5, 0, corners))
    assert (pose.verdict, len(pose.free_directions)) == ("ambiguous", 1)
