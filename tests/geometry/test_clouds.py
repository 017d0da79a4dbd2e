import tracemalloc
from dataclasses import replace

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from rigid_samples import bracket, cloud_of, motion, sampled, statue
from scipy.spatial.distance import cdist, pdist

from homolog.geometry.icp import Icp
from homolog.geometry.neighbours import build_tree, nearest, neighbour_distances
from homolog.geometry.normals import fit_patches, frames_around
from homolog.geometry.rigid import (
    adjoint,
    as_matrix,
    fit_rigid,
    moved,
    rotation_about,
    rotation_between,
)
from homolog.geometry.sampling import face_areas, farthest_points
from homolog.geometry.voxels import group, thin
from homolog.learning.synthesis.objects import box
from homolog.learning.synthesis.scanner import Camera
from homolog.registration.brightness import brightness_samples
from homolog.registration.consensus import Correspondences, Tolerances, consensus_poses
from homolog.registration.hulls import Outlines
from homolog.registration.moments import FLIP, MIRROR, moments
from homolog.registration.reduction import downsample, normalise
from homolog.registration.shading import blurred
from homolog.shape import Shape

quick = settings(max_examples=20, derandomize=True, deadline=None, database=None)
seeds = st.integers(0, 2**32)


def lumpy(seed, count):
    """Rounding makes ties and repeats."""
    return np.random.default_rng(seed).normal(size=(count, 3)).round(seed % 3)


@quick
@given(seeds, st.integers(5, 300))
def test_searches_agree_with_brute_force(seed, count):
    tree, queries = build_tree(lumpy(seed, count)), lumpy(seed + 1, 40) + 0.013
    distances = np.sort(cdist(queries, tree.points), axis=1)
    np.testing.assert_array_equal(tree.points, lumpy(seed, count)[tree.order])
    np.testing.assert_allclose(neighbour_distances(tree, queries, 5), distances[:, :5])
    rows, found = nearest(tree, queries, 0.45)
    np.testing.assert_allclose(found, distances[:, 0].clip(max=0.45))
    np.testing.assert_array_equal(rows < 0, distances[:, 0] >= 0.45)


@quick
@given(seeds, st.integers(20, 300))
def test_thinning_spaces_and_covers(seed, count):
    tree = build_tree(lumpy(seed, count))
    picks, owners = thin(tree, 0.55)
    assert pdist(tree.points[picks]).min() >= 0.55
    assert np.linalg.norm(tree.points - tree.points[picks[owners]], axis=1).max() < 0.55


@quick
@given(seeds)
def test_each_spread_row_is_the_farthest_so_far(seed):
    points = np.random.default_rng(seed).normal(size=(100, 3))
    picks = farthest_points(points, 10)
    distances = cdist(points, points[picks])
    np.testing.assert_array_equal(np.minimum.accumulate(distances, 1).argmax(0)[:-1], picks[1:])


@quick
@given(st.lists(st.integers(0, 2**12), min_size=1))
def test_equal_keys_share_a_label(values):
    labels, firsts = group(np.array(values, np.uint64))
    assert firsts[labels].tolist() == [values.index(value) for value in values]


@quick
@given(seeds, st.floats(0.1, 10))
def test_a_similarity_is_recovered(seed, size):
    points, truth = lumpy(3 * seed + 2, 12), motion(seed) @ as_matrix(size * np.eye(3))
    np.testing.assert_allclose(
        fit_rigid(points, moved(points, truth), scale=True), truth, atol=1e-8
    )


@quick
@given(seeds)
def test_a_patch_of_a_plane_has_its_normal(seed):
    plane = moved(np.random.default_rng(seed).normal(size=(80, 3)) * (1, 1, 0), motion(seed))
    normals = fit_patches(build_tree(plane), plane[:5], 3.0).normals
    np.testing.assert_allclose(np.abs(normals @ motion(seed)[:3, 2]), 1)
    frames = frames_around(normals)
    np.testing.assert_allclose(np.cross(frames[:, 0], frames[:, 1]), normals, atol=1e-12)


def test_faces_are_sampled_by_area():
    areas = face_areas(*bracket())
    centre = areas @ bracket().vertices[bracket().faces].mean(axis=1) / areas.sum()
    np.testing.assert_allclose(sampled(bracket(), 50_000).mean(axis=0), centre, atol=0.005)


def test_a_camera_inside_a_box_sees_its_walls():
    camera = Camera(np.array([0.3, 0.1, -0.5]), np.array([1, 0.4, 0.7]), 2.0)
    points = camera.points(camera.depths(box((-1, -1, -1), (2, 2, 2))))
    assert len(points) == 96 * 128
    np.testing.assert_allclose(np.abs(points).max(axis=1), 1)


def test_a_reduced_cloud_holds_on_to_none_of_the_full_scan():
    shape = Shape(sampled(statue(), 200_000))
    downsample(normalise(shape), 0.1)  # loads the compiled loops
    tracemalloc.start()
    cloud = downsample(normalise(shape), 0.1)
    held = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    assert cloud.points.nbytes < held < shape.vertices.nbytes / 4


def test_moments_under_a_flip_and_a_reflection():
    cloud = cloud_of(sampled(statue(), 600), 1 / 15)
    frames = frames_around(cloud.normals)
    values = moments(cloud, frames=frames)
    flipped = moments(cloud, frames=frames * np.array([1, -1, -1])[:, None])
    np.testing.assert_allclose(flipped, values * FLIP, atol=1e-5)
    reflected = moments(cloud, frames=frames * np.array([1, -1, 1])[:, None])
    np.testing.assert_allclose(reflected, values * MIRROR, atol=1e-5)
    reversed_ = replace(cloud, normals=-cloud.normals)
    np.testing.assert_allclose(moments(reversed_, frames=frames), values, atol=1e-5)


@quick
@given(seeds)
def test_the_least_rotation_between_directions(seed):
    start, end = motion(seed)[:3, 0], motion(seed + 1)[:3, 0]
    starts = np.array([start, end, -end])
    turns = rotation_between(starts, end)
    np.testing.assert_allclose(np.einsum("kij,kj->ki", turns, starts), [end] * 3, atol=1e-9)
    np.testing.assert_allclose(turns[0] @ np.cross(start, end), np.cross(start, end), atol=1e-9)


def test_outlines_alone_lay_two_samplings_of_a_plate_together():
    source, target = np.random.default_rng(0).random((2, 700, 3)) * (30, 20, 0)
    outlines, poses = (
        Outlines(source, target),
        as_matrix(rotation_about(np.array([[0, 0, 0.03]])), 0.4),
    )
    poses = Icp(outlines.equations, poses).run([1.0] * 6)
    assert np.abs(moved(source, poses[0]) - source).max() < 0.5  # half the spacing


def test_the_adjoint_carries_a_twist_through_a_similarity():
    pose, twist = motion(0) @ as_matrix(2.5 * np.eye(3)), 1e-6 * np.array([1, -2, 3, 4, 0, -1])

    def small(twist):
        return as_matrix(rotation_about(twist[:3]), twist[3:])

    np.testing.assert_allclose(small(adjoint(pose) @ twist) @ pose, pose @ small(twist), atol=1e-9)


def test_blurred_brightness_has_the_gradient_of_a_ramp_up_to_its_edge():
    points = np.random.default_rng(0).random((5000, 3)) * (20, 20, 0)
    shading = blurred(points, points @ (0.3, -0.4, 0), 1.0)
    np.testing.assert_allclose(
        shading.gradients, np.tile((0.3, -0.4, 0), (len(shading.values), 1)), atol=0.12
    )


def test_brightness_comes_from_a_texture_and_needs_both_shapes():
    corners = np.array([(0, 0, 0), (1, 0, 0), (0, 1, 0)], float)
    image = np.zeros((2, 2, 3), np.uint8)
    image[1, 0] = 255  # bottom left
    mesh = Shape(corners, np.array([[0, 1, 2]]), uv=corners[None, :, :2], texture=image)
    points, values = brightness_samples([mesh, mesh], 200)[0]
    np.testing.assert_array_equal(values != 0, points.max(axis=1) < 0.5)
    assert brightness_samples([mesh, Shape(corners)], 200) is None


def test_the_solver_finds_one_true_match_in_a_hundred():
    rng, truth = np.random.default_rng(0), motion(0)
    source, target = rng.uniform(-25, 25, (2, 1500, 3))
    rotations = rotation_about(rng.normal(0, 2, (1500, 3)))
    target[:15] = moved(source[:15], truth) + rng.normal(0, 0.3, (15, 3))
    rotations[:15] = rotation_about(rng.normal(0, 0.2, (15, 3))) @ truth[:3, :3]
    poses, support = consensus_poses(
        Correspondences(source, target, rotations, np.ones(1500)), 20, Tolerances(1.5, 50.0, 2.0)
    )
    best = poses[support.argmax()]
    assert np.abs(moved(source, best) - moved(source, truth)).max() < 1


def test_nothing_is_near_in_an_empty_tree():
    rows, distances = nearest(build_tree(np.zeros((0, 3))), np.zeros((2, 3)), 1.5)
    assert rows.tolist() == [-1, -1] and distances.tolist() == [1.5, 1.5]
