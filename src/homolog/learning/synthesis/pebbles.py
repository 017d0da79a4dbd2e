"""Smooth shapes that only their relief tells apart, as with faces, teeth and sherds."""

import numpy as np
from scipy import sparse
from scipy.spatial import ConvexHull

from homolog.geometry.mesh import unit, wound_outward
from homolog.geometry.sampling import even_directions
from homolog.learning.synthesis.rig import Rig, loose_joints, smooth_field

_VERTICES, _BUILDS = 7000, 6


def pebble(rng: np.random.Generator) -> Rig:
    """An egg with bumps and dents, all over or in one patch. Its builds are gently warped."""
    ball = even_directions(_VERTICES)
    count = rng.integers(10, 50)
    spots = unit(rng.normal(size=(count, 3)) + unit(rng.normal(size=3)) * rng.uniform(0, 2.5))
    bumps = np.exp(rng.uniform(40, 180, count) * (ball @ spots.T - 1))
    egg = ball * rng.uniform(0.7, 1.2, 3)
    builds = []
    sizes = rng.uniform(-0.15, 0.2, count) * rng.uniform(0.4, 1)
    for _ in range(_BUILDS):
        warp = np.stack([smooth_field(egg, rng, 1.5) for _ in range(3)], 1)
        relief = bumps @ (sizes * rng.lognormal(0, 0.25, count))
        builds.append(egg * (1 + relief)[:, None] + rng.uniform(0.01, 0.05) * warp)
    faces, parents = wound_outward(ball, ConvexHull(ball).simplices)[0], np.array([-1])
    return Rig(
        np.array(builds, np.float32),
        np.zeros((_BUILDS, 1, 3), np.float32),
        faces,
        parents,
        sparse.csr_array(np.ones((_VERTICES, 1), np.float32)),
        loose_joints(parents, np.zeros((1, 3))),
        variety=0.05,
        bilateral=False,
    )
