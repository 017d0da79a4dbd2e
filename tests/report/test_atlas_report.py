import itertools

import numpy as np
import pytest
from populations import atlas_of, noisy

from homolog.report.atlas import upright
from homolog.report.drawing import Canvas, length_of


@pytest.mark.parametrize(("pose", "up"), [(np.eye(3), 1), (np.eye(3)[[2, 0, 1]], 2)])
def test_the_mean_stands_as_most_specimens_do(pose, up):
    forms = noisy(5, 0)
    forms[0] = forms[0] @ np.eye(3)[[1, 2, 0]]  # the first one, which the mean lies like, is odd
    found = atlas_of(forms, pose=pose)
    shown = found.mean.vertices @ upright(found).T
    assert np.corrcoef(shown[:, 1], found.vertices[1][:, up])[0, 1] > 0.999


def test_crowded_names_do_not_overlap():
    canvas, places = Canvas(400, 400), np.random.default_rng(0).normal(200, 15, (25, 2))
    written = []
    canvas.text = lambda middle, name, *_: written.append((middle, length_of(name, 11)))
    canvas.labels(places, [f"name {n}" for n in range(25)], 0, 400)
    assert len(written) == 25
    for (a, a_length), (b, b_length) in itertools.combinations(written, 2):
        assert (np.abs(a - b) >= ((a_length + b_length) / 2, 12)).any()
