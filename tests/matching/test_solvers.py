"""ARAP and Sinkhorn's scaling, against answers known in closed form."""

import numpy as np
import trimesh
from hypothesis import given, settings
from hypothesis import strategies as st

from homolog.geometry import arap
from homolog.geometry.graphs import mesh_graph
from homolog.geometry.rigid import as_matrix, moved, random_rotation

quick = settings(max_examples=8, deadline=None, derandomize=True, database=None)
generators = st.integers(0, 2**32).map(np.random.default_rng)
BALL = trimesh.creation.icosphere(2)
REST = np.array(BALL.vertices, np.float32)
EDGES = mesh_graph(REST, BALL.faces)


def similarity(rng):
    return as_matrix(rng.uniform(0.5, 2) * random_rotation(rng), rng.normal(size=3))


@quick
@given(generators)
def test_a_similarity_is_a_fixed_point_of_both_steps(rng):
    exact = arap.Deformation.affine(REST, similarity(rng))
    unknown = exact._replace(linear=np.zeros_like(exact.linear))
    assert np.allclose(arap.fit_similarities(REST, EDGES, unknown, 0.0), exact.linear, atol=1e-3)
    laplacian = EDGES.sum(1)[:, None] * exact.positions - EDGES @ exact.positions
    assert np.allclose(arap.edge_targets(REST, EDGES, exact.linear), laplacian, atol=1e-4)


@quick
@given(generators)
def test_a_few_goals_move_the_whole_graph_and_the_points_between(rng):
    motion = similarity(rng)
    exact = arap.Deformation.affine(REST, motion)
    pulls = (np.arange(len(REST)) < 12).astype(float)
    goals = arap.Goals(exact.positions, pulls, np.zeros_like(REST))
    start = exact._replace(positions=exact.positions + rng.normal(0, 0.1, REST.shape).astype("f4"))
    found, residuals = arap.deform(
        REST, EDGES, start, goals, rounds=30, tearing=10, smoothing=0.01, scale=1, scale_prior=0
    )
    assert np.allclose(found.positions, exact.positions, atol=0.01) and residuals.max() < 0.005
    centres = REST[BALL.faces].mean(1)
    between = arap.interpolate(REST, EDGES, found, 0.3, centres, BALL.faces[:, 0])
    assert np.allclose(between, moved(centres, motion), atol=0.01)
