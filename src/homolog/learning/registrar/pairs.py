"""One training example: two views, true matches between them, and their tokens."""

import numpy as np

from homolog.geometry.neighbours import build_tree, nearest
from homolog.geometry.normals import frames_around
from homolog.geometry.spread import farthest_points
from homolog.learning.registrar.views import EXACT, NORMAL, POINT, Sampled, as_samples
from homolog.registration.moments import moments
from homolog.registration.reduce import Samples

LEAST_OVERLAP = 0.12
_TRIES = 6


def example(
    scene: Sampled, rng: np.random.Generator, anchors: int, tokens: int
) -> dict[str, np.ndarray] | None:
    """None if the views drawn share too little. Arrays with a first axis of 2 hold both views."""
    views = _two_views(scene, rng)
    if views is None:
        return None
    (source, source_exact), (target, target_exact) = (as_samples(view) for view in views)
    exact = source_exact, target_exact
    trees = [build_tree(points) for points in exact]
    reach = 0.05 if scene.shared else 0.9
    tried = rng.permutation(len(source_exact))[: 4 * anchors]
    partners = nearest(trees[1], source_exact[tried], reach)[0]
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

    sides = []
    for side, samples in enumerate((source, target)):
        picks = _tokens(samples, tokens, rng)
        all_frames = np.vstack([frames[side], frames_around(samples.normals[picks])])
        values = moments(samples, np.concatenate([rows[side], picks]), all_frames)
        points = samples.points[picks]
        sides.append(
            {
                "moments": values[:anchors],
                "places": exact[side][rows[side]],
                "token_moments": values[anchors:],
                "tokens": np.hstack([points - points.mean(0), samples.normals[picks]]),
                "token_places": points,
                "token_seen": nearest(trees[1 - side], points, 1.5)[0] >= 0,
            }
        )
    stacked = {key: np.stack([side[key] for side in sides]) for key in sides[0]}
    return stacked | {"turn": turn[None] / 2, "too_close": np.array([0.4 if scene.shared else 1.6])}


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
