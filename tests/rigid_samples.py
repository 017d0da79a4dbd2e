"""Shapes and motions for the tests of `register`."""

from functools import cache
from itertools import combinations

import numpy as np

from homolog.geometry.neighbours import build_tree, nearest
from homolog.geometry.rigid import as_matrix, degrees_between, moved, random_rotation
from homolog.geometry.sampling import sample_faces
from homolog.learning.synthesis.objects import Stock, box, cylinder, joined, sculpture
from homolog.learning.synthesis.rooms import room, room_scans
from homolog.learning.synthesis.scanner import Camera
from homolog.registration.reduction import downsample, normalise
from homolog.shape import Shape


def motion(seed):
    rng = np.random.default_rng(seed)
    return as_matrix(random_rotation(rng), rng.normal(size=3))


def sampled(mesh, count, seed=0):
    return sample_faces(*mesh, count, np.random.default_rng(seed))


def cloud_of(points, voxel):
    return downsample(normalise(Shape(points)), voxel)


@cache
def statue(seed=3):
    return sculpture(np.random.default_rng(seed)).standing()


@cache
def bracket():
    """A coarse, chiral CAD part."""
    return joined(
        [
            box((0, 0, 0), (1, 0.12, 0.6)),
            box((0, 0.12, 0), (0.15, 0.5, 0.45)),
            box((0.55, 0.12, 0.05), (0.3, 0.16, 0.18)),
            cylinder(0.08, 0.35).placed(shift=np.array([0.45, 0.12, 0.42])),
        ]
    )


def scanned(mesh, position, aim, half_width=0.25, pixels=160):
    position = np.array(position, float)
    camera = Camera(position, aim - position, half_width, (pixels, pixels))
    return camera.points(camera.depths(mesh))


@cache
def statue_pair(count=8000):
    """Two noisy crops that share no point, and the motion from the first to the second."""
    rng = np.random.default_rng(0)
    source, target = (
        sampled(statue(), count, seed) + rng.normal(0, 0.001, (count, 3)) for seed in (1, 2)
    )
    source = source[source[:, 0] < np.quantile(source[:, 0], 0.8)]
    target = target[target[:, 1] > np.quantile(target[:, 1], 0.2)]
    return source, moved(target, motion(0)), motion(0)


@cache
def room_pair(seed):
    rng = np.random.default_rng(seed)
    pairs = list(combinations(room_scans(room(Stock(None), rng), rng, 4), 2))
    overlaps = [np.mean(nearest(build_tree(b), a[::20], 0.05)[0] >= 0) for a, b in pairs]
    source, target = pairs[np.argmax(overlaps)]
    return source, moved(target, motion(seed)), motion(seed)


def assert_close(found, truth, points, degrees=0.5, share=0.01):
    """The shift is measured at the points' centre, as a share of their size."""
    assert degrees_between(found, truth) < degrees
    centre, size = points.mean(axis=0), np.ptp(moved(points, truth), axis=0).max()
    assert np.linalg.norm(moved(centre, found) - moved(centre, truth)) < share * size
