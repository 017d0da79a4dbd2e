import json
from functools import cache

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pebbles import BUMPS, Pebble, form, sphere
from scipy.linalg import orthogonal_procrustes, subspace_angles
from scipy.spatial import procrustes as scipy_procrustes

import homolog
from homolog.geometry.mesh import unit
from homolog.geometry.rigid import random_rotation, rotation_about
from homolog.matching.atlas import Specimen
from homolog.matching.atlas.carrying import Carrier
from homolog.matching.atlas.central import first_template
from homolog.matching.atlas.marks import pooled
from homolog.matching.atlas.model import modes_of
from homolog.matching.atlas.procrustes import centroid_size, procrustes, vertex_areas
from homolog.matching.atlas.rounds import compared

MODES = np.array([[-0.12, 0.02], [-0.06, -0.04], [0, 0.045], [0.05, -0.03], [0.12, 0.01]])
PEBBLES = [Pebble(n, *modes, 1 + n / 10, n == 3, 900) for n, modes in enumerate(MODES)]
BROKEN = Pebble(7, 0.1, -0.03, count=900)
WAYS = BUMPS[:8]
EDGE = 2.8  # the usual length of one, at size 1


@cache
def population():
    marks = {0: PEBBLES[0].at(WAYS), 3: PEBBLES[3].at(WAYS)}
    marks[0][2] = np.nan
    shapes = [*(each.mesh for each in PEBBLES), BROKEN.without([1, 0, 0], 0.55), np.zeros((2, 3))]
    return homolog.atlas(shapes, marks, method="classical")


@pytest.mark.slow
def test_clouds_make_an_atlas_too():
    pebbles = [PEBBLES[n] for n in (0, 1, 2, 4)]
    clouds = [homolog.Shape(each.mesh[0]) for each in pebbles]
    found = homolog.atlas(clouds, {0: pebbles[0].at(WAYS)}, method="classical")
    misses = np.linalg.norm(found.landmarks - [each.at(WAYS) for each in pebbles], axis=2)
    assert "failed" not in found.verdicts and misses.mean() < 0.3 * EDGE
    assert found.regress(MODES[[0, 1, 2, 4], 0]).r_squared > 0.7
    mesh = homolog.Shape(*pebbles[0].mesh)
    assert vertex_areas(clouds[0]).sum() == pytest.approx(vertex_areas(mesh).sum(), rel=0.25)


@pytest.mark.slow
def test_landmarks_reach_every_specimen_and_the_odd_ones_are_named():
    found = population()
    assert found.verdicts == [*["good"] * 5, "ambiguous", "failed"]
    assert found.ranking[:2] == [6, 5] and "lacks" in found.specimens[5].reason
    assert [each.in_model for each in found.specimens] == [True] * 5 + [False] * 2
    assert np.flatnonzero(found.mirrored).tolist() == [3] and "mirrored: specimen 3" in found.reason
    truth = np.array([each.at(WAYS) for each in (*PEBBLES, BROKEN)])
    misses = np.linalg.norm(found.landmarks[:6] - truth, axis=2)
    assert misses.mean() < 0.25 * EDGE and misses[3].max() == 0
    lost = WAYS[:, 0] > 0.55  # on the broken one, where the model must guess
    assert misses[:5].max() < EDGE and misses[5, ~lost].max() < EDGE
    assert (misses[5, lost] < 3 * found.spread[5, lost]).all()
    assert np.isnan(found.landmarks[6]).all()
    assert 0.5 < found.spread[[1, 2, 4]].mean() / misses[[1, 2, 4]].mean() < 3
    assert not found.spread[3].any() and np.isnan(found.spread[6]).all()
    json.dumps(found.to_dict(), allow_nan=False)


@pytest.mark.slow
def test_the_known_modes_and_sizes_are_found():
    found = population()
    assert found.variances[:2].sum() > 0.93 * found.variances.sum()
    for column in range(2):
        design = np.c_[found.scores[:5, :2], np.ones(5)]
        fitted = design @ np.linalg.lstsq(design, MODES[:, column], rcond=None)[0]
        assert np.abs(fitted - MODES[:, column]).max() < 0.011  # the true forms leave 0.005
    planted = scipy_procrustes(*(form(sphere(900)[0], *modes) for modes in MODES[[0, 4]]))[2]
    # A template that kept its own form would find about 0.8 of their distance.
    assert 0.87 < (scipy_procrustes(*found.vertices[[0, 4]])[2] / planted) ** 0.5 < 1.05
    assert abs(np.corrcoef(found.scores[:5, 0], MODES[:, 0])[0, 1]) > 0.99
    ratios = found.sizes[:5] / [centroid_size(each.vertices) for each in PEBBLES]
    assert np.abs(ratios - 1).max() < 0.02
    assert np.allclose(found.scores[:5].var(0, ddof=1), found.variances)
    # The scores give the specimen back, up to pose, size and side.
    assert scipy_procrustes(found.make(found.scores[3]).vertices, found.vertices[3])[2] < 1e-12


@pytest.mark.slow
def test_a_stored_atlas_places_and_completes(tmp_path):
    population().save(tmp_path / "atlas.npz")
    found = homolog.load_atlas(tmp_path / "atlas.npz")
    assert found.to_dict() == population().to_dict()
    again = found.place(Pebble(11, *MODES[4], count=900).mesh)
    assert again.verdict == "good" and not again.in_model
    assert np.abs(again.scores - found.scores[4])[:2].max() < 0.15 * found.variances[0] ** 0.5
    part = BROKEN.without([1, 0, 0], 0.55)
    guesses = found.complete(part), homolog.wrap(found.mean, part).shape
    model, mean = (np.abs(homolog.deviation(each.vertices, BROKEN.mesh)).max() for each in guesses)
    assert model < min(EDGE, 0.8 * mean)
    with pytest.raises(homolog.InputError, match="too few points"):
        found.place(np.zeros((2, 3)))
    with pytest.raises(homolog.InputError, match="up to 4 finite numbers"):
        found.make(np.zeros(5))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda a: a.update(header=str(a["header"]).replace('on": 1', 'on": 2')), "newer homolog"),
        (lambda a: a.update(faces=a["faces"] + 5000), "do not fit each other"),
        (lambda a: a.update(scores=a["scores"][:2]), "or a damaged one"),
        (lambda a: a.pop("mean"), "or a damaged one"),
    ],
)
def test_a_damaged_or_newer_file_is_refused(tmp_path, change, message):
    population().save(path := tmp_path / "atlas.npz")
    with np.load(path) as stored:
        arrays = dict(stored)
    change(arrays)
    np.savez(path, **arrays)
    with pytest.raises(homolog.InputError, match=message):
        homolog.load_atlas(path)


@settings(max_examples=15, deadline=None, derandomize=True, database=None)
@given(st.integers(0, 1000), st.integers(3, 12), st.booleans())
def test_procrustes_and_pca_agree_with_scipy(seed, count, keep_size):
    rng = np.random.default_rng(seed)
    forms = rng.normal(size=(20, 3)) + rng.normal(0, 0.1, (count, 20, 3))
    given = [each @ random_rotation(rng) * rng.uniform(1, 2) + rng.normal(size=3) for each in forms]
    theirs = np.array([each - each.mean(0) for each in given])
    theirs /= 1 if keep_size else np.linalg.norm(theirs, axis=(1, 2), keepdims=True)
    mean = theirs[-1]
    for _ in range(50):
        theirs = np.array([each @ orthogonal_procrustes(each, mean)[0] for each in theirs])
        mean = theirs.mean(0)
    values, axes = np.linalg.eigh(np.cov(theirs.reshape(count, -1).T))
    ours, components, variances = modes_of(procrustes(given, None if keep_size else 1.0))
    turn = orthogonal_procrustes(ours, mean)[0]
    assert np.allclose(ours @ turn, mean, atol=1e-7)
    assert np.allclose(variances, values[::-1][: count - 1], rtol=1e-5)
    rows = (components @ turn).reshape(count - 1, -1)
    assert np.allclose(rows @ rows.T, np.eye(count - 1), atol=1e-7)
    assert subspace_angles(rows[:2].T, axes[:, -2:]).max() < 1e-4


def specimen(strain=0.05, supported=1.0):
    ways = sphere(900)[0]
    return Specimen("s", "good", "", form(ways), np.arange(900) < 900 * supported, strain=strain)


def test_a_slip_on_one_marked_specimen_is_outvoted_and_shows_in_the_spread():
    mean, rng = homolog.Shape(form(sphere(900)[0]), sphere(900)[1]), np.random.default_rng(0)
    sets = form(WAYS) + rng.normal(0, 0.1, (3, 8, 3))
    sets[1, 4] = sets[1, 5]
    marked = {n: homolog.Landmarks(list("abcdefgh"), points) for n, points in enumerate(sets)}
    marks, spread = pooled(mean, [specimen()] * 3, marked, np.zeros(8, bool))
    assert np.linalg.norm(marks.points - form(WAYS), axis=1).max() < 0.6
    assert spread[4] > 10 * np.delete(spread, 4).max()


def test_the_spread_of_several_marked_specimens_is_the_error_on_another():
    ways, faces = sphere(900)
    mean, rng = homolog.Shape(form(ways), faces), np.random.default_rng(0)
    names = [str(n) for n in range(200)]
    sets = [form(unit(ways[::4][:200] + rng.normal(0, 0.02, (200, 3)))) for _ in range(3)]
    marks, spread = pooled(
        mean,
        [specimen()] * 2,
        {n: homolog.Landmarks(names, sets[n]) for n in (0, 1)},
        np.zeros(200, bool),
    )
    assert np.mean(spread**2) == pytest.approx(3 * np.mean((marks.points - sets[2]) ** 2), rel=0.25)


def test_a_landmark_follows_a_tip_that_the_wrap_has_missed_but_not_one_on_a_turned_limb():
    ways, faces = sphere(6000)
    start, tip = homolog.Shape(form(ways), faces), form(BUMPS[10:11])
    slid = form(
        unit(ways + 0.02 * np.cross(BUMPS[10], [0, 0, 1]) * np.exp(9 * (ways @ BUMPS[10:11].T - 1)))
    )
    plain, guided = (Carrier(tip, start, np.zeros(1, bool), tips) for tips in (False, True))
    assert np.linalg.norm(guided.onto(slid) - tip) < 0.5 * np.linalg.norm(plain.onto(slid) - tip)
    assert np.allclose(guided.onto(start.vertices), plain.onto(start.vertices), atol=1e-5)
    near, turned = ways @ BUMPS[10] > 0.8, start.vertices.copy()
    turned[near] = (turned[near] - tip) @ rotation_about(np.cross(BUMPS[10], [0, 0, 1.5])) + tip
    assert np.linalg.norm(guided.onto(turned) - plain.onto(turned)) < 0.05


@pytest.mark.slow
def test_names_pair_the_sets_and_an_inner_landmark_keeps_its_depth(tmp_path):
    def marks(pebble, without):
        points = np.vstack([pebble.at(WAYS), (pebble.at(WAYS[:1]) + pebble.shift) / 2])
        return homolog.Landmarks(
            np.delete(list("abcdefghi"), without), np.delete(points, without, 0)
        )

    three = PEBBLES[0], PEBBLES[3], PEBBLES[2]
    for name, pebble in zip("abc", three, strict=True):
        homolog.write(tmp_path / f"{name}.ply", pebble.mesh)
    options = {"method": "classical", "rounds": 1, "runner": homolog.Runner(journal=tmp_path / "j")}
    found = homolog.atlas(tmp_path, {0: marks(three[0], 1), 1: marks(three[1], 6)}, **options)
    assert found.verdict == "good" and found.mean_landmarks.names == list("abcdefghi")
    truth = [marks(each, []).points for each in three]
    assert np.linalg.norm(found.landmarks - truth, axis=2).max() < EDGE / 2
    assert "has these landmarks: b, g" in found.notes[0] and "their depth: i" in found.notes[1]

    unnamed = {0: marks(three[0], 1), 1: marks(three[1], 6).points}
    found = homolog.atlas(tmp_path, unnamed, **options)
    assert found.verdict == "ambiguous" and "in different places" in found.reason
    found.save(tmp_path / "atlas.npz")
    assert "by order" in homolog.load_atlas(tmp_path / "atlas.npz").notes[0]


def test_a_specimen_is_doubted_only_against_enough_others():
    usual = [specimen(0.05 + n / 500) for n in range(5)]
    odd = [specimen(0.12), specimen(supported=0.8)]
    assert [each.verdict for each in compared(usual + odd, usual + odd)] == ["good"] * 5 + [
        "ambiguous"
    ] * 2
    assert compared(odd[:1], usual[:2])[0].verdict == "good"


def test_a_dense_specimen_gives_a_closed_template_on_its_surface():
    dense = Pebble(0, count=6000)
    template = first_template(homolog.prepare(dense.mesh), 500)
    assert len(template.vertices) == 500 and len(template.faces) == 2 * 500 - 4
    assert np.abs(homolog.deviation(template.vertices, dense.mesh)).max() < 1e-4


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"shapes": "skulls/"}, "no such file"),
        ({"shapes": [PEBBLES[0].mesh, "none.ply"]}, "there are 1; none: "),
        ({"landmarks": [WAYS]}, "expected a dict"),
        ({"landmarks": {2: WAYS}}, "2 is not the index"),
        ({"landmarks": {0: WAYS[:, :2]}}, "expected the shape"),
        ({"landmarks": {0: PEBBLES[1].at(WAYS)}}, "off the surface"),
        ({"landmarks": {0: PEBBLES[0].at(WAYS), 1: PEBBLES[1].at(WAYS[1:])}}, "same number"),
        ({"rounds": 0}, "rounds must be"),
        ({"vertices": 10}, "vertices must be"),
        ({"keep_size": "yes"}, "True or False"),
        ({"method": "paper"}, "cannot make an atlas"),
        ({"model": "none.onnx"}, "none.onnx"),
    ],
)
def test_bad_input_is_refused_before_any_wrap(options, message):
    with pytest.raises(homolog.InputError, match=message):
        homolog.atlas(**{"shapes": [each.mesh for each in PEBBLES[:2]]} | options)


@pytest.mark.slow
def test_a_cluster_gives_the_same_atlas_and_keeps_size():
    distributed = pytest.importorskip("distributed")
    shapes = [Pebble(n, size=1 + n, count=300).mesh for n in range(2)]
    options = {"keep_size": True, "pseudo_landmarks": 12, "rounds": 1, "method": "classical"}
    local = {"host": "127.0.0.1", "protocol": "tcp", "dashboard_address": None}
    with distributed.LocalCluster(n_workers=1, processes=False, **local) as cluster:
        runner = homolog.Runner(scheduler=cluster.scheduler_address)
        found = homolog.atlas(shapes, runner=runner, **options)
    assert np.array_equal(found.landmarks, homolog.atlas(shapes, **options).landmarks)
    assert found.landmarks.shape == (2, 12, 3) and np.isnan(found.spread).all()
    assert np.ptp(found.scores) == pytest.approx(np.ptp(found.sizes), rel=0.02)
