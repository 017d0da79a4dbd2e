"""One training example: two views, true matches between them, their clutter, and their tokens."""

import numpy as np

from homolog.geometry.neighbours import Tree, build_tree, nearest
from homolog.geometry.normals import frames_around
from homolog.geometry.rigid import as_matrix, rotation_about
from homolog.geometry.sampling import farthest_points
from homolog.learning.registrar.views import EXACT, NORMAL, POINT, Sampled, as_samples
from homolog.registration.graph import placed
from homolog.registration.moments import moments
from homolog.registration.reduction import Samples

LEAST_OVERLAP = 0.12
_TRIES = 6
_CLEAR = 2.5  # voxels from all of the other view: such a sample has no partner, however noisy


def example(
    scene: Sampled, rng: np.random.Generator, anchors: int, unmatched: int, tokens: int
) -> dict[str, np.ndarray] | None:
    """None if the views drawn share too little. Arrays with a first axis of 2 hold both views."""
    views = _two_views(scene, rng)
    if views is None:
        return None
    (source, source_exact), (target, target_exact) = (as_samples(view) for view in views)
    exact = source_exact, target_exact
    trees = [build_tree(points) for points in exact]
    max_distance = 0.05 if scene.shared else 1.0
    tried = rng.permutation(len(source_exact))[: 4 * anchors]
    partners = nearest(trees[1], source_exact[tried], max_distance)[0]
    found = np.flatnonzero(partners >= 0)
    if len(found) < 8:
        return None
    found = np.resize(found, anchors)
    rows = tried[found], trees[1].order[partners[found]]

    normals = (
        source.normals[rows[0]] * rng.choice([-1.0, 1.0], (anchors, 1)),
        target.normals[rows[1]],
    )
    agreement = np.einsum("ij,ij->i", *normals)
    frames = (
        frames_around(normals[0]),
        frames_around(normals[1] * np.copysign(1, agreement)[:, None]),
    )
    # How the source's tangent frame is turned in the target's, as a complex number.
    between = frames[1][:, :2] @ frames[0][:, :2].mT
    turn = np.stack([between[:, 0, 0] + between[:, 1, 1], between[:, 1, 0] - between[:, 0, 1]], 1)

    both = source, target
    others = [_unmatched(exact[k], trees[1 - k], unmatched, rng) for k in (0, 1)]
    values = [
        np.r_[moments(both[k], rows[k], frames[k]), moments(both[k], others[k][0])] for k in (0, 1)
    ]
    described = {
        "moments": np.stack(values),
        "unmatched": np.stack([is_real for _, is_real in others]),
        "places": np.stack([exact[k][rows[k]] for k in (0, 1)]),
        "turn": turn[None] / 2,
        "too_close": np.array([0.4 if scene.shared else 1.6]),
    }
    return described | _graph_example(both, trees, tokens, rng) if tokens else described


def _unmatched(
    points: np.ndarray, other: Tree, count: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Rows of clutter and of what the other view misses, and which of them are not just padding."""
    tried = np.resize(rng.permutation(len(points)), 4 * count)
    alone = nearest(other, points[tried], _CLEAR)[0] < 0
    order = np.argsort(~alone, kind="stable")[:count]
    return tried[order], alone[order]


def _graph_example(
    views: tuple[Samples, Samples], trees: list[Tree], count: int, rng: np.random.Generator
) -> dict[str, np.ndarray]:
    """Half the examples are second passes, from a pose that is anything from close to wrong."""
    picks = [(view, _tokens(view, count, rng)) for view in views]
    tokens = np.stack([np.c_[view.points, view.normals][rows] for view, rows in picks])
    places, pose = tokens[..., :3], None
    if rng.random() < 0.5:
        miss, centre = np.exp(rng.normal(0, 0.7)), places[0].mean(0)
        turn = rotation_about(rng.normal(0, 0.13 * miss, 3))
        pose = as_matrix(turn, centre - turn @ centre + rng.normal(0, 2 * miss, 3))
    return {
        "token_moments": np.stack([moments(view, rows) for view, rows in picks]),
        "tokens": placed(tokens, pose),
        "token_places": places,
        "token_seen": np.stack([nearest(trees[1 - k], places[k], 1.5)[0] >= 0 for k in (0, 1)]),
    }


def _two_views(scene: Sampled, rng: np.random.Generator) -> list[np.ndarray] | None:
    for _ in range(_TRIES):
        views = [scene.views[number] for number in rng.permutation(len(scene.views))[:2]]
        if len(views[1]) > 1500 and rng.random() < 0.4:  # the edge of another field of view
            heights = views[1][:, POINT] @ rng.normal(size=3)
            views[1] = views[1][heights > np.quantile(heights, rng.uniform(0.1, 0.5))]
        seen = nearest(build_tree(views[1][:, POINT]), views[0][:200, POINT], 1.0)[0] >= 0
        if seen.mean() >= LEAST_OVERLAP:
            factors = np.ones(views[0].shape[1], np.float32)
            factors[[POINT.start, NORMAL.start, EXACT.start]] = rng.choice([-1, 1])
            stretch = np.exp(rng.normal(0, 0.05))
            factors[POINT] *= stretch
            factors[EXACT] *= stretch
            return [view * factors for view in views]
    return None


def _tokens(samples: Samples, count: int, rng: np.random.Generator) -> np.ndarray:
    pool = rng.permutation(len(samples.points))[: 6 * count]
    return np.resize(pool[farthest_points(samples.points[pool], count)], count)
