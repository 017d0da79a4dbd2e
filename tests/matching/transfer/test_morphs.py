import numpy as np
from pebbles import sphere

from homolog.geometry.mesh import used_part
from homolog.matching.transfer.morphs import carried_deltas
from homolog.matching.wrap import Wrapping
from homolog.matching.wrap.mapping import INNER, OUTER
from homolog.shape import Shape


def test_a_blink_shuts_a_wider_eye_and_leaves_the_ball_behind_it_still():
    (ways, faces), (ball, ball_faces) = sphere(12_000), sphere(300)
    opening = (np.abs(ways[:, 0]) < 0.4) & (np.abs(ways[:, 1]) < 0.08) & (ways[:, 2] > 0)
    used, faces = used_part(faces[~opening[faces].any(1)], len(ways))
    skin, count = ways[used], len(used)
    x, y, z = skin.T
    closing = 0.17 * np.exp(-((x / 0.4) ** 4) - ((y - 0.08) / 0.25) ** 2) * (y > 0) * (z > 0)
    blink = np.vstack([np.outer(closing, [0, -1, 0]), 0 * ball])
    faces = np.vstack([faces, ball_faces + count])
    before = np.vstack([skin, 0.25 * ball + [0, 0, 0.73]])
    after = before - 0.5 * blink
    target = Shape(np.vstack([after[:count], 0.27 * ball + [0, 0, 0.73]]), faces)
    layers = np.r_[np.full(count, OUTER), np.full(len(ball), INNER)]
    facts = layers == OUTER, 1.0, 0.0, False, "map", (layers, layers)
    wrapping = Wrapping(Shape(before, faces), target, after, *facts, verdict="good", reason="")
    (found,) = carried_deltas(wrapping, blink[None])
    lid = np.flatnonzero((closing > 0.165) & (np.abs(x) < 0.1))
    assert abs(found[lid, 1].mean() / blink[lid, 1].mean() - 1.5) < 0.15
    assert not found[count:].any()
