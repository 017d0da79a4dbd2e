"""Lines of depth_map, shared points, and the graph stage's first pose."""

import numpy as np
import pytest
from rigid_samples import cloud_of, motion, sampled, scanned, statue

from homolog.geometry.rigid import as_matrix, degrees_between, local_pose, moved, rotation_about
from homolog.learning.synthesis.objects import Stock
from homolog.learning.synthesis.rooms import room
from homolog.models import load_model
from homolog.registration.description import describe
from homolog.registration.graph import graph_priors
from homolog.registration.hypotheses import score
from homolog.registration.pair import pair_up
from homolog.registration.problem import Problem
from homolog.registration.shared_points import softassign
from homolog.registration.walls import wall_poses

MODEL = load_model(None, "register", 1)
EYE, AIM = np.array([0.0, 1.0, 3.0]), np.array([0.0, 0.5, 0.0])


def evidence_at_truth(source, target, voxel):
    sides = (describe(cloud_of(points, voxel), MODEL) for points in (source, target))
    pair = pair_up(*sides, Problem(MODEL))
    return score(pair, pair.in_voxels(np.eye(4)[None])).evidence


@pytest.mark.parametrize("seed", range(3))
def test_a_corner_of_a_room_is_seen_from_inside(seed):
    rng = np.random.default_rng(seed)
    walls = np.vstack([rng.random((6000, 3)) * (1 - axis) for axis in np.eye(3)])
    cloud = cloud_of(moved(walls, motion(seed)), 0.04)
    inside, outside = (
        cloud.frame.local(moved(np.full((1, 3), k), motion(seed))) for k in (0.3, -0.2)
    )
    assert cloud.depth_map.clearances(inside, np.eye(4)[None]) > 2
    assert cloud.depth_map.clearances(outside, np.eye(4)[None]) < -2


def test_one_view_shows_a_scan_but_not_a_whole_object():
    scan, whole = scanned(statue(), EYE, AIM), sampled(statue(), 30_000)
    assert cloud_of(scan, 0.02).depth_map.shown > cloud_of(whole, 0.02).depth_map.shown + 0.2


@pytest.mark.parametrize("shared", [True, False])
def test_copies_of_points_are_told_from_another_sampling(shared):
    noise = np.random.default_rng(0).normal(0, 0.002, (2, 800, 3))
    source, target = sampled(statue(), 800, 0), sampled(statue(), 800, 0 if shared else 1)
    evidence = evidence_at_truth(source + noise[0], target + noise[1], 0.03)
    assert evidence.same_points() == shared
    assert shared or abs(evidence.coincidence()[0]) < 0.06


def test_softassign_finds_the_turn_of_a_plate_from_its_points_alone():
    rng = np.random.default_rng(0)
    plate = rng.uniform(-12, 12, (600, 3)) * (1, 1, 0)
    source, target = plate + rng.normal(0, 0.15, (2, 600, 3))
    start = as_matrix(rotation_about(np.radians([0, 0, 2.5])), np.array([0.3, 0, 0]))
    found = softassign(source[plate[:, 0] < 6], target[plate[:, 1] < 6], start, 0.5, False)
    assert degrees_between(found, np.eye(4)) < 0.4


def test_the_graph_matches_more_tokens_after_a_first_pose():
    clouds = tuple(cloud_of(sampled(statue(), 900, seed), 0.03) for seed in (0, 1))
    source, target = (cloud.frame.world(cloud.points) for cloud in clouds)
    truth = as_matrix(np.eye(3), (clouds[0].frame.centre - clouds[1].frame.centre) / 0.03)
    near = np.linalg.norm(source[:, None] - target, axis=2) < 0.1
    likelihoods = []
    for pose in (None, truth):
        prior = graph_priors(clouds, MODEL, pose)[0]
        chances = np.exp(prior.odds[np.ix_(prior.asking, prior.asked)])
        likelihoods.append(chances[near].sum() / chances.sum())
    assert likelihoods[1] > likelihoods[0] > 2 * near.mean()


def test_the_directions_of_walls_place_a_part_in_a_map():
    points = sampled(room(Stock(None), np.random.default_rng(0)), 60_000)
    corner = points[np.linalg.norm(points - points.min(axis=0), axis=1) < 1.5]
    part, whole = cloud_of(moved(corner, motion(0)), 0.12), cloud_of(points, 0.12)
    truth = local_pose(np.linalg.inv(motion(0)), part.frame, whole.frame)
    misses = [np.abs(moved(part.points, each - truth)).max() for each in wall_poses(part, whole, 5)]
    assert min(misses) < 2.5
