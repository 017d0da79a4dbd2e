"""However a body is stored, it matches about as well, and indices mean the caller's vertices."""

import numpy as np
import pytest
import trimesh
from demo_bodies import Body, bodies, clean_fit, clean_miss, misses, prepared_target
from scipy.spatial.transform import Rotation

import homolog
from homolog.geometry.mesh import split_long_edges
from homolog.matching import Settings
from homolog.matching.cleaning import clean_surface


def micrometres_on_a_map(body, rng):
    turn = Rotation.random(rng=rng).as_matrix()
    return body._replace(vertices=body.vertices @ turn * 1e6 + [4e8, -5e9, 1e7])


def kilometres(body, rng):
    return body._replace(vertices=body.vertices * 1e-3 + 300)


def shuffled(body, rng):
    order = rng.permutation(len(body.vertices))
    faces = rng.permutation(np.argsort(order)[body.faces])
    return Body(body.vertices[order], faces, body.rest[order])


def reversed_winding(body, rng):
    return body._replace(faces=body.faces[:, ::-1])


def mixed_winding(body, rng):
    return body._replace(faces=rng.permuted(body.faces, axis=1))


def soup(body, rng):
    corners = body.faces.ravel()
    return Body(body.vertices[corners], np.arange(len(corners)).reshape(-1, 3), body.rest[corners])


def unwelded_soup(body, rng):
    body = soup(body, rng)
    return body._replace(vertices=body.vertices + rng.normal(0, 2e-4, body.vertices.shape))


def seams(body, rng):
    count = len(body.vertices)
    island = (body.rest[body.faces[:, 0], 1] // 0.2 % 2).astype(int)
    faces = body.faces + count * island[:, None]
    return Body(np.tile(body.vertices, (2, 1)), faces, np.tile(body.rest, (2, 1)))


def bad_faces(body, rng):
    some = body.faces[rng.choice(len(body.faces), 200)]
    fins = np.c_[some[:, :2], len(body.vertices) + np.arange(200)]
    tips = body.vertices[some[:, 0]] + rng.normal(0, 0.01, (200, 3))
    faces = np.vstack([body.faces, some, some[:, ::-1], some[:, [0, 0, 1]], fins])
    return Body(
        np.vstack([body.vertices, tips]), faces, np.vstack([body.rest, body.rest[some[:, 0]]])
    )


def holes(body, rng):
    centres = body.rest[rng.choice(len(body.rest), 15)]
    return body.part((np.linalg.norm(body.rest[:, None] - centres, axis=2) > 0.04).all(1))


def loose_pieces(body, rng):
    """The legs come apart from the trunk, specks float around, and some vertices have no face."""
    low = body.rest[:, 1] < np.quantile(body.rest[:, 1], 0.3)
    faces = body.faces[low[body.faces].all(1) | ~low[body.faces].any(1)]
    specks = np.repeat(rng.normal(0, 2, (20, 3)), 3, 0) + rng.normal(0, 0.01, (60, 3))
    faces = np.vstack([faces, len(body.vertices) + np.arange(30).reshape(-1, 3)])
    rest = np.vstack([body.rest, np.full((60, 3), np.nan)])
    return Body(np.vstack([body.vertices, specks]), faces, rest)


def uneven_triangles(body, rng):
    left = (body.rest[body.faces, 0] > 0.1).all(1)
    values, fine, _ = split_long_edges(
        np.c_[body.vertices, body.rest], body.faces[left], 0.006, 25_000
    )
    return Body(values[:, :3], np.vstack([body.faces[~left], fine]), values[:, 3:])


def cloud(body, rng):
    return body._replace(faces=None)


SAME_SURFACE = [
    micrometres_on_a_map,
    kilometres,
    shuffled,
    reversed_winding,
    mixed_winding,
    soup,
    seams,
]
DAMAGED = [unwelded_soup, bad_faces, holes, loose_pieces, uneven_triangles, cloud]


def test_the_clean_pair_matches_closely():
    assert clean_fit().verdict == "good"
    assert clean_miss() < 0.025
    assert misses(clean_fit().inverse().indices, *bodies()[::-1]).mean() < 0.025


@pytest.mark.slow
@pytest.mark.parametrize("change", SAME_SURFACE + DAMAGED)
def test_accuracy_holds_both_ways(change):
    source, target = change(bodies()[0], np.random.default_rng(0)), bodies()[1]
    fit = homolog.match(source.mesh, prepared_target())
    allowed = (1.15 if change in SAME_SURFACE else 1.4) * clean_miss()
    assert fit.verdict == "good"
    assert np.nanmean(misses(fit.indices, source, target)) < allowed
    assert misses(fit.inverse().indices, target, source).mean() < allowed
    specks = np.isnan(source.rest[:, 0])
    assert (fit.confidence[specks] < 0.2).all()
    if change is loose_pieces:
        assert fit.loose_pieces == (10, 0) and "the source has 10 loose pieces" in fit.notes[0]
    elif change in SAME_SURFACE:
        assert fit.loose_pieces == (0, 0)


def test_a_large_mesh_is_clustered_without_joining_sheets_that_touch():
    ball = trimesh.creation.icosphere(5)
    shell = np.vstack([ball.vertices, 0.999 * ball.vertices])
    faces = np.vstack([ball.faces, ball.faces + len(ball.vertices)])
    settings = Settings(cluster_above=10_000, working_vertices=3000, longest_edge=1)
    clean = clean_surface(homolog.prepare((shell, faces)), settings=settings)
    assert 2000 < len(clean.points) < 4500
    assert np.linalg.norm(clean.points[clean.rows] - shell, axis=1).max() < 0.12
    outer, inner = np.split(clean.rows, 2)
    assert not set(outer) & set(inner) and len(clean.boundary) < 0.02 * len(clean.points)


@pytest.mark.parametrize("threads", [1, 5])
def test_every_run_gives_the_same_map(threads):
    state = np.random.get_state()[1].copy()  # noqa: NPY002
    again = homolog.match(*(body.mesh for body in bodies()), threads=threads)
    assert np.array_equal(again.indices, clean_fit().indices)
    assert np.array_equal(again.points, clean_fit().points)
    assert np.array_equal(state, np.random.get_state()[1])  # noqa: NPY002


def test_rows_that_are_not_finite_keep_their_place():
    padded = [np.insert(body.vertices, [0, 9], np.nan, 0) for body in bodies()]
    fit = homolog.match(*padded)
    assert fit.indices[[0, 10]].tolist() == [-1, -1]
    assert np.isnan(fit.points[[0, 10]]).all() and not fit.confidence[[0, 10]].any()
    rests = [Body(None, None, np.insert(body.rest, [0, 9], np.nan, 0)) for body in bodies()]
    found = np.delete(misses(fit.indices, *rests), [0, 10])
    assert found.mean() < 1.5 * clean_miss()
    assert fit.transfer(np.arange(len(padded[0])))[[0, 10]].tolist() == [-1, -1]
    assert np.isfinite(fit.map_points(padded[0][1:3])).all()
