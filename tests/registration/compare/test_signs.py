"""The side and the size of a distance from a mesh, against solids whose inside is known."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from machined_parts import box, hub, mesh_of
from scipy.spatial import ConvexHull

import homolog
from homolog.geometry.facets import split_at_creases
from homolog.geometry.surface import Surface
from homolog.registration.cad.face_grid import FaceGrid


def soup(vertices, faces):
    return vertices[faces].reshape(-1, 3), np.arange(faces.size).reshape(-1, 3)


@settings(max_examples=12, derandomize=True, deadline=None)
@given(st.integers(0, 2**32), st.sampled_from([1, 0.03]), st.booleans())
def test_the_side_is_right_around_blades_and_spikes_however_they_are_wound(seed, flatness, loose):
    rng = np.random.default_rng(seed)
    hull = ConvexHull(rng.normal(size=(6, 3)) * (1, flatness**0.5, flatness))
    mesh = hull.points, hull.simplices  # qhull winds its faces at random
    points = (
        hull.points.repeat(60, axis=0) + rng.normal(0, 0.2, (360, 3)) * rng.random((360, 1)) ** 3
    )
    outside = (points @ hull.equations[:, :3].T + hull.equations[:, 3]).max(axis=1)
    found = homolog.deviation(points, soup(*mesh) if loose else mesh)
    clear = np.abs(outside) > 1e-5
    assert np.array_equal(found[clear] > 0, outside[clear] > 0)
    assert found[outside < 0] == pytest.approx(outside[outside < 0], abs=1e-7)


@pytest.mark.parametrize("order", [1, -1])
def test_a_cavity_is_outside_and_the_wall_around_it_inside(order):
    vertices, faces = mesh_of(box((0, 0, 0), (9, 9, 9)) - box((3, 3, 3), (3, 3, 3)))
    points = [[4, 4.5, 4.5], [1, 4.5, 4.5], [-2, 4.5, 4.5]]
    assert homolog.deviation(points, (vertices, faces[:, ::order])) == pytest.approx([1, -1, 2])


def test_an_inside_out_model_with_cracks_keeps_its_sign():
    vertices, faces = soup(*mesh_of(box((0, 0, 0), (9, 9, 9))))
    vertices = vertices + np.random.default_rng(0).normal(0, 1e-4, vertices.shape)
    points = [[4, 3, 10], [4, 3, 8], [10, 10, 10]]
    found = homolog.deviation(points, (vertices, faces[:, ::-1]))
    assert found == pytest.approx([1, -1, 3**0.5], abs=1e-3)


def test_an_open_surface_keeps_the_side_that_its_winding_gives():
    vertices, faces = mesh_of(box((0, 0, 0), (9, 9, 9)))
    walls = faces[np.ptp(vertices[faces][..., 2], axis=1) > 0][:, ::-1]  # a shaft, seen from within
    assert homolog.deviation(
        [[1, 4, 4], [-1, 4, 4], [4, 2, 4]], (vertices, walls)
    ) == pytest.approx([1, -1, 2])


def test_the_grid_is_exact_near_the_surface_and_close_elsewhere():
    rng = np.random.default_rng(0)
    vertices, faces = mesh_of(hub(rng, 24))
    surface, grid = Surface(vertices, faces), FaceGrid(vertices, faces)
    far = rng.uniform(vertices.min(axis=0), vertices.max(axis=0), (3000, 3))
    near = surface.project(far).points + rng.normal(0, 0.03, far.shape)
    assert grid(near)[0] == pytest.approx(surface.project(near).distances, abs=1e-3)
    excess = grid(far)[0] - surface.project(far).distances
    assert excess.min() > -1e-9
    assert np.quantile(excess, 0.99) < 2


def test_a_box_is_shaded_as_six_flat_sides():
    vertices, faces = mesh_of(box((0, 0, 0), (90, 9, 1)))
    rows, split = split_at_creases(vertices, faces)
    assert len(rows) == 24
    assert np.array_equal(rows[split], faces)
