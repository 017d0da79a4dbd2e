"""`method="paper"` with no model: the shipped networks, in a unit and place that they never saw."""

import json
import os
import warnings
from dataclasses import asdict

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

import homolog
from homolog.demo import BODIES, SCANS
from homolog.geometry.rigid import as_matrix, moved, random_rotation
from homolog.geometry.sampling import farthest_points
from homolog.learning.recipe import load_recipe
from homolog.models.loader import load_model
from homolog.registration import Problem
from homolog.registration.published import judged


@pytest.mark.parametrize(
    ("name", "recipe"),
    [("rgm", "rgm-small"), ("attpos", "attpos-small"), ("attpos-animals", "attpos-animals")],
)
def test_a_shipped_model_is_small_and_has_a_card_and_a_recipe(name, recipe):
    model = load_model(name, None)
    assert model.path.stat().st_size < 5e6
    assert model.path.name in model.path.with_suffix(".md").read_text("utf-8")
    assert model.settings == json.loads(json.dumps(asdict(load_recipe(recipe).network)))


@pytest.mark.parametrize(("unit", "degrees"), [(1000, 30), (0.01, -30)])
def test_rgm_finds_a_pose_in_any_unit(unit, degrees):
    points = homolog.read(SCANS[0]).vertices
    source = unit * (points[farthest_points(points, 256)] + 7)
    turn = Rotation.from_euler("xyz", [degrees] * 3, degrees=True).as_matrix()
    target = moved(source, as_matrix(turn, unit * np.array([40.0, -9, 3])))
    pose = homolog.register(source, target[::-1], method="paper")
    assert np.abs(pose.apply(source) - target).max() < 1e-3 * np.ptp(source, axis=0).max()


@pytest.mark.parametrize("outliers", [0, 0.2])
def test_attpos_matches_bodies_in_any_unit_and_orientation(outliers):
    source, target = map(homolog.read, BODIES)
    here, there = (np.c_[*(s.properties[f"rest_{k}"] for k in "xyz")] for s in (source, target))
    rng, points = np.random.default_rng(0), source.vertices
    thrown = rng.random((len(points), 1)) < outliers
    points = points + thrown * rng.normal(0, 0.04 * np.ptp(points, axis=0).max(), points.shape)
    points = 1e3 * points @ random_rotation(rng) + 5e3
    fit = homolog.match(points, target.vertices / 10, method="paper")
    misses = np.linalg.norm(there[fit.indices] - here, axis=1)
    assert misses[~thrown[:, 0]].mean() < 0.05 * np.ptp(here, axis=0).max()


@pytest.mark.parametrize(("degrees", "verdict"), [(0.3, "good"), (3, "ambiguous")])
def test_an_unrefined_pose_is_good_only_if_it_is_precise(degrees, verdict):
    points = homolog.read(SCANS[0]).vertices
    points = points - points.mean(0)
    halves = homolog.prepare(points[::2]), homolog.prepare(points[1::2])
    problem = Problem(shapes=halves, method="paper")
    found = judged(problem, as_matrix(Rotation.from_euler("y", degrees, degrees=True).as_matrix()))
    assert found.verdict == verdict
    assert ("may be off by" in found.reason) == (verdict != "good")


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_forked_child_starts_sessions_of_its_own():
    inherited = load_model("attpos", "match", 2)
    with warnings.catch_warnings(action="ignore"):
        if not (child := os.fork()):
            os._exit(load_model("attpos", "match", 2) is inherited)
    assert os.waitpid(child, 0)[1] == 0
