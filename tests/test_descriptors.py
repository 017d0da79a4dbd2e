"""`describe` at the caller's own vertices."""

import numpy as np
import pytest

import homolog
from homolog.demo import BODIES, SCANS
from homolog.geometry.rigid import random_rotation


def test_two_bodies_are_matched_by_their_descriptors():
    source, target = map(homolog.read, BODIES)
    here, there = homolog.describe(source, target)
    assert (len(here), len(there)) == (len(source.vertices), len(target.vertices))
    np.testing.assert_allclose(np.linalg.norm(here, axis=1), 1, atol=1e-5)
    rests = [np.c_[*(s.properties[f"rest_{k}"] for k in "xyz")] for s in (source, target)]
    misses = np.linalg.norm(rests[1][(here[::20] @ there.T).argmax(1)] - rests[0][::20], axis=1)
    assert np.median(misses) < 0.04 * np.ptp(rests[0], axis=0).max()


def test_a_turned_scan_keeps_its_descriptors_and_its_rows():
    points = homolog.read(SCANS[0]).vertices
    turned = np.vstack([[np.nan] * 3, 50 * points @ random_rotation(np.random.default_rng(0))])
    here, there = (homolog.describe(each, model="register") for each in (points, turned))
    assert np.isnan(there[0]).all()
    found = (here[::40] @ there[1:].T).argmax(1)
    misses = np.linalg.norm(points[found] - points[::40], axis=1)
    assert np.median(misses) < 0.04 * np.ptp(points, axis=0).max()


@pytest.mark.parametrize(
    ("model", "message"), [("rgm", "gives no descriptors"), ("rmg", "the shipped ones are attpos")]
)
def test_another_model_is_refused(model, message):
    with pytest.raises(homolog.InputError, match=message):
        homolog.describe(BODIES[0], model=model)
