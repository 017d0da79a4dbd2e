"""Properties of the mesh, path and surface routines under matching."""

import numpy as np
import pytest
import trimesh
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.sparse.csgraph import connected_components, dijkstra

from homolog.geometry import mesh
from homolog.geometry.geodesics import all_paths, distances_within, farthest_cells
from homolog.geometry.graphs import connected, mesh_graph, nearest_graph, within_hops
from homolog.geometry.normals import outliers
from homolog.geometry.relief import agreement, relief
from homolog.geometry.rigid import random_rotation
from homolog.geometry.sampling import face_areas
from homolog.geometry.surface import Regions, Surface
from homolog.geometry.welding import weld

quick = settings(max_examples=15, deadline=None, derandomize=True, database=None)
generators = st.integers(0, 2**32).map(np.random.default_rng)
BALL = trimesh.creation.icosphere(2)


@quick
@given(generators)
def test_projection_finds_the_closest_point_of_any_triangles(rng):
    vertices, queries = rng.normal(size=(40, 3)), 2 * rng.normal(size=(20, 3))
    faces = np.array([rng.choice(40, 3, replace=False) for _ in range(70)])
    found = Surface(vertices, np.vstack([faces, faces[:5, [0, 0, 1]]])).project(queries)
    for query, point in zip(queries, found.points, strict=True):
        every = trimesh.triangles.closest_point(vertices[faces], np.tile(query, (70, 1)))
        assert np.allclose(point, every[np.linalg.norm(every - query, axis=1).argmin()], atol=1e-6)


def test_projection_on_a_cloud_lands_between_its_points():
    grid = np.mgrid[:6, :6, :1].reshape(3, -1).T.astype(float)
    found = Surface(grid).project([[2.3, 2.4, 0.0], [3.1, 1.7, 0.0]])
    assert np.allclose(found.points, [[2.3, 2.4, 0], [3.1, 1.7, 0]]) and (found.faces == -1).all()


def test_regions_keep_a_query_on_its_own_sheet():
    sheet = np.array([[0, 0, 0], [1, 0, 0], [0, 1, 0]], float)
    surface = Surface(np.vstack([sheet, sheet + np.array([0, 0, 0.1])]), np.arange(6).reshape(2, 3))
    regions = Regions(np.array([[False, True]]), np.zeros(2), np.repeat([0, 1], 3), [1, 0.01])
    assert surface.project(np.tile([0.2, 0.2, 0.01], (2, 1)), regions).faces.tolist() == [1, 0]


@quick
@given(generators)
def test_paths_and_seeds_agree_with_dijkstra(rng):
    points = rng.normal(size=(150, 3))
    graph = connected(points, nearest_graph(points, 2))
    assert connected_components(graph)[0] == 1
    cells = farthest_cells(graph, 12, 0)
    exact = dijkstra(graph, indices=cells.seeds)
    assert np.allclose(distances_within(graph, cells.seeds, 3.0), exact.clip(max=3), atol=1e-4)
    assert np.allclose(exact[cells.owner, np.arange(150)], exact.min(0), atol=1e-4)
    assert np.allclose(all_paths(graph)[cells.seeds], exact, atol=1e-4)
    hops = dijkstra(graph, indices=cells.seeds, unweighted=True)
    assert np.array_equal(within_hops(graph, cells.seeds, 3), hops <= 3)
    for count in range(1, 12):
        gaps = exact[:count].min(0)
        assert gaps[cells.seeds[count]] > gaps.max() - 1e-4


@quick
@given(generators)
def test_any_winding_is_turned_outward(rng):
    vertices = BALL.vertices * rng.uniform(0.3, 3, 3) + rng.normal(size=3)
    faces, rim = mesh.wound_outward(vertices, rng.permuted(BALL.faces, axis=1))
    assert np.allclose(mesh.face_vectors(vertices, faces), mesh.face_vectors(vertices, BALL.faces))
    assert not len(rim)
    assert set(mesh.wound_outward(vertices, BALL.faces[1:])[1]) == set(BALL.faces[0])


@quick
@given(generators)
def test_splitting_keeps_the_surface_and_shortens_its_edges(rng):
    vertices = BALL.vertices * rng.uniform(0.3, 3, 3)
    points, faces, parents = mesh.split_long_edges(vertices, BALL.faces, 0.3, 10**5)
    areas = np.bincount(parents, face_areas(points, faces))
    assert np.allclose(areas, face_areas(vertices, BALL.faces))
    split = trimesh.Trimesh(points, faces, process=False)
    assert split.is_watertight and split.edges_unique_length.max() <= 0.3


@quick
@given(generators)
def test_relief_shows_a_bump_whatever_the_pose_and_the_normals_signs(rng):
    ball, turn = trimesh.creation.icosphere(3), random_rotation(rng)
    top, normals = rng.integers(len(ball.vertices)), np.array(ball.vertices)
    bumped = normals * (1 + 0.1 * np.exp(30 * (normals @ normals[top] - 1)))[:, None]
    graph = mesh_graph(bumped, ball.faces)
    heights = relief(graph, bumped, normals)
    assert np.einsum("ij,ij->i", heights, normals).argmax() == top
    turned = relief(
        graph, bumped @ turn + 5, normals @ turn * rng.choice([-1, 1], (len(bumped), 1))
    )
    assert agreement(heights @ turn, turned) > 0.999
    near = normals @ normals[top] > 0.9
    assert agreement(heights[near], relief(graph, normals, normals)[near]) < 0.5


@pytest.mark.parametrize("displaced", [0, 150])
def test_strays_are_sought_only_in_a_cloud_that_has_many(displaced):
    rng = np.random.default_rng(0)
    points = rng.normal(size=(1000, 3))
    points /= np.linalg.norm(points, axis=1, keepdims=True)
    points[:displaced] += rng.normal(0, 0.3, (displaced, 3))
    found = outliers(points)
    assert found[:displaced].sum() >= 0.25 * displaced
    assert found[displaced:].sum() <= 0.1 * displaced


@pytest.mark.parametrize("kind", ["cloud", "unused", "spike"])
def test_zero_returns_beside_map_coordinates_are_left_out_of_the_welded_surface(kind):
    count = len(BALL.vertices)
    vertices = np.vstack([BALL.vertices + np.array([5e5, 5e6, 100]), np.zeros((2 * count, 3))])
    faces = {"unused": BALL.faces, "spike": np.vstack([BALL.faces, [0, 1, count]])}.get(kind)
    welded = weld(vertices, faces)
    assert np.array_equal(welded.points[welded.rows[:count]], vertices[:count])
    assert len(welded.points) == count and (welded.rows[count:] == -1).all()
    assert welded.area == pytest.approx(0 if faces is None else BALL.area)


def test_the_far_end_of_a_long_rod_is_no_outlier():
    rod = np.vstack([BALL.vertices, [[0, 0, 50]]]), np.vstack([BALL.faces, [0, 1, 162]])
    assert (weld(*rod).rows >= 0).all()
