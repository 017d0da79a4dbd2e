"""What a few paired points say about every node: its distance to each, along the surface."""

from dataclasses import replace

import numpy as np
from scipy.spatial import cKDTree

from homolog.geometry.geodesics import distances_within
from homolog.inputs.checks import checked_landmarks
from homolog.matching.coarse_map import CoarseMap, as_part, distance_features
from homolog.matching.problem import Problem, on_surface
from homolog.shape import Both, InputError, LandmarkPairs

_MOST_PAIRS = 64
_NEAR = 0.08  # distances are compared as logarithms, which within this are about linear


def map_from_pairs(problem: Problem, pairs: LandmarkPairs, part: int | None = None) -> CoarseMap:
    """A coarse map from roughly paired positions. Unlike landmarks, they pin nothing.

    `part` is 0 if the source is only a part of the target, and 1 for the reverse.
    """
    places = checked_landmarks(pairs)
    if places is None:
        raise InputError("pairs: there are none")
    here, there = (on_surface(places[k], problem.shapes[k], problem.inputs[k].name) for k in (0, 1))
    spreads = [float(each.var(0).sum()) for each in (here, there)]
    scale = (spreads[1] / spreads[0]) ** 0.5 if part is not None and min(spreads) else 1.0
    coarse_map = CoarseMap("landmarks", shared=as_part(problem, part), scale=scale)
    return steered(problem, coarse_map, (here, there))


def steered(problem: Problem, coarse_map: CoarseMap, pairs: Both) -> CoarseMap:
    """The map, with partners also made to lie alike among the paired points."""
    profiles = []
    for shape, places, scale in zip(problem.shapes, pairs, (coarse_map.scale, 1.0), strict=True):
        nodes = cKDTree(shape.fine.points).query(places[:: -(-len(places) // _MOST_PAIRS)])[1]
        paths = scale * distances_within(shape.path_graph, nodes, 1e6).T
        weight = min(1, 8 / len(nodes)) ** 0.5 / problem.settings.landmark_tolerance
        profiles.append(weight * np.log(paths + _NEAR))
    first, second = distance_features(*profiles)
    if coarse_map.features is not None:
        first, second = np.c_[coarse_map.features[0], first], np.c_[coarse_map.features[1], second]
    return replace(coarse_map, features=(first, second))
