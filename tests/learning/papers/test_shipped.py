"""`method="paper"` with no model: the shipped networks, in a unit and place that they never saw."""

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

import homolog
from homolog.demo import BODIES, SCANS
from homolog.geometry.rigid import as_matrix, moved
from homolog.geometry.sampling import farthest_points
from homolog.models.loader import paper_path


@pytest.mark.parametrize("job", ["register", "match"])
def test_a_shipped_model_is_small_and_has_a_card(job):
    assert paper_path(job).stat().st_size < 5e6
    assert paper_path(job).name in paper_path(job).with_suffix(".md").read_text("utf-8")


@pytest.mark.parametrize(("unit", "degrees"), [(1000, 30), (0.01, -30)])
def test_rgm_finds_a_pose_in_any_unit(unit, degrees):
    points = homolog.read(SCANS[0]).vertices
    source = unit * (points[farthest_points(points, 256)] + 7)
    turn = Rotation.from_euler("xyz", [degrees] * 3, degrees=True).as_matrix()
    target = moved(source, as_matrix(turn, unit * np.array([40.0, -9, 3])))
    pose = homolog.register(source, target[::-1], method="paper")
    assert np.abs(pose.apply(source) - target).max() < 1e-3 * np.ptp(source, axis=0).max()


@pytest.mark.parametrize("axes", [[0, 1, 2], [2, 0, 1]], ids=["y up", "z up"])
def test_attpos_matches_bodies_in_any_unit(axes):
    source, target = map(homolog.read, BODIES)
    here, there = (np.c_[*(s.properties[f"rest_{k}"] for k in "xyz")] for s in (source, target))
    fit = homolog.match(1e3 * source.vertices[:, axes] + 5e3, target.vertices / 10, method="paper")
    misses = np.linalg.norm(there[fit.indices] - here, axis=1)
    assert misses.mean() < 0.08 * np.ptp(here, axis=0).max()
