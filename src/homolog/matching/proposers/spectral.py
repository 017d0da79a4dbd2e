"""Coarse maps from the shapes' smoothest functions, which bending does not change.

The functions are known only up to sign and order. A beam search tries those, as in MapTree (Ren et
al., 2020), and ZoomOut (Melzi et al., 2019) sharpens the best.
"""

import numpy as np
from scipy import linalg

from homolog.geometry.graphs import smoothed
from homolog.matching.coarse_map import CoarseMap, distance_features
from homolog.matching.hypotheses import Hypothesis
from homolog.matching.problem import Problem
from homolog.matching.reduction import ReducedShape

_SEARCHED = 6
_FUNCTIONS = 30
_BEAM, _MAPS = 8, 4
_SHARPNESS = 1.2


def from_eigenfunctions(problem: Problem, _: list[Hypothesis]) -> list[CoarseMap]:
    shapes = problem.shapes
    source, target = (_eigenfunctions(shape).astype(np.float32) for shape in shapes)
    most = min(source.shape[1], target.shape[1])
    found = []
    for start in _paired_functions(source, target, min(_SEARCHED, most - 1)):
        ends = _nearest(source[:, : start.shape[1]], start)[0]
        for size in (*range(start.shape[1] + 1, most, 3), most):
            overlap = (source[:, :size].T * shapes[0].coarse.areas) @ target[ends, :size]
            left, _values, right = np.linalg.svd(overlap)
            moved = source[:, :size] @ left @ right
            ends, miss = _nearest(moved, target[:, :size])
        found.append((miss, ends, moved))
    maps, kept = [], list[np.ndarray]()
    for _miss, ends, moved in sorted(found, key=lambda each: each[0]):
        if len(kept) < _MAPS and all(shapes[1].geodesics[ends, old].mean() > 0.08 for old in kept):
            kept.append(ends)
            first, second = (
                _SHARPNESS * smoothed(shape.fine.edges, values[shape.coarse.owner], 2)
                for shape, values in zip(shapes, (moved, target[:, :most]), strict=True)
            )
            maps.append(CoarseMap("spectral", distance_features(first, second)))
    return maps


def _eigenfunctions(shape: ReducedShape) -> np.ndarray:
    """(coarse nodes, k) eigenvectors of diffusion along the surface, without the constant one."""
    areas = shape.coarse.areas.astype(float)
    closeness = np.exp(-((shape.geodesics / (1.3 * shape.coarse.spacing)) ** 2))
    flows = closeness * np.outer(areas, areas)
    laplacian = (np.diag(flows.sum(1)) - flows) / np.sqrt(np.outer(areas, areas))
    last = min(_FUNCTIONS, len(areas) - 1)
    return linalg.eigh(laplacian, subset_by_index=(1, last))[1] / np.sqrt(areas)[:, None]


def _paired_functions(source: np.ndarray, target: np.ndarray, count: int) -> list[np.ndarray]:
    """The likeliest signed choices among the target's functions for the source's first ones."""
    beam: list[tuple[list[int], list[int]]] = [([], [])]
    for size in range(1, count + 1):
        grown = [
            ([*columns, column], [*signs, sign])
            for columns, signs in beam
            for column in range(size + 1)
            if column not in columns
            for sign in (1, -1)
        ]
        misses = [
            _nearest(source[:160, :size], target[:160, columns] * np.array(signs, np.float32))[1]
            for columns, signs in grown
        ]
        beam = [grown[index] for index in np.argsort(misses)[:_BEAM]]
    return [target[:, columns] * np.array(signs, np.float32) for columns, signs in beam]


def _nearest(first: np.ndarray, second: np.ndarray) -> tuple[np.ndarray, float]:
    """Each row's nearest in `second`, and the mean squared distance to the nearest both ways."""
    mine, theirs = distance_features(first, second)
    scores = mine @ theirs.T
    return scores.argmax(1), -float(scores.max(1).mean() + scores.max(0).mean())
