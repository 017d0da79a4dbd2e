import numpy as np
import pytest
import trimesh
from pebbles import Pebble

import homolog
from homolog.geometry.mesh import face_vectors, unit
from homolog.geometry.rigid import (
    as_matrix,
    degrees_between,
    moved,
    random_rotation,
    rotation_about,
)
from homolog.geometry.sampling import points_on_faces

PEBBLE = Pebble(1, count=1500)
BODY = (PEBBLE.vertices - PEBBLE.vertices.mean(axis=0)) / 65
FACES = PEBBLE.faces
AROUND = 4 * np.r_[np.eye(3), -np.eye(3)]
NOISE = 0.001


def seen(vertices, eye, rng):
    points, rows = points_on_faces(vertices, FACES, 9000, rng)
    normals = unit(face_vectors(vertices, FACES))[rows]
    points = points[np.vecdot(unit(eye - points), normals) > 0.15]
    return points + rng.normal(0, NOISE, points.shape)


def meshed(eyes, origins):
    """Each scan has a frame of its own. The body is red above and blue below."""
    rng, scans = np.random.default_rng(0), []
    poses = [as_matrix(random_rotation(rng), origin) for origin in origins]
    for eye, pose in zip(eyes, poses, strict=True):
        points = seen(BODY, eye, rng)
        colours = np.where(points[:, 2:] > 0, (255, 0, 0), (0, 0, 255)).astype(np.uint8)
        scans.append(homolog.Shape(moved(points, np.linalg.inv(pose)), colors=colours))
    return homolog.align(scans, init=poses).mesh()


@pytest.mark.parametrize(
    "origins", [AROUND, np.roll(AROUND, 1, axis=0)], ids=["sensors", "anywhere"]
)
def test_views_all_round_give_a_closed_coloured_mesh(origins):
    mesh = meshed(AROUND, origins)
    solid = trimesh.Trimesh(mesh.vertices, mesh.faces, process=False)
    assert solid.is_watertight and solid.euler_number == 2
    assert solid.volume == pytest.approx(trimesh.Trimesh(BODY, FACES).volume, rel=0.015)
    assert np.sqrt(np.mean(homolog.deviation(mesh.vertices, (BODY, FACES)) ** 2)) < NOISE
    assert (mesh.colors[mesh.vertices[:, 2] > 0.08] == (255, 0, 0)).all()
    assert (mesh.colors[mesh.vertices[:, 2] < -0.08] == (0, 0, 255)).all()


def test_views_of_one_side_give_an_open_mesh_that_faces_them():
    eyes = np.array([(4, 0.7, 0), (4, -0.7, 0)])
    mesh = meshed(eyes, eyes)
    solid = trimesh.Trimesh(mesh.vertices, mesh.faces, process=False)
    assert 0.3 < solid.area / trimesh.Trimesh(BODY, FACES).area < 0.55
    assert np.mean(solid.face_normals[:, 0] > 0) > 0.95


def turned(surroundings):
    """Three views, by one still sensor, of the body as it turns by 30 degrees each time."""
    rng, turns = (
        np.random.default_rng(0),
        rotation_about(np.outer(np.radians([0, 30, 60]), (0, 0, 1))),
    )
    views = []
    for turn in turns:
        rest = np.vstack([rng.uniform(low, high, (5000, 3)) for low, high in surroundings])
        body = seen(BODY @ turn.T, np.array([0, -4, 2]), rng)
        views.append(np.r_[body, rest + rng.normal(0, NOISE, rest.shape)])
    return views, as_matrix(turns)


def worst_degrees(scene, truth):
    return max(
        degrees_between(a @ b, np.eye(4)) for a, b in zip(scene.transforms, truth, strict=True)
    )


@pytest.mark.slow
def test_views_on_a_wide_table_are_joined_by_the_object():
    views, turns = turned([((-4, -4, -0.45), (4, 4, -0.45))] * 3)
    scene = homolog.align(views)
    assert not scene.groups.any() and worst_degrees(scene, turns) < 1


@pytest.mark.slow
def test_a_turntable_s_two_motions_are_named_and_either_can_be_taken():
    corner = np.array([2, 1.5, -0.45])
    views, turns = turned(
        [
            (np.where(a, corner, (-2, -1.5, -0.45)), np.where(a, corner, (2, 1.5, 1)))
            for a in np.eye(3)
        ]
    )
    scene = homolog.align(views)
    assert (
        scene.verdict == "ambiguous" and "60 degrees" in scene.reason and "--follow" in scene.reason
    )
    by_object, by_room = (homolog.align(views, follow=each) for each in ("object", "background"))
    assert (by_object.verdict, by_room.verdict) == ("good", "good")
    assert worst_degrees(by_object, turns) < 1 and worst_degrees(by_room, [np.eye(4)] * 3) < 1
    assert np.abs(by_object.merged().vertices).max() < 0.7 < np.abs(by_room.merged().vertices).max()
    with pytest.raises(homolog.InputError, match="follow"):
        homolog.align(views, follow="table")
