"""Sets of landmarks are paired by name, and a landmark inside a shape keeps its depth."""

from dataclasses import replace

import numpy as np
import pytest
from pebbles import BUMPS, Pebble, rough_map

import homolog
from homolog.matching.transfer.pooling import paired


def sets(*texts):
    """A landmark's x is its place in its own set."""
    names = [text.split() for text in texts]
    given = [homolog.Landmarks(each, np.outer(range(len(each)), [1, 0, 0])) for each in names]
    found = paired(given, [f"set {n}" for n in range(len(given))])
    places = [np.nan_to_num(each.points[:, 0], nan=-1).tolist() for each in found]
    return " ".join(found[0].names), places, " ".join(found[0].notes)


@pytest.mark.parametrize(
    ("texts", "names", "places"),
    [
        (("a c d", "a b c"), "a b c d", [[0, -1, 1, 2], [0, 1, 2, -1]]),
        (("a b", "B A"), "a b", [[0, 1], [1, 0]]),
        (("Me ME", "ME Me"), "Me ME", [[0, 1], [1, 0]]),
        (("a b", "c d", "a b c d"), "a b c d", [[0, 1, -1, -1], [-1, -1, 0, 1], [0, 1, 2, 3]]),
        (("a x x", "x x a"), "a x x", [[0, 1, 2], [2, 0, 1]]),
    ],
)
def test_names_win_over_order(texts, names, places):
    assert sets(*texts)[:2] == (names, places) and "by order" not in sets(*texts)[2]


def test_order_serves_only_without_a_name_in_common_and_is_noted():
    names, places, notes = sets("a b", "x y", "y x")
    assert (names, places) == ("a b", [[0, 1], [0, 1], [1, 0]])
    assert "set 1: paired with set 0 by order" in notes
    for texts in (("a b", "x y z"), ("a x x", "a x")):
        with pytest.raises(homolog.InputError, match="cannot be paired"):
            sets(*texts)


@pytest.mark.parametrize("mirrored", [False, True])
def test_an_inner_landmark_keeps_its_depth_also_when_pooled(mirrored):
    source, target = Pebble(0, count=600), Pebble(1, size=1.5, mirrored=mirrored, count=600)
    fit = replace(rough_map(source.mesh, target.mesh, target.at(source.ways)), mirrored=mirrored)
    depths = np.array([[0.0], [0], [0], [0.2], [0.8]])
    given, truth = (
        each.at(BUMPS[:5]) * (1 - depths) + each.shift * depths for each in (source, target)
    )
    marks = homolog.Landmarks(list("abcde"), given)
    for arguments in ((fit, marks), ([fit, fit], [marks, marks])):
        found = homolog.transfer_landmarks(*arguments, nearest=True)
        assert np.linalg.norm(found.points - truth, axis=1)[3:].max() < 0.5
        assert found.notes[0].endswith("keep their depth: d, e")
