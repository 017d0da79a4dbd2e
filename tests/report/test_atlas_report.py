import itertools

import numpy as np
import pytest
from matplotlib.figure import Figure
from populations import atlas_of, noisy

from homolog.report.atlas import upright
from homolog.report.labels import Label, add_labels, arrange, text_box


@pytest.mark.parametrize(("pose", "up"), [(np.eye(3), 1), (np.eye(3)[[2, 0, 1]], 2)])
def test_the_mean_stands_as_most_specimens_do(pose, up):
    forms = noisy(5, 0)
    forms[0] = forms[0] @ np.eye(3)[[1, 2, 0]]  # the first one, which the mean lies like, is odd
    found = atlas_of(forms, pose=pose)
    shown = found.mean.vertices @ upright(found).T
    assert np.corrcoef(shown[:, 1], found.vertices[1][:, up])[0, 1] > 0.999


def test_crowded_names_do_not_overlap():
    axes, points = (
        Figure((4, 4), 100).subplots(),
        np.random.default_rng(0).normal(0.5, 0.08, (12, 2)),
    )
    add_labels(axes, points, [f"name {n}" for n in range(12)], 8)
    axes.figure.draw_without_rendering()
    arrange(axes)
    boxes = [
        text_box(each)
        for each in axes.get_children()
        if isinstance(each, Label) and each.get_visible()
    ]
    assert len(boxes) >= 10
    assert not any(a.overlaps(b) for a, b in itertools.combinations(boxes, 2))
