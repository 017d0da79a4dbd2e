"""Shapes that share a frame: clothes on a body, and the frames of a performance."""

import numpy as np
import pytest
from pebbles import Pebble, form, sphere

import homolog
from homolog.geometry.mesh import used_part

pytestmark = pytest.mark.slow

WAYS, FACES = sphere(1500, 1)
OTHER_WAYS, OTHER_FACES = sphere(2000, 2)
EDGE = 2.15


def stages(result):
    return {stage.name for stage in result.stages}


def test_a_shell_on_a_symmetric_body_stays_on_its_own_end_by_default():
    body = WAYS * [40, 10, 10], FACES
    used, faces = used_part(OTHER_FACES[(OTHER_WAYS[OTHER_FACES, 0] < -0.6).all(1)], 2000)
    sock = OTHER_WAYS[used] * [40.3, 10.3, 10.3]
    skin = homolog.wrap(body, (sock, faces))
    assert (skin.method, skin.verdict) == ("aligned", "good") and "match" not in stages(skin)
    assert np.linalg.norm(skin.correspondence.inverse().points - sock, axis=1).mean() < 0.8


def test_shapes_that_lie_apart_are_matched():
    skin = homolog.wrap((form(WAYS), FACES), Pebble(2).mesh, method="classical")
    assert skin.method != "aligned" and "match" in stages(skin)


def test_a_performance_that_returns_to_its_start_has_not_drifted():
    template, skin, misses = homolog.prepare((form(WAYS), FACES)), None, []
    for bent in [*[0, 0.1, 0.2, 0.3, 0.2, 0.1] * 3, 0]:
        frame = form(OTHER_WAYS, bent=bent), OTHER_FACES
        skin = homolog.wrap(template, frame, aligned=skin is None, start=skin, threads=1)
        misses.append(np.linalg.norm(skin.vertices - form(WAYS, bent=bent), axis=1).mean())
        assert skin.verdict == "good" and "match" not in stages(skin)
    assert misses[12:] == pytest.approx(misses[6:13], abs=0.03)
    assert misses[-1] < 0.3 * EDGE and max(misses) < EDGE


def test_a_frame_after_a_cut_is_matched_anew():
    template = form(WAYS), FACES
    skin, other = homolog.wrap(template, template), Pebble(2)
    skin = homolog.wrap(template, other.mesh, start=skin, method="classical")
    assert np.linalg.norm(skin.vertices - other.at(WAYS), axis=1).mean() < 0.5
