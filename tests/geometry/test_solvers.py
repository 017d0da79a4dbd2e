"""ARAP and Sinkhorn's scaling, against answers known in closed form."""

import numpy as np
import pytest
import trimesh
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse

from homolog.geometry import arap
from homolog.geometry.graphs import mesh_graph
from homolog.geometry.rigid import as_matrix, moved, random_rotation
from homolog.geometry.sinkhorn import transport_plan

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
    start = exact._replace(positions=exact.positions + rng.normal(0, 0.1, REST.shape).astype("f4"))
    springs = arap.Springs.towards(exact.positions - start.positions, pulls)
    found, residuals = arap.deform(
        REST, EDGES, start, springs, rounds=30, tearing=10, smoothing=0.01, scale=1, scale_prior=0
    )
    assert np.allclose(found.positions, exact.positions, atol=0.01) and residuals.max() < 0.005
    centres = REST[BALL.faces].mean(1)
    between = arap.interpolate(REST, EDGES, found, 0.3, centres, BALL.faces[:, 0])
    assert np.allclose(between, moved(centres, motion), atol=0.01)


@quick
@given(generators)
def test_a_plan_has_the_masses_as_its_sums(rng):
    gibbs = sparse.csr_array(rng.uniform(0.1, 1, (7, 11)).astype("f4"))
    masses = rng.dirichlet(np.full(7, 5)), rng.dirichlet(np.full(11, 5))
    plan = transport_plan(gibbs, masses, slack=0, rounds=50)
    assert np.allclose(plan.sum(1), masses[0], 1e-3) and np.allclose(plan.sum(0), masses[1], 1e-3)
    assert np.linalg.matrix_rank(plan.toarray() / gibbs.toarray(), 1e-5) == 1


def test_mass_without_a_partner_stays_unmatched():
    gibbs = sparse.csr_array(np.diag([1, 1e-9]).astype("f4"))
    plan = transport_plan(gibbs, (np.ones(2), np.ones(2)), slack=0.01, rounds=50)
    assert plan.diagonal() == pytest.approx([1, 0], abs=0.02)
