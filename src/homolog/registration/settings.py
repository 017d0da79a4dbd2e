"""The tuned numbers of `register`. Lengths are in voxels unless a comment says otherwise.

The numbers that define the network's input (`moments`) and the calibration's (`evidence`) are not
settings: a change there needs a new model.
"""

from typing import NamedTuple

import numpy as np

from homolog.geometry.icp import Weighting
from homolog.registration.consensus import Tolerances


class Effort(NamedTuple):
    queries: int  # samples of each cloud that look for partners
    partners: int  # for each
    seeds: int  # groups of compatible correspondences
    poses: int  # the best supported of their poses, which are refined and weighed
    least_support: float = 0.0  # as a share of the best pose's


class Schedule(NamedTuple):
    max_distances: tuple[float, ...]  # how far ICP looks for a partner, step by step
    point_weight: float  # of the point-to-point term, where both clouds keep all their points
    outlines: bool = False  # there, also lay their convex outlines together


def _narrowing(first: float, steps: int) -> Schedule:
    return Schedule(tuple(np.geomspace(first, 1.5, steps).tolist()), 0.03)


class Settings(NamedTuple):
    # Reduce
    working_points: int = 300_000  # a larger cloud is sampled at random, which bounds the time
    mesh_points: int = 60_000  # on a mesh's faces: about 20 a sample
    few_points: int = 2500  # a cloud this small cannot spare any, so each becomes a sample
    cells: int = 2800  # voxels that a typical shape fills, for about 2,100 samples
    largest_ratio: float = 4.0  # of voxels, so the larger shape has at most 16 times those samples
    sample_gap: float = 0.8  # leaves about one sample to a square voxel
    patch_radius: float = 2.0  # for normals: about 12 samples
    # Propose
    quick: Effort = Effort(240, 1, 20, 6, 0.2)  # enough for most pairs that share a third
    wide: Effort = Effort(1000, 2, 200, 48)
    second_pass: Effort = Effort(600, 1, 40, 8)  # for each rotation
    rotations: int = 3  # of the best hypotheses, that get a second pass
    map_ratio: float = 8.0  # of samples; beyond it the smaller cloud is sought in a map
    map_partners: int = 4  # times as many, since a map has that many more lookalikes
    in_map: Effort = Effort(400, 5, 1000, 400)  # the true place may rank far down among them
    wall_poses: int = 300  # that the directions of walls give
    in_finer_map: Effort = Effort(600, 3, 600, 200)
    carried: int = 24  # hypotheses that are weighed again at a finer voxel
    graph_starts: int = 3  # hypotheses that RGM makes a second pass from
    graph_weight: float = 0.5  # of RGM's log matching, beside the descriptors' log-likelihood
    # Sampling moves a match by about a voxel, and turns it by about 20 degrees.
    consensus: Tolerances = Tolerances(length=1.5, degrees=50.0, inlier=2.0)
    leaders: int = 8  # hypotheses that get a second, longer refinement
    finer: float = 2.0  # divides the voxel, if the first gives no answer
    landmark_error: float = 1.0  # what is assumed of a pick along each axis, before their misfit
    landmark_limit: float = 8.0  # a pose that misses good picks by more contradicts them
    landmark_odds: float = 4.0  # logarithm; few wrong poses agree with the picks by chance
    # Refine
    rough: Schedule = Schedule((2.5, 2.0, 1.5, 1.5), 0.15)  # a proposal is about 2 voxels off
    thorough: Schedule = Schedule((2.5, 2.0, 2.0, 1.5, 1.5, 1.5, 1.5, 1.5), 0.01)
    local: Schedule = Schedule((2.0, 1.5, 1.5), 0.01, True)  # must not undo the slide before it
    # Far partners mend a rough start, but can drag a good one away.
    from_start: tuple[Schedule, ...] = _narrowing(2, 5), _narrowing(4, 10), _narrowing(9, 20)
    outline_weight: float = 3.0  # of one direction, in points: an outline is smoother than they
    outline_width: float = 0.25  # of ICP's distance; outlines further apart were cut differently
    same_points: float = 0.12  # the coincidence at which the closest point is mostly the copy
    crowding: float = 0.15  # with more noise, copies are matched one to one, not by ICP
    least_coincidence: float = -0.03  # with less, the points cannot be noisy copies
    finish_odds: float = 2.0  # logarithm; what a sparse pose may lose in the last refinement
    coarse_samples: int = 500  # samples that ICP moves
    fine_samples: int = 2000  # real points, likewise
    coarse_width: float = 0.4  # of ICP's weight on the samples, as a share of its distance
    fine: Weighting = Weighting(0.6, 1.5)  # on the real points, before it narrows to the noise
    fine_point_weights: tuple[float, float] = (0.25, 0.04)  # on sparse copies; on other samplings
    fine_steps: int = 16
    width_in_noises: float = 4.0  # the weighted noise is about 0.8 of the true one
    distance_in_noises: float = 6.0
    fastest_narrowing: float = 0.3  # in one step, so that the pose can follow
    least_step: float = 0.05  # of the noise: a smaller one ends ICP
    restart_excess: float = 2.0  # times the noise; a slight overlap further off may be a near miss
    restart_move: float = 0.1  # radians, and radii: about 2 voxels
    restart_gain: float = 0.9  # the share of the excess that a restart may leave, at most
    narrow: Weighting = Weighting(0.15, 0.6)  # cannot reach through a wall of one voxel
    evidence_samples: int = 800  # samples that are tallied: a share is then within 2%
    colour_widths: tuple[float, ...] = (8, 4, 2, 1, 0.5, 0.25)  # the blurs of coloured ICP
    colour_steps: int = 8  # at each
    colour_correlation: float = 0.5  # the least between the gradients of patterns that agree
    colour_odds: float = 20.0  # logarithm; what a search over poses does not reach by chance
    near_start: float = 0.6  # radii; how far from `init` colour may move the pose
    # Judge. Poses differ by how far they move the smaller cloud apart, in its radii.
    duplicate: float = 0.04  # one hypothesis, found twice
    same: float = 0.12  # one answer: about 7 degrees
    sure: float = 0.95  # a chance of being right that ends the search
    sure_if_sparse: float = 0.998  # a half turn often fits too, unless the points coincide
    good: float = 0.65  # the least for "good"; about 2% of the synthetic pairs above it are wrong
    plausible: float = 0.5  # the least chance that any pose found is right, for "ambiguous"
    rival: float = 0.15  # the least share of the best pose's chance that makes a rival
    twin_odds: float = 5.0  # logarithm; within it, a pose that covers as much is a rival too
    better_odds: float = 3.0  # logarithm; by this much, a pose elsewhere casts doubt on `init`
    most_rivals: int = 8
    fewest_samples: int = 25  # below this, a shape shows no detail
    slight: float = 1 / 3  # an overlap below this may be a chance fit of smooth parts
    most_excess: float = 3.0  # so its median residual must be within this many times the noise
    least_noise: float = 0.02  # what a scanner's distortion adds, however smooth its points are
    mirror_samples: int = 96  # that are reflected, to see whether a mirrored search is worth it
    mirror_odds: float = 2.0  # logarithm; a symmetric shape's image is better by less
    mirror_overlap: float = 0.9  # with less, the two may be opposite sides of one symmetric thing
    scale_step: float = 2 ** (1 / 3)  # between the sizes tried: descriptors bear half of this
    crop_ratio: float = 2.2  # how much two crops of one thing are likely to differ in size
    least_ratio: float = 1.8  # of two sizes, for other units to be tried
    noted_ratio: float = 20.0  # a part and its whole can differ by less
    unit_error: float = 0.02  # logarithm; within it, a fitted factor is that of two units
    scale_stiffness: float = 0.01  # the share of a growth's square that lifts a surface off itself


SETTINGS = Settings()
